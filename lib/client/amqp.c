#include "client/amqp.h"

#include "client/address.h"

#include <ctype.h>
#include <stdlib.h>

const struct helper_kind amqp_helper = {"amqp", "libqpid-proton11-dev", .keyed = false};

/* Stands before an address, so that it is filled in by the rules for a path. */
#define ANY_ORIGIN "amqp://host"

struct broker_fields {
    bool is_secure;
    struct span host, port, user, password, vhost, reply_to;
};

bool amqp_is_named(const char *url)
{
    return span_starts(span_of(url), SPAN("amqp://")) ||
           span_starts(span_of(url), SPAN("amqps://"));
}

/* The first of some characters that is outside a template's braces, or else the end. */
static const char *find_outside(const char *at, const char *wanted)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(wanted, *at)); at++)
        depth += (*at == '{') - (*at == '}');
    return at;
}

static bool check_parameters(const char *query, struct error *error)
{
    for (; *query; query = find_outside(query + 1, "&"))
        if (!span_starts(span_of(query + 1), SPAN("vhost=")) &&
            !span_starts(span_of(query + 1), SPAN("reply-to=")))
            return error_set(error, STATUS_USAGE,
                             "amqp://...: only vhost=NAME and reply-to=ADDRESS may follow the ?");
    return true;
}

bool amqp_compile(struct amqp_url *compiled, const char *url, bool takes_message,
                  struct arena *arena, struct error *error)
{
    const char *path = find_outside(strstr(url, "://") + 3, "/?"), *query = find_outside(path, "?");
    const char *address = arena_printf(arena, ANY_ORIGIN "%.*s", (int)(query - path), path);
    const char *broker = arena_printf(arena, "%.*s/%s", (int)(path - url), url, query);

    *compiled = (struct amqp_url){.name = url};
    if (!address_compile(url, takes_message, arena, error) || !check_parameters(query, error) ||
        !(compiled->broker = address_compile(broker, false, arena, error)))
        return false;
    if (query - path <= 1)
        return true;
    compiled->is_chosen_by_message = !address_compile(address, false, arena, &(struct error){0});
    return (compiled->address = address_compile(address, true, arena, error));
}

/* In an address %2F stays as it is, since a slash there would begin another part of it. */
static struct span decode(struct span text, bool is_address, struct arena *arena)
{
    struct buffer plain = {0};

    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        bool is_escape = *at == '%' && i + 2 < text.size && isxdigit((unsigned char)at[1]) &&
                         isxdigit((unsigned char)at[2]);
        long byte = is_escape ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : 0;
        is_escape &= !(is_address && byte == '/');
        buffer_add_byte(&plain, (char)(is_escape ? byte : *at));
        i += is_escape ? 2 : 0;
    }
    return arena_keep(&plain, arena);
}

bool amqp_address(const struct amqp_url *url, const struct message *message, struct words *secrets,
                  struct arena *arena, struct span *address, struct error *error)
{
    const char *filled = address_fill(url->address, message, secrets, arena, error);

    if (filled)
        *address = decode(span_of(filled + sizeof ANY_ORIGIN), true, arena);
    return filled;
}

static bool read_broker(const struct amqp_url *url, struct broker_fields *fields,
                        struct words *secrets, struct arena *arena, struct error *error)
{
    struct span rest = span_of(address_fill(url->broker, NULL, secrets, arena, error));
    int64_t port;

    if (!rest.data)
        return false;
    *fields = (struct broker_fields){.is_secure = span_is(span_cut(&rest, ':'), "amqps")};
    span_take(&rest, SPAN("//"));
    struct span place = span_cut(&rest, '/');
    if (span_has(place, '@')) {
        struct span user = span_cut(&place, '@');
        fields->user = decode(span_cut(&user, ':'), false, arena);
        fields->password = decode(user, false, arena);
    }
    fields->host = span_cut(&place, span_take(&place, SPAN("[")) ? ']' : ':');
    span_take(&place, SPAN(":"));
    fields->port = place.size > 0 ? place : span_of(fields->is_secure ? "5671" : "5672");
    for (span_take(&rest, SPAN("?")); rest.size > 0;) {
        struct span value = span_cut(&rest, '&');
        bool is_vhost = span_is(span_cut(&value, '='), "vhost");
        *(is_vhost ? &fields->vhost : &fields->reply_to) = decode(value, false, arena);
    }
    return (fields->host.size > 0 && span_to_count(fields->port, &port) && port <= UINT16_MAX) ||
           error_set(error, STATUS_USAGE, "the URL: write its broker as HOST or HOST:PORT");
}

const char *amqp_identify(const struct amqp_url *url, struct arena *arena, struct error *error)
{
    struct broker_fields fields;
    struct words secrets = {0};
    struct span address;

    if (!read_broker(url, &fields, &secrets, arena, error) ||
        !amqp_address(url, NULL, &secrets, arena, &address, error))
        return NULL;
    return arena_printf(arena, "%.*s\n%.*s\n%.*s\n%.*s", SPAN_ARGS(fields.host),
                        SPAN_ARGS(fields.port), SPAN_ARGS(fields.vhost), SPAN_ARGS(address));
}

bool amqp_call(struct supervisor *supervisor, const struct amqp_url *url, const void *client,
               enum amqp_action action, struct span arguments, struct call *call,
               struct error *error)
{
    /*
     * A source's helper holds its messages between calls, so no port may borrow it. Sources and
     * ports therefore give different places.
     */
    const char *place =
        arena_printf(call->arena, "%s %s", action == AMQP_SEND ? "to" : "from", url->name);
    struct broker_fields fields;
    SCOPED_BUFFER broker = {0};
    struct buffer packed = {0};
    struct helper *helper;

    if (!read_broker(url, &fields, &call->secrets, call->arena, error) ||
        !(helper = helper_find(supervisor, &amqp_helper, place, client, error)))
        return false;
    const struct span texts[] = {fields.host,     fields.port,  fields.user,
                                 fields.password, fields.vhost, fields.reply_to};
    pack_number(&broker, fields.is_secure);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_span(&broker, texts[i]);
    pack_span(&packed, buffer_span(&broker));
    pack_number(&packed, action);
    buffer_add(&packed, arguments);
    call->key = SPAN("amqp");
    call->arguments = arena_keep(&packed, call->arena);
    helper_call(helper, call);
    return true;
}
