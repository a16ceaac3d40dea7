#include "flow/run/fault.h"

#include "value/json.h"

void fault_throw(struct thread *thread, enum fault_kind kind, struct cell *fault)
{
    cell_put(&thread->fault, fault);
    thread->fault_kind = kind;
    thread->fault_depth = thread->depth;
}

struct cell *fault_new(const char *name, struct span message, int status, const char *scope)
{
    struct buffer json = {0};

    buffer_add_text(&json, "{\"name\":");
    json_add_string(&json, span_of(name));
    buffer_add_text(&json, ",\"message\":");
    json_add_string(&json, message);
    buffer_printf(&json,
                  status ? ",\"status\":%d,\"scope\":" : ",\"status\":null,\"scope\":", status);
    json_add_string(&json, span_of(scope));
    buffer_add_byte(&json, '}');
    struct cell *cell =
        cell_of_value((struct value){.kind = VALUE_OBJECT, .text = buffer_span(&json)});
    buffer_release(&json);
    return cell;
}

void fault_raise(struct thread *thread, const char *name, int status, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    fault_throw(thread, FAULT_ERROR,
                fault_new(name, buffer_span(&message), status, thread_scope_name(thread)));
    thread_event(thread, EVENT_FAULT, fault_describe(thread->instance, thread->fault));
    buffer_release(&message);
}

void fault_suspend(struct thread *thread, const char *format, ...)
{
    struct buffer reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    fault_throw(thread, FAULT_SUSPEND, cell_of_text(buffer_span(&reason)));
    buffer_release(&reason);
}

static struct span member(struct instance *instance, struct cell *fault, struct span name)
{
    struct value value = cell_value(instance, fault);
    struct span json;

    return value.kind == VALUE_OBJECT && json_find(value.text, name, &json)
               ? json_unquote(json, &instance->engine->scratch)
               : (struct span){0};
}

struct span fault_name(struct instance *instance, struct cell *fault)
{
    return member(instance, fault, SPAN("name"));
}

struct span fault_describe(struct instance *instance, struct cell *fault)
{
    struct span name = fault_name(instance, fault);
    struct span message = member(instance, fault, SPAN("message"));

    if (name.size == 0)
        return cell_value(instance, fault).text;
    if (span_equal(name, message))
        return name;
    return span_of(arena_printf(&instance->engine->scratch, "%.*s: %.*s", SPAN_ARGS(name),
                                SPAN_ARGS(message)));
}

struct kept_fault fault_keep(struct thread *thread)
{
    return (struct kept_fault){thread->fault_kind, cell_share(thread->fault), thread->fault_depth};
}

void fault_restore(struct thread *thread, struct kept_fault kept)
{
    if (kept.kind == FAULT_NONE || thread->fault_kind == FAULT_SUSPEND) {
        cell_drop(kept.fault);
        return;
    }
    fault_throw(thread, kept.kind, kept.fault);
    thread->fault_depth = kept.depth;
}
