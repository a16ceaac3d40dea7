/* Running the undos of a script. */
#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "loop/reap.h"
#include "loop/verdict.h"
#include "script/foreground.h"
#include "script/instance.h"

struct undoer {
    struct script *script;
    struct supervisor supervisor;
    struct command command;
    bool ended;
    enum undone undone;
    struct arena arena;
};

static void note_end(void *context)
{
    ((struct undoer *)context)->ended = true;
}

static void describe(struct undoer *undoer, const struct undo_record *record,
                     const struct script_undo *undoing, int64_t attempt)
{
    struct script *script = undoer->script;
    struct command *command = &undoer->command;
    uint64_t key = random_derive(undoing->step_key, (uint64_t)-1);

    for (size_t i = 0; i < undoing->variables.count; i++) {
        struct span value = span_of(undoing->variables.items[i]);
        const char *name = arena_text(&undoer->arena, span_cut(&value, '='));
        command_set(command, name, value);
    }
    command_set(command, "SAGABOX_KEY", span_of(script_key(script, key)));
    command_set(command, "SAGABOX_STEP_KEY", span_of(script_key(script, undoing->step_key)));
    command_set_number(command, "SAGABOX_ATTEMPT", attempt);
    script_export_start(script);
    if (record->doubt.size > 0)
        command_set(command, "SAGABOX_IN_DOUBT", SPAN("1"));
}

static bool attempt(struct undoer *undoer, const struct undo_record *record,
                    const struct script_undo *undoing, int64_t number, struct error *error)
{
    struct script *script = undoer->script;
    struct words argv = {0};
    struct body input;

    if (!output_body(script->journal, &undoing->output, &input, &undoer->arena, error))
        return false;
    for (const char *const *word = (const char *const[]){"/bin/sh", "-euc", undoing->text, NULL};
         *word; word++)
        words_add(&argv, *word, &undoer->arena);
    for (size_t i = 0; i <= undoing->command.count; i++)
        words_add(&argv, i < undoing->command.count ? undoing->command.items[i] : NULL,
                  &undoer->arena);
    command_release(&undoer->command);
    undoer->ended = false;
    undoer->command = (struct command){.argv = argv.items,
                                       .directory = undoing->directory,
                                       .input = command_input(&undoer->supervisor, &input, error),
                                       .output = OUTPUT_STDERR,
                                       .stages = true,
                                       .cause = script->ref,
                                       .hops = 1,
                                       .ended = note_end,
                                       .context = undoer};
    if (undoer->command.input < 0)
        return false;
    describe(undoer, record, undoing, number);
    if (undoing->secret)
        command_conceal_stderr();
    command_start(&undoer->supervisor, &undoer->command);
    file_close(&undoer->command.input);
    while (!undoer->ended)
        supervisor_wait(&undoer->supervisor, NEVER);
    outcome_translate(&undoer->command.outcome, undoing->unavailable_on, undoing->unknown_on);
    if (undoing->secret)
        undoer->command.outcome.stderr_tail = (struct span){0};
    script->signal = signals_stop().number;
    return true;
}

void script_forget_record(struct script *script, const struct undo_record *record)
{
    struct script_entry entry = {record->ref, record->home, .name = record->name};

    record_delete(script->journal, record);
    if (!entry_find(script->journal, &entry, &script->arena) || entry.scope != record->scope)
        return;
    /*
     * Only a committed entry is deleted. One that never committed may have children that are still
     * to be undone.
     */
    if (entry.state == ENTRY_COMMITTED) {
        entry_delete(script->journal, &entry);
        return;
    }
    entry.state = entry.state == ENTRY_DOUBT ? ENTRY_STOPPED : entry.state;
    entry.doubt = 0;
    entry.key = random_derive(entry.key, (uint64_t)record->seq);
    entry_write(script->journal, &entry);
}

static bool commit(struct undoer *undoer, const struct undo_record *record, bool ran,
                   struct error *error)
{
    struct script *script = undoer->script;
    struct parcel *parcel = parcel_new(script->journal);
    struct script_entry entry = {.ref = record->ref, .name = record->name};

    parcel_use_reserve(parcel);
    bool ok = (!ran || staged_import(&undoer->command.staged, parcel, script->ref, 1, error)) &&
              parcel_prepare(parcel, error);
    if (ok) {
        script_begin(script);
        parcel_store(parcel);
        script_forget_record(script, record);
        script->state.undone += ran;
        if (ran)
            entry_log(script->journal, &entry,
                      (struct event){EVENT_UNDONE, .point = ++script->state.point,
                                     .detail = record->name});
        ok = script_end(script, true, error) && parcel_announce(parcel, -1, &(int64_t){0}, error);
    }
    parcel_free(parcel);
    return ok;
}

/* Records a failed attempt, and decides how the unwinding goes on. */
static bool note_failure(struct undoer *undoer, const struct undo_record *record,
                         const struct policy *policy, struct account *account,
                         struct verdict *verdict, struct error *error)
{
    struct script *script = undoer->script;
    const struct outcome *outcome = &undoer->command.outcome;
    struct script_entry entry = {.ref = record->ref, .name = record->name};
    SCOPED_BUFFER story = {0};

