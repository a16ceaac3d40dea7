/* Running a scope of a script: its attempts, and what the last one means for the instance. */
#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "loop/loop.h"
#include "loop/verdict.h"
#include "script/foreground.h"
#include "script/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct active_scope {
    struct script script;
    struct script_call *call;
    struct policy policy;
    struct foreground foreground;
    int64_t cause; /* of what it publishes */
    int64_t hops;
    int64_t run; /* of its latest attempt */
};

enum { MOST_NOTED = 100, MOST_SHARED = 16, IN_DOUBT = 76, SIGNALLED = 128 };

/* Writes what the command printed, unless -q is given. A reader that has gone is no error. */
static bool print_output(const struct active_scope *scope, const struct body *body, int fd,
                         struct error *error)
{
    return scope->call->quiet || output_print(body, 0, fd, error);
}

/*
 * Moves to this scope the undo records of the scopes within it that stopped without committing.
 * Those will never run again, so they can neither commit nor undo their children.
 */
static void adopt_strays(struct script *script)
{
    struct scopes stopped = {0};

    script_list_stopped(script, script->entry.scope, &stopped);
    for (size_t i = 0; i < stopped.count; i++)
        record_adopt(script->journal, script->ref, stopped.items[i], script->entry.scope);
    free(stopped.items);
}

static bool commit_scope(struct active_scope *scope, struct feed *feed, struct error *error)
{
    struct script *script = &scope->script;
    struct script_entry *entry = &script->entry;
    const struct body *output = &scope->foreground.command.outcome.output;

    struct parcel *parcel = parcel_new(script->journal);

    int64_t suspended = 0;

    parcel_use_reserve(parcel);
    bool ok =
        feed_measure(feed, script->inherits, &entry->input, &script->arena, error) &&
        script_stop_dead_scopes(script, entry->scope, error) &&
        staged_import(&scope->foreground.command.staged, parcel, script->ref, scope->hops, error);
    int64_t index = parcel_count(parcel);
    if (index > MOST_SHARED)
        journal_work_alone(script->journal);
    ok = ok && output_add(script, output, parcel, error) && parcel_prepare(parcel, error);
    if (ok) {
        script_begin(script);
        parcel_store(parcel);
        if (parcel_count(parcel) > index)
            entry->output.message = parcel_id(parcel, index);
        if (!scope->call->quiet && output->size > 0)
            entry->appended_at = scope->foreground.withholds ? output_append_offset()
                                                             : scope->foreground.appended_at;
        script_list_failures(script);
        for (int64_t i = 0; i < MIN(index, MOST_NOTED); i++)
            entry_log(script->journal, entry,
                      (struct event){EVENT_PUBLISHED, .message = parcel_id(parcel, i)});
        adopt_strays(script);
        entry_commit(script->journal, &script->state, entry);
        entry_write(script->journal, entry);
        if (script->nested)
            entry_log(script->journal, entry,
                      (struct event){EVENT_COMMITTED, .point = ++script->state.point});
        else
            script_complete(script);
        ok = script_end(script, true, error) && parcel_announce(parcel, -1, &suspended, error);
    }
    parcel_free(parcel);
    if (ok && scope->foreground.unprinted.status) {
        *error = scope->foreground.unprinted;
        return false;
    }
    return ok &&
           (!scope->foreground.withholds || print_output(scope, output, STDOUT_FILENO, error));
}

/*
 * Whether a command was interrupted by a signal. A crash counts as a failure instead. Any other
 * signal was sent from outside, or concerns the command's output.
 */
