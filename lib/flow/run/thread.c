#include "flow/run/thread.h"

#include <stdlib.h>

#include "base/random.h"
#include "expr/equality.h"
#include "flow/run/job.h"
#include "flow/run/position.h"

struct thread *thread_new(struct instance *instance, struct thread *parent)
{
    struct thread *thread = memory_new(sizeof *thread);

    thread->instance = instance;
    thread->parent = parent;
    if (parent) {
        thread->place = parent->child_count;
        *APPEND(parent->children, parent->child_count) = thread;
        thread->variables = parent->variables;
        thread->seed = random_derive(parent->seed, (uint64_t)parent->serial++);
    }
    return thread;
}

static void clear_statement(struct thread *thread)
{
    thread->account = (struct account){0};
    thread->began = thread->due = thread->doubt = thread->max_in_flight = 0;
    thread->skip = thread->fault.asked = false;
    thread->sends.state = SEND_HELD;
    thread->sends.count = 0;
    thread->state = THREAD_READY;
    if (thread->fault.kind != FAULT_NONE)
        datum_put(&thread->fault.value, NULL);
    thread->fault.kind = FAULT_NONE;
}

void thread_drop_children(struct thread *thread)
{
    while (thread->child_count > 0)
        thread_free(thread->children[--thread->child_count]);
}

void thread_free(struct thread *thread)
{
    thread_drop_children(thread);
    while (thread->depth > 0)
        thread_pop(thread);
    if (thread->job)
        job_free(thread->job);
    for (size_t i = 0; i < thread->wait.key_count; i++)
        datum_drop(thread->wait.keys[i].key);
    datum_drop(thread->fault.value);
    datum_drop(thread->awaits);
    free(thread->wait.keys);
    free(thread->sends.items);
    free(thread->children);
    free(thread->frames);
    free(thread);
}

struct thread_frame *thread_push(struct thread *thread, enum thread_frame_kind kind,
                                 const struct statement *statement)
{
    struct thread_frame *frame = APPEND(thread->frames, thread->depth);

    *frame = (struct thread_frame){.kind = kind, .statement = statement};
    return frame;
}

struct thread_frame *thread_top(struct thread *thread)
{
    return &thread->frames[thread->depth - 1];
}

void thread_own(struct thread *thread, struct variables *variables)
{
    thread->variables = thread_top(thread)->variables = variables;
}

void thread_pop(struct thread *thread)
{
    struct thread_frame *frame = &thread->frames[--thread->depth];

    if (frame->variables && frame->variables == thread->variables) {
        struct climb climb = {thread, thread->depth};
        const struct thread_frame *outer;
        while ((outer = climb_out(&climb)) && (!outer->variables || outer->kind == FRAME_SCOPE))
            continue;
        thread->variables = outer ? outer->variables : NULL;
    }
    variables_free(frame->variables);
    datum_drop(frame->datum);
    free(frame->scopes.items);
}

struct thread *thread_after(struct thread *thread, const struct thread *top)
{
    if (thread->child_count > 0)
        return thread->children[0];
    for (; thread != top; thread = thread->parent)
        if (thread->place + 1 < thread->parent->child_count)
            return thread->parent->children[thread->place + 1];
    return NULL;
}

bool thread_is_within(const struct thread *thread, const struct thread *top)
{
    while (thread && thread != top)
        thread = thread->parent;
    return thread;
}

struct thread_frame *climb_out(struct climb *climb)
{
    while (climb->depth == 0) {
        if (!climb->thread->parent)
            return NULL;
        climb->thread = climb->thread->parent;
        climb->depth = climb->thread->depth;
    }
    return &climb->thread->frames[--climb->depth];
}

struct thread_frame *thread_find(struct thread *thread, enum thread_frame_kind kind)
{
    struct climb climb = {thread, thread->depth};
    struct thread_frame *frame;

    while ((frame = climb_out(&climb)) && frame->kind != kind)
        continue;
    return frame;
}

