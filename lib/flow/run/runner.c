#include "flow/run/runner.h"

#include "deliver/affinity.h"
#include "flow/run/transaction.h"
#include "undo/halt.h"

#include <stdlib.h>

enum {
    MOST_RESIDENT = 1024,
    MOST_IN_MEMORY = 8 << 20,
    MOST_OPENED = 1 << 20, /* bytes of messages that a turn may look into under the write lock */
    MOST_DEATHS = 3,
    LOOK_FOR_HALTS = 1000,
    LOOK_FOR_MAIL = 200, /* for an instance that waits in one branch and runs a step in another */
};

struct runner {
    struct consumer consumer;
    struct engine *engine;
    struct program *newest;
    const struct statement *first_step; /* of that version, if its opening is plain */
    struct instance **instances; /* oldest first, which is the order in which they get room */
    size_t count;
    int64_t size; /* of their messages' bodies */
    /* How many instances it may hold; few while commands run, to leave work for others. */
    int64_t window;
    struct work *ranges; /* rows of several messages, to be replaced by their instances' rows */
    size_t range_count;
    size_t advanced;    /* how many it held when this turn began; the rest have just been claimed */
    int64_t queued;     /* how many have found no room for a step in this turn */
    bool wants_command; /* one of the steps that found no room is a command */
    int64_t turn_began;
    bool has_halts; /* some request to halt was left for another process to obey */
};

static struct runner *own(struct consumer *consumer)
{
    return (struct runner *)consumer;
}

static int64_t size_of(const struct instance *instance)
{
    return instance->message.body.bytes ? instance->message.body.size : 0;
}

static struct instance *find_resident(const struct runner *runner, int64_t ref)
{
    for (size_t i = 0; i < runner->count; i++)
        if (runner->instances[i]->work.ref == ref && runner->instances[i]->phase != PHASE_GONE)
            return runner->instances[i];
    return NULL;
}

static void halt_resident(struct runner *runner, struct instance *instance, enum halt_kind kind)
{
    instance->work.flags &= ~(unsigned)WORK_PAUSED;
    instance->work.flags |= kind == HALT_CANCELLED ? 0 : WORK_PAUSED;
    instance->schedule.dirty = instance->schedule.ready = true;
    EACH_THREAD (thread, kind == HALT_AT_ONCE ? instance->root : NULL)
        if (thread->job && thread->job->started)
            job_stop(thread->job, false);
    halt_forget(runner->engine->journal, instance->work.ref);
    instance_save(instance);
    if (instance->phase == PHASE_GONE)
        runner->size -= size_of(instance);
}

/* In a transaction, after the instances are saved and before their new steps start. */
static void obey_halts(struct runner *runner)
{
    struct journal *journal = runner->engine->journal;
    SCOPED_ARENA arena = {0};
    struct work work;

    runner->has_halts = false;
    for (struct halt_request request = {0}; halt_next(journal, runner->consumer.queue, &request);
         arena_reset(&arena)) {
        struct instance *instance = find_resident(runner, request.ref);
        if (instance)
            halt_resident(runner, instance, request.kind);
        else if (!work_find(journal, request.ref, &work, &arena))
            halt_forget(journal, request.ref);
        else if (work.status != WORK_RUNNING)
            halt_ask(journal, &work, request.kind);
        else
            runner->has_halts = true;
    }
}

static void configure(struct consumer *consumer, const struct queue *queue)
{
    struct runner *runner = own(consumer);

    runner->newest = program_get(&runner->engine->programs, queue->id, 0);
    if (runner->newest) {
        consumer->max_instances = MAX(runner->newest->flow->max_instances, 0);
        runner->first_step = opening_plain_step(runner->newest->flow);
    }
    affinity_check_flow(consumer);
    obey_halts(runner);
}

static int64_t room(struct consumer *consumer, const struct work *work)
{
    const struct runner *runner = own(consumer);

    (void)work;
    return runner->newest && runner->size < MOST_IN_MEMORY ? runner->window - consumer->held : 0;
}

