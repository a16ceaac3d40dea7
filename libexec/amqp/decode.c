/* pn_message_decode is not used, since it keeps only the last part of a body that has several. */
#include "codec.h"

#include "base/clock.h"
#include "base/random.h"
#include "value/encoding.h"
#include "value/json.h"
#include "value/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* RFC 3339 has only the years 0000 to 9999. */
#define FIRST_INSTANT INT64_C(-62167219200000)
#define LAST_INSTANT INT64_C(253402300799999)

enum section {
    SECTION_HEADER = 0x70,
    SECTION_DELIVERY_ANNOTATIONS,
    SECTION_MESSAGE_ANNOTATIONS,
    SECTION_PROPERTIES,
    SECTION_APPLICATION_PROPERTIES,
    SECTION_DATA,
    SECTION_SEQUENCE,
    SECTION_VALUE,
    SECTION_FOOTER,
    SECTION_UNKNOWN,
};

enum { HEADER_FIRST_ACQUIRER = 3, FIELD_MESSAGE_ID = 0, FIELD_CORRELATION_ID = 5, DEEPEST = 100 };

pn_delivery_t *incoming_read(struct incoming *incoming, pn_link_t *link, int64_t most)
{
    for (pn_delivery_t *delivery; (delivery = pn_link_current(link));) {
        if (incoming->is_whole)
            incoming->size = 0, incoming->encoded.size = 0, incoming->is_whole = false;
        size_t pending = pn_delivery_pending(delivery);
        ssize_t count = pn_link_recv(link, buffer_reserve(&incoming->encoded, pending), pending);
        incoming->size += MAX(count, 0);
        incoming->encoded.size = incoming->size <= most ? (size_t)incoming->size : 0;
        bool is_aborted = pn_delivery_aborted(delivery);
        if (pn_delivery_partial(delivery) && !is_aborted)
            return NULL;
        incoming->is_whole = true;
        pn_link_advance(link);
        if (!is_aborted)
            return delivery;
        pn_delivery_settle(delivery);
    }
    return NULL;
}

static struct span span_of_bytes(pn_bytes_t bytes)
{
    return (struct span){bytes.start, bytes.size};
}

static bool is_text(pn_data_t *data)
{
    return pn_data_type(data) == PN_STRING || pn_data_type(data) == PN_SYMBOL;
}

void add_double(struct buffer *to, double number, bool is_single)
{
    char digits[40];

    for (int precision = is_single ? 6 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if ((is_single ? strtof(digits, NULL) : strtod(digits, NULL)) == number)
            break;
    }
    buffer_printf(to, isfinite(number) ? "%s" : "\"%s\"", digits);
}

/* Appends a value of a type that becomes a JSON string. It returns false for any other type. */
static bool add_quoted(pn_atom_t atom, struct buffer *to)
{
    SCOPED_BUFFER text = {0};

    if (atom.type == PN_BINARY)
        base64_add(&text, span_of_bytes(atom.u.as_bytes));
    else if (atom.type == PN_TIMESTAMP)
        clock_add_instant(&text, atom.u.as_timestamp);
    else if (atom.type == PN_CHAR && atom.u.as_char <= 0x10FFFF)
        utf8_add(&text, (int32_t)atom.u.as_char);
    else if (atom.type == PN_UUID)
        for (size_t i = 0; i < sizeof atom.u.as_uuid.bytes; i++)
            buffer_printf(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                          (unsigned char)atom.u.as_uuid.bytes[i]);
    else
        return false;
    json_add_string(to, buffer_span(&text));
    return true;
}

static bool add_scalar(pn_atom_t atom, struct buffer *to)
{
    switch (atom.type) {
    case PN_NULL:
        buffer_add_text(to, "null");
        return true;
    case PN_BOOL:
        buffer_add_text(to, atom.u.as_bool ? "true" : "false");
        return true;
    case PN_BYTE:
    case PN_SHORT:
    case PN_INT:
    case PN_LONG:
        buffer_add_number(to, atom.type == PN_BYTE    ? atom.u.as_byte
                              : atom.type == PN_SHORT ? atom.u.as_short
                              : atom.type == PN_INT   ? atom.u.as_int
                                                      : atom.u.as_long);
        return true;
    case PN_UBYTE:
    case PN_USHORT:
    case PN_UINT:
    case PN_ULONG:
        buffer_printf(to, "%" PRIu64,
                      atom.type == PN_UBYTE    ? atom.u.as_ubyte
                      : atom.type == PN_USHORT ? atom.u.as_ushort
                      : atom.type == PN_UINT   ? atom.u.as_uint
                                               : atom.u.as_ulong);
        return true;
    case PN_FLOAT:
    case PN_DOUBLE:
        add_double(to, atom.type == PN_FLOAT ? atom.u.as_float : atom.u.as_double,
                   atom.type == PN_FLOAT);
        return true;
    case PN_TIMESTAMP:
        if (atom.u.as_timestamp >= FIRST_INSTANT && atom.u.as_timestamp <= LAST_INSTANT)
            return add_quoted(atom, to);
        buffer_add_number(to, atom.u.as_timestamp);
        return true;
    case PN_STRING:
    case PN_SYMBOL:
        json_add_string(to, span_of_bytes(atom.u.as_bytes));
        return true;
    default:
        return add_quoted(atom, to);
    }
}

