/*
 * A name that is run many times. Each run is an instance. The name stands for the latest, and an
 * earlier one is labelled NAME/ID. An earlier run that has not ended has no command to go on with.
 */
#include "base/calendar.h"
#include "journal/chunk.h"
#include "journal/job.h"
#include "journal/name.h"
#include "script/instance.h"

#include <stdlib.h>

enum { DAYS_FROM_MONDAY = 3 }; /* 1970 began on a Thursday, and a week begins on a Monday */

struct period {
    int64_t days;
    int64_t part; /* of a day */
    int64_t
        offset; /* from UTC, which tells apart the hours that have one name when clocks go back */
};

/* Periods go by the wall clock, as in cron, so a day of 23 or 25 hours is still one day. */
static struct period period_of(int64_t instant, int64_t length)
{
    int64_t wall = calendar_wall_time(&(struct zone){0}, instant);

    return (struct period){(wall / DAY + DAYS_FROM_MONDAY) / MAX(length / DAY, 1),
                           wall % DAY / length, length <= HOUR ? (wall - instant) : 0};
}

static bool period_is_shared(int64_t first, int64_t second, int64_t length)
{
    struct period a = period_of(first, length), b = period_of(second, length);

    return a.days == b.days && a.part == b.part && a.offset == b.offset;
}

/*
 * After the first message of a period, the job would exit 0 without running, and every later
 * message would be acknowledged with its work undone.
 */
bool script_check_periodic(struct script *script, const struct script_call *call,
                           struct error *error)
{
    const char *key = getenv("SAGABOX_KEY");

    if (getenv("SAGABOX_WORKER"))
        return error_set(error, STATUS_USAGE,
                         "%s: --every cannot be given to a job that a worker starts, since it "
                         "would skip the work of all but one message in each period; name the job "
                         "after the request's key, or see sagabox-script(7) to share one job",
                         call->name);
    if (!key || !*key)
        return true;
    if (script->nested) {
        const struct message *job =
            messages_find(script->journal, ref_message(script->ref), 1, false, &script->arena);
        if (!job || !job->cause || ref_queue(job->cause) == QUEUE_SCRIPTS)
            return true;
    }
    return error_set(
        error, STATUS_USAGE,
        "%s: --every cannot be given to a job that a message starts, since it would "
        "skip the work of all but one message in each period; leave it out for one job "
        "for each message, or see sagabox-script(7) to share one job among them",
        call->name);
}

bool script_run_is_over(struct script *script, const struct script_call *call,
                        const struct work *work)
{
    struct script_entry entry = script->entry;
    int64_t every = call->options.every;

    if (every != UNSET && !period_is_shared(script_started(script), clock_now(), every))
        return true;
    if (work->status != WORK_COMPLETED)
        return script_recurs(call) && work_has_ended(work->status);
    return call->options.again ||
           (entry_find(script->journal, &entry, &script->arena) && script_must_redo(call, &entry));
}

void script_set_aside(struct script *script, struct work *work)
{
    struct journal *journal = script->journal;
    SCOPED_BUFFER reason = {0};

    name_delete(journal, &(struct name){NAME_SCRIPT, span_of(script->label), .ref = script->ref});
    script_drop_outputs(script, false);
    if (!work_has_ended(work->status)) {
        buffer_printf(&reason, "set aside, since its period ended before it completed: %.*s",
                      SPAN_ARGS(work->reason));
        script->state.abandoned = work->status == WORK_INTERRUPTED || script->state.hold;
        script->state.stuck = script->state.changed = (struct span){0};
        work->call = (struct span){0};
        work_update(journal, work);
        script_let_go(script, (struct script_ending){WORK_SUSPENDED, CAUSE_OTHER,
                                                     buffer_span(&reason), work->stderr_tail});
    }
    script_state_write(journal, &script->state);
}

/*
 * Whether an earlier run has left effects that a person should look at. A run that failed has
 * undone all that it could, but one that was abandoned midway has not.
 */
static bool has_left_work(struct journal *journal, int64_t ref)
{
    struct script earlier = {.journal = journal, .ref = ref};
    SCOPED_ENTRY_SCAN all = {journal, ref, .parent = ENTRY_ANY_PARENT};
    struct script_entry entry;
    struct scopes scopes = scopes_of(UNDO_OUTSIDE);

    script_state_read(journal, ref, &earlier.state, &earlier.arena);
    script_list_open(&earlier, UNDO_OUTSIDE, &scopes);
    scopes_add(&scopes, UNDO_DOUBT);
    bool left = record_any(journal, unwinding_of(ref, scopes, NULL, 0));
    while (!left && earlier.state.abandoned && entry_scan_next(&all, &entry))
        left = entry.state == ENTRY_COMMITTED;
    free(scopes.items);
    script_release(&earlier);
    return left;
}

static bool is_earlier_run(struct script *script, int64_t ref, struct arena *arena)
{
    const struct message *message = messages_read(script->journal, ref_message(ref), 1, arena);

    return ref != script->ref && message && span_is(message->key, script->label);
}

static void clear_alerts(struct script *script)
{
    struct journal *journal = script->journal;
    SCOPED_ARENA arena = {0};

    for (struct failed_step step = {0}; failed_step_next(journal, &step, &arena);
         arena_reset(&arena))
        if (is_earlier_run(script, step.ref, &arena))
            failed_step_delete(journal, &step);
    for (struct work work = {0};
         work_next_with(journal, QUEUE_SCRIPTS, WORK_SUSPENDED, &work, &arena);
         arena_reset(&arena)) {
        if (!is_earlier_run(script, work.ref, &arena) || has_left_work(journal, work.ref))
            continue;
        struct work ended = work;
        work_explain(&ended, CAUSE_OTHER,
                     SPAN("it left nothing behind, and a later run completed"));
        work_set(journal, &ended, WORK_TERMINATED, 0);
        work_update(journal, &ended);
        log_event(journal, work.ref, 1, EVENT_TERMINATED, ended.reason);
    }
}

void script_note_success(struct script *script)
{
    struct job_success success;

    if (!job_success_find(script->journal, span_of(script->label), &success, &script->arena) &&
        !script->state.recurs)
        return;
    success.ref = script->ref;
    success.started = script_started(script);
    job_success_set(script->journal, &success);
    if (!failed_steps_exist(script->journal, script->ref))
        clear_alerts(script);
}
