#include "loop/loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stall.h"
#include "base/tool.h"
#include "loop/news.h"
#include "process/orphans.h"
#include "publish/slice.h"

enum {
    TIDY_EVERY = 250, /* under load; an idle loop tidies at each turn */
    LOOK_FOR_ROOM = 2000,
    REVIVE_EVERY = 60000,
};

#define PATIENCE (ATTEMPT_GRACE + 5 * ATTEMPT_KILL_DELAY)

static void configure(struct loop *loop)
{
    int64_t generation = routes_generation(loop->journal);
    SCOPED_ARENA arena = {0};
    struct queue queue;

    if (generation == loop->generation)
        return;
    if (loop->find_consumers)
        loop->find_consumers(loop);
    for (size_t i = 0; i < loop->consumer_count; i++, arena_reset(&arena))
        if (queue_get(loop->journal, loop->consumers[i]->queue, &queue, &arena))
            loop->consumers[i]->type->configure(loop->consumers[i], &queue);
    loop->has_unfinished = unfinished_next(loop->journal, &(struct unfinished){0}, &arena);
    loop->generation = generation;
}

static void tidy(struct loop *loop)
{
    int64_t now = clock_steady();

    loop->tidied = now;
    loop->dying = false;
    for (size_t i = 0; i < loop->consumer_count; i++) {
        struct consumer *consumer = loop->consumers[i];
        consumer->shared = false;
        for (int64_t owner = 0; (owner = work_next_owner(loop->journal, consumer->queue, owner));) {
            enum owner_state state = reap_owner(&loop->reaper, loop->journal, owner);
            consumer->shared |= state == OWNER_ALIVE && owner != owner_id(loop->journal);
            loop->dying |= state == OWNER_DYING;
        }
        if (!consumer->revived || now >= consumer->revived + REVIVE_EVERY) {
            work_mend_retries(loop->journal, consumer->queue);
            if (!consumer->revived || loop->mode.follow)
                claim_revive(consumer);
            consumer->revived = now;
        }
        claim_expire(consumer);
        consumer->has_lines = consumer->has_steps && gate_has_lines(consumer);
    }
    loop->reap_at = now + reaper_pause(&loop->reaper);
}

static void claim(struct loop *loop)
{
    loop->room_checked = false;

    /* The consumers take turns to go first, since they may be after the same room. */
    for (size_t i = 0; i < loop->consumer_count; i++) {
        struct consumer *consumer = loop->consumers[(i + loop->turns) % loop->consumer_count];
        if (loop->has_unfinished && unfinished_holds_queue(loop->journal, consumer->queue))
            loop->is_held_up = true;
        else
            claim_due(consumer);
    }
    for (size_t i = 0; i < loop->consumer_count; i++) {
        struct consumer *consumer = loop->consumers[(i + loop->turns) % loop->consumer_count];
        if (consumer->type->claimed)
            consumer->type->claimed(consumer);
    }
    loop->turns++;
    loop->short_of_room &= loop->room_checked;
}

static bool report(struct loop *loop, struct error *error)
{
    bool has_output = loop->output.size > 0 || parcel_count(loop->parcel) > 0;

    if (loop->progress.shown &&
        (loop->alerts.lines.size > 0 || (has_output && isatty(STDOUT_FILENO))))
        progress_clear(&loop->progress);
    bool printed = file_write(STDOUT_FILENO, buffer_span(&loop->output)) || errno == EPIPE ||
                   error_system(error, "stdout");

    loop->output.size = 0;
    alerts_tell(&loop->alerts);
    printed = printed && parcel_announce(loop->parcel, loop->prints_news ? STDOUT_FILENO : -1,
                                         &loop->alerts.count, error);
    parcel_reset(loop->parcel);
    return printed;
}

static int64_t backlog_of(const struct consumer *consumer)
{
    struct tally tally = tally_work(consumer->loop->journal, consumer->queue);

    return tally.messages[WORK_READY] + tally.messages[WORK_BLOCKED] + tally.instances[WORK_READY];
}