static bool add_value(pn_data_t *data, int depth, struct buffer *to, struct error *error);

/* A map's key may be of any type, and JSON's must be a string. */
static bool add_key(pn_data_t *data, int depth, struct buffer *to, struct error *error)
{
    SCOPED_BUFFER key = {0};

    if (!add_value(data, depth, &key, error))
        return false;
    if (span_starts(buffer_span(&key), SPAN("\"")))
        buffer_add(to, buffer_span(&key));
    else
        json_add_string(to, buffer_span(&key));
    buffer_add_byte(to, ':');
    return pn_data_next(data) || error_set(error, STATUS_MALFORMED, "a map's key has no value");
}

/* Appends what is in a list, an array or a map, without the brackets. */
static bool add_elements(pn_data_t *data, int depth, struct buffer *to, struct error *error)
{
    bool is_map = pn_data_type(data) == PN_MAP, ok = true;
    bool is_described = pn_data_type(data) == PN_ARRAY && pn_data_is_array_described(data);

    pn_data_enter(data);
    if (is_described)
        pn_data_next(data);
    while (ok && pn_data_next(data)) {
        json_element(to);
        ok = (!is_map || add_key(data, depth, to, error)) && add_value(data, depth, to, error);
    }
    pn_data_exit(data);
    return ok;
}

static bool add_value(pn_data_t *data, int depth, struct buffer *to, struct error *error)
{
    pn_type_t type = pn_data_type(data);
    bool ok;

    if (++depth > DEEPEST)
        return error_set(error, STATUS_MALFORMED, "it is nested more than %d deep", DEEPEST);
    if (type == PN_DESCRIBED) {
        pn_data_enter(data);
        pn_data_next(data);
        pn_data_next(data);
        ok = add_value(data, depth, to, error);
        pn_data_exit(data);
    } else if (type == PN_LIST || type == PN_ARRAY || type == PN_MAP) {
        buffer_add_byte(to, type == PN_MAP ? '{' : '[');
        ok = add_elements(data, depth, to, error);
        buffer_add_byte(to, type == PN_MAP ? '}' : ']');
    } else {
        ok =
            add_scalar(pn_data_get_atom(data), to) ||
            error_set(error, STATUS_MALFORMED, "it has a value of the type %s", pn_type_name(type));
    }
    return ok;
}

/* A reply must give an id back in its own type, so UUIDs and bytes are wrapped to show theirs. */
static bool add_field(pn_data_t *data, const char *name, struct buffer *to, struct error *error)
{
    pn_type_t type = pn_data_type(data);
    bool is_named = type == PN_UUID || type == PN_BINARY;

    json_member(to, name);
    if (is_named)
        buffer_add_text(to, type == PN_UUID ? "{\"uuid\":" : "{\"binary\":");
    bool ok = add_value(data, 0, to, error);
    if (is_named)
        buffer_add_byte(to, '}');
    return ok;
}

static bool read_fields(struct incoming *incoming, pn_data_t *data, bool *has_id,
                        struct error *error)
{
    static const char *const names[] = {[FIELD_MESSAGE_ID] = "message_id",
                                        [3] = "subject",
                                        [4] = "reply_to",
                                        [FIELD_CORRELATION_ID] = "correlation_id",
                                        [6] = "content_type",
                                        [7] = "content_encoding",
                                        [10] = "group_id"};

    pn_data_enter(data);
    for (size_t i = 0; i < COUNT_OF(names) && pn_data_next(data); i++) {
        if (!names[i] || pn_data_type(data) == PN_NULL)
            continue;
        *has_id |= i == FIELD_MESSAGE_ID;
        if (!add_field(data, names[i], &incoming->props, error))
            return false;
    }
    return true;
}

/*
 * A property is skipped if one of AMQP's own fields has its name. So is reply_port, since a sender
 * must not choose which of our ports its answer goes to.
 */