static struct instance *admit(struct runner *runner, struct instance *instance)
{
    instance->consumer = &runner->consumer;
    runner->consumer.paused = false;
    instance->schedule.ready = true;
    instance->mail.checked = journal_time(runner->engine->journal);
    runner->size += size_of(instance);
    consumer_hold(&runner->consumer, &instance->work);
    return *APPEND(runner->instances, runner->count) = instance;
}

static void activate(struct runner *runner, struct work *work, const struct message *messages)
{
    struct work one = *work;
    /* Messages with keys each have a row, but neighbours may still share entries of the trail. */
    int64_t trail_from =
        work->key.size > 0 ? log_earliest_start(runner->engine->journal, work->ref) : work->ref;

    one.n = 1;
    for (int64_t i = 0; i < work->n; i++, one.ref++) {
        struct instance *instance = admit(runner, instance_new(runner->engine, &one, &messages[i]));
        instance->has_row = work->n == 1;
        instance->phase = PHASE_NEW;
        instance->trail_from = trail_from;
    }
    if (work->n > 1)
        *APPEND(runner->ranges, runner->range_count) =
            (struct work){.ref = work->ref, .n = work->n};
}

/*
 * Loads an instance from its row. One that cannot be read is suspended with its state untouched, in
 * case what it lacks can be restored.
 */
static void revive(struct runner *runner, struct work *work, const struct message *message,
                   bool orphaned)
{
    struct instance *instance = instance_new(runner->engine, work, message);
    const char *damage = state_load(instance, work->state);

    if (damage) {
        instance_free(instance);
        work->flags |= orphaned ? WORK_ORPHANED : 0;
        work_explain(work, CAUSE_OTHER, span_of(damage));
        suspend_work(runner->engine->journal, work, &runner->consumer.loop->alerts);
        return;
    }
    admit(runner, instance);
    instance->has_row = true;
    instance->phase = !work->version ? PHASE_NEW : orphaned ? PHASE_ORPHANED : PHASE_LIVE;
    instance->mail.unsorted = instance->mail.count > 0;
}

static void take(struct consumer *consumer, struct work *work)
{
    struct runner *runner = own(consumer);
    struct journal *journal = consumer->loop->journal;
    SCOPED_ARENA arena = {0};
    bool orphaned = work->flags & WORK_ORPHANED;

    /* A paused instance goes back to rest, though its mail has woken it or it has been resumed. */
    if (work->flags & WORK_PAUSED) {
        halt_rest(journal, work);
        work_update(journal, work);
        return;
    }
    if (orphaned && work->tries > MOST_DEATHS + (work->flags & WORK_INSTANCE ? 0 : SPARE_DEATHS)) {
        work_explain(work, CAUSE_OTHER,
                     SPAN("poison: the process that runs it keeps being killed"));
        suspend_work(journal, work, &consumer->loop->alerts);
        return;
    }
    if (!(work->flags & WORK_INSTANCE)) {
        reply_unpark(journal, work);
        work->reply_keys = (struct span){0};
    }
    work->flags &= ~(unsigned)(WORK_ORPHANED | WORK_EXPIRES);
    /*
     * Going on after a wait is not a new attempt. When a step fails, its own count of attempts is
     * put here.
     */
    work->attempts = orphaned ? work->attempts + 1 : 1;
    work->reason = work->stderr_tail = (struct span){0};
    work_set(journal, work, WORK_RUNNING, 0);
    work_update_claimed(journal, work);

    const struct message *messages = work_messages(journal, work, &arena);
    if (messages && (work->flags & WORK_INSTANCE))
        revive(runner, work, messages, orphaned);
    else if (messages)
        activate(runner, work, messages);
}

static void advance(struct runner *runner, struct instance *instance)
{
    if (instance->schedule.ready || instance->schedule.queued)
        instance_advance(instance);
    runner->queued += instance->schedule.queued;
    runner->wants_command |= instance->schedule.wants_command;
}

