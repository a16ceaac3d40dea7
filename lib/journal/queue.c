#include "journal/queue.h"

#include <ctype.h>
#include <inttypes.h>

#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "value/glob.h"

#define OWN_PREFIX "sagabox."
#define SELECT_QUEUE                                                                               \
    "SELECT id, name, kind, start, paused, outage, probes, probed, declared, bound, layout FROM "  \
    "queue "
#define SELECT_ROUTE "SELECT queue, role, pattern, filter, key FROM route "

enum { LONGEST_NAME = 128 };

static const char *const built_in[] = {
    [QUEUE_UNROUTED] = OWN_PREFIX "unrouted",
    [QUEUE_REFUSED] = OWN_PREFIX "refused",
    [QUEUE_SCRIPTS] = OWN_PREFIX "scripts",
};

const char *queue_kind_name(enum queue_kind kind)
{
    static const char *const names[] = {"subscription", "port", "flow", "built-in queue"};

    return names[kind];
}

bool queue_check_name(const char *name, struct error *error)
{
    bool fits = isalpha((unsigned char)name[0]) && strlen(name) <= LONGEST_NAME;

    for (const char *letter = name; fits && *letter; letter++)
        fits = !strchr("/@ ", *letter) && !iscntrl((unsigned char)*letter);
    if (!fits)
        return error_set(error, STATUS_USAGE,
                         "'%s': a name starts with a letter, has no '/', '@' or space, and has at "
                         "most %d bytes",
                         name, LONGEST_NAME);
    if (span_starts(span_of(name), SPAN(OWN_PREFIX)))
        return error_set(error, STATUS_USAGE,
                         "'%s': names that start with '" OWN_PREFIX "' are the box's own; choose "
                         "another, and give -t to take a type",
                         name);
    return true;
}

static bool read_queue(struct journal *journal, struct db_rows *row, struct queue *queue,
                       struct arena *arena)
{
    if (!row)
        return false;
    queue->id = db_integer(row);
    queue->name = db_text(row, arena);
    queue->kind = (enum queue_kind)stored_enum(journal, row, "the kind of a queue", QUEUE_KINDS);
    queue->start = db_integer(row);
    queue->paused = db_integer(row);
    queue->outage.since = db_integer(row);
    queue->outage.probes = db_integer(row);
    queue->outage.probed = db_integer(row);
    queue->declared = db_copy(row, arena);
    queue->bound = db_copy(row, arena);
    bool known = stored_layout(journal, row, "a queue's settings", LAYOUT_OPTIONS) &&
                 stored_options(journal, queue->declared, SETTING_IDS) &&
                 stored_options(journal, queue->bound, SETTING_IDS);
    db_done(row);
    if (!known)
        queue->declared = queue->bound = (struct span){0};
    return !db_has_failed(journal->db);
}

bool queue_get(struct journal *journal, int64_t id, struct queue *queue, struct arena *arena)
{
    if (id > 0 && id < (int64_t)COUNT_OF(built_in)) {
        *queue = (struct queue){.id = id, .name = built_in[id], .kind = QUEUE_BUILT_IN};
        return true;
    }
    return read_queue(
        journal, db_query_steady(journal->db, "queue", SELECT_QUEUE "WHERE id = ?1", INTEGER(id)),
        queue, arena);
}

bool queue_find(struct journal *journal, const char *name, struct queue *queue, struct arena *arena)
{
    for (size_t id = 1; id < COUNT_OF(built_in); id++)
        if (strcmp(name, built_in[id]) == 0)
            return queue_get(journal, (int64_t)id, queue, arena);
    return read_queue(journal,
                      db_query(journal->db, SELECT_QUEUE "WHERE name = ?1", TEXT(span_of(name))),
                      queue, arena);
}

bool queue_next(struct journal *journal, struct queue *queue, struct arena *arena)
{
    if (queue->id + 1 < (int64_t)COUNT_OF(built_in))
        return queue_get(journal, queue->id + 1, queue, arena);
    return read_queue(
        journal,
        db_query(journal->db, SELECT_QUEUE "WHERE id > ?1 ORDER BY id LIMIT 1", INTEGER(queue->id)),
        queue, arena);
}

void routes_next_generation(struct journal *journal)
{
    db_send(journal->db, "UPDATE box SET generation = generation + 1", NO_ARGUMENTS);
}

void queue_save(struct journal *journal, struct queue *queue)
{
    if (queue->id == 0) {
        int64_t last = db_only(db_query(journal->db, "SELECT max(id) FROM queue", NO_ARGUMENTS));
        queue->id = MAX(last + 1, QUEUE_FIRST_DECLARED);
        queue->start = chunk_next_id(journal);
        db_send(journal->db,
                "INSERT INTO queue (id, name, kind, start, layout) VALUES (?1, ?2, ?3, ?4, ?5)",
                INTEGER(queue->id), TEXT(span_of(queue->name)), INTEGER(queue->kind),
                INTEGER(queue->start), INTEGER(LAYOUT_OPTIONS));
    }
    db_update(journal->db, "queue", "paused = ?2, declared = ?3, bound = ?4", "id = ?1",
              INTEGER(queue->id), INTEGER(queue->paused), BYTES(queue->declared),
              BYTES(queue->bound));
    routes_next_generation(journal);
}

