/* Whether a port's settings suit its destinations. */
#include "sink/sink.h"

#include "base/memory.h"

static bool open_both(const struct settings *settings, struct sink sinks[2], struct arena *arena,
                      struct error *error)
{
    return (!settings->port.to || sink_open(&sinks[0], settings, false, arena, error)) &&
           (!settings->port.backup || sink_open(&sinks[1], settings, true, arena, error));
}

static bool takes(const struct sink *sink, const char *option)
{
    return sink->type && sink->type->options && strstr(sink->type->options, option);
}

/* Options that were given for another destination stay, unused, so that a test can mock a port. */
bool sinks_check_given(const struct settings *settings, struct error *error)
{
    const struct port *port = &settings->port;
    const struct {
        bool given;
        const char *name, *destination;
    } options[] = {
        {port->sql, " sql ", "sqlite: or postgres://"},
        {port->headers.count > 0, " header ", "http:// or https://"},
        {port->batch != UNSET, " batch ", "archive:"},
        {port->member, " member ", "archive:"},
    };
    struct sink sinks[2] = {0};
    struct arena arena = {0};
    bool ok = open_both(settings, sinks, &arena, error);

    for (size_t i = 0; ok && port->to && i < COUNT_OF(options); i++)
        if (options[i].given && !takes(&sinks[0], options[i].name) &&
            !takes(&sinks[1], options[i].name))
            ok = error_set(error, STATUS_USAGE, "--%sis for a destination that is %s",
                           options[i].name + 1, options[i].destination);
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