static bool was_signalled(int status)
{
    static const int crashes[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        if (status == SIGNALLED + crashes[i])
            return false;
    return status > SIGNALLED && status <= SIGNALLED + SIGRTMAX;
}

static bool interrupts(const struct active_scope *scope)
{
    const struct outcome *outcome = &scope->foreground.command.outcome;

    return scope->script.signal || outcome->kind == OUTCOME_STOPPED ||
           outcome->kind == OUTCOME_STALLED || outcome->kind == OUTCOME_LATER ||
           outcome->status == STATUS_IO || was_signalled(outcome->status) ||
           scope->foreground.lost_reader || scope->foreground.unprinted.status;
}

/*
 * Undoes the children of a scope that has failed. If an interruption within the scope is the likely
 * cause of the failure, sets *interruption and undoes nothing.
 */
static bool undo_children(struct active_scope *scope, enum undone *undone,
                          struct span *interruption, struct error *error)
{
    struct script *script = &scope->script;
    struct scopes open = scopes_of(script->entry.scope);

    bool ok = script_stop_scopes(script, script->entry.scope, true, &open, error);
    int64_t before = script->state.undone;
    *interruption = script_interruption_within(script, scope->run);
    if (ok && !interruption->size && !script->state.hold && !script->state.stuck.size)
        ok = script_unwind(script, unwinding_of(script->ref, open, NULL, 0), undone, error);
    free(open.items);
    if (!ok || script->state.undone == before)
        return ok;
    /* Something was undone, so if this name is used again it is new work, and needs a new key. */
    script_begin(script);
    script->entry.key = random_derive(script->entry.key, (uint64_t)++script->state.counter);
    entry_write(script->journal, &script->entry);
    return script_end(script, true, error);
}

/*
 * For an outermost scope that has not committed: leaves the instance interrupted or suspended. Does
 * nothing for a nested scope.
 */
static bool let_go(struct active_scope *scope, bool interrupted, struct span reason,
                   struct error *error)
{
    struct script *script = &scope->script;

    if (script->nested)
        return true;
    script_begin(script);
    if (script->state.stuck.size > 0)
        script_let_go(script, script_stuck_ending(script));
    else
        script_let_go(script, (struct script_ending){
                                  interrupted ? WORK_INTERRUPTED : WORK_SUSPENDED,
                                  script->state.changed.size > 0 ? CAUSE_CHANGED : CAUSE_OTHER,
                                  .reason = reason,
                                  .stderr_tail = scope->foreground.command.outcome.stderr_tail});
    return script_end(script, true, error);
}

/* A step passes an interruption within it on to the scope around it. */
static bool pass_on(struct active_scope *scope, struct span interruption, struct error *error)
{
    struct script *script = &scope->script;

    script_begin(script);
    entry_fail(&script->entry, interruption, true);
    entry_write(script->journal, &script->entry);
    if (!script_end(script, true, error))
        return false;
    if (script_is_halted(script, scope->run))
        script_note_refusal(script, interruption, true);
    return true;
}

static bool fail_scope(struct active_scope *scope, struct error *error)
{
    const struct outcome *outcome = &scope->foreground.command.outcome;
    enum undone undone = UNDONE_ALL;
    struct span reason = outcome->reason, interruption = scope->script.state.refusal;

    if (scope->foreground.withholds && !scope->call->options.atomic && !scope->script.signal &&
        !print_output(scope, &outcome->output, STDOUT_FILENO, error))
        return false;
    if (outcome->timed_out)
        error_notice("%s: %.*s", scope->call->name, SPAN_ARGS(reason));
    /* The step is looked up first, since undoing deletes entries. */
    if (!scope->script.nested)
        reason = script_name_failed_step(&scope->script, scope->run, reason);
    if (!interrupts(scope) && !undo_children(scope, &undone, &interruption, error))
        return false;
    if (undone == UNDONE_INTERRUPTED) {
        interruption = arena_copy(&scope->script.arena, span_of(error->text));
        scope->call->status = scope->script.nested ? STATUS_LATER : scope->call->status;
        if (scope->script.nested)
            error_notice("%s", error->text);
    }
    if (interruption.size == 0)
        return let_go(scope, interrupts(scope), reason, error);
    return scope->script.nested ? pass_on(scope, interruption, error)
                                : let_go(scope, true, interruption, error);
}

static bool stay_stuck(struct active_scope *scope, struct error *error)
{
    struct script *script = &scope->script;

    scope->call->status = script->nested ? IN_DOUBT : STATUS_ATTENTION;
    if (script->nested)
        error_notice("%s: %.*s", script->label, SPAN_ARGS(script->state.stuck));
    return let_go(scope, false, (struct span){0}, error);
}

#define FIELD(name) offsetof(struct script_options, name)

const struct option_row script_options[] = {
    {"undo", 0, OPTION_TEXT, FIELD(undo), "SHELL-TEXT", "how to compensate the scope", 0},
    {"undo-in-doubt", 0, OPTION_FLAG, FIELD(undo_in_doubt), NULL,
     "the undo is safe even if it did not happen", 0},
    {"env", 0, OPTION_LIST, FIELD(variables), "NAME", "keep this variable for the undo", 0},
    {"atomic", 0, OPTION_FLAG, FIELD(atomic), NULL, "withhold stdout and messages until it commits",
     0},
    {"hold", 0, OPTION_FLAG, FIELD(hold), NULL, "a point of no return", 0},
    {"shell", 0, OPTION_TEXT, FIELD(shell), "SHELL-TEXT",
     "run this, which fails if any part of it does", 0},
    {"creates", 0, OPTION_LIST, FIELD(creates), "FILE", "run again if this file is gone", 0},
    {"may-fail", 0, OPTION_FLAG, FIELD(may_fail), NULL, "do not list it if the job goes on past it",
     0},
    {"secret", 0, OPTION_FLAG, FIELD(secret), NULL, "show its arguments and output nowhere", 0},
    {"again", 0, OPTION_FLAG, FIELD(again), NULL, "finish the last run, or else begin a new one",
     0},
    {"every", 0, OPTION_DURATION, FIELD(every), "D", "complete once in each period of this length",
     0},
    {0},
};

/*
 * Checks that the files of --creates exist, and syncs them. A later run will skip the step because
 * they are there, so they must outlast a power cut.
 */
static void check_created(struct active_scope *scope)
{
    const struct words *files = &scope->call->options.creates;
    struct outcome *outcome = &scope->foreground.command.outcome;
    const char *missing = script_missing_file(scope->call);

    if (missing) {
        outcome->kind = OUTCOME_FAILED;
        outcome->status = STATUS_ATTENTION;
        outcome->reason = span_of(arena_printf(&scope->script.arena, "it did not create %s",
                                               scope->call->options.secret ? "its file" : missing));
        error_notice("%s: %.*s", scope->call->name, SPAN_ARGS(outcome->reason));
    }
    for (size_t i = 0; i < files->count && !missing; i++) {
        char *path = span_copy(span_of(files->items[i]));
        int fd = open(files->items[i], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        /* A file that is not ours to read, or a device, cannot be synced from here. */
        if (fd >= 0 &&
            ((fsync(fd) != 0 && errno != EINVAL) || !file_sync_directory(AT_FDCWD, dirname(path))))
            error_fill_system(&scope->foreground.error, "%s: cannot sync what it created",
                              scope->call->name);
        file_close(&fd);
        free(path);
    }
}

/*
 * Keeps a secret step's stderr out of the box. That stderr also passes through each scope around
 * the step, so those scopes keep none either.
 */
static void conceal_outcome(struct active_scope *scope)
{
    struct command *command = &scope->foreground.command;
    struct script *script = &scope->script;

    if (script->entry.secret && command->start_errno)
        command->outcome.reason = span_of(arena_printf(
            &script->arena, "cannot start its command: %s", strerror(command->start_errno)));
    if (script->entry.secret ||
        (script->state.has_secret && entry_has_children(script->journal, &script->entry))) {
        command->outcome.stderr_tail = (struct span){0};
        command_conceal_stderr();
    }
}

static bool attempt(struct active_scope *scope, struct feed *feed, struct error *error)
{
    struct script *script = &scope->script;
    const struct script_call *call = scope->call;
    const struct script_entry *entry = &script->entry;
    struct foreground *foreground = &scope->foreground;
    struct command *command = &foreground->command;
    struct script_context inside = {script->ref,
                                    script->nested ? script->around.runner
                                                   : owner_id(script->journal),
                                    entry->scope,
                                    random_id(),
                                    (int64_t)(entry->key >> 1),
                                    call->options.atomic,
                                    scope->hops,
                                    script->fast_forward,
                                    call->options.secret,
                                    0};

    foreground_release(foreground);
    /*
     * If there may be a retry, stdout is withheld. Otherwise a $(...) would capture the output of a
     * failed attempt along with that of the next.
     */
    *foreground = (struct foreground){
        {.journal = script->journal},
        {call->command.items, .timeout = scope->policy.timeout, .once = scope->policy.once,
         .stages = inside.atomic, .cause = script->ref, .hops = scope->hops},
        .instance = script->nested ? 0 : script->ref,
        .withholds =
            call->quiet || inside.atomic || (scope->policy.retry > 0 && !isatty(STDOUT_FILENO))};
    if ((command->input = feed_begin(feed, &foreground->supervisor.events, error)) < 0)
        return false;
    inside.input = !script->nested || script->inherits ? feed->identity : 0;
    scope->run = inside.run;
    script_export_start(script);
    command_set(command, "SAGABOX_KEY", span_of(script_key(script, entry->key)));
    command_set_number(command, "SAGABOX_ATTEMPT", entry->attempts);
    script_context_add_variable(script->journal, &inside, &command->variables);
    buffer_add_byte(&command->variables, '\0');
    if (!foreground_run(foreground, feed, error))
        return false;
    if (command->outcome.kind == OUTCOME_OK)
        check_created(scope);
    if (foreground->error.status)
        *error = foreground->error;
    script_state_read(script->journal, script->ref, &script->state, &script->arena);
    conceal_outcome(scope);
    return !foreground->error.status;
}

static bool is_unknown(const struct outcome *outcome)
{
    return outcome->kind == OUTCOME_UNKNOWN || outcome->kind == OUTCOME_STOPPED;
}

static struct span describe(struct active_scope *scope)
{
    struct buffer text = {0};

    outcome_describe(&text, &scope->foreground.command.outcome);
    return arena_keep(&text, &scope->script.arena);
}

/* In a transaction: records an attempt that did not succeed. */
static void note_failure(struct active_scope *scope)
{
    struct script *script = &scope->script;
    struct script_entry *entry = &script->entry;
    const struct outcome *outcome = &scope->foreground.command.outcome;
    struct span why = describe(scope);

    entry_log(
        script->journal, entry,
        (struct event){outcome_event(outcome),
                       .detail = span_of(arena_printf(&script->arena, "attempt %" PRId64 ": %.*s",
                                                      entry->attempts, SPAN_ARGS(why)))});
    if (scope->call->options.atomic)
        entry_log(script->journal, entry, (struct event){EVENT_ROLLED_BACK, .detail = why});
    /* A reader that has had enough, as head(1) has, is no failure of the step. */
    entry_fail(entry, scope->foreground.lost_reader ? (struct span){0} : why,
               interrupts(scope) && !scope->foreground.lost_reader);
    entry->state = entry->doubt ? ENTRY_DOUBT : ENTRY_STOPPED;
    if (is_unknown(outcome))
        entry_doubt(script->journal, &script->state, entry, why);
    if (outcome->kind == OUTCOME_UNKNOWN && entry->once)
        script_stick(script, why);
    entry->attempts -= outcome->kind == OUTCOME_STALLED;
    entry_write(script->journal, entry);
}

/* A script does not wait out an outage: it is interrupted, once its retries are used up. */
static struct verdict judge_attempt(const struct active_scope *scope, struct account *account)
{
    struct outcome outcome = scope->foreground.command.outcome;

    if (outcome.kind == OUTCOME_LATER)
        outcome.kind = OUTCOME_FAILED;
    return verdict_of(&outcome, &scope->policy, clock_now(), account);
}

static bool await_retry(struct active_scope *scope, int64_t tries, int64_t delay,
                        struct error *error)
{
    struct script *script = &scope->script;
    struct buffer text = {0};

    if (scope->foreground.withholds && !scope->call->options.atomic)
        print_output(scope, &scope->foreground.command.outcome.output, STDERR_FILENO, error);
    clock_add_duration(&text, delay);
    error_notice("%s: %.*s; retry %" PRId64 " of %" PRId64 " in %s", scope->call->name,
                 SPAN_ARGS(scope->foreground.command.outcome.reason), tries, scope->policy.retry,
                 buffer_text(&text));
    buffer_release(&text);
    if (!script_stop_scopes(script, script->entry.scope, true, NULL, error))
        return false;
    if ((script->signal = foreground_pause(delay, script->fast_forward)))
        return true;
    script_begin(script);
    script->entry.state = ENTRY_OPEN;
    script->entry.attempts++;
    entry_fail(&script->entry, (struct span){0}, false);
    entry_write(script->journal, &script->entry);
    return script_end(script, !script->nested || script_check_around(script, error), error);
}

static bool perform(struct active_scope *scope, struct feed *feed, struct error *error)
{
    struct script *script = &scope->script;
    struct outcome *outcome = &scope->foreground.command.outcome;

    for (struct account account = {0}; !script->signal;) {
        if (!attempt(scope, feed, error))
            return false;
        /*
         * The scopes around this one do not have its --unavailable-on and --unknown-on, so it exits
         * with the standard status for that meaning.
         */
        int meaning =
            outcome_translate(outcome, scope->policy.unavailable_on, scope->policy.unknown_on);
        scope->call->status = meaning ? meaning : outcome->status;
        scope->call->signal = scope->foreground.signal;
        /*
         * A script that exits with 0 after ignoring a step in doubt, a failed undo or a refusal has
         * still not completed.
         */
        if (outcome->kind == OUTCOME_OK && (script->nested || !script->state.stuck.size) &&
            !script_is_halted(script, scope->run))
            return commit_scope(scope, feed, error);
        script_begin(script);
        note_failure(scope);
        if (!script_end(script, true, error))
            return false;
        struct verdict verdict = judge_attempt(scope, &account);
        if (verdict.kind != VERDICT_RETRY || script->state.stuck.size > 0 ||
            script->state.halted.size > 0)
            break;
        if (!await_retry(scope, account.tries, verdict.delay, error))
            return false;
    }
    scope->call->status = scope->call->status ? scope->call->status : STATUS_ATTENTION;
    return fail_scope(scope, error);
}

bool script_run(struct journal *journal, struct script_call *call, struct error *error)
{
    struct active_scope scope = {.script = {.journal = journal, .fast_forward = call->fast_forward},
                                 .call = call,
                                 .policy = policy_complete(call->policy, 0)};
    enum entrance entrance;
    struct feed feed;

    feed_open(&feed, scope.policy.retry > 0, journal_scratch(journal));
    stage_origin(journal, &scope.cause, &scope.hops);
    bool ok = (call->trusts || journal_check_trust(journal, error)) &&
              script_locate(&scope.script, call, error);
    scope.script.inherits = feed.identity && feed.identity == scope.script.around.input;
    call->options.secret |= scope.script.around.secret;
    if (call->options.secret) {
        command_conceal_stderr();
        journal_work_alone(journal); /* so that no other process has the secret in memory */
    }
    ok = ok && script_parse("/bin/sh", "--undo", call->options.undo, error) &&
         script_parse("bash", "--shell", call->options.shell, error) &&
         journal_check_room(journal, 0, error) && signals_catch(0, error) &&
         owner_enrol(journal, error) && script_enter(&scope.script, call, &entrance, error);
    if (ok)
        ok = entrance == ENTRANCE_RUN      ? perform(&scope, &feed, error)
             : entrance == ENTRANCE_REPLAY ? script_skip(&scope.script, call, &feed, error)
                                           : stay_stuck(&scope, error);
    if (!ok)
        script_note_refusal(&scope.script, span_of(error->text), true);
    /*
     * Purge here, since a box may be used by nothing but scripts. A failure of the purge does not
     * change this script's result.
     */
    if (ok && !scope.script.nested && !scope.script.signal) {
        struct auto_purge auto_purge = {0};
        auto_purge_step(&auto_purge, journal);
        loop_finish_purge(&auto_purge, journal);
    }
    if (scope.script.signal)
        call->signal = scope.script.signal;
    feed_close(&feed);
    foreground_release(&scope.foreground);
    script_release(&scope.script);
    return ok;
}
