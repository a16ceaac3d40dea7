#include "deliver/affinity.h"

#include "journal/home.h"
#include "sink/sink.h"

/* All of a path up to its last slash, or to the last before a template's first brace. */
static const char *directory_of(const char *path, bool is_template, struct arena *arena)
{
    size_t size = is_template ? strcspn(path, "{") : strlen(path);

    while (size > 0 && path[size - 1] != '/')
        size--;
    return arena_text(arena, (struct span){path, size});
}

/* Finds the files that a destination needs. Returns false if it needs no host's files. */
static bool locate(int64_t port, const struct settings *settings, bool backup,
                   struct host_files *place, struct arena *arena)
{
    const char *to = backup ? settings->port.backup : settings->port.to;
    const char *directory = backup ? settings->port.backup_directory : settings->port.to_directory;
    const struct sink_type *type = sink_type_of(to);

    if (!type || !(type->is_path || type->runs_command))
        return false;
    if (type->is_path)
        directory = directory_of(to + strlen(type->scheme), true, arena);
    *place = (struct host_files){ref_make(port, 0), to, directory, .exclusive = type->is_path};
    return true;
}

void affinity_declare(struct journal *journal, int64_t port, const struct settings *settings)
{
    SCOPED_ARENA arena = {0};
    struct host_files place;

    for (int backup = 0; backup <= 1; backup++)
        if (locate(port, settings, backup, &place, &arena))
            home_add(journal, &place);
}

bool affinity_is_limited(struct journal *journal, const struct queue *port)
{
    SCOPED_ARENA arena = {0};
    struct settings settings;
    struct host_files place;

    if (!home_matters(journal))
        return false;
    queue_settings(port, &settings, &arena);
    return locate(port->id, &settings, false, &place, &arena) ||
           locate(port->id, &settings, true, &place, &arena);
}

/*
 * Sets whether the consumer is foreign. The user is told only if they named the queue or the work:
 * a run that takes whatever there is skips another host's work silently.
 */
static void decide(struct consumer *consumer, bool here, const struct error *why)
{
    bool named = consumer->only || (consumer->loop->consumers_are_named && !consumer->only_awaited);

    if (!here && !consumer->foreign && named)
        alerts_add(&consumer->loop->alerts, 0, "%s: %s", consumer->name, why->text);
    consumer->foreign = !here;
}

void affinity_check_port(struct consumer *consumer, const struct queue *port)
{
    SCOPED_ARENA arena = {0};
    struct settings settings;
    struct host_files place;
    struct error why;
    bool here = true;

    if (!home_matters(consumer->loop->journal))
        return;
    queue_settings(port, &settings, &arena);
    for (int backup = 0; here && backup <= 1; backup++)
        here = !locate(consumer->queue, &settings, backup, &place, &arena) ||
               home_check(consumer->loop->journal, &place, &why);
    decide(consumer, here, &why);
}

static struct host_files place_of_flow(int64_t flow, const char *path, struct arena *arena)
{
    return (struct host_files){ref_make(flow, 0), path, directory_of(path, false, arena), false};
}

void affinity_check_flow(struct consumer *consumer)
{
    struct journal *journal = consumer->loop->journal;
    SCOPED_ARENA arena = {0};
    struct version newest;
    struct error why;

    if (home_matters(journal) && version_get(journal, consumer->queue, 0, &newest, &arena)) {
        struct host_files place = place_of_flow(consumer->queue, newest.path, &arena);
        decide(consumer, home_check(journal, &place, &why), &why);
    }
}

void affinity_deploy(struct journal *journal, int64_t flow, const char *path)
{
    SCOPED_ARENA arena = {0};
    struct host_files place = place_of_flow(flow, path, &arena);

    home_add(journal, &place);
}
