#include "serve/fields.h"

#include <strings.h>

#include "value/scan.h"

static const struct span names[] = {
#define NAME(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
    [HEADER_AUTHORIZATION] = NAME("Authorization"),
    [HEADER_CONTENT_ENCODING] = NAME("Content-Encoding"),
    [HEADER_CONTENT_LENGTH] = NAME("Content-Length"),
    [HEADER_CONTENT_TYPE] = NAME("Content-Type"),
    [HEADER_EXPECT] = NAME("Expect"),
    [HEADER_FETCH_SITE] = NAME("Sec-Fetch-Site"),
    [HEADER_IDEMPOTENCY_KEY] = NAME("Idempotency-Key"),
    [HEADER_ORIGIN] = NAME("Origin"),
    [HEADER_TRACEPARENT] = NAME("traceparent"),
    [HEADER_TRACESTATE] = NAME("tracestate"),
    [HEADER_TRANSFER_ENCODING] = NAME("Transfer-Encoding"),
    [HEADER_WEBHOOK_ID] = NAME("webhook-id"),
    [HEADER_WEBHOOK_TIMESTAMP] = NAME("webhook-timestamp"),
#undef NAME
};

static bool is_same_name(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || strncasecmp(a.data, b.data, a.size) == 0);
}

bool field_is(struct span text, const char *word)
{
    return is_same_name(text, span_of(word));
}

/* As span_cut, but a separator within quotes does not count, and the result is trimmed. */
static struct span cut_item(struct span *rest, char separator)
{
    bool quoted = false;
    size_t size = 0;

    for (; size < rest->size && (quoted || rest->data[size] != separator); size++) {
        if (quoted && rest->data[size] == '\\' && size + 1 < rest->size)
            size++;
        else if (rest->data[size] == '"')
            quoted = !quoted;
    }
    struct span item = {rest->data, size};
    *rest = span_after(*rest, MIN(size + 1, rest->size));
    return scan_trim(item);
}

static struct span unquote(struct span text)
{
    text = scan_trim(text);
    if (text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"')
        return (struct span){text.data + 1, text.size - 2};
    return text;
}

/* The first `wait` counts. A preference that is not understood is passed over. */
static void add_preferences(struct request_fields *fields, struct span list)
{
    while (list.size > 0) {
        struct span item = cut_item(&list, ','), value = cut_item(&item, ';');
        struct span name = cut_item(&value, '='), digits;
        value = unquote(value);
        digits = span_take_digits(&value);
        if (field_is(name, "wait") && !fields->has_wait && digits.size > 0 && value.size == 0) {
            fields->has_wait = true;
            if (!span_to_count(digits, &fields->wait) || fields->wait > INT32_MAX)
                fields->wait = INT32_MAX;
        }
        fields->asks |= fields->has_wait || field_is(name, "respond-async");
    }
}

static struct span join_state(struct span first, struct span second, struct arena *arena)
{
    enum { LONGEST_STATE = 512 }; /* what W3C Trace Context asks to be passed on */

    if (first.size + second.size >= LONGEST_STATE)
        return first;
    return span_of(arena_printf(arena, "%.*s,%.*s", SPAN_ARGS(first), SPAN_ARGS(second)));
}

void fields_add(struct request_fields *fields, struct span name, struct span value,
                struct arena *arena)
{
    value = value.data ? scan_trim(value) : SPAN("");
    if (field_is(name, "Prefer"))
        add_preferences(fields, value);
    for (enum request_field kind = 0; kind < HEADER_KINDS; kind++) {
        struct span known =
            kind == HEADER_SIGNATURE ? span_of(fields->signature_name) : names[kind];
        if (known.size == 0 || !is_same_name(name, known))
            continue;
        bool is_repeat = fields->values[kind].data != NULL;
        /* Tracing must not make a request fail. Two parents count as none; states are a list. */
        if (is_repeat && kind == HEADER_TRACEPARENT)
            value = SPAN("");
        else if (is_repeat && kind == HEADER_TRACESTATE)
            value = join_state(fields->values[kind], value, arena);
        else if (is_repeat)
            fields->repeated = known.data;
        fields->values[kind] = value;
    }
}

const char *field_key(struct span value, struct arena *arena)
{
    struct span text = unquote(value);
    bool quoted = text.size < value.size;
    char *key = arena_take(arena, text.size + 1);
    size_t size = 0;

    for (size_t i = 0; i < text.size; i++) {
        bool escaped = quoted && text.data[i] == '\\';
        if (escaped && ++i == text.size)
            return NULL;
        char byte = text.data[i];
        bool special = byte == '"' || byte == '\\';
        if (byte < ' ' || byte > '~' || (quoted ? escaped != special : byte == '"'))
            return NULL;
        key[size++] = byte;
    }
    key[size] = '\0';
    return size > 0 && size <= LONGEST_IDEMPOTENCY_KEY ? key : NULL;
}

static bool has_suffix(struct span text, const char *suffix)
{
    size_t size = strlen(suffix);

    return text.size >= size && field_is(span_after(text, text.size - size), suffix);
}

struct media_type field_media_type(struct span value)
{
    struct span name = cut_item(&value, ';');
    struct media_type type = {.is_json = has_suffix(name, "/json") || has_suffix(name, "+json"),
                              .is_xml = has_suffix(name, "/xml") || has_suffix(name, "+xml")};

    type.is_text = type.is_json || type.is_xml ||
                   field_is((struct span){name.data, MIN(name.size, strlen("text/"))}, "text/");
    while (value.size > 0) {
        struct span parameter = cut_item(&value, ';');
        if (field_is(cut_item(&parameter, '='), "charset"))
            type.charset = unquote(parameter);
    }
    return type;
}