void queue_save_outage(struct journal *journal, int64_t id, const struct outage *outage)
{
    db_update(journal->db, "queue", "outage = ?2, probes = ?3, probed = ?4", "id = ?1", INTEGER(id),
              INTEGER(outage->since), INTEGER(outage->probes), INTEGER(outage->probed));
}

void routes_add(struct routes *routes, struct route route, struct arena *arena)
{
    if ((routes->count & (routes->count - 1)) == 0) {
        struct route *items = arena_take(arena, (2 * routes->count + 1) * sizeof *items);
        for (size_t i = 0; i < routes->count; i++)
            items[i] = routes->items[i];
        routes->items = items;
    }
    routes->items[routes->count++] = route;
}

static struct routes read_routes(struct journal *journal, struct db_rows *row, struct arena *arena)
{
    struct routes routes = {0};

    for (; row; row = db_next(row)) {
        struct route route = {.queue = db_integer(row)};
        route.role = (enum route_role)stored_enum(journal, row, "the role of a route", ROUTE_ROLES);
        route.pattern = arena_text(arena, db_span(row));
        route.filter = db_text(row, arena);
        route.key = db_text(row, arena);
        routes_add(&routes, route, arena);
    }
    return routes;
}

bool type_is_notice(struct span type)
{
    return span_starts(type, SPAN(OWN_PREFIX));
}

bool type_matches(const char *pattern, const char *type)
{
    if (type_is_notice(span_of(type)) && !type_is_notice(span_of(pattern)))
        return false;
    return strcmp(pattern, type) == 0 ||
           glob_matches(span_of(pattern), span_of(type), GLOB_NO_ESCAPES);
}

/* The start of a name, through its `dots`th dot (or its last, if it has fewer), and then a star. */
static struct span family_of(struct span name, int dots, struct arena *arena)
{
    size_t size = 0;

    for (size_t i = 0; i < name.size && dots > 0; i++) {
        if (name.data[i] == '.') {
            size = i + 1;
            dots--;
        }
    }
    return span_of(arena_printf(arena, "%.*s*", (int)size, name.data));
}

/*
 * A glob is stored under the family_of its literal start, as "order.*" is for "order.ne*". So a put
 * reads few routes that do not match its type.
 */
static struct span filed_under(const char *pattern, struct arena *arena)
{
    struct span fixed = {pattern, strcspn(pattern, "*?[")};

    return pattern[fixed.size] ? family_of(fixed, 2, arena) : fixed;
}

struct routes routes_for_type(struct journal *journal, struct span type, struct arena *arena)
{
    const char *name = arena_text(arena, type);
    struct routes routes = read_routes(
        journal,
        db_query(journal->db, SELECT_ROUTE "WHERE type IN (?1, '*', ?2, ?3) ORDER BY queue, seq",
                 TEXT(type), TEXT(family_of(type, 1, arena)), TEXT(family_of(type, 2, arena))),
        arena);
    size_t kept = 0;

    for (size_t i = 0; i < routes.count; i++)
        if (type_matches(routes.items[i].pattern, name))
            routes.items[kept++] = routes.items[i];
    routes.count = kept;
    return routes;
}

struct routes routes_of_queue(struct journal *journal, int64_t queue, struct arena *arena)
{
    return read_routes(
        journal,
        db_query(journal->db, SELECT_ROUTE "WHERE queue = ?1 ORDER BY seq", INTEGER(queue)), arena);
}

void routes_replace(struct journal *journal, int64_t queue, struct routes routes)
{
    SCOPED_ARENA arena = {0};

    db_delete(journal->db, "route", "queue = ?1", INTEGER(queue));
    for (size_t i = 0; i < routes.count; i++) {
        const struct route *route = &routes.items[i];
        db_insert(journal->db, "route", "?1, ?2, ?3, ?4, ?5, ?6, ?7",
                  TEXT(filed_under(route->pattern, &arena)), INTEGER(queue), INTEGER((int64_t)i),
                  TEXT(span_of(route->pattern)), INTEGER(route->role), TEXT(span_of(route->filter)),
                  TEXT(span_of(route->key)));
    }
    routes_next_generation(journal);
}

int64_t routes_generation(struct journal *journal)
{
    return db_only(db_query_steady(journal->db, "box", "SELECT generation FROM box", NO_ARGUMENTS));
}

bool version_get(struct journal *journal, int64_t queue, int64_t number, struct version *version,
                 struct arena *arena)
{
    struct db_rows *row = db_query(
        journal->db,
        "SELECT id, at, path, source FROM flow WHERE id BETWEEN ?1 AND ?2 ORDER BY id DESC LIMIT 1",
        INTEGER(ref_make(queue, number)),
        INTEGER(ref_make(queue, number ? number : REF_LAST_MESSAGE)));

