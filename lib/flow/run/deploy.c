#include <stdlib.h>

#include "client/database.h"
#include "deliver/affinity.h"
#include "deliver/declare.h"
#include "expr/equality.h"
#include "flow/run/runner.h"
#include "journal/home.h"
#include "journal/name.h"
#include "journal/owner.h"
#include "publish/rerouting.h"
#include "publish/router.h"
#include "publish/slice.h"

struct deployment {
    struct journal *journal;
    struct programs programs;
    struct alerts alerts;
    struct arena *arena;
    struct error *error;
    bool changed;                  /* some flow has a new version */
    const struct queue **rerouted; /* the flows whose routes are not what they were */
    size_t rerouted_count;
};

static struct span pack(struct settings *settings, struct arena *arena)
{
    struct buffer bytes = {0};

    settings_pack(settings, &bytes);
    /*
     * `declared` must not be empty even with no settings, since it shows that a flow declared the
     * queue.
     */
    if (bytes.size == 0)
        buffer_add(&bytes, SPAN("\0\0\0"));
    return arena_keep(&bytes, arena);
}

static bool declare_port(struct deployment *deployment, const struct flow_file *file,
                         const struct port_line *line)
{
    struct settings settings = line->settings;
    struct arena *arena = deployment->arena;
    struct queue before, port;

    if (!declare_find(deployment->journal, line->name, QUEUE_PORT, &before, arena,
                      deployment->error) ||
        !declare_fix_paths(line->name, &settings, before.declared,
                           flow_directory(file->path, arena), arena, deployment->error))
        return error_context(deployment->error, "%s:%zu", file->path, line->line);
    port = before;
    port.declared = pack(&settings, arena);
    if (!declare_check_whole(deployment->journal, &port, deployment->error))
        return error_context(deployment->error, "%s:%zu", file->path, line->line);
    name_put(deployment->journal, &(struct name){NAME_PORT_LINE, span_of(line->name),
                                                 file->queue.id, .data = port.declared});
    if (!span_equal(port.declared, before.declared))
        declare_store(deployment->journal, &before, &port, &deployment->alerts);
    return true;
}

static bool check_databases(struct deployment *deployment, const struct flow_file *file)
{
    const char *directory = flow_directory(file->path, deployment->arena);
    struct database database;

    for (const struct database_line *line = file->flow->databases; line; line = line->next)
        if (!database_open(&database, line->url, directory, deployment->arena, deployment->error) ||
            !database_check(&database, deployment->journal, deployment->error))
            return error_context(deployment->error, "%s: database %s", file->path, line->name);
    return true;
}

/*
 * Checks that all the flows that declare a port agree on its settings, and stores those. A line
 * with no settings only uses the port, so it agrees with any other.
 */
static bool settle_port(struct deployment *deployment, const struct flow_file *file,
                        const struct port_line *line)
{
    struct journal *journal = deployment->journal;
    struct arena *arena = deployment->arena;
    struct name name, first = {0};
    struct queue before, port, flows[2];

    for (bool found = name_find(journal, NAME_PORT_LINE, span_of(line->name), &name, arena); found;
         found = name_next(journal, &name, arena)) {
        if (name.data.size == 0 || name.data.data[0] == '\0')
            continue;
        if (first.ref && !span_equal(first.data, name.data) &&
            queue_get(journal, first.ref, &flows[0], arena) &&
            queue_get(journal, name.ref, &flows[1], arena))
            return error_set(
                deployment->error, STATUS_MALFORMED,
                "%s:%zu: the flows %s and %s disagree about the port %s; give both the "
                "same line and directory, and deploy them together, or write just "
                "`port %s` in one",
                file->path, line->line, flows[0].name, flows[1].name, line->name, line->name);
        first = name;
    }
    if (first.ref && queue_find(journal, line->name, &before, arena) &&
        !span_equal(before.declared, first.data)) {
        port = before;
        port.declared = first.data;
        declare_store(journal, &before, &port, &deployment->alerts);
    }
    return true;
}

static const char *text_of(const struct expression *expression, struct arena *arena)
{
    return expression ? arena_text(arena, expression_source(expression)) : NULL;
}

/*
 * Returns a `where` as a route's filter. Publishers evaluate the filter, in any directory, so the
 * paths of the files that it names are made absolute.
 */
static const char *filter_of(const struct expression *where, const char *directory,
                             struct arena *arena)
{
    const char *source = text_of(where, arena);