static void fit_window(struct runner *runner)
{
    const struct consumer *consumer = &runner->consumer;
    int64_t jobs = runner->engine->jobs;

    if (runner->wants_command || consumer->commands > 0)
        runner->window = jobs;
    else if (runner->queued > 0)
        runner->window = MAX(MIN(2 * (consumer->held - runner->queued), MOST_RESIDENT), jobs);
    else if (consumer->held >= runner->window)
        runner->window = MAX(MIN(4 * runner->window, MOST_RESIDENT), jobs);
}

static void read_clocks(struct engine *engine)
{
    engine->now = clock_now();
    engine->steady = clock_steady();
}

/* The runners share the engine, so the first to call this in a turn begins the engine's turn. */
static void join_turn(struct runner *runner)
{
    struct engine *engine = runner->engine;
    int64_t turn = (int64_t)engine->loop->turns + 1;

    if (engine->turn != turn) {
        engine->turn = turn;
        read_clocks(engine);
        engine->freed = false;
        arena_reset(&engine->pending);
    }
    runner->turn_began = clock_steady();
}

static void prepare(struct consumer *consumer)
{
    struct runner *runner = own(consumer);

    join_turn(runner);
    runner->queued = 0;
    runner->wants_command = false;
    for (size_t i = 0; i < runner->count; i++) {
        struct instance *instance = runner->instances[i];
        if (instance->phase == PHASE_NEW)
            instance_begin(instance, runner->newest);
        if (instance->phase == PHASE_ORPHANED)
            instance_recover(instance);
        instance->phase = PHASE_LIVE;
        advance(runner, instance);
    }
    fit_window(runner);
    runner->advanced = runner->count;
}

static bool is_paused(const struct consumer *consumer)
{
    SCOPED_ARENA arena = {0};
    struct queue queue;

    return queue_get(consumer->loop->journal, consumer->queue, &queue, &arena) && queue.paused;
}

/* Saves those of the instances from `first` on that need it. */
static void save_from(struct runner *runner, size_t first)
{
    struct journal *journal = runner->engine->journal;
    int64_t now = journal_time(journal);

    while (runner->range_count > 0)
        work_delete(journal, &runner->ranges[--runner->range_count]);
    if (first == runner->count)
        return;
    waits_foresee(journal, runner->instances + first, runner->count - first);
    trail_store_routine(runner->engine, runner->instances + first, runner->count - first);
    for (size_t i = first; i < runner->count; i++) {
        struct instance *instance = runner->instances[i];
        if (instance->schedule.dirty || instance->mail.awaited || runner->consumer.paused ||
            instance->schedule.wake <= now)
            instance_save(instance);
        if (instance->phase == PHASE_GONE)
            runner->size -= size_of(instance);
    }
}

static void save(struct consumer *consumer)
{
    struct runner *runner = own(consumer);

    consumer->paused = runner->count > 0 && is_paused(consumer);
    save_from(runner, 0);
    if (runner->has_halts)
        obey_halts(runner);
    closing_store(&runner->engine->closing);
}

/*
 * Whether an instance may begin under the write lock. One that had begun before may not, since it
 * has the first right to room. Nor may a suspect: its claim must be committed first, so that it is
 * charged if it kills this runner too.
 */
static bool is_plain_and_new(const struct instance *instance)
{
    const struct message *message = &instance->message;

    return !(instance->work.flags & WORK_INSTANCE) && !instance->work.max_in_flight &&
           message->body.bytes &&
           (message->format == FORMAT_JSON || message->format == FORMAT_TEXT);
}

/* Whether all that were just claimed may go to their first step under the write lock. */
static bool may_open(const struct runner *runner)
{
    int64_t size = 0;

    if (runner->advanced == runner->count || !runner->first_step)
        return false;
    /* Places for commands are few, and an older instance may be about to need one. */
    for (size_t i = 0; !runner->first_step->worker && i < runner->advanced; i++)
        if (runner->instances[i]->phase != PHASE_GONE && runner->instances[i]->schedule.ready)
            return false;
    for (size_t i = runner->advanced; i < runner->count; i++) {
        if (!is_plain_and_new(runner->instances[i]))
            return false;
        size += size_of(runner->instances[i]);
    }
    return size <= MOST_OPENED;
}