    if (!row)
        return false;
    version->queue = queue;
    version->number = ref_message(db_integer(row));
    version->at = db_integer(row);
    version->path = arena_text(arena, db_span(row));
    version->source = db_copy(row, arena);
    db_done(row);
    return true;
}

void version_add(struct journal *journal, const struct version *version)
{
    db_insert(journal->db, "flow", "?1, ?2, ?3, ?4",
              INTEGER(ref_make(version->queue, version->number)), INTEGER(journal->time),
              TEXT(span_of(version->path)), BYTES(version->source));
    routes_next_generation(journal);
}

void queue_drop(struct journal *journal, const struct queue *queue)
{
    SCOPED_ARENA arena = {0};
    /* A declared name cannot have a space, so this name can never clash with one. */
    const char *name = arena_printf(&arena, "%s (dropped %" PRId64 ")", queue->name, queue->id);

    db_send(journal->db, "UPDATE queue SET name = ?2, kind = ?3, outage = 0 WHERE id = ?1",
            INTEGER(queue->id), TEXT(span_of(name)), INTEGER(QUEUE_BUILT_IN));
    queue_save(journal, &(struct queue){.id = queue->id, .paused = true});
}

bool queue_find_last(struct journal *journal, struct span name, struct queue *queue,
                     struct arena *arena)
{
    bool found = false;

    if (queue_find(journal, arena_text(arena, name), queue, arena))
        return true;
    for (struct queue other = {0}; queue_next(journal, &other, arena);) {
        if (span_equal(queue_declared_name(&other), name)) {
            *queue = other;
            found = true;
        }
    }
    return found;
}

void label_add(struct journal *journal, struct buffer *to, int64_t ref, bool instance)
{
    SCOPED_ARENA arena = {0};
    struct queue queue = {.name = "?"};

    if (ref_queue(ref) == QUEUE_SCRIPTS) {
        const struct message *script = messages_read(journal, ref_message(ref), 1, &arena);
        struct name latest;
        buffer_add(to, script ? script->key : SPAN("?"));
        /* A script's name alone stands for its latest run, so any earlier run gets its id added. */
        if (script && name_find(journal, NAME_SCRIPT, script->key, &latest, &arena) &&
            latest.ref != ref)
            buffer_printf(to, "/%" PRId64, ref_message(ref));
        return;
    }
    queue_get(journal, ref_queue(ref), &queue, &arena);
    if (instance)
        buffer_printf(to, "%s/", queue.name);
    buffer_add_number(to, ref_message(ref));
    if (!instance && ref_queue(ref) != 0)
        buffer_printf(to, "@%s", queue.name);
}

const char *label_of(struct journal *journal, const struct work *work, struct arena *arena)
{
    SCOPED_BUFFER label = {0};

    label_add(journal, &label, work->ref, work->flags & WORK_INSTANCE);
    return arena_text(arena, buffer_span(&label));
}

static bool is_run_of(struct journal *journal, struct span name, int64_t id, struct arena *arena)
{
    struct work work;
    const struct message *script = work_find(journal, ref_make(QUEUE_SCRIPTS, id), &work, arena)
                                       ? messages_read(journal, id, 1, arena)
                                       : NULL;

    return script && span_equal(script->key, name);
}

bool label_parse(struct journal *journal, const char *text, int64_t *ref, struct error *error)
{
    struct arena arena = {0};
    struct span number = span_of(text), name = {0};
    struct queue queue = {0};
    struct name script;
    int64_t id = 0;

    if (span_has(number, '/')) {
        name = span_cut(&number, '/');
    } else if (span_has(number, '@')) {
        name = number;
        number = span_cut(&name, '@');
    }
    bool numbered = span_to_count(number, &id) && id > 0 && id <= REF_LAST_MESSAGE;
    bool found =
        numbered && (!name.data || queue_find(journal, arena_text(&arena, name), &queue, &arena));
    *ref = found ? ref_make(queue.id, id) : 0;
    if (numbered && name.data && strchr(text, '/') && is_run_of(journal, name, id, &arena)) {
        found = true;
        *ref = ref_make(QUEUE_SCRIPTS, id);
    }
    if (!numbered && *text &&
        (found = name_find(journal, NAME_SCRIPT, span_of(text), &script, &arena)))
        *ref = script.ref;
    arena_release(&arena);
    if (found || !journal_check(journal, error))
        return found;
    if (numbered)
        return error_set(error, STATUS_MISSING, "%s: no subscription, port or flow is named '%.*s'",
                         text, SPAN_ARGS(name));
    return error_set(error, STATUS_MISSING,
                     "%s: no such message (17), delivery (17@billing) or instance (order/17, or a "
                     "script's name)",
                     text);
}