    /*
     * A missing file is ignored here. It is a fault of each message that needs it, and is reported
     * then.
     */
    expression_fix_files(&source, directory, arena, &(struct error){0});
    return source;
}

static bool is_same(const char *a, const char *b)
{
    return span_is(span_of(a), b);
}

static bool is_among(const struct route *route, struct routes routes)
{
    for (size_t i = 0; i < routes.count; i++) {
        const struct route *other = &routes.items[i];
        if (other->role == route->role && is_same(other->pattern, route->pattern) &&
            is_same(other->filter, route->filter) && is_same(other->key, route->key))
            return true;
    }
    return false;
}

static bool are_same(struct routes a, struct routes b)
{
    bool same = a.count == b.count;

    for (size_t i = 0; same && i < a.count; i++)
        same = is_among(&a.items[i], b);
    return same;
}

/* The source of the field by which a `where` tells replies apart, if it can stand alone; or NULL.
 */
static const char *tagged_field(const struct expression *where, struct arena *arena)
{
    struct equality equality;

    return equality_find(where, &equality) &&
                   expression_compile(expression_source(equality.field), arena, &(struct error){0})
               ? text_of(equality.field, arena)
               : NULL;
}

static void add_reply_routes(struct routes *routes, int64_t queue, const struct flow *flow,
                             const char *directory, struct arena *arena)
{
    for (size_t id = 0; id < flow->statement_count; id++) {
        const struct statement *receive = flow->statements[id];
        if (!receive || !statement_may_wait(receive))
            continue;
        struct route route = {
            queue, ROUTE_REPLY, receive->name,
            receive->where_has_variables ? NULL : filter_of(receive->where, directory, arena),
            text_of(receive->key, arena)};
        if (!is_among(&route, *routes))
            routes_add(routes, route, arena);
        route.role = ROUTE_REPLY_TAG;
        route.filter = tagged_field(receive->where, arena);
        if (route.filter && !is_among(&route, *routes))
            routes_add(routes, route, arena);
    }
}

/* An old version may be waiting in its own instances, or in those of a flow that called it. */
static bool may_be_waiting(struct deployment *deployment, int64_t queue, int64_t version)
{
    return program_was_called(deployment->journal, ref_make(queue, version)) ||
           work_has_version(deployment->journal, queue, version);
}

/*
 * Whether a live runner holds any of the queue's work. What it has just claimed is beginning on the
 * previous version, but the row of work does not record that yet.
 */
static bool may_be_beginning(struct journal *journal, int64_t queue)
{
    int64_t owner = 0;

    while ((owner = work_next_owner(journal, queue, owner)) && !owner_lives(journal, owner))
        continue;
    return owner != 0;
}

static void store_routes(struct deployment *deployment, const struct flow_file *file,
                         int64_t version)
{
    struct arena *arena = deployment->arena;
    const char *directory = flow_directory(file->path, arena);
    int64_t queue = file->queue.id;
    struct routes routes = {0};
    const struct program *old;

    for (const struct statement *receive = file->flow->activation; receive && receive->name;
         receive = receive->next_opener)
        routes_add(&routes,
                   (struct route){queue, ROUTE_DELIVER, receive->name,
                                  filter_of(receive->where, directory, arena),
                                  text_of(receive->key, arena)},
                   arena);
    add_reply_routes(&routes, queue, file->flow, directory, arena);
    for (int64_t older = version - 1; older > 0; older--)
        if ((may_be_waiting(deployment, queue, older) ||
             (older == version - 1 && may_be_beginning(deployment->journal, queue))) &&
            (old = program_get(&deployment->programs, queue, older)))
            add_reply_routes(&routes, queue, old->flow, old->directory, arena);
    if (!are_same(routes, routes_of_queue(deployment->journal, queue, arena)))
        *APPEND(deployment->rerouted, deployment->rerouted_count) = &file->queue;
    routes_replace(deployment->journal, queue, routes);
    deployment->changed = true;
}

static void forget_ports(struct deployment *deployment, int64_t queue)
{
    const struct program *old = program_get(&deployment->programs, queue, 0);

    for (const struct port_line *line = old ? old->flow->ports : NULL; line; line = line->next)
        name_delete(deployment->journal,
                    &(struct name){NAME_PORT_LINE, span_of(line->name), .ref = queue});
}