/*
 * A scope that is catching a fault will never commit, so what commits in its catch is recorded
 * under an outer scope.
 */
struct thread_frame *thread_home(struct thread *thread)
{
    struct climb climb = {thread, thread->depth};
    struct thread_frame *frame, *last = NULL;

    for (; (frame = climb_out(&climb)); last = frame)
        if (frame->kind == FRAME_UNDO ||
            (frame->kind == FRAME_SCOPE && frame->scope && !frame->catching))
            return frame;
    return last;
}

const char *thread_scope_name(struct thread *thread)
{
    struct climb climb = {thread, thread->depth};

    for (const struct thread_frame *frame; (frame = climb_out(&climb));) {
        if (frame->kind == FRAME_SCOPE)
            return frame->statement->name;
        if (frame->kind == FRAME_UNDO && frame->datum)
            return datum_value(thread->instance, frame->datum).text.data;
    }
    return thread->variables ? thread->variables->program->flow->name : NULL;
}

bool thread_is_frozen(const struct thread *thread)
{
    return thread->instance->atomic && thread->halt != THREAD_FINDING_OUT &&
           !thread_is_within(thread, thread->instance->atomic);
}

/* Whether the thread is in its instance's own flow, and not in one that was called. */
static bool is_at_home(const struct thread *thread)
{
    const struct program *program = thread->variables ? thread->variables->program : NULL;
    const struct work *work = &thread->instance->work;

    return program && program->queue == ref_queue(work->ref) && program->version == work->version;
}

static void go(struct thread *thread, const struct statement *statement, bool leaving)
{
    clear_statement(thread);
    thread->statement = statement;
    thread->leaving = leaving;
    thread->serial++;
    if (statement && !leaving && is_at_home(thread))
        visits_at(&thread->instance->visits, statement->id)->reached++;
}

void thread_go(struct thread *thread, const struct statement *statement)
{
    go(thread, statement, false);
}

void thread_enter(struct thread *thread, const struct statement *block)
{
    if (is_at_home(thread))
        visits_at(&thread->instance->visits, block->id)->entered++;
    go(thread, block->body ? block->body : block, !block->body);
}

void thread_pass(struct thread *thread, const struct statement *statement)
{
    bool goes_on = statement->next && !thread->returning;

    go(thread, goes_on ? statement->next : statement->parent, !goes_on);
    if (!thread->instance->atomic)
        thread->instance->work.flags &= ~(unsigned)WORK_FAULT_SHOWN;
}

void thread_retry_after(struct thread *thread, int64_t delay)
{
    thread->state = THREAD_RETRYING;
    thread->began = thread->instance->engine->now;
    thread->due = thread->began + delay;
}

void thread_assign(struct thread *thread, const struct statement *statement, struct datum *datum)
{
    if (statement->variable == NO_VARIABLE)
        datum_drop(datum);
    else
        datum_put(&thread->variables->values[statement->variable], datum);
}

static void count_fault(struct thread *thread)
{
    const struct statement *statement = position_of_thread(thread);
    struct visits *visits = &thread->instance->visits;

    if (!statement)
        return;
    visits_at(visits, statement->id)->failed++;
    visits->last_failed = statement->id;
}

struct event *thread_event(struct thread *thread, enum event_kind kind, struct span detail)
{
    struct engine *engine = thread->instance->engine;
    struct event *event = &change_add(thread->instance, CHANGE_EVENT)->event;

    if (kind == EVENT_FAULT)
        count_fault(thread);
    *event =
        (struct event){.kind = kind,
                       .at = engine->now,
                       .scope = arena_copy(&engine->pending, span_of(thread_scope_name(thread))),
                       .detail = detail.size ? arena_copy(&engine->pending, detail) : detail};
    return event;
}

struct event *thread_eventf(struct thread *thread, enum event_kind kind, const char *format, ...)
{
    SCOPED_BUFFER detail = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    struct event *event = thread_event(thread, kind, buffer_span(&detail));
    return event;
}