static bool read_application_properties(struct incoming *incoming, pn_data_t *data,
                                        struct error *error)
{
    struct buffer *props = &incoming->props;
    SCOPED_BUFFER fields = {0};

    buffer_add(&fields, buffer_span(props));
    buffer_add_byte(&fields, '}');
    for (pn_data_enter(data); pn_data_next(data);) {
        struct span name = is_text(data) ? span_of_bytes(pn_data_get_bytes(data)) : SPAN("");
        if (span_is(name, "reply_port") ||
            json_find(buffer_span(&fields), name, &(struct span){0})) {
            pn_data_next(data);
            continue;
        }
        json_element(props);
        if (!add_key(data, 0, props, error) || !add_value(data, 0, props, error))
            return false;
    }
    return true;
}

static bool read_body(struct incoming *incoming, enum section section, pn_data_t *data,
                      struct error *error)
{
    struct buffer *body = &incoming->body;

    if (section == SECTION_SEQUENCE) {
        /* Several sequences make one array. */
        if (body->size > 0)
            body->size--;
        else
            buffer_add_byte(body, '[');
        bool ok = add_elements(data, 0, body, error);
        buffer_add_byte(body, ']');
        return ok;
    }
    if (is_text(data) || pn_data_type(data) == PN_BINARY)
        buffer_add(body, span_of_bytes(pn_data_get_bytes(data)));
    else if (pn_data_type(data) != PN_NULL)
        return add_value(data, 0, body, error);
    return true;
}

/* Leaves `data` at the section's content. */
static enum section enter_section(pn_data_t *data)
{
    static const char *const symbols[] = {"amqp:header:list",
                                          "amqp:delivery-annotations:map",
                                          "amqp:message-annotations:map",
                                          "amqp:properties:list",
                                          "amqp:application-properties:map",
                                          "amqp:data:binary",
                                          "amqp:amqp-sequence:list",
                                          "amqp:amqp-value:*",
                                          "amqp:footer:map"};

    pn_data_rewind(data);
    if (!pn_data_next(data) || !pn_data_is_described(data) || !pn_data_enter(data) ||
        !pn_data_next(data))
        return SECTION_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (is_text(data) ? span_is(span_of_bytes(pn_data_get_bytes(data)), symbols[i])
                          : pn_data_get_ulong(data) == SECTION_HEADER + i)
            return pn_data_next(data) ? (enum section)(SECTION_HEADER + i) : SECTION_UNKNOWN;
    return SECTION_UNKNOWN;
}

static bool is_first_acquirer(pn_data_t *header)
{
    pn_data_enter(header);
    for (int i = 0; i <= HEADER_FIRST_ACQUIRER; i++)
        if (!pn_data_next(header))
            return false;
    return pn_data_get_bool(header);
}

bool incoming_decode(struct incoming *incoming, struct error *error)
{
    static pn_data_t *data;
    bool ok = true, has_id = false;
    uint64_t digest = 0;

    if (!data && !(data = pn_data(0)))
        abort();
    incoming->props.size = incoming->body.size = 0;
    incoming->is_first_delivery = false;
    buffer_add_byte(&incoming->props, '{');
    for (struct span rest = buffer_span(&incoming->encoded); ok && rest.size > 0;) {
        pn_data_clear(data);
        ssize_t size = pn_data_decode(data, rest.data, rest.size);
        enum section section = size > 0 ? enter_section(data) : SECTION_UNKNOWN;
        struct span bytes = {rest.data, (size_t)MAX(size, 0)};
        rest = span_after(rest, bytes.size);
        if (section == SECTION_UNKNOWN)
            ok = error_set(error, STATUS_MALFORMED,
                           "it is damaged, or has more than 65,535 values in one section");
        else if (section == SECTION_HEADER)
            incoming->is_first_delivery = is_first_acquirer(data);
        else if (section == SECTION_PROPERTIES)
            ok = read_fields(incoming, data, &has_id, error);
        else if (section == SECTION_APPLICATION_PROPERTIES)
            ok = read_application_properties(incoming, data, error);
        else if (section >= SECTION_DATA && section <= SECTION_VALUE)
            ok = read_body(incoming, section, data, error);
        /* A broker may change the other sections with each delivery. */
        if (has_id && section >= SECTION_PROPERTIES && section <= SECTION_VALUE)
            digest = random_digest(digest, bytes);
    }
    buffer_add_byte(&incoming->props, '}');
    incoming->digest = has_id ? (int64_t)(digest >> 1 | 1) : 0;
    return ok || error_context(error, "the AMQP message cannot be read");
}