static void claimed(struct consumer *consumer)
{
    struct runner *runner = own(consumer);
    bool was_full = consumer->held >= runner->window;

    if (!may_open(runner))
        return;
    /* This runner may have been added since the turn began, and the lock may have taken long. */
    join_turn(runner);
    read_clocks(runner->engine);
    for (size_t i = runner->advanced; i < runner->count; i++) {
        struct instance *instance = runner->instances[i];
        instance_begin(instance, runner->newest);
        instance->phase = PHASE_OPENING;
        advance(runner, instance);
        instance->phase = PHASE_LIVE;
    }
    save_from(runner, runner->advanced);
    fit_window(runner);
    /*
     * Nothing may wake the loop soon, so if the window has grown, ask for another turn at once to
     * fill it.
     */
    consumer->loop->is_held_up |= was_full && consumer->held < runner->window;
}

static void start(struct consumer *consumer)
{
    struct runner *runner = own(consumer);
    size_t kept = 0;

    for (size_t i = 0; i < runner->count; i++) {
        struct instance *instance = runner->instances[i];
        if (instance->phase == PHASE_GONE) {
            instance_free(instance);
            continue;
        }
        runner->instances[kept++] = instance;
        for (struct thread *thread = instance->schedule.has_new_job ? instance->root : NULL; thread;
             thread = thread_after(thread, instance->root))
            if (thread->job && !thread->job->started)
                job_start(thread->job);
        instance->schedule.has_new_job = false;
    }
    runner->count = kept;
}

static int64_t tend_workers(const struct engine *engine)
{
    int64_t deadline = NEVER;

    for (const struct program *program = engine->programs.first; program; program = program->next) {
        for (size_t i = 0; i < program->pool_count; i++) {
            int64_t next = program->pools[i].worker ? worker_send(program->pools[i].worker) : NEVER;
            deadline = MIN(deadline, next);
        }
    }
    return deadline;
}

static int64_t deadline(struct consumer *consumer)
{
    const struct runner *runner = own(consumer);
    struct engine *engine = runner->engine;

    if (!engine->tender)
        engine->tender = consumer;
    int64_t next = consumer == engine->tender ? tend_workers(engine) : NEVER, wake = NEVER;

    for (size_t i = 0; i < runner->count; i++) {
        const struct instance *instance = runner->instances[i];
        if (instance->schedule.ready || (instance->schedule.queued && runner->engine->freed))
            return 0;
        wake = MIN(wake, instance->schedule.wake);
        next = MIN(next, runner->turn_began + LOOK_FOR_HALTS);
        if (instance->mail.awaited || instance->schedule.queued)
            next = MIN(next, runner->turn_began + LOOK_FOR_MAIL);
    }
    return wake == NEVER ? next : MIN(next, MAX(clock_steady() + (wake - clock_now()), 1));
}

static void dismiss(struct consumer *consumer)
{
    /* Close the transactions now, since the helpers are released before the instances are. */
    for (size_t i = 0; i < own(consumer)->count; i++)
        transaction_close(own(consumer)->instances[i]);
    for (const struct program *program = own(consumer)->engine->programs.first; program;
         program = program->next)
        for (size_t i = 0; i < program->pool_count; i++)
            if (program->pools[i].worker)
                worker_dismiss(program->pools[i].worker);
}

static void release(struct consumer *consumer)
{
    struct runner *runner = own(consumer);

    for (size_t i = 0; i < runner->count; i++)
        instance_free(runner->instances[i]);
    runner->engine->tender = NULL;
    free(runner->instances);
    free(runner->ranges);
    free(runner);
}

struct consumer *runner_add(struct engine *engine, const struct queue *queue)
{
    static const struct consumer_type type = {configure, prepare,  save,    room,    take,
                                              start,     deadline, dismiss, release, claimed};
    struct runner *runner = memory_new(sizeof *runner);

    runner->engine = engine;
    runner->window = engine->jobs;
    runner->consumer.has_steps = true;
    loop_add(engine->loop, &runner->consumer, &type, queue);
    return &runner->consumer;
}
