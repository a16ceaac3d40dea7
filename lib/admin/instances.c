#include "admin/instances.h"

#include "journal/owner.h"
#include "undo/halt.h"
#include "undo/pause.h"

static bool find_live(struct journal *journal, int64_t ref, struct work *work, struct arena *arena,
                      struct error *error)
{
    return instance_find(journal, ref, work, arena, error) &&
           (!work_has_ended(work->status) || instance_refuse(journal, work, error));
}

bool instance_pause(const struct change_request *request, int64_t ref, bool paused,
                    struct error *error)
{
    struct journal *journal = request->journal;
    SCOPED_BUFFER signature = {0};
    SCOPED_ARENA arena = {0};
    struct work work;

    if (!find_live(journal, ref, &work, &arena, error))
        return false;
    if (ref_queue(ref) == QUEUE_SCRIPTS && work.status != WORK_RUNNING)
        return work_refuse(journal, &work, error, STATUS_ATTENTION,
                           "is a script that is not running; it goes on when it is run again");
    /* If a killed tool has left the instance paused, that pause becomes the person's own. */
    if (paused)
        pause_note_put(journal, ref, PAUSE_TO_STAY);
    if (halt_is_asked(journal, &work) == paused)
        return true;
    halt_ask(journal, &work, paused ? HALT_AFTER_STEP : HALT_CANCELLED);
    signature_add(&signature, request->note);
    log_event(journal, ref, 1, paused ? EVENT_PAUSED : EVENT_UNPAUSED, buffer_span(&signature));
    return true;
}

enum { MOST_IN_ONE_COMMIT = 1024 };

static bool terminate_idle(struct change_request *request, const struct refs *refs,
                           struct error *error)
{
    return repair_run(request, &(struct repair){.action = ACTION_TERMINATE},
                      &(struct criteria){.refs = refs, .max_age = NEVER}, error);
}

static void ignore_change(void *context, const struct work *work, const char *verb)
{
    (void)context;
    (void)work;
    (void)verb;
}

/* Checks that every instance can be terminated, before any command is stopped in vain. */
static bool check_all(struct change_request *request, const struct refs *refs, struct error *error)
{
    struct change_request trial = *request;
    SCOPED_ARENA arena = {0};
    struct work work;

    trial.dry = true;
    if (!request->dry)
        trial.done = ignore_change;
    for (size_t i = 0; i < refs->count; i++, arena_reset(&arena)) {
        if (work_find(request->journal, refs->items[i], &work, &arena) &&
            (work.flags & WORK_INSTANCE) && work.status == WORK_RUNNING)
            trial.done(trial.context, &work, "terminated");
        else if (!terminate_idle(&trial, &(struct refs){&refs->items[i], 1}, error))
            return false;
    }
    return true;
}

/* All are paused first, so that none goes on, or begins to run, while another is waited for. */
static bool pause_all(struct journal *journal, const struct refs *refs, struct refs *paused,
                      struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    bool ok = owner_enrol(journal, error);

    for (size_t i = 0; ok && i < refs->count;) {
        journal_begin(journal);
        for (size_t end = MIN(i + MOST_IN_ONE_COMMIT, refs->count); i < end;
             i++, arena_reset(&arena)) {
            if (!work_find(journal, refs->items[i], &work, &arena) || !(work.flags & WORK_INSTANCE))
                continue;
            if (!halt_is_asked(journal, &work))
                *APPEND(paused->items, paused->count) = work.ref;
            pause_note_put(journal, work.ref, PAUSE_TO_TERMINATE);
            halt_ask(journal, &work, HALT_AT_ONCE);
        }
        ok = journal_commit(journal, error);
    }
    return ok;
}

bool instances_terminate(struct change_request *request, const struct refs *refs,
                         struct error *error)
{
    struct journal *journal = request->journal;
    struct refs paused = {0}, live = {0};
    SCOPED_ARENA arena = {0};
    struct work work;
    bool ok = check_all(request, refs, error);

    if (!ok || request->dry)
        return ok;
    ok = pause_all(journal, refs, &paused, error);
    for (size_t i = 0; ok && i < refs->count; i++, arena_reset(&arena)) {
        ok = halt_await(journal, refs->items[i], PAUSE_TO_TERMINATE, &(bool){false}, error);
        /*
         * An instance that has ended by itself meanwhile must not keep the others from being
         * terminated.
         */
        if (ok && find_live(journal, refs->items[i], &work, &arena, error)) {
            *APPEND(live.items, live.count) = work.ref;
        } else if (ok) {
            error_notice("%s", error->text);
            request->status = MAX(request->status, error->status);
        }
    }
    ok = ok && terminate_idle(request, &live, error);
    for (size_t i = 0; !ok && i < paused.count; i++)
        halt_release(journal, paused.items[i], &(struct error){0});
    refs_release(&paused);
    refs_release(&live);
    return ok;
}
