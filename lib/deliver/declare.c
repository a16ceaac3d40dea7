#include "deliver/declare.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/mount.h"
#include "base/schedule.h"
#include "deliver/affinity.h"
#include "deliver/mock.h"
#include "expr/expression.h"
#include "publish/router.h"
#include "publish/slice.h"
#include "sink/draft.h"

static bool check_expression(const char *option, const char *source, struct arena *arena,
                             struct error *error)
{
    return !source || expression_compile(span_of(source), arena, error) ||
           error_context(error, "%s", option);
}

/*
 * `stored` says that the map's result is kept in the box, which is so only for a gathered batch's
 * body. Settings that name no destination count as stored too, since they may be added to a port
 * that gathers.
 */
static bool check_map(const struct port *port, bool stored, struct error *error)
{
    SCOPED_ARENA arena = {0};

    return !port->map ||
           (stored ? expression_compile_stored : expression_compile)(span_of(port->map), &arena,
                                                                     error) ||
           error_context(error, "--map");
}

static bool check_promotion(const char *setting, struct arena *arena, struct error *error)
{
    struct span source = span_of(setting), name = span_cut(&source, '=');
    size_t size = 0;

    while (size < name.size && expression_is_name_byte(name.data[size]))
        size++;
    if (size == 0 || setting[size] != '=')
        return error_set(error, STATUS_USAGE,
                         "--promote %s: needs a name of letters, digits and underscores, then '='",
                         setting);
    return expression_compile_stored(source, arena, error) ||
           error_context(error, "--promote %.*s", SPAN_ARGS(name));
}

static bool check_calendar(const char *option, const char *text, enum schedule_kind kind,
                           struct error *error)
{
    if (!text || schedule_parse(span_of(text), kind, &(struct schedule){0}, error))
        return true;
    error->status = STATUS_USAGE;
    return error_context(error, "%s", option);
}

bool declare_check(const struct settings *settings, struct error *error)
{
    const struct selection *selection = &settings->selection;
    SCOPED_ARENA arena = {0};

    for (size_t i = 0; i < selection->types.count; i++)
        if (!*selection->types.items[i])
            return error_set(error, STATUS_USAGE, "--type: a type cannot be empty");
    if (selection->ordered && selection->order_by)
        return error_set(error, STATUS_USAGE, "give --ordered or --order-by, not both");
    for (size_t i = 0; i < settings->port.requires.count; i++)
        if (!check_expression("--require", settings->port.requires.items[i], &arena, error))
            return false;
    for (size_t i = 0; i < settings->port.promotes.count; i++)
        if (!check_promotion(settings->port.promotes.items[i], &arena, error))
            return false;
    return check_calendar("--at", settings->port.at, SCHEDULE_TIMES, error) &&
           check_calendar("--window", settings->port.window, SCHEDULE_HOURS, error) &&
           check_expression("--where", selection->where, &arena, error) &&
           check_expression("--order-by", selection->order_by, &arena, error) &&
           check_map(&settings->port, settings->port.gather || !settings->port.to, error) &&
           rate_parse(settings->throttle.rate, &(struct rate){0}, error) &&
           sinks_check_given(settings, error);
}

static bool check_gathering(const struct settings *settings, struct error *error)
{
    const struct port *port = &settings->port;
    const char *option = port->through              ? "--through"
                         : port->at                 ? "--at"
                         : port->requires.count > 0 ? "--require"
                         : port->promotes.count > 0 ? "--promote"
                                                    : NULL;

    if (!port->gather)
        return !option || error_set(error, STATUS_USAGE, "%s is for a port with --gather", option);
    if (port->through && port->map)
        return error_set(error, STATUS_USAGE,
                         "give --map or --through, not both; --reset forgets the one given before");
    return !selection_key(&settings->selection) ||
           error_set(
               error, STATUS_USAGE,
               "--gather goes with neither --ordered nor --order-by, which send one at a time");
}

bool declare_check_whole(struct journal *journal, const struct queue *queue, struct error *error)
{
    struct settings settings;
    SCOPED_ARENA arena = {0};

    queue_settings(queue, &settings, &arena);
    return check_map(&settings.port, settings.port.gather, error) &&
           check_gathering(&settings, error) && sinks_check_whole(&settings, journal, error);
}

static bool makes_files(const struct sink_type *type)
{
    return type && type->is_path &&
           (type->options[0] == filename_options || type->options[1] == filename_options);
}

/*
 * Returns the target for a path that is unmounted or mocked, where we cannot see whether the
 * path is a folder. If the previous declaration found it to be one, its final slash is kept.
 */
