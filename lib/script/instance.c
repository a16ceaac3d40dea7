#include "script/instance.h"

#include "base/clock.h"
#include "journal/chunk.h"
#include "journal/home.h"
#include "journal/purge.h"
#include "loop/reap.h"
#include "process/orphans.h"
#include "script/foreground.h"
#include "sink/sink.h"
#include "undo/halt.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* What most of a script's transactions read. */
static void foresee(void *context)
{
    const struct script *script = context;
    struct journal *journal = script->journal;
    struct script_entry entry = script->entry;
    SCOPED_ARENA arena = {0};

    script_state_read(journal, script->ref, &(struct script_state){0}, &arena);
    work_find(journal, script->ref, &(struct work){0}, &arena);
    if (entry.scope) {
        entry_has_children(journal, &entry);
    } else {
        halt_of_run(journal, script->ref, 0);
        entry_find(journal, &entry, &arena);
    }
}

void script_begin(struct script *script)
{
    journal_foresee(script->journal, foresee, script);
    journal_begin(script->journal);
    script_state_read(script->journal, script->ref, &script->state, &script->arena);
    if (script->state.has_secret)
        journal_overwrite_deleted(script->journal);
}

bool script_end(struct script *script, bool ok, struct error *error)
{
    if (!ok) {
        journal_check(script->journal, error);
        journal_rollback(script->journal);
        return false;
    }
    script_state_write(script->journal, &script->state);
    if (!journal_commit(script->journal, error))
        return false;
    alerts_tell(&script->alerts);
    return true;
}

void script_release(struct script *script)
{
    while (script->has_freed && purge_free_space(script->journal))
        continue;
    if (script->has_freed && script->state.has_secret)
        journal_empty_log(script->journal);
    alerts_release(&script->alerts);
    arena_release(&script->arena);
}

void script_identify(struct script *script, int64_t ref)
{
    const struct message *message =
        messages_find(script->journal, ref_message(ref), 1, false, &script->arena);

    script->ref = ref;
    script->label = "";
    if (!message) {
        journal_damaged(script->journal, "the instance of a script");
        return;
    }
    script->label = arena_text(&script->arena, message->key);
    script->nonce = message->nonce;
    script->created = message->time;
}

int64_t script_started(const struct script *script)
{
    return script->state.started ? script->state.started : script->created;
}

void script_export_start(const struct script *script)
{
    SCOPED_BUFFER instant = {0};

    clock_add_instant(&instant, script_started(script));
    setenv("SAGABOX_STARTED", buffer_text(&instant), 1);
}

const char *script_key(struct script *script, uint64_t key)
{
    struct buffer text = {0};

    key_add(&text, script->nonce, script->ref, (int64_t)key);
    return arena_keep(&text, &script->arena).data;
}

bool script_run_lives(struct script *script)
{
    struct work work;

    return work_find(script->journal, script->ref, &work, &script->arena) &&
           work.status == WORK_RUNNING && work.owner == script->around.runner &&
           owner_lives(script->journal, work.owner);
}

bool script_check_around(struct script *script, struct error *error)
{
    if (script->around.atomic)
        return error_set(error, STATUS_USAGE,
                         "%s: scope-run and compensate cannot run inside an --atomic scope; drop "
                         "--atomic from the outer scope, or move this call out of it",
                         script->label);
    if (halt_of_run(script->journal, script->ref, script->around.runner) != HALT_CANCELLED)
        return error_set(error, STATUS_LATER, "%s: a person has asked it to stop", script->label);
    if (script_run_lives(script))
        return true;
    return error_set(
        error, STATUS_LATER,
        "%s: the run of the job that started this step is over; run the script again to go on",
        script->label);
}

bool script_claim(struct script *script, struct work *work, struct error *error)
{
    SCOPED_BUFFER since = {0};
    /*
     * Only the host that ran the script may go on with it, since its undos and the steps that it
     * will skip concern that host's files.
     */
    struct host_files place = {.ref = work->ref, .exclusive = true};

    if (work->status == WORK_COMPENSATED)
        home_forget(script->journal, &place);
    if (work->status != WORK_RUNNING) {
        if (!home_check(script->journal, &place, error))
            return error_context(error, "%s", script->label);
        work->flags = WORK_INSTANCE | (work->flags & WORK_RESTORED);
        work->reason = work->stderr_tail = (struct span){0};
        work->tries = work->max_in_flight = 0;
        script->state.pid = getpid();
        script->state.refusal = script->state.halted = script->state.changed = (struct span){0};
        work_set(script->journal, work, WORK_RUNNING, 0);
        work_update(script->journal, work);
        return true;
    }
    clock_add_instant(&since, work->since);
    error_fill(error, STATUS_LATER, "%s: is already running, as process %" PRId64 " since %s",
               script->label, script->state.pid, buffer_text(&since));
    return false;
}

void script_stick(struct script *script, struct span why)
{
    script->state.stuck = span_of(
        arena_printf(&script->arena, "%.*s: in doubt: %.*s, and --once forbids another attempt",
                     SPAN_ARGS(script->entry.name), SPAN_ARGS(why)));
    script->state.stuck_at = script->entry.doubt;
    script->state.stuck_undoing = false;
}

struct script_ending script_stuck_ending(const struct script *script)
{
    return (struct script_ending){WORK_SUSPENDED,
                                  script->state.stuck_undoing ? CAUSE_OTHER : CAUSE_IN_DOUBT,
                                  .reason = script->state.stuck};
}

