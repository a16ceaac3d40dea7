#include "base/memory.h"
#include "flow/run/execute.h"

void unwind_begin(struct thread *thread, const struct statement *statement, struct scopes scopes,
                  enum sequel sequel)
{
    struct thread_frame *frame = thread_push(thread, FRAME_UNWIND, statement);

    frame->scopes = scopes;
    frame->sequel = sequel;
    frame->cursor = INT64_MAX;
    thread_go(thread, NULL);
}

struct scopes unwind_all_scopes(struct instance *instance)
{
    struct scopes scopes = scopes_of(UNDO_OUTSIDE);

    for (size_t i = 0; i < instance->remains.count; i++)
        scopes_add(&scopes, instance->remains.items[i]);
    EACH_THREAD (thread, instance->root) {
        for (const struct thread_frame *frame = thread->frames;
             frame < thread->frames + thread->depth; frame++) {
            if (frame->has_children && frame->kind == FRAME_SCOPE)
                scopes_add(&scopes, frame->scope);
            for (size_t i = 0; frame->sequel != SEQUEL_RECORD && i < frame->scopes.count; i++)
                scopes_add(&scopes, frame->scopes.items[i]);
        }
    }
    return scopes;
}

void unwind_execute(struct thread *thread)
{
    struct climb climb = {thread, thread->depth};
    const struct thread_frame *frame;

    while ((frame = climb_out(&climb)) && frame->kind != FRAME_UNDO &&
           !(frame->catching && frame->scope))
        continue;
    if (!frame)
        thread_pass(thread, thread->statement);
    else
        unwind_begin(thread, thread->statement,
                     scopes_of(frame->kind == FRAME_UNDO ? frame->record_scope : frame->scope),
                     SEQUEL_NEXT);
}

/* The unwinding at the top of a thread is done with the record that it chose. */
static void forget_record(struct thread *thread)
{
    struct instance *instance = thread->instance;
    const struct thread_frame *frame = thread_top(thread);
    struct undo_record record = {instance->work.ref, frame->record_parent, frame->cursor,
                                 .scope = frame->record_scope};

    if (record_is_spent(&record, instance->hold))
        change_add(instance, CHANGE_UNRECORD)->record = record;
    thread_go(thread, NULL);
}

void undo_finish(struct thread *thread)
{
    struct instance *instance = thread->instance;

    instance->work.undone++;
    thread_event(thread, EVENT_UNDONE, span_of(thread_scope_name(thread)))->point =
        instance_point(instance);
    thread_pop(thread);
    forget_record(thread);
}

struct span undo_pack(struct instance *instance, const struct undo_plan *plan)
{
    struct buffer *bytes = &instance->engine->bytes;

    bytes->size = 0;
    pack_number(bytes, (int64_t)plan->block->id);
    pack_number(bytes, (int64_t)plan->step_key);
    variables_pack(instance, plan->variables, bytes);
    seal_add(bytes);
    instance->stash.first_free = instance->counter + 1;
    return arena_copy(&instance->engine->pending, buffer_span(bytes));
}

bool undo_unpack(struct instance *instance, const struct undo_record *record,
                 struct undo_plan *plan, struct error *error)
{
    struct datum_reader reader = {instance, .from = seal_open(record->how)};
    size_t id = (size_t)unpack_number(&reader.from);

    plan->step_key = (uint64_t)unpack_number(&reader.from);
    plan->variables = variables_unpack(&reader);
    const struct flow *flow = reader.from.damaged ? NULL : plan->variables->program->flow;
    plan->block = flow && id < flow->statement_count ? flow->statements[id] : NULL;
    if (plan->block && !reader.loss)
        return true;
    variables_free(plan->variables);
    return error_set(error, STATUS_ATTENTION, "the undo of %.*s: %s", SPAN_ARGS(record->name),
                     plan->block ? reader.loss : "its record is damaged");
}

static void begin_undo(struct thread *thread, const struct undo_record *record,
                       const struct undo_plan *plan)
{
    struct thread_frame *frame = thread_push(thread, FRAME_UNDO, NULL);

    frame->scope = instance_count(thread->instance);
    frame->record_scope = record->scope;
    frame->step_key = plan->step_key;
    frame->in_doubt = record->doubt.size > 0;
    frame->datum = datum_of_text(record->name);
    thread_own(thread, plan->variables);
    thread_enter(thread, plan->block);
}