static const char *fix_unmounted(const struct sink *sink, const char *path, const char *before,
                                 struct arena *arena)
{
    const char *as_folder = arena_printf(arena, "%s%s/", sink->type->scheme, path);

    return span_is(span_of(before), as_folder) ? as_folder + strlen(sink->type->scheme) : path;
}

static bool fix_paths(const char *name, struct settings *settings, const struct port *before,
                      bool backup, const char *base, struct arena *arena, struct error *error)
{
    struct port *port = &settings->port;
    const char **destination = backup ? &port->backup : &port->to;
    const char **directory = backup ? &port->backup_directory : &port->to_directory;
    struct sink sink;

    if (!*destination)
        return true;
    *directory = base;
    if (!sink_open(&sink, settings, backup, arena, error))
        return false;
    if (!sink.type->declare)
        return true;
    const char *old = backup ? before->backup : before->to;
    const char *mount_point = backup ? before->backup_directory : before->to_directory;
    const char *path = filename_fix(sink.target, base, arena);
    bool lost = makes_files(sink.type) && makes_files(sink_type_of(old)) &&
                mount_is_lost(path, mount_point);
    /* A test must not make folders at the real destination of a port that it has mocked. */
    bool untouched = lost || (makes_files(sink.type) && mock_exists(name));
    const char *target = untouched ? fix_unmounted(&sink, path, old, arena)
                                   : sink.type->declare(&sink, arena, error);
    if (!target)
        return false;
    *destination = arena_printf(arena, "%s%s", sink.type->scheme, target);
    *directory = lost ? mount_point : makes_files(sink.type) ? mount_point_of(path, arena) : "/";
    return true;
}

static bool fix_promotion(const char **setting, const char *directory, struct arena *arena,
                          struct error *error)
{
    struct span rest = span_of(*setting), name = span_cut(&rest, '=');
    const char *source = arena_text(arena, rest);

    if (!expression_fix_files(&source, directory, arena, error))
        return false;
    *setting = arena_printf(arena, "%.*s=%s", SPAN_ARGS(name), source);
    return true;
}

bool declare_fix_paths(const char *name, struct settings *settings, struct span before,
                       const char *directory, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < settings->port.requires.count; i++)
        if (!expression_fix_files(&settings->port.requires.items[i], directory, arena, error))
            return false;
    for (size_t i = 0; i < settings->port.promotes.count; i++)
        if (!fix_promotion(&settings->port.promotes.items[i], directory, arena, error))
            return false;
    if (!schedule_fix_file(&settings->port.at, directory, arena, error) ||
        !schedule_fix_file(&settings->port.window, directory, arena, error) ||
        !expression_fix_files(&settings->selection.where, directory, arena, error) ||
        !expression_fix_files(&settings->selection.order_by, directory, arena, error) ||
        !expression_fix_files(&settings->port.map, directory, arena, error))
        return false;
    if (!settings->port.to && !settings->port.backup && !settings->port.through &&
        settings->port.sink_options.size == 0)
        return true;
    char *current = directory ? NULL : getcwd(NULL, 0);
    if (!directory && !current)
        return error_system(error, "the current directory");
    directory = arena_text(arena, span_of(directory ? directory : current));
    free(current);
    if (settings->port.through)
        settings->port.through_directory = directory;
    struct settings old;
    settings_clear(&old);
    settings_unpack(&old, before, arena);
    return sinks_admit_options(&settings->port, directory, arena, error) &&
           fix_paths(name, settings, &old.port, false, directory, arena, error) &&
           fix_paths(name, settings, &old.port, true, directory, arena, error);
}

bool declare_find(struct journal *journal, const char *name, enum queue_kind kind,
                  struct queue *queue, struct arena *arena, struct error *error)
{
    struct settings settings;

    if (!queue_check_name(name, error))
        return false;
    if (!queue_find(journal, name, queue, arena)) {
        *queue = (struct queue){.name = name, .kind = kind};
        return journal_check(journal, error);
    }
    queue_settings(queue, &settings, arena);
    bool readable = kind == QUEUE_SUBSCRIPTION && queue->kind == QUEUE_PORT;
    if (queue->kind == kind || (readable && !settings.port.to))
        return true;
    return error_set(error, STATUS_USAGE, "%s: is a %s%s, not a %s; choose another name", name,
                     queue_kind_name(queue->kind), readable ? " with a destination" : "",
                     queue_kind_name(kind));
}

struct routes declare_routes(const struct queue *queue, const struct settings *settings,
                             struct arena *arena)
{
    const struct selection *selection = &settings->selection;
    struct route route = {queue->id, selection->tap ? ROUTE_TAP : ROUTE_DELIVER, queue->name,
                          selection->where, selection_key(selection)};
    struct routes routes = {0};