/* The progress of a run that drains a backlog. One that follows has no end, and shows none. */
static void show_progress(struct loop *loop)
{
    struct progress *progress = &loop->progress;

    if (loop->mode.follow || loop->is_done ||
        !progress_add(progress, loop->taken - loop->isolation.in_flight - progress->done) ||
        loop->isolation.in_flight == 0)
        return;
    progress->total = loop->taken;
    for (size_t i = 0; i < loop->consumer_count; i++)
        if (!loop->consumers[i]->only_awaited)
            progress->total += backlog_of(loop->consumers[i]);
    progress_show(progress, loop->consumer_count == 1 ? loop->consumers[0]->name : "all");
}

bool loop_catch_signals(struct error *error)
{
    return signals_catch(PATIENCE, error);
}

bool loop_enrol(struct loop *loop, struct error *error)
{
    if (!loop->enrolled)
        loop->enrolled = loop_catch_signals(error) && owner_enrol(loop->journal, error);
    return loop->enrolled;
}

/*
 * The publication comes first in its transaction, so that calling it off rolls back nothing else.
 */
static void store_publication(struct journal *journal, struct publication *publication)
{
    publication->called_off = publication->store && !publication->store(publication->context);
    if (!publication->called_off && slices_store_parcel(publication->parcel) && publication->check)
        publication->called_off = !publication->check(publication->context);
    if (!publication->called_off)
        return;
    journal_rollback(journal);
    journal_begin(journal);
}

static bool announce(struct loop *loop, struct publication *publication, struct error *error)
{
    struct parcel *parcel = publication->parcel;

    if (publication->called_off)
        return true;
    if (!slices_finish_parcel(parcel, error))
        return false;
    publication->first = parcel_count(parcel) > 0 ? parcel_id(parcel, 0) : 0;
    if (loop->published && publication->first) {
        loop->published(loop, parcel);
        /*
         * Wake the loop only if it has consumers. Without them, no turn would set `resting` again,
         * and the producer would never be called.
         */
        loop->woken = loop->consumer_count > 0;
        loop->resting &= !loop->woken;
    }
    return parcel_announce(parcel, loop->prints_news ? STDOUT_FILENO : -1, &loop->alerts.count,
                           error);
}

/* The consumers' part of a transaction. */
static void settle(struct loop *loop)
{
    parcel_store(loop->parcel);
    sequences_store(&loop->sequences, loop->journal);
    for (size_t i = 0; i < loop->consumer_count; i++)
        loop->consumers[i]->type->save(loop->consumers[i]);
    configure(loop);
    news_catch_up(loop->news);
    isolation_excuse(&loop->isolation);
    if (loop->isolation.in_flight == 0 || loop->dying ||
        clock_steady() >= loop->tidied + TIDY_EVERY)
        tidy(loop);
    bool done = loop->is_done && loop->is_done(loop);
    if (done && !loop->producer)
        loop_stop(loop);
    loop->resting = done && loop->producer;
}

/*
 * A turn with a publication claims nothing, since its producer may go on for long before any
 * attempt could start, and a kill meanwhile would leave that attempt in doubt.
 */
static bool turn(struct loop *loop, struct publication *publication, struct error *error)
{
    struct journal *journal = loop->journal;
    bool consumes = !loop->producer || loop->consumer_count > 0;

    loop->woken = loop->is_held_up = false;
    if (consumes && !loop_enrol(loop, error))
        return false;
    for (size_t i = 0; loop->has_unfinished && i < loop->consumer_count; i++)
        slices_finish(journal, loop->consumers[i]->queue, &loop->alerts);
    /*
     * The purge commits before the turn does. A commit after the turn would silence the bell
     * (journal_watch) for what other processes had committed meanwhile.
     */
    if (consumes)
        auto_purge_step(&loop->auto_purge, journal);
    for (size_t i = 0; i < loop->consumer_count; i++)
        loop->consumers[i]->type->prepare(loop->consumers[i]);
    if ((consumes && !parcel_prepare(loop->parcel, error)) ||
        (publication && !(publication->is_whole ? parcel_prepare : slices_prepare_parcel)(
                            publication->parcel, error)))
        return false;

    journal_foresee(journal, parcel_foresee, journal);
    journal_begin(journal);
    if (publication)
        store_publication(journal, publication);
    else if (signals_stop().number && !loop->stopping)
        loop_stop(loop); /* the signal came during the wait for the lock */
    if (consumes)
        settle(loop);
    if (!publication && !loop->resting)
        claim(loop);
    gates_store(loop);
    if (!journal_commit(journal, error))
        return false;

    /*
     * Report before starting any attempt. A command may print too, and its output must not appear
     * before this turn's report.
     */
    if (!report(loop, &loop->output_error))
        loop_stop(loop);
    for (size_t i = 0; i < loop->consumer_count; i++)
        loop->consumers[i]->type->start(loop->consumers[i]);
    show_progress(loop);
    if (loop->reaper.has_reaped)
        orphans_sweep(journal);
    loop->reaper.has_reaped = false;
    loop->woken = loop->is_held_up;
    return !publication || announce(loop, publication, error);
}

