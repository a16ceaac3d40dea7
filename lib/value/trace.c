#include "value/trace.h"

#include <stdlib.h>

#include "value/json.h"

static bool is_hex(struct span text, size_t size)
{
    for (size_t i = 0; i < text.size; i++)
        if (!span_has(SPAN("0123456789abcdef"), text.data[i]))
            return false;
    return text.size == size;
}

static bool is_id(struct span text, size_t size)
{
    return is_hex(text, size) && !span_starts(SPAN("00000000000000000000000000000000"), text);
}

static bool is_printable(struct span text)
{
    enum { LONGEST = 8192 };

    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    return text.size <= LONGEST;
}

bool trace_parent_is_valid(struct span text)
{
    enum { FIRST_VERSION_SIZE = 55, TRACE_DIGITS = 32, PARENT_DIGITS = 16 };

    if (text.size < FIRST_VERSION_SIZE || !is_printable(text))
        return false;
    struct span rest = text, version = span_cut(&rest, '-');
    /* A later version may have more fields after the flags. */
    return is_hex(version, 2) && !span_is(version, "ff") &&
           is_id(span_cut(&rest, '-'), TRACE_DIGITS) &&
           is_id(span_cut(&rest, '-'), PARENT_DIGITS) && is_hex(span_cut(&rest, '-'), 2) &&
           (text.size == FIRST_VERSION_SIZE || !span_is(version, "00"));
}

static struct trace_context checked(struct span parent, struct span state)
{
    if (!trace_parent_is_valid(parent))
        return (struct trace_context){0};
    return (struct trace_context){parent, is_printable(state) ? state : (struct span){0}};
}

static struct span text_of(const struct message *message, struct span name, struct arena *arena)
{
    struct span json;

    return message_find_prop(message, name, arena, &json) && json.data[0] == '"'
               ? json_unquote(json, arena)
               : (struct span){0};
}

struct trace_context trace_of_message(const struct message *message, struct arena *arena)
{
    struct span parent = text_of(message, SPAN("traceparent"), arena);

    return checked(parent, parent.size ? text_of(message, SPAN("tracestate"), arena) : parent);
}

struct trace_context trace_of_environment(void)
{
    return checked(span_of(getenv("TRACEPARENT")), span_of(getenv("TRACESTATE")));
}

void trace_add_members(struct buffer *to, struct trace_context trace)
{
    if (trace.parent.size > 0)
        json_member_text(to, "traceparent", trace.parent);
    if (trace.state.size > 0)
        json_member_text(to, "tracestate", trace.state);
}

struct span trace_inherit(struct trace_context trace, struct span props, struct arena *arena)
{
    struct buffer both = {0};
    struct span name, value;

    if (trace.parent.size == 0 || json_find(props, SPAN("traceparent"), &value))
        return props;
    buffer_add_byte(&both, '{');
    trace_add_members(&both, trace);
    for (size_t cursor = 0; json_next(props, &cursor, &name, &value);) {
        json_member_named(&both, json_unquote(name, arena));
        buffer_add(&both, value);
    }
    buffer_add_byte(&both, '}');
    return arena_keep(&both, arena);
}