static void choose(struct thread *thread, const struct undo_record *record)
{
    struct thread_frame *frame = thread_top(thread);
    struct undo_plan plan = {0};
    struct error error;

    /* The cursor is not moved, so that a resumed instance comes to this record again. */
    if (record->how.size > 0 && !undo_unpack(thread->instance, record, &plan, &error)) {
        fault_suspend(thread, "%s", error.text);
        return;
    }
    frame->cursor = record->seq;
    frame->record_parent = record->parent;
    frame->record_scope = record->scope;
    if (plan.block)
        begin_undo(thread, record, &plan);
    else
        unwind_begin(thread, NULL, scopes_of(record->scope), SEQUEL_RECORD);
}

static void begin_catch(struct thread *thread, const struct statement *block, struct datum *fault)
{
    struct thread_frame *scope = thread_top(thread);

    scope->catching = true;
    datum_put(&scope->datum, datum_share(fault));
    datum_put(&thread->instance->tail, NULL);
    thread_event(thread, EVENT_CAUGHT, fault_describe(thread->instance, fault));
    thread_assign(thread, block, datum_share(fault));
    thread_enter(thread, block);
}

static void finish(struct thread *thread)
{
    struct instance *instance = thread->instance;
    const struct statement *statement = thread_top(thread)->statement;
    enum sequel sequel = thread_top(thread)->sequel;
    struct datum *fault = datum_share(thread_top(thread)->datum);

    instance->hold = MAX(instance->hold, thread_top(thread)->serial);
    thread_pop(thread);
    if (sequel == SEQUEL_NEXT) {
        thread_pass(thread, statement);
    } else if (sequel == SEQUEL_RECORD) {
        forget_record(thread);
    } else if (sequel == SEQUEL_CATCH) {
        begin_catch(thread, statement, fault);
    } else if (instance->work.flags & WORK_COMPENSATE) {
        thread->state = THREAD_DONE; /* compensate(1) has asked for more meanwhile */
    } else if (sequel == SEQUEL_SUSPENDED) {
        instance->work.flags |= WORK_SPENT;
        instance_end(instance, WORK_SUSPENDED, fault_describe(instance, fault));
    } else if (fault && instance->completed) {
        instance_end(instance, WORK_COMPLETED, (struct span){0});
    } else if (fault) {
        instance->work.flags |= WORK_SPENT;
        instance_end(instance, WORK_SUSPENDED, SPAN("a person has compensated one of its scopes"));
    } else {
        instance->completed = false;
        instance_end(instance, WORK_COMPENSATED, (struct span){0});
    }
    datum_drop(fault);
}

/* Two branches of a catch may each say `compensate`; the second waits for the first. */
static bool is_contested(struct thread *thread, const struct thread_frame *frame)
{
    struct thread *root = thread->instance->root;

    EACH_THREAD (other, root)
        for (size_t i = 0; other != thread && i < other->depth; i++)
            if (other->frames[i].kind == FRAME_UNWIND && other->frames[i].cursor != INT64_MAX &&
                other->frames[i].scopes.count == 1 && frame->scopes.count == 1 &&
                other->frames[i].scopes.items[0] == frame->scopes.items[0])
                return true;
    return false;
}

/* The name of the only scopes that an unwinding is to undo, or empty if it undoes all. */
static struct span name_of(struct instance *instance, const struct thread_frame *frame)
{
    if (frame->sequel == SEQUEL_COMPENSATED && frame->datum)
        return datum_value(instance, frame->datum).text;
    return span_of(frame->sequel == SEQUEL_NEXT ? frame->statement->name : NULL);
}

bool unwind_continue(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct thread_frame *frame = thread_top(thread);
    bool first = frame->cursor == INT64_MAX && frame->sequel != SEQUEL_RECORD;
    struct unwinding unwinding = {instance->work.ref,  frame->scopes.items,
                                  frame->scopes.count, name_of(instance, frame),
                                  frame->cursor,       instance->hold};
    struct undo_record record;

    if (first && is_contested(thread, frame))
        return false;
    /*
     * Before reading the first record, wait a turn for this instance's changes to records to be
     * stored. Later reads need not wait, since they are of records that it has not changed.
     */
    if (first && frame->scopes.count > 0 && instance->changes.of_records) {
        instance->schedule.ready = true;
        return false;
    }
    if (record_next(instance->engine->journal, &unwinding, &record, &instance->engine->scratch))
        choose(thread, &record);
    else
        finish(thread);
    return true;
}