bool loop_publish(struct loop *loop, struct publication *publication, struct error *error)
{
    return turn(loop, publication, error);
}

static bool is_producing(const struct loop *loop)
{
    return loop->resting && loop->isolation.in_flight == 0 && !loop->woken;
}

static bool step(struct loop *loop, struct error *error)
{
    return is_producing(loop) ? loop->producer->produce(loop->producer, error)
                              : turn(loop, NULL, error);
}

/* What the consumers are waiting for. */
struct prospect {
    int64_t turn; /* by clock_steady */
    int64_t due;  /* this and `lapse` are by clock_now */
    int64_t lapse;
    /*
     * The run must wait for a delivery that another process is making, or for a place that one
     * holds.
     */
    bool relies;
    bool halted; /* no consumer could start its last command */
    bool busy;
    bool paced;
};

static struct prospect look_ahead(struct loop *loop)
{
    struct prospect ahead = {NEVER, NEVER, NEVER, .halted = loop->consumer_count > 0};

    for (size_t i = 0; i < loop->consumer_count; i++) {
        struct consumer *consumer = loop->consumers[i];
        int64_t deadline = consumer->type->deadline(consumer);
        ahead.turn = MIN(ahead.turn, deadline);
        if (consumer->shared || consumer->crowded)
            ahead.turn = MIN(ahead.turn, loop->tidied + 4 * TIDY_EVERY);
        if ((loop->mode.follow && consumer->stalls > 0) || consumer->due != NEVER)
            ahead.turn = MIN(ahead.turn, consumer->revived + REVIVE_EVERY);
        ahead.due = MIN(ahead.due, consumer->due);
        ahead.lapse = MIN(ahead.lapse, consumer->lapse);
        ahead.relies |=
            consumer->shared && consumer->wanted && (consumer->only_awaited || loop->is_done);
        ahead.relies |=
            consumer->crowded && (loop->mode.wait || consumer->only_awaited || loop->is_done);
        ahead.halted &= consumer->stalls > 0 || consumer->only_awaited;
        ahead.busy |= deadline == 0;
        ahead.paced |= consumer->paced;
    }
    if (loop->mode.follow)
        ahead.turn = MIN(ahead.turn, loop->auto_purge.wake);
    if (loop->isolation.excuse_at)
        ahead.turn = MIN(ahead.turn, loop->isolation.excuse_at);
    if (loop->dying)
        ahead.turn = MIN(ahead.turn, loop->reap_at);
    if (loop->short_of_room)
        ahead.turn = MIN(ahead.turn, loop->tidied + LOOK_FOR_ROOM);
    return ahead;
}

static void ring(void *context)
{
    ((struct loop *)context)->woken = true;
}

static void wait_until(struct loop *loop, int64_t until)
{
    keeper_listen(&loop->keeper, &loop->supervisor);
    supervisor_wait(&loop->supervisor, loop->stopping ? until : MIN(until, loop->stop_at));
    if (!loop->stopping && (signals_stop().number || clock_steady() >= loop->stop_at))
        loop_stop(loop);
}