void script_let_go(struct script *script, struct script_ending ending)
{
    enum work_status status = ending.status;
    struct script_entry whole = {.ref = script->ref, .name = span_of(script->label)};
    struct work work;

    if (!work_find(script->journal, script->ref, &work, &script->arena))
        return;
    halt_forget(script->journal, script->ref);
    work.undone = script->state.undone;
    work.flags |= status == WORK_SUSPENDED && script->state.began && !script->state.stuck.size
                      ? WORK_SPENT
                      : 0;
    work_explain(&work, ending.cause, ending.reason);
    work.stderr_tail = ending.stderr_tail;
    work_set(script->journal, &work, status, 0);
    work_update(script->journal, &work);
    entry_log(script->journal, &whole,
              (struct event){instance_end_event(status), .point = ++script->state.point,
                             .detail = ending.reason});
    if (work_has_ended(status))
        script_drop_outputs(script, status == WORK_COMPLETED);
    else if (status == WORK_SUSPENDED)
        suspend_announce(script->journal, &work, &script->alerts);
    else if (ending.cause == CAUSE_CHANGED)
        alerts_add(&script->alerts, 0, "%s: interrupted at the step '%.*s', with nothing undone",
                   script->label, SPAN_ARGS(script->state.changed));
    else
        alerts_add(&script->alerts, 0, "%s: interrupted: %.*s; run it again to go on",
                   script->label, SPAN_ARGS(ending.reason));
}

void script_complete(struct script *script)
{
    script->completed = journal_time(script->journal);
    script_let_go(script, (struct script_ending){.status = WORK_COMPLETED});
    script_note_success(script);
}

/*
 * Visits each uncommitted entry under a scope, and also the entries under each for which `visit`
 * returns true.
 */
static void visit_open(struct script *script, int64_t scope,
                       bool (*visit)(struct script *, struct script_entry *, void *), void *context)
{
    SCOPED_ENTRY_SCAN children = {script->journal, script->ref, .parent = scope};

    for (struct script_entry entry; entry_scan_next(&children, &entry);)
        if (entry.state != ENTRY_COMMITTED && visit(script, &entry, context))
            visit_open(script, entry.scope, visit, context);
}

static bool list_one(struct script *script, struct script_entry *entry, void *context)
{
    (void)script;
    scopes_add(context, entry->scope);
    return true;
}

void script_list_open(struct script *script, int64_t scope, struct scopes *open)
{
    visit_open(script, scope, list_one, open);
}

static bool list_if_stopped(struct script *script, struct script_entry *entry, void *context)
{
    return !owner_lives(script->journal, entry->owner) && list_one(script, entry, context);
}

void script_list_stopped(struct script *script, int64_t scope, struct scopes *stopped)
{
    visit_open(script, scope, list_if_stopped, stopped);
}

/* What to do about scopes that are still running. */
enum living { LIVING_AWAITED, LIVING_REFUSED, LIVING_IGNORED };

struct stopping {
    struct reaper reaper;
    int64_t living; /* the process of a scope that still runs, or 0 */
    bool dying;
};

static bool stop_one(struct script *script, struct script_entry *entry, void *context)
{
    struct stopping *stopping = context;

    if (entry->state != ENTRY_OPEN || entry->owner == owner_id(script->journal))
        return true;
    switch (reap_owner(&stopping->reaper, script->journal, entry->owner)) {
    case OWNER_ALIVE:
        stopping->living = entry->pid;
        break;
    case OWNER_DYING:
        stopping->dying = true;
        break;
    case OWNER_REAPED:
        entry_fail(entry, SPAN("it was killed during the attempt"), true);
        entry_doubt(script->journal, &script->state, entry,
                    SPAN("it was killed during the attempt"));
        entry_write(script->journal, entry);
        break;
    }
    return true;
}

/* If `only` is given, it is the one entry to look at. */
static bool stop_scopes(struct script *script, int64_t scope, struct script_entry *only,
                        enum living living, struct scopes *open, struct error *error)
{
    struct stopping stopping = {0};
    bool ok;

    do {
        stopping.living = stopping.dying = false;
        script_begin(script);
        if (only && entry_find(script->journal, only, &script->arena))
            stop_one(script, only, &stopping);
        visit_open(script, scope, stop_one, &stopping);
        if (living == LIVING_IGNORED)
            stopping.living = 0;
        if (open && !stopping.living && !stopping.dying)
            script_list_open(script, scope, open);
        ok = script_end(script, true, error);
        if (ok && stopping.living && living == LIVING_REFUSED)
            ok = error_set(error, STATUS_LATER,
                           "%s: one of its scopes is still running, as process %" PRId64,
                           script->label, stopping.living);
        if (ok && (stopping.living || stopping.dying) &&
            (script->signal = foreground_pause(REAP_AGAIN, false)))
            ok = error_set(error, STATUS_LATER, "%s: interrupted", script->label);
    } while (ok && (stopping.living || stopping.dying));
    if (stopping.reaper.has_reaped)
        orphans_sweep(script->journal);
    reaper_release(&stopping.reaper);
    return ok;
}

bool script_stop_scopes(struct script *script, int64_t scope, bool waits, struct scopes *open,
                        struct error *error)
{
    return stop_scopes(script, scope, NULL, waits ? LIVING_AWAITED : LIVING_REFUSED, open, error);
}

bool script_stop_dead_scopes(struct script *script, int64_t scope, struct error *error)
{
    struct scopes open = {0};

    /* Nearly always no scope is open, and then no transaction is needed. */
    script_list_open(script, scope, &open);
    free(open.items);
    return open.count == 0 || stop_scopes(script, scope, NULL, LIVING_IGNORED, NULL, error);
}

bool script_stop_scope(struct script *script, const struct script_entry *entry, struct error *error)
{
    struct script_entry copy = *entry;

    return stop_scopes(script, entry->scope, &copy, LIVING_REFUSED, NULL, error);
}
