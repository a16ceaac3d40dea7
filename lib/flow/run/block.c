/* Conditions, loops, branches and calls; and what follows the end of each block. */
#include "base/limit.h"
#include "flow/run/execute.h"
#include "publish/slice.h"

void block_if(struct thread *thread)
{
    for (const struct statement *arm = thread->statement->body; arm; arm = arm->next) {
        bool truth = true;
        if (arm->value && !thread_test(thread, arm->value, NULL, &truth))
            return;
        if (truth) {
            thread_enter(thread, arm);
            return;
        }
    }
    thread_pass(thread, thread->statement);
}

void block_while(struct thread *thread)
{
    bool truth;

    if (!thread_test(thread, thread->statement->value, NULL, &truth))
        return;
    if (truth)
        thread_enter(thread, thread->statement);
    else
        thread_pass(thread, thread->statement);
}

static bool next_item(struct thread *thread, struct thread_frame *loop, struct datum **datum)
{
    struct value item;

    if (thread->returning ||
        !value_next_item(datum_value(thread->instance, loop->datum), &loop->cursor, &item,
                         &thread->instance->engine->scratch))
        return false;
    *datum = datum_of_value(item);
    return true;
}

static void end_block(struct thread *thread)
{
    const struct statement *block = thread_top(thread)->statement;

    thread_pop(thread);
    thread_pass(thread, block);
}

static void next_pass(struct thread *thread)
{
    struct thread_frame *loop = thread_top(thread);
    struct datum *item;

    if (!next_item(thread, loop, &item)) {
        end_block(thread);
        return;
    }
    thread_assign(thread, loop->statement, item);
    thread_enter(thread, loop->statement);
}

void block_join(struct thread *thread)
{
    struct thread_frame *fork = thread_top(thread);
    const struct statement *statement = fork->statement;
    size_t kept = 0;
    struct datum *item;

    for (size_t i = 0; i < thread->child_count; i++) {
        struct thread *child = thread->children[i];
        if (child->state == THREAD_DONE)
            thread_free(child);
        else
            thread->children[child->place = kept++] = child;
    }
    thread->child_count = kept;
    while ((int64_t)thread->child_count < statement->jobs && next_item(thread, fork, &item)) {
        struct thread *pass = thread_new(thread->instance, thread);
        thread_push(pass, FRAME_PASS, NULL);
        thread_own(pass, variables_copy(thread->variables));
        thread_assign(pass, statement, item);
        thread_enter(pass, statement);
    }
    thread->state = THREAD_JOINING;
    if (thread->child_count == 0)
        end_block(thread);
}

void block_for(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct value items;
    struct error error;

    if (!thread_evaluate(thread, statement->value, NULL, &items) ||
        !thread_accept(thread, value_open_items(&items, &thread->instance->engine->scratch, &error),
                       &error))
        return;
    thread_push(thread, statement->jobs ? FRAME_FORK : FRAME_LOOP, statement)->datum =
        datum_of_value(items);
    if (statement->jobs)
        block_join(thread);
    else
        next_pass(thread);
}

void block_parallel(struct thread *thread)
{
    bool opens = thread->statement == thread->variables->program->flow->opening;

    if (opens && !opening_check(thread))
        return;
    thread_push(thread, FRAME_FORK, thread->statement);
    for (const struct statement *branch = thread->statement->body; branch; branch = branch->next)
        thread_enter(thread_new(thread->instance, thread), branch);
    /* One branch has its message already, and the others will wait for theirs. */
    if (opens)
        opening_execute(thread);
    block_join(thread);
}

struct program *thread_need_flow(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct program *program = program_named(&instance->engine->programs, thread->statement->name);

    if (!program)
        thread_stall(thread,
                     &(struct outcome){
                         .reason = span_of(arena_printf(
                             &instance->engine->scratch, "line %zu: no flow named '%s' is deployed",
                             thread->statement->line, thread->statement->name))});
    return program;
}

void block_call(struct thread *thread)
{
    struct climb climb = {thread, thread->depth};
    struct program *program;
    struct value input;
    struct error error;
    int64_t calls = 0;

    for (const struct thread_frame *frame; (frame = climb_out(&climb));)
        calls += frame->kind == FRAME_FLOW;
    if (!thread_accept(thread, limit_check(LIMIT_BLOCKS, calls, &error), &error) ||
        !thread_evaluate(thread, thread->statement->value, NULL, &input) ||
        !(program = thread_need_flow(thread)))
        return;
    if (!program->called) {
        struct loop *loop = thread->instance->engine->loop;
        /*
         * Finish any rerouting first: the replies that this version will wait for may still be
         * stored under an older version's keys.
         */
        slices_finish(loop->journal, program->queue, &loop->alerts);
        change_add(thread->instance, CHANGE_NOTE_CALL)->version =
            ref_make(program->queue, program->version);
    }
    program->called = true;
    thread_push(thread, FRAME_FLOW, thread->statement);
    thread_own(thread, variables_new(program, datum_of_value(input)));
    thread_go(thread, program->flow->root);
}

void block_leave(struct thread *thread)
{
    const struct statement *block = thread->statement;

    switch (block->kind) {
    case STATEMENT_WHILE:
        if (thread->returning)
            thread_pass(thread, block);
        else
            thread_go(thread, block);
        break;
    case STATEMENT_FOR:
        if (block->jobs)
            thread->state = THREAD_DONE;
        else
            next_pass(thread);
        break;
    case STATEMENT_BRANCH:
        thread->state = THREAD_DONE;
        break;
    case STATEMENT_SCOPE:
        if (sql_is_step(thread)) {
            step_execute(thread);
            break;
        }
        scope_commit(thread);
        if (thread->sends.count == 0)
            scope_finish(thread);
        break;
    case STATEMENT_CATCH:
        scope_abandon(thread);
        break;
    case STATEMENT_COMPENSATION:
        undo_finish(thread);
        break;
    default: /* one way of an `if` or a `listen` */
        thread_pass(thread, block->parent);
    }
}
