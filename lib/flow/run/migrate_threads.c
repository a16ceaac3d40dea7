/* Moving an instance's threads: their frames, their places, and what they wait for. */
#include "base/clock.h"
#include "flow/run/migrate.h"

static bool check_place(struct migration *migration, const struct predecessor *old,
                        const struct variables *variables, struct place from, struct place to)
{
    const struct relocation *moved = place_find_crossing(&old->map, from, to);

    if (moved)
        return migration_refuse(
            migration,
            "line %zu seems to have moved to line %zu, so it might be repeated or missed",
            moved->from->line, moved->to->line);
    return migration_check_variables(migration, old, variables, to);
}

/* A time-out still counts from when its scope began. One that is new counts from now. */
static void move_deadline(struct migration *migration, struct thread *thread,
                          struct thread_frame *frame, const struct statement *new)
{
    int64_t before = MAX(frame->statement->policy.timeout, 0), after = MAX(new->policy.timeout, 0);
    bool has_faulted =
        frame->catching || (frame != thread_top(thread) && frame[1].sequel == SEQUEL_CATCH);

    if (before == after || has_faulted)
        return;
    frame->deadline =
        !after ? 0 : (before ? frame->deadline - before : migration->engine.now) + after;
    migration->waits_anew = true;
}

static bool check_branches(struct migration *migration, const struct predecessor *old,
                           const struct statement *parallel)
{
    for (const struct statement *branch = parallel->body; branch; branch = branch->next)
        if (!old->map.backward[branch->id])
            return migration_refuse(
                migration, "it is in a parallel that has a new branch, at the new line %zu",
                branch->line);
    return true;
}

/* `variables` are those of the flow that the frame's statement is in. */
static bool move_frame(struct migration *migration, struct thread *thread,
                       struct thread_frame *frame, const struct variables *variables)
{
    const struct predecessor *old = migration_predecessor(migration, variables);
    const struct statement *from = frame->statement;

    if (!old || !from)
        return true;
    const struct statement *to = migration_counterpart(migration, old, from, "it is inside");
    if (!to || (to->kind == STATEMENT_PARALLEL && !check_branches(migration, old, to)))
        return false;
    if (frame->kind == FRAME_SCOPE) {
        move_deadline(migration, thread, frame, to);
        if (!migration_check_delivered(migration, old, from))
            return false;
    }
    /* The thread goes on from a call, a `compensate` or a catch when the frames above have ended.
     */
    if (frame->kind == FRAME_FLOW || frame->kind == FRAME_UNWIND) {
        if (!span_is(span_of(from->name), to->name))
            return migration_refuse(migration, "it is inside line %zu, which now names another",
                                    from->line);
        if (!check_place(migration, old, variables, (struct place){from, false},
                         (struct place){to, false}))
            return false;
    }
    frame->statement = to;
    return true;
}

/*
 * If a thread has stopped at a `suspend`, it already stands past that statement. Returns the
 * `suspend`, or NULL.
 */
static const struct statement *find_suspend(const struct thread *thread)
{
    const struct statement *at = thread->statement, *block = thread->leaving ? at : at->parent;
    const struct statement *previous = thread->fault.asked && block ? block->body : NULL;

    while (previous && previous->next != (thread->leaving ? NULL : at))
        previous = previous->next;
    return previous && previous->kind == STATEMENT_SUSPEND ? previous : NULL;
}

/*
 * If the thread's step or send has happened, or may have, checks that the new statement still does
 * the same thing.
 */
static bool check_begun(struct migration *migration, const struct predecessor *old,
                        struct thread *thread, const struct statement *to)
{
    const struct statement *from = thread->statement;
    bool in_doubt = thread->account.doubt || thread->skip || thread->state == THREAD_STEPPING;

    if (thread->leaving || counterpart_is_unchanged(&old->map, to))
        return true;
    /* The thread may be standing in line at a gate whose limits have changed. */
    migration->waits_anew |= thread->state == THREAD_READY;
    /* A send that has failed is made again, by its new text. */
    if (thread->state == THREAD_SENDING && !in_doubt && !thread_has_send_out(thread)) {
        thread->sends.count = 0;
        thread->state = THREAD_READY;
    }
    if (thread->state == THREAD_SENDING &&
        (strcmp(from->name, to->name) != 0 || from->acked != to->acked))
        return migration_refuse(migration, "its send at line %zu is out, and now goes another way",
                                from->line);
    if (in_doubt && !span_is(span_of(from->label), to->label) &&
        !counterpart_is_namesake(&old->map, from, to))
        return migration_refuse(
            migration, "its step at line %zu is in doubt, and is now another step", from->line);
    return true;
}

static bool move_place(struct migration *migration, const struct predecessor *old,
                       struct thread *thread)
{
    struct place from = {thread->statement, thread->leaving}, to = from;
    const struct statement *suspend = find_suspend(thread);