    *verdict = verdict_of(outcome, policy, clock_now(), account);
    buffer_printf(&story, "the undo of %.*s: ", SPAN_ARGS(record->name));
    outcome_describe(&story, outcome);
    script_begin(script);
    if (verdict->kind == VERDICT_RETRY) {
        verdict_describe(&story, verdict, outcome, policy, account);
        alerts_add(&script->alerts, 0, "%s: %s", script->label, buffer_text(&story));
    } else if (verdict->kind == VERDICT_AGAIN || verdict->kind == VERDICT_STALL) {
        undoer->undone = UNDONE_INTERRUPTED;
    } else {
        undoer->undone = UNDONE_STUCK;
        script->state.stuck = arena_copy(&script->arena, buffer_span(&story));
        script->state.stuck_at = record->seq;
        script->state.stuck_undoing = true;
    }
    entry_log(script->journal, &entry,
              (struct event){outcome_event(outcome), .detail = buffer_span(&story)});
    bool ok = script_end(script, true, error);
    if (ok)
        error_fill(error, verdict->kind == VERDICT_STALL ? STATUS_ATTENTION : STATUS_LATER, "%s",
                   buffer_text(&story));
    return ok;
}

static bool undo(struct undoer *undoer, const struct undo_record *record, struct error *error)
{
    struct script *script = undoer->script;
    struct account account = {0};
    struct script_undo undoing;
    struct verdict verdict;

    arena_reset(&undoer->arena);
    script_undo_unpack(script->journal, record->how, &undoing, &undoer->arena);
    struct policy policy = policy_complete(
        (struct policy){UNSET, undoing.retry_delay, UNSET, .timeout = UNSET}, UNDO_RETRIES);
    while (undoing.text) {
        if (!attempt(undoer, record, &undoing, ++account.attempts, error))
            return false;
        if (undoer->command.outcome.kind == OUTCOME_OK)
            break;
        if (!note_failure(undoer, record, &policy, &account, &verdict, error))
            return false;
        if (undoer->undone == UNDONE_ALL &&
            (script->signal = foreground_pause(verdict.delay, script->fast_forward)))
            undoer->undone = UNDONE_INTERRUPTED;
        if (undoer->undone != UNDONE_ALL)
            return true;
    }
    return commit(undoer, record, undoing.text, error);
}

static bool unwind(struct undoer *undoer, struct unwinding unwinding, struct error *error)
{
    struct script *script = undoer->script;
    SCOPED_ARENA arena = {0};
    struct undo_record record;
    bool ok = true;

    for (; ok && undoer->undone == UNDONE_ALL &&
           record_next(script->journal, &unwinding, &record, &arena);
         arena_reset(&arena)) {
        if (script->signal) {
            undoer->undone = UNDONE_INTERRUPTED;
            error_fill(error, STATUS_LATER, "it was stopped with undos still to run");
        } else if (record.how.size > 0) {
            ok = undo(undoer, &record, error);
        } else if ((ok = unwind(undoer, unwinding_within(&record, unwinding.hold), error)) &&
                   undoer->undone == UNDONE_ALL && record_is_spent(&record, unwinding.hold)) {
            ok = commit(undoer, &record, false, error);
        }
    }
    return ok && journal_check(script->journal, error);
}

/*
 * Waits until this process is the only one undoing the script. That undoing has begun is made
 * durable before the first undo starts.
 */
static bool take_turn(struct script *script, struct error *error)
{
    struct reaper reaper = {0};
    bool ok, mine = false;

    do {
        script_begin(script);
        int64_t other = script->state.undoer;
        mine = !other || reap_owner(&reaper, script->journal, other) == OWNER_REAPED;
        if (mine) {
            script->state.undoer = owner_id(script->journal);
            script->state.began = true;
        }
        ok = script_end(script, true, error);
        if (ok && !mine && (script->signal = foreground_pause(REAP_AGAIN, false)))
            ok = error_set(error, STATUS_LATER, "%s: interrupted", script->label);
    } while (ok && !mine);
    reaper_release(&reaper);
    return ok;
}

bool script_unwind(struct script *script, struct unwinding unwinding, enum undone *undone,
                   struct error *error)
{
    struct undoer undoer = {.script = script, .supervisor = {.journal = script->journal}};
    struct error cause;

    *undone = UNDONE_ALL;
    if (!record_any(script->journal, unwinding))
        return journal_check(script->journal, error);
    bool ok = take_turn(script, error);
    if (ok && script->state.stuck.size > 0)
        undoer.undone = UNDONE_STUCK;
    ok = ok && unwind(&undoer, unwinding, error);
    if (ok) {
        script_begin(script);
        script->state.undoer = 0;
        if (!(ok = script_end(script, true, &cause)))
            *error = cause;
    }
    *undone = undoer.undone;
    command_release(&undoer.command);
    supervisor_release(&undoer.supervisor);
    arena_release(&undoer.arena);
    return ok;
}
