/* The kinds of destination, and whether a port's settings suit its own. */
#include "sink/sink.h"

#include "base/memory.h"

extern const struct sink_type archive_sink, http_sink, https_sink, postgres_sink, postgresql_sink,
    sftp_sink, sqlite_sink;

static const struct sink_type *const types[] = {
    &file_sink,       &exec_sink, &archive_sink, &sqlite_sink, &postgres_sink,
    &postgresql_sink, &http_sink, &https_sink,   &sftp_sink,   NULL};

const struct sink_type *sink_type_of(const char *destination)
{
    for (size_t i = 0; types[i]; i++)
        if (span_starts(span_of(destination), span_of(types[i]->scheme)))
            return types[i];
    return NULL;
}

static bool takes(const struct sink_type *type, const char *option)
{
    return type && type->options && strstr(type->options, option);
}

/* Those that take an option; or all, if that is NULL. */
static const char *list_schemes(const char *option, struct arena *arena)
{
    struct buffer list = {0};

    for (size_t i = 0; types[i]; i++)
        if (!option || takes(types[i], option))
            buffer_printf(&list, "%s%s", list.size ? " or " : "", types[i]->scheme);
    return arena_keep(&list, arena).data;
}

bool sink_open(struct sink *sink, const struct settings *settings, bool backup, struct arena *arena,
               struct error *error)
{
    const struct port *port = &settings->port;
    const char *destination = backup ? port->backup : port->to;
    const struct sink_type *type = sink_type_of(destination);

    if (!type)
        return error_set(error, STATUS_USAGE, "%.*s: no such kind of destination; begin it with %s",
                         (int)strcspn(destination, ":"), destination, list_schemes(NULL, arena));
    *sink = (struct sink){.type = type,
                          .target = destination + strlen(type->scheme),
                          .directory = backup ? port->backup_directory : port->to_directory,
                          .policy = settings->policy,
                          .port = *port,
                          .framing = port->envelopes ? FRAMING_ENVELOPE : FRAMING_BODY,
                          .batch = type->batch,
                          .output = OUTPUT_DISCARD};
    /* To libpq, a URL with nothing in it is the usual server. */
    if (!*sink->target && !type->keyed)
        return error_set(error, STATUS_USAGE, "%s: nothing follows the colon", destination);
    return !type->open || type->open(sink, arena, error);
}

const struct sink *sink_finisher(struct span scheme)
{
    static struct sink finishers[COUNT_OF(types)];

    for (size_t i = 0; types[i]; i++) {
        finishers[i] = (struct sink){.type = types[i], .batch = types[i]->batch};
        if (span_is(scheme, types[i]->scheme))
            return &finishers[i];
    }
    return NULL;
}

static bool open_both(const struct settings *settings, struct sink sinks[2], struct arena *arena,
                      struct error *error)
{
    return (!settings->port.to || sink_open(&sinks[0], settings, false, arena, error)) &&
           (!settings->port.backup || sink_open(&sinks[1], settings, true, arena, error));
}

/* Options that were given for another destination stay, unused, so that a test can mock a port. */
bool sinks_check_given(const struct settings *settings, struct error *error)
{
    const struct port *port = &settings->port;
    const struct {
        bool given;
        const char *name;
    } options[] = {
        {port->sql, " sql "},
        {port->headers.count > 0, " header "},
        {port->batch != UNSET, " batch "},
        {port->member, " member "},
    };
    struct sink sinks[2] = {0};
    struct arena arena = {0};
    bool ok = open_both(settings, sinks, &arena, error);

    for (size_t i = 0; ok && port->to && i < COUNT_OF(options); i++)
        if (options[i].given && !takes(sinks[0].type, options[i].name) &&
            !takes(sinks[1].type, options[i].name))
            ok = error_set(error, STATUS_USAGE, "--%sis for a destination that is %s",
                           options[i].name + 1, list_schemes(options[i].name, &arena));
    arena_release(&arena);
    return ok;
}

bool sinks_check_whole(const struct settings *settings, struct journal *journal,
                       struct error *error)
{
    struct sink sinks[2] = {0};
    struct arena arena = {0};
    bool ok = open_both(settings, sinks, &arena, error);

    for (size_t i = 0; ok && i < COUNT_OF(sinks); i++)
        ok = !sinks[i].type || !sinks[i].type->check ||
             sinks[i].type->check(&sinks[i], journal, error);
    arena_release(&arena);
    return ok;
}