/* Waits until the producer is due, or the consumers are woken. False if the run is over. */
static bool await_producer(struct loop *loop)
{
    if (loop->producer->drains && !loop->producer->ended) {
        wait_until(loop, loop->producer->due);
        return true;
    }
    if (loop->producer->ended || loop->stopping)
        return false;
    do
        wait_until(loop, loop->producer->due);
    while (!loop->stopping && !loop->woken && clock_steady() < loop->producer->due);
    return !loop->stopping;
}

static int64_t steady_time_of(int64_t instant)
{
    return instant == NEVER ? NEVER : clock_steady() + (instant - clock_now());
}

/* Waits until there is reason for another turn. False if there will be none. */
static bool await_turn(struct loop *loop)
{
    const struct run_mode *mode = &loop->mode;

    for (bool waited = false;; waited = true) {

        struct prospect ahead = look_ahead(loop);
        bool idle = loop->isolation.in_flight == 0 && !ahead.busy && !loop->woken;
        bool active = !idle || loop->dying || ahead.relies || news_is_open(loop->news);
        bool patient = mode->follow || ahead.paced ||
                       (mode->wait && ahead.due != NEVER && !loop->short_of_room);
        if (idle && (loop->stopping || (!active && (!patient || ahead.halted))))
            return false;
        if (!active && mode->fast_forward && ahead.due != NEVER && !waited)
            clock_skip(MAX(ahead.due - clock_now(), 0));
        if ((ahead.relies || (patient && (mode->follow || idle))) && !loop->bell.ready &&
            !(mode->fast_forward && !mode->follow && !ahead.relies)) {
            struct error error;
            loop->bell = (struct watch){journal_watch(loop->journal, &error), false, ring, loop};
            if (loop->bell.fd < 0)
                journal_fail(loop->journal, &error);
            events_add(&loop->supervisor.events, &loop->bell);
            return true; /* something may have been committed since the last turn */
        }
        int64_t turn_at = MIN(ahead.turn, steady_time_of(MIN(ahead.due, ahead.lapse)));
        if (loop->woken)
            turn_at = 0;
        if (waited && turn_at <= clock_steady())
            return true;
        wait_until(loop, turn_at);
    }
}

static void wind_up(struct loop *loop, bool failed)
{
    events_remove(&loop->supervisor.events, &loop->bell);
    events_remove(&loop->supervisor.events, &loop->lifeline);
    for (size_t i = 0; i < loop->consumer_count; i++)
        loop->consumers[i]->type->dismiss(loop->consumers[i]);
    if (failed)
        supervisor_stop(&loop->supervisor, 0);
    keeper_end(&loop->keeper);
    supervisor_finish(&loop->supervisor);
    for (size_t i = 0; i < loop->consumer_count; i++) {
        free(loop->consumers[i]->name);
        loop->consumers[i]->type->release(loop->consumers[i]);
    }
    if (loop->alerts.count > 0)
        loop_fail(loop, STATUS_ATTENTION);
    if (loop->short_of_room)
        loop_fail(loop, STATUS_LATER);
    free(loop->consumers);
    gates_release(loop);
    parcel_free(loop->parcel);
    sequences_release(&loop->sequences);
    alerts_release(&loop->alerts);
    reaper_release(&loop->reaper);
    buffer_release(&loop->output);
    buffer_release(&loop->last_stall);
    supervisor_release(&loop->supervisor);
}

static struct news *take_news(struct loop *loop)
{
    struct news *news = loop->news;

    loop->news = NULL;
    return news;
}

