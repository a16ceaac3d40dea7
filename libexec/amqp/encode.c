#include "codec.h"

#include "value/encoding.h"
#include "value/json.h"

#include <ctype.h>
#include <errno.h>
#include <proton/message.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int (*set)(pn_message_t *message, const char *text);
} text_fields[] = {
    {"subject", pn_message_set_subject},
    {"reply_to", pn_message_set_reply_to},
    {"content_type", pn_message_set_content_type},
    {"content_encoding", pn_message_set_content_encoding},
    {"group_id", pn_message_set_group_id},
};

static pn_bytes_t bytes_of(struct span span)
{
    return pn_bytes(span.size, span.data ? span.data : "");
}

static pn_atom_t atom_of_text(struct span text)
{
    return (pn_atom_t){PN_STRING, .u.as_bytes = bytes_of(text)};
}

static struct span text_of(struct span json, struct arena *arena)
{
    return json.data[0] == '"' ? json_unquote(json, arena) : json;
}

/* A number goes as a string if neither a long nor a double would keep its digits. */
static pn_atom_t atom_of_number(struct span json, struct arena *arena)
{
    enum { ALWAYS_KEPT = 15 };
    const char *digits = arena_text(arena, json);
    SCOPED_BUFFER again = {0};
    char *end;

    errno = 0;
    long long whole = strtoll(digits, &end, 10);
    if (!*end)
        return errno ? atom_of_text(json) : (pn_atom_t){PN_LONG, .u.as_long = whole};
    errno = 0;
    double number = strtod(digits, NULL);
    if (errno)
        return atom_of_text(json);
    add_double(&again, number, false);
    return json.size <= ALWAYS_KEPT || span_equal(buffer_span(&again), json)
               ? (pn_atom_t){PN_DOUBLE, .u.as_double = number}
               : atom_of_text(json);
}

/* AMQP allows no map or list as a property, so those go as their JSON text. */
static pn_atom_t atom_of(struct span json, struct arena *arena)
{
    char first = json.data[0];

    if (first == 'n')
        return (pn_atom_t){.type = PN_NULL};
    if (first == 't' || first == 'f')
        return (pn_atom_t){PN_BOOL, .u.as_bool = first == 't'};
    if (first == '-' || isdigit((unsigned char)first))
        return atom_of_number(json, arena);
    return atom_of_text(text_of(json, arena));
}

static bool read_uuid(struct span text, pn_uuid_t *uuid)
{
    for (size_t i = 0; i < sizeof uuid->bytes; i++, text = span_after(text, 2)) {
        span_take(&text, SPAN("-"));
        if (text.size < 2 || !isxdigit((unsigned char)text.data[0]) ||
            !isxdigit((unsigned char)text.data[1]))
            return false;
        uuid->bytes[i] = (char)strtol((char[]){text.data[0], text.data[1], 0}, NULL, 16);
    }
    return text.size == 0;
}

static bool read_id(struct span json, pn_msgid_t *id, struct arena *arena)
{
    struct span inner;
    char *end;

    *id = atom_of_text(text_of(json, arena));
    if (json.data[0] == '{' && json_find(json, SPAN("uuid"), &inner)) {
        id->type = PN_UUID;
        return read_uuid(text_of(inner, arena), &id->u.as_uuid);
    }
    if (json.data[0] == '{' && json_find(json, SPAN("binary"), &inner)) {
        if (!base64_decode(text_of(inner, arena), arena, &inner))
            return false;
        *id = (pn_msgid_t){PN_BINARY, .u.as_bytes = bytes_of(inner)};
    } else if (isdigit((unsigned char)json.data[0])) {
        errno = 0;
        uint64_t number = strtoull(arena_text(arena, json), &end, 10);
        if (!*end && !errno)
            *id = (pn_msgid_t){PN_ULONG, .u.as_ulong = number};
    }
    return true;
}

static bool add_property(pn_message_t *message, struct span name, struct span json,
                         struct arena *arena, struct error *error)
{
    pn_data_t *properties = pn_message_properties(message);
    bool is_null = span_is(json, "null");
    pn_msgid_t id;

    if (span_is(name, "message_id") || span_is(name, "reply_port"))
        return true;
    if (span_is(name, "correlation_id"))
        return is_null ||
               (read_id(json, &id, arena) && pn_message_set_correlation_id(message, id) == 0) ||
               error_set(error, STATUS_ATTENTION,
                         "the property correlation_id has a malformed uuid or binary value");
    for (size_t i = 0; i < COUNT_OF(text_fields); i++)
        if (span_is(name, text_fields[i].name)) {
            text_fields[i].set(message, is_null ? NULL : arena_text(arena, text_of(json, arena)));
            return true;
        }
    if (pn_data_size(properties) == 0) {
        pn_data_put_map(properties);
        pn_data_enter(properties);
    }
    return (pn_data_put_string(properties, bytes_of(name)) == 0 &&
            pn_data_put_atom(properties, atom_of(json, arena)) == 0) ||
           error_set(error, STATUS_ATTENTION, "the message has too many properties for AMQP");
}

bool departure_encode(const struct departure *departure, struct span *encoded, struct error *error)
{
    static const char *const types[] = {[FORMAT_BINARY] = "application/octet-stream",
                                        [FORMAT_TEXT] = "text/plain; charset=utf-8",
                                        [FORMAT_JSON] = "application/json",
                                        [FORMAT_XML] = "application/xml"};
    static pn_message_t *message;
    static struct buffer bytes;
    SCOPED_ARENA arena = {0};
    struct span name, value;

    if (!message && !(message = pn_message()))
        abort();
    pn_message_clear(message);
    pn_message_set_durable(message, true);
    pn_message_set_id(message, atom_of_text(departure->id));
    pn_message_set_subject(message, arena_text(&arena, departure->type));
    pn_message_set_content_type(message, types[departure->format]);
    for (size_t cursor = 0; json_next(departure->props, &cursor, &name, &value);)
        if (!add_property(message, json_unquote(name, &arena), value, &arena, error))
            return false;
    /* The content type and encoding may describe the body as it was before --map or --unpack. */
    if (departure->format == FORMAT_JSON || departure->format == FORMAT_XML) {
        const char *given = pn_message_get_content_type(message);
        if (!given || !strstr(given, format_name(departure->format)))
            pn_message_set_content_type(message, types[departure->format]);
        pn_message_set_content_encoding(message, NULL);
    }
    /* An answer goes to its question's reply-to, and must not ask for an answer there itself. */
    if (span_is(departure->address, pn_message_get_reply_to(message)))
        pn_message_set_reply_to(message, NULL);
    if (departure->reply_to) {
        pn_message_set_reply_to(message, departure->reply_to);
        pn_message_set_correlation_id(message, atom_of_text(departure->id));
    }
    pn_message_set_inferred(message, true);
    int status = pn_data_put_binary(pn_message_body(message), bytes_of(departure->body));
    size_t size = 0;
    for (size_t room = departure->body.size + departure->props.size + 512; status == 0; room *= 2) {
        size = room;
        if ((status = pn_message_encode(message, buffer_reserve(&bytes, room), &size)) !=
            PN_OVERFLOW)
            break;
        status = 0;
    }
    *encoded = (struct span){bytes.data, size};
    return status == 0 || error_set(error, STATUS_ATTENTION,
                                    "the message cannot be encoded as AMQP: %s", pn_code(status));
}