static bool deploy_one(struct deployment *deployment, struct flow_file *file)
{
    struct journal *journal = deployment->journal;
    struct arena *arena = deployment->arena;
    struct version newest = {0};
    struct settings settings;

    if (!declare_find(journal, file->flow->name, QUEUE_FLOW, &file->queue, arena,
                      deployment->error))
        return false;
    file->is_new = file->queue.id == 0;
    if (!file->is_new && version_get(journal, file->queue.id, 0, &newest, arena)) {
        if (span_equal(newest.source, file->source) && strcmp(newest.path, file->path) == 0)
            return true;
        forget_ports(deployment, file->queue.id);
    }
    /*
     * A message that `start` addresses to a convoy is put in line by this key, if no receive has
     * the message's type.
     */
    settings_clear(&settings);
    settings.selection.order_by = text_of(file->flow->activation->key, arena);
    settings.max_instances = file->flow->max_instances;
    file->queue.declared = pack(&settings, arena);
    queue_save(journal, &file->queue);
    version_add(journal,
                &(struct version){file->queue.id, newest.number + 1, 0, file->path, file->source});
    for (const struct port_line *line = file->flow->ports; line; line = line->next)
        if (!declare_port(deployment, file, line))
            return false;
    store_routes(deployment, file, newest.number + 1);
    return check_databases(deployment, file);
}

/*
 * Records this host for the flow and its ports. That is done even if nothing has changed, since
 * another host may have deployed the same version first.
 */
static void note_host(struct deployment *deployment, const struct flow_file *file)
{
    struct journal *journal = deployment->journal;
    struct arena *arena = deployment->arena;

    if (!home_matters(journal))
        return;
    affinity_deploy(journal, file->queue.id, file->path);
    for (const struct port_line *line = file->flow->ports; line; line = line->next) {
        struct settings settings = line->settings;
        struct queue port;
        if (queue_find(journal, line->name, &port, arena) &&
            declare_fix_paths(line->name, &settings, port.declared,
                              flow_directory(file->path, arena), arena, deployment->error))
            affinity_declare(journal, port.id, &settings);
    }
}

/*
 * All the queues adopt unrouted messages in one call. If they took turns, what the first adopted
 * would no longer be unrouted, and the others would miss it.
 */
static void adopt(struct deployment *deployment, const struct flow_file *files, size_t count)
{
    int64_t *queues = NULL;
    size_t queue_count = 0;
    struct queue port;

    for (size_t i = 0; i < count; i++) {
        *APPEND(queues, queue_count) = files[i].queue.id;
        for (const struct port_line *line = files[i].flow->ports; line; line = line->next)
            if (queue_find(deployment->journal, line->name, &port, deployment->arena) &&
                !queue_is_tap(&port))
                *APPEND(queues, queue_count) = port.id;
    }
    reroute_unrouted(deployment->journal, queues, queue_count, &deployment->alerts);
    free(queues);
}

static bool deploy_all(struct deployment *deployment, struct flow_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            if (strcmp(files[i].flow->name, files[j].flow->name) == 0 &&
                strcmp(files[i].path, files[j].path) != 0)
                return error_set(deployment->error, STATUS_USAGE, "%s and %s are both the flow %s",
                                 files[j].path, files[i].path, files[i].flow->name);
        if (!deploy_one(deployment, &files[i]))
            return false;
        note_host(deployment, &files[i]);
    }
    for (size_t i = 0; i < count; i++)
        for (const struct port_line *line = files[i].flow->ports; line; line = line->next)
            if (!settle_port(deployment, &files[i], line))
                return false;
    /* Route each changed flow's backlog again, since an older version routed it there. */
    for (size_t i = 0; i < deployment->rerouted_count; i++)
        rerouting_backlog(deployment->journal, deployment->rerouted[i]->id, &deployment->alerts);
    if (deployment->changed)
        adopt(deployment, files, count);
    return true;
}

bool deploy(struct journal *journal, struct flow_file *files, size_t count, int64_t *suspended,
            struct arena *arena, struct error *error)
{
    struct deployment deployment = {journal, {.journal = journal}, .arena = arena, .error = error};

    if (count == 0)
        return true;
    journal_begin(journal);
    bool ok = deploy_all(&deployment, files, count);
    if (!ok)
        journal_rollback(journal);
    else if (journal_commit(journal, error))
        slices_finish(journal, SLICES_EVERY_QUEUE, &deployment.alerts);
    ok = ok && journal_check(journal, error);
    if (ok)
        alerts_tell(&deployment.alerts);
    *suspended += deployment.alerts.count;
    alerts_release(&deployment.alerts);
    programs_release(&deployment.programs);
    free(deployment.rerouted);
    return ok;
}