    if (selection->types.count == 0 && selection->where)
        routes_add(&routes, route, arena);
    for (size_t i = 0; i < selection->types.count; i++) {
        route.pattern = selection->types.items[i];
        routes_add(&routes, route, arena);
    }
    return routes;
}

void declare_store(struct journal *journal, const struct queue *before, struct queue *queue,
                   struct alerts *alerts)
{
    struct settings old, new;
    SCOPED_ARENA arena = {0};
    bool is_new = queue->id == 0;

    queue_settings(before, &old, &arena);
    queue_settings(queue, &new, &arena);
    queue_save(journal, queue);
    routes_replace(journal, queue->id, declare_routes(queue, &new, &arena));

    const char *key = selection_key(&new.selection);
    if (!is_new && !span_is(span_of(selection_key(&old.selection)), key))
        reroute_order(journal, queue->id, alerts);
    /* Another destination knows nothing of the old one's outage. */
    if (!is_new && !span_is(span_of(old.port.to), new.port.to))
        queue_save_outage(journal, queue->id, &(struct outage){0});
}

static struct port port_of(struct span packed, struct arena *arena)
{
    struct settings settings;

    settings_clear(&settings);
    settings_unpack(&settings, packed, arena);
    return settings.port;
}

/* A port whose flow names no destination would be left with none, so a reset keeps its own. */
static void keep_destination(struct port *port, const struct queue *queue, struct arena *arena)
{
    struct port before = port_of(queue->bound, arena);

    if (port_of(queue->declared, arena).to)
        return;
    port->to = before.to;
    port->to_directory = before.to_directory;
}

static void tell_of_fallback(const struct queue *before, const struct queue *queue,
                             struct arena *arena)
{
    if (port_of(before->bound, arena).to && !port_of(queue->bound, arena).to &&
        port_of(queue->declared, arena).to)
        error_notice("%s: now delivers to the destination that its flow names, since --reset has "
                     "forgotten the one given with --to",
                     queue->name);
}

/* Lays what is given over what the command line has given before. */
static struct span merge(struct declaration *declaration, const struct queue *queue,
                         struct arena *arena)
{
    SCOPED_BUFFER packed = {0};
    struct settings merged;

    settings_clear(&merged);
    if (!declaration->reset)
        settings_unpack(&merged, queue->bound, arena);
    else if (!declaration->unbinds)
        keep_destination(&merged.port, queue, arena);
    settings_pack(&declaration->settings, &packed);
    settings_unpack(&merged, buffer_span(&packed), arena);
    /*
     * A queue with no types subscribes to its own name. A port that a flow declares does not: it
     * gets only what is addressed to it.
     */
    if (merged.selection.types.count == 0 && queue->declared.size == 0)
        words_add(&merged.selection.types, queue->name, arena);
    packed.size = 0;
    settings_pack(&merged, &packed);
    return arena_copy(arena, buffer_span(&packed));
}

bool declare_queue(struct journal *journal, struct declaration *declaration, int64_t *suspended,
                   struct arena *arena, struct error *error)
{
    struct queue before, *queue = &declaration->queue;
    struct alerts alerts = {0};

    if (!declare_find(journal, declaration->name, declaration->kind, &before, arena, error) ||
        !declare_fix_paths(declaration->name, &declaration->settings,
                           declaration->reset ? SPAN("") : before.bound, NULL, arena, error))
        return false;
    journal_begin(journal);
    if (!declare_find(journal, declaration->name, declaration->kind, &before, arena, error)) {
        journal_rollback(journal);
        return false;
    }
    *queue = before;
    queue->bound = merge(declaration, queue, arena);
    if (!declare_check_whole(journal, queue, error)) {
        journal_rollback(journal);
        return false;
    }
    declaration->is_new = queue->id == 0;
    if (declaration->is_new || !span_equal(queue->bound, before.bound)) {
        declare_store(journal, &before, queue, &alerts);
        if (!queue_is_tap(queue))
            reroute_unrouted(journal, &queue->id, 1, &alerts);
    }
    affinity_declare(journal, queue->id, &declaration->settings);
    if (declaration->from_start)
        reroute_from_start(journal, queue->id, &alerts);
    if (journal_commit(journal, error))
        slices_finish(journal, queue->id, &alerts);
    bool ok = journal_check(journal, error);
    if (ok) {
        tell_of_fallback(&before, queue, arena);
        alerts_tell(&alerts);
    }
    *suspended += alerts.count;
    alerts_release(&alerts);
    return ok;
}
