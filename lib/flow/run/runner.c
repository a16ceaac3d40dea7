#include "flow/run/runner.h"

#include "deliver/affinity.h"
#include "deliver/delivery.h"
#include "flow/run/transaction.h"
#include "undo/halt.h"

#include <sched.h>
#include <stdlib.h>

void engine_serve_port(struct engine *engine, int64_t port)
{
    struct queue queue;

    if (engine->sends && !loop_consumer(engine->loop, port) &&
        queue_get(engine->journal, port, &queue, &engine->scratch) && !queue_is_dropped(&queue))
        delivery_add(engine->loop, &queue, &(struct delivery_options){.jobs = 1, .most = UNSET})
            ->only_awaited = true;
}

void engine_release(struct engine *engine)
{
    programs_release(&engine->programs);
    arena_release(&engine->scratch);
    arena_release(&engine->pending);
    buffer_release(&engine->bytes);
    buffer_release(&engine->more_bytes);
}

enum {
    MOST_RESIDENT = 1024,
    MOST_IN_MEMORY = 8 << 20,
    MOST_DEATHS = 3,
    LOOK_FOR_HALTS = 1000,
    LOOK_FOR_MAIL = 200, /* for an instance that waits in one branch and ranges a step in another */
};

struct runner {
    struct consumer consumer;
    struct engine *engine;
    struct program *newest;
    struct instance **instances; /* oldest first, which is the order in which they get room */
    size_t count;
    int64_t size; /* of their messages' bodies */
    int64_t
        window; /* how many it may hold: few while commands run, so as to leave work to others */
    struct work *ranges; /* whose rows are to give way to their instances' */
    size_t range_count;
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
    own(consumer)->newest = program_get(&own(consumer)->engine->programs, queue->id, 0);
    if (own(consumer)->newest)
        consumer->max_instances = MAX(own(consumer)->newest->flow->max_instances, 0);
    affinity_check_flow(consumer);
    obey_halts(own(consumer));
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

    one.n = 1;
    for (int64_t i = 0; i < work->n; i++, one.ref++) {
        struct instance *instance = admit(runner, instance_new(runner->engine, &one, &messages[i]));
        instance->has_row = work->n == 1;
        instance->phase = PHASE_NEW;
        instance->trail_from = work->ref;
    }
    if (work->n > 1)
        *APPEND(runner->ranges, runner->range_count) =
            (struct work){.ref = work->ref, .n = work->n};
}

/* One that cannot be read is suspended with its state as it is, in case that can be restored. */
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

    /* Its mail has woken it, or it has been resumed. */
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
    /* Going on after a wait is no further attempt. A step that fails puts its own count here. */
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

static void prepare(struct consumer *consumer)
{
    struct runner *runner = own(consumer);
    struct engine *engine = runner->engine;
    int64_t queued = 0;
    bool wants_command = false;

    /* The consumers share the engine, and the first of them begins its turn. */
    if (engine->turn != (int64_t)consumer->loop->turns + 1) {
        engine->turn = (int64_t)consumer->loop->turns + 1;
        engine->now = clock_now();
        engine->steady = clock_steady();
        engine->freed = false;
        arena_reset(&engine->pending);
    }
    runner->turn_began = clock_steady();
    for (size_t i = 0; i < runner->count; i++) {
        struct instance *instance = runner->instances[i];
        if (instance->phase == PHASE_NEW)
            instance_begin(instance, runner->newest);
        if (instance->phase == PHASE_ORPHANED)
            instance_recover(instance);
        instance->phase = PHASE_LIVE;
        if (instance->schedule.ready || instance->schedule.queued)
            instance_advance(instance);
        queued += instance->schedule.queued;
        wants_command |= instance->schedule.wants_command;
    }
    if (wants_command || consumer->commands > 0)
        runner->window = engine->jobs;
    else if (queued > 0)
        runner->window = MAX(MIN(2 * (consumer->held - queued), MOST_RESIDENT), engine->jobs);
    else if (consumer->held >= runner->window)
        runner->window = MAX(MIN(4 * runner->window, MOST_RESIDENT), engine->jobs);
}

static bool is_paused(const struct consumer *consumer)
{
    SCOPED_ARENA arena = {0};
    struct queue queue;

    return queue_get(consumer->loop->journal, consumer->queue, &queue, &arena) && queue.paused;
}

static void save(struct consumer *consumer)
{
    struct runner *runner = own(consumer);
    int64_t now = journal_time(consumer->loop->journal);

    consumer->paused = runner->count > 0 && is_paused(consumer);
    while (runner->range_count > 0)
        work_delete(consumer->loop->journal, &runner->ranges[--runner->range_count]);
    waits_foresee(consumer->loop->journal, runner->instances, runner->count);
    trail_store_routine(runner->engine, runner->instances, runner->count);
    for (size_t i = 0; i < runner->count; i++) {
        struct instance *instance = runner->instances[i];
        if (instance->schedule.dirty || instance->mail.awaited || consumer->paused ||
            instance->schedule.wake <= now)
            instance_save(instance);
        if (instance->phase == PHASE_GONE)
            runner->size -= size_of(instance);
    }
    if (runner->has_halts)
        obey_halts(runner);
    closing_store(&runner->engine->closing);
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
    /* The helpers are released before the instances are. */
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

static int64_t count_cpus(void)
{
    cpu_set_t set;

    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

void engine_init(struct engine *engine, struct loop *loop, bool sends)
{
    *engine = (struct engine){.journal = loop->journal,
                              .loop = loop,
                              .closing = {.journal = loop->journal},
                              .programs = {.journal = loop->journal},
                              .jobs = loop->mode.jobs > 0 ? loop->mode.jobs : count_cpus(),
                              .sends = sends};
}

struct consumer *runner_add(struct engine *engine, const struct queue *queue)
{
    static const struct consumer_type type = {configure, prepare,  save,    room,   take,
                                              start,     deadline, dismiss, release};
    struct runner *runner = memory_new(sizeof *runner);

    runner->engine = engine;
    runner->window = engine->jobs;
    runner->consumer.has_steps = true;
    loop_add(engine->loop, &runner->consumer, &type, queue);
    return &runner->consumer;
}

void runner_find_ports(struct engine *engine)
{
    SCOPED_ARENA arena = {0};

    for (struct queue queue = {0}; queue_next(engine->journal, &queue, &arena); arena_reset(&arena))
        /* An instance on another host may come to wait for a port that only this one can serve. */
        if (queue.kind == QUEUE_PORT && (work_is_awaited(engine->journal, queue.id) ||
                                         affinity_is_limited(engine->journal, &queue)))
            engine_serve_port(engine, queue.id);
}