bool thread_accept(struct thread *thread, bool ok, const struct error *error)
{
    if (ok)
        return true;
    if (error->status != STATUS_ATTENTION)
        journal_fail(thread->instance->engine->journal, error);
    /*
     * Damage is not the flow's fault, so it suspends the instance: nothing catches it, and nothing
     * is undone for it.
     */
    if (thread->instance->found_damage)
        fault_throw(thread, FAULT_SUSPEND, datum_of_text(span_of(error->text)));
    else
        fault_raise(thread, "expression", 0, "line %zu: %s", thread->statement->line, error->text);
    thread->instance->found_damage = false;
    return false;
}

bool thread_read(struct thread *thread, struct datum *datum, struct value *value,
                 struct error *error)
{
    thread->instance->found_damage = !datum_check(thread->instance, datum, error);
    if (thread->instance->found_damage)
        return false;
    *value = datum_value(thread->instance, datum);
    return true;
}

static bool read_variable(void *context, size_t slot, struct value *value, struct error *error)
{
    struct thread *thread = context;

    return thread_read(thread, thread->variables->values[slot], value, error);
}

static bool draw_number(void *context, struct span name, int64_t first, int64_t *number,
                        struct error *error)
{
    struct loop *loop = ((struct thread *)context)->instance->engine->loop;

    if (!loop)
        return error_set(error, STATUS_ATTENTION, "only a running instance can draw a number");
    return sequence_draw(&loop->sequences, loop->journal, name, first, number, error);
}

static struct evaluation evaluation_for(struct thread *thread, const struct message *subject)
{
    return (struct evaluation){.arena = &thread->instance->engine->scratch,
                               .subject = subject,
                               .filter = subject != NULL,
                               .directory = thread->variables->program->directory,
                               .variable = read_variable,
                               .delivered = delivered_to,
                               .sequence = draw_number,
                               .lenient = thread->instance->work.flags & WORK_LENIENT,
                               .context = thread};
}

int64_t thread_tag(struct thread *thread, const struct expression *wanted)
{
    struct evaluation evaluation = evaluation_for(thread, NULL);

    evaluation.filter = true;
    int64_t tag = equality_tag(wanted, &evaluation);
    thread->instance->found_damage = false;
    return tag;
}

bool thread_evaluate(struct thread *thread, const struct expression *expression,
                     const struct message *subject, struct value *value)
{
    struct evaluation evaluation = evaluation_for(thread, subject);
    struct error error;

    return thread_accept(thread, expression_evaluate(expression, &evaluation, value, &error),
                         &error);
}

bool thread_append(struct thread *thread, const struct expression *expression, size_t slot)
{
    struct evaluation evaluation = evaluation_for(thread, NULL);
    struct datum **place = &thread->variables->values[slot];
    struct value addition;
    struct error error;

    evaluation.replaced = expression_appends_to(expression, slot);
    evaluation.replacement = datum_emptied(*place);
    if (!thread_accept(thread, expression_evaluate(expression, &evaluation, &addition, &error),
                       &error))
        return false;
    return thread_accept(
        thread,
        datum_append(place, addition, &error) ||
            error_context(&error, "%.*s", SPAN_ARGS(expression_source(expression))),
        &error);
}

bool thread_text(struct thread *thread, const struct expression *expression, struct span *text)
{
    struct value value;
    struct error error;

    if (!thread_evaluate(thread, expression, NULL, &value))
        return false;
    if (value_to_text(value, &thread->instance->engine->scratch, text, &error))
        return true;
    error_add_context(&error, "%.*s", SPAN_ARGS(expression_source(expression)));
    return thread_accept(thread, false, &error);
}

bool thread_test(struct thread *thread, const struct expression *condition,
                 const struct message *subject, bool *truth)
{
    struct arena *scratch = &thread->instance->engine->scratch;
    struct value value;
    struct error error;

    return thread_evaluate(thread, condition, subject, &value) &&
           thread_accept(thread, value_to_bool(value, scratch, truth, &error), &error);
}