bool loop_run(struct loop *loop, struct error *error)
{
    loop->supervisor.journal = loop->journal;
    loop->supervisor.grace = ATTEMPT_GRACE;
    stall_set_patient(loop->mode.follow);
    loop->progress = progress_begin(PROGRESS_MESSAGES);
    loop->parcel = parcel_new(loop->journal);
    parcel_use_reserve(loop->parcel);
    if (!loop->stop_at) {
        loop->stop_at = loop->mode.duration > 0 ? clock_steady() + loop->mode.duration : NEVER;
        loop->news = loop->reads_news ? news_open(loop) : NULL;
    }
    keeper_listen(&loop->keeper, &loop->supervisor);
    loop->resting = loop->producer != NULL;
    bool consumes = !loop->producer || loop->consumer_count > 0;
    if (consumes)
        orphans_sweep(loop->journal);
    /* Finish what a killed put left half stored, so that its messages come before this run's. */
    slices_finish_telling(loop->journal, SLICES_NO_QUEUE);
    /*
     * A producer may read stdin for a long time. So signals are not caught until its first turn,
     * and before then a signal simply ends the process.
     */
    bool ok = loop->producer || loop_enrol(loop, error);
    if (ok && loop->mode.follow && !loop->producer)
        tool_notify_ready();
    /*
     * Wake the loop if the connection to the box is lost. The turn that follows then fails, which
     * stops the commands.
     */
    loop->lifeline =
        (struct watch){consumes ? journal_lifeline(loop->journal) : -1, false, ring, loop};
    if (loop->lifeline.fd >= 0)
        events_add(&loop->supervisor.events, &loop->lifeline);
    while (ok && (ok = step(loop, error)) &&
           (is_producing(loop) ? await_producer : await_turn)(loop))
        continue;
    struct error news_error;
    /*
     * After a failure under --follow, the news is left open for loop_reconnect, since half a line
     * may have been read.
     */
    if ((ok || !loop->mode.follow) && !news_close(take_news(loop), &news_error) && ok)
        loop->output_error = news_error;
    progress_clear(&loop->progress);
    wind_up(loop, !ok);
    if (ok && consumes && !signals_stop().number)
        loop_finish_purge(&loop->auto_purge, loop->journal);
    if (ok && loop->output_error.status)
        *error = loop->output_error;
    return ok && !loop->output_error.status && journal_check(loop->journal, error);
}

/* Waits for a new connection, until `deadline` by clock_steady, or a signal to stop. */
static bool await_connection(struct journal *journal, int64_t deadline, struct error *error)
{
    enum { SOONEST = 50, LATEST = 2000 };
    struct events events = {0};
    struct error cause = {.status = STATUS_LATER};
    bool connected = false;

    if (!journal_resign_if_lost(journal))
        return false;
    error_notice("%s; reconnecting", error->text);
    for (int64_t delay = SOONEST; !connected && cause.status == STATUS_LATER;
         delay = MIN(2 * delay, LATEST)) {
        events_wait(&events, MIN(delay, deadline - clock_steady()));
        if (signals_stop().number || clock_steady() >= deadline)
            break;
        connected = journal_reconnect(journal, &cause);
    }
    if (cause.status != STATUS_LATER)
        *error = cause;
    events_release(&events);
    return connected;
}

bool loop_reconnect(struct loop *loop, struct error *error)
{
    if (!loop->mode.follow || loop->stopping ||
        !await_connection(loop->journal,
                          loop->reconnect_until ? loop->reconnect_until : loop->stop_at, error)) {
        news_close(take_news(loop), &(struct error){0});
        return false;
    }
    struct loop old = *loop;
    *loop = (struct loop){.journal = old.journal,
                          .mode = old.mode,
                          .consumers_are_named = old.consumers_are_named,
                          .reads_news = old.reads_news,
                          .prints_news = old.prints_news,
                          .quiet = old.quiet,
                          .find_consumers = old.find_consumers,
                          .status = old.status,
                          .spent = old.spent,
                          .stop_at = old.stop_at,
                          .news = old.news};
    news_resume(loop->news);
    return true;
}

int loop_exit(struct loop *loop, bool ok, const struct error *error)
{
    journal_close(loop->journal);
    if (!ok)
        error_notice("%s", error->text);
    signals_pass_interrupt(signals_stop().number);
    return (int)(ok ? loop->status : error->status);
}

void loop_finish_purge(struct auto_purge *auto_purge, struct journal *journal)
{
    enum { PURGE_AT_END = 250 };

    for (int64_t end = clock_steady() + PURGE_AT_END; auto_purge->busy && clock_steady() < end;) {
        poll(NULL, 0, 1); /* so that those who wait for the write lock get it */
        auto_purge->look = 0;
        auto_purge_step(auto_purge, journal);
    }
}