    /* Whatever now follows the `suspend` is still to be done. */
    if (suspend && (suspend = old->map.forward[suspend->id]))
        to = (struct place){suspend->next ? suspend->next : suspend->parent, !suspend->next};
    else if (!(to.statement =
                   migration_counterpart(migration, old, from.statement, "it stands at")) ||
             !check_begun(migration, old, thread, to.statement))
        return false;
    if (thread->child_count == 0 && !check_place(migration, old, thread->variables, from, to))
        return false;
    if (thread->child_count == 0 && !migration->story)
        migration->story = arena_printf(&migration->engine.pending, "from line %zu to line %zu",
                                        from.statement->line, to.statement->line);
    thread->statement = to.statement;
    thread->leaving = to.leaving;
    return true;
}

static bool depends_on_changes(const struct migration *migration, const struct predecessor *old,
                               const struct statement *way)
{
    /* A receive with no value waits on the convoy's key, and a `where` may name files. */
    return way->kind == STATEMENT_RECEIVE &&
           ((!way->value && !counterparts_share_convoy(&old->map)) ||
            (way->where && strcmp(old->program->directory, migration->target->directory) != 0));
}

/* Whether the ways of one kind, delays or receives, are all as they were. */
static bool has_same_ways(const struct migration *migration, const struct predecessor *old,
                          const struct statement *new, enum statement_kind kind)
{
    int64_t lost = 0;

    for (const struct statement *way = wait_first_way(old->map.backward[new->id]); way;
         way = wait_next_way(way))
        lost += way->kind == kind;
    for (const struct statement *way = wait_first_way(new); way; way = wait_next_way(way)) {
        if (way->kind != kind)
            continue;
        if (!counterpart_is_unchanged(&old->map, way) || depends_on_changes(migration, old, way))
            return false;
        lost--;
    }
    return lost == 0;
}

/* A wait that has not changed keeps its ticket, and so its place in line and its mail. */
static bool move_wait(struct migration *migration, const struct predecessor *old,
                      struct thread *thread, const struct work *work)
{
    struct thread_wait *wait = &thread->wait;
    struct engine *engine = &migration->engine;
    bool same_delays = has_same_ways(migration, old, thread->statement, STATEMENT_DELAY);
    const struct statement *timer =
        same_delays && wait->timer ? old->map.forward[wait->timer->id] : NULL;

    if (same_delays && has_same_ways(migration, old, thread->statement, STATEMENT_RECEIVE)) {
        wait->timer = timer;
        for (size_t i = 0; i < wait->key_count; i++)
            wait->keys[i].receive = old->map.forward[wait->keys[i].receive->id];
        return true;
    }
    const struct message *message = work_messages(engine->journal, work, &engine->pending);
    if (message)
        migration->instance->message = *message;
    migration->waits_anew = true;
    return wait_renew(thread, timer) ||
           migration_refuse(migration,
                            "the key or the time of the new line %zu cannot be found for it",
                            thread->statement->line);
}

static bool move_frames(struct migration *migration, struct thread *thread)
{
    const struct variables *variables = thread->parent ? thread->parent->variables : NULL;

    for (size_t i = 0; i < thread->depth; i++) {
        struct thread_frame *frame = &thread->frames[i];
        if (!move_frame(migration, thread, frame, variables))
            return false;
        if (frame->variables && frame->kind != FRAME_SCOPE)
            variables = frame->variables;
    }
    return true;
}

static void move_variables(struct migration *migration, struct thread *thread)
{
    const struct program *target = migration->target;

    thread->variables = thread->parent ? thread->parent->variables : NULL;
    for (size_t i = 0; i < thread->depth; i++) {
        struct thread_frame *frame = &thread->frames[i];
        const struct predecessor *old = migration_predecessor(migration, frame->variables);
        if (old)
            frame->variables = migration_variables(migration, old, frame->variables);
        /* Record the call, so that the next deployment keeps the routes that it may wait on. */
        if (old && frame->kind == FRAME_FLOW && frame->statement)
            change_add(thread->instance, CHANGE_NOTE_CALL)->version =
                ref_make(target->queue, target->version);
        if (frame->variables && frame->kind != FRAME_SCOPE)
            thread->variables = frame->variables;
    }
}

/* A thread that waits, and the version in which it began to. */
struct waiter {
    struct thread *thread;
    const struct predecessor *old;
    struct waiter *next;
};

bool migrate_threads(struct migration *migration, const struct work *work)
{
    struct thread *root = migration->instance->root;
    struct waiter *waiters = NULL, **last = &waiters;

    /*
     * A thread's variables tell which version its statements belong to, so the variables are moved
     * only after all the frames and places.
     */
    EACH_THREAD (thread, root) {
        const struct predecessor *old = migration_predecessor(migration, thread->variables);
        if (!move_frames(migration, thread) ||
            (old && thread->statement && !move_place(migration, old, thread)))
            return false;
        if (old && thread->statement && thread->state == THREAD_WAITING) {
            *last = arena_take(&migration->engine.pending, sizeof **last);
            **last = (struct waiter){thread, old, NULL};
            last = &(*last)->next;
        }
    }
    EACH_THREAD (thread, root)
        move_variables(migration, thread);
    for (const struct waiter *waiter = waiters; waiter; waiter = waiter->next)
        if (!move_wait(migration, waiter->old, waiter->thread, work))
            return false;
    return true;
}
