/* Running a scope of a script: its attempts, and what the last one means for the instance. */
#include "base/clock.h"
#include "base/random.h"
#include "loop/loop.h"
#include "loop/verdict.h"
#include "script/foreground.h"
#include "script/instance.h"
#include "value/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct active_scope {
    struct script script;
    struct script_call *call;
    struct policy policy;
    struct foreground foreground;
    int64_t cause; /* of what it publishes */
    int64_t hops;
};

enum { LARGEST_IN_ENTRY = 400, MOST_NOTED = 100, IN_DOUBT = 76 };

/* Writes what the command printed, unless -q is given. A reader that has gone is no error. */
static bool print_output(const struct active_scope *scope, const struct body *body, int fd,
                         struct error *error)
{
    return scope->call->quiet || body_write(body, fd, "stdout", error) || errno == EPIPE;
}

/* A scope within it that has stopped will never run again, to commit or to undo its children. */
static void adopt_strays(struct script *script)
{
    struct scopes stopped = {0};

    script_list_stopped(script, script->entry.scope, &stopped);
    for (size_t i = 0; i < stopped.count; i++)
        record_adopt(script->journal, script->ref, stopped.items[i], script->entry.scope);
    free(stopped.items);
}

static bool commit_scope(struct active_scope *scope, struct error *error)
{
    struct script *script = &scope->script;
    struct script_entry *entry = &script->entry;
    const struct body *output = &scope->foreground.command.outcome.output;
    struct new_message large = {
        .message = {.type = SPAN("sagabox.stdout"), .body = *output, .cause = script->ref},
        .held = true};
    struct parcel *parcel = parcel_new(script->journal);
    bool is_large = output->size > LARGEST_IN_ENTRY;
    int64_t suspended = 0;

    parcel_use_reserve(parcel);
    bool ok =
        script_stop_dead_scopes(script, entry->scope, error) &&
        staged_import(&scope->foreground.command.staged, parcel, script->ref, scope->hops, error);
    int64_t index = parcel_count(parcel);
    ok = ok &&
         (!is_large || (body_detect(output, &large.message.format, error) &&
                        parcel_add(parcel, &large, error))) &&
         parcel_prepare(parcel, error);
    if (ok) {
        script_begin(script);
        parcel_store(parcel);
        entry->output =
            is_large ? (struct script_output){.message = parcel_id(parcel, index)}
                     : (struct script_output){.bytes = {output->bytes, (size_t)output->size}};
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
            script_let_go(script, (struct script_ending){.status = WORK_COMPLETED});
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

static bool interrupts(const struct active_scope *scope)
{
    const struct outcome *outcome = &scope->foreground.command.outcome;

    return scope->script.signal || outcome->kind == OUTCOME_STOPPED ||
           outcome->kind == OUTCOME_STALLED || outcome->kind == OUTCOME_LATER ||
           outcome->status == STATUS_IO;
}

static bool undo_children(struct active_scope *scope, enum undone *undone, struct error *error)
{
    struct script *script = &scope->script;
    struct scopes open = scopes_of(script->entry.scope);

    bool ok = script_stop_scopes(script, script->entry.scope, true, &open, error);
    int64_t before = script->state.undone;
    if (ok && !script->state.hold && !script->state.stuck.size)
        ok = script_unwind(script, unwinding_of(script->ref, open, NULL, 0), undone, error);
    free(open.items);
    if (!ok || script->state.undone == before)
        return ok;
    /* If this name is used again, that is new work. */
    script_begin(script);
    script->entry.key = random_derive(script->entry.key, (uint64_t)++script->state.counter);
    entry_write(script->journal, &script->entry);
    return script_end(script, true, error);
}

/* Ends the instance, if this is its outermost scope, which has not committed. */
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
                                  interrupted ? WORK_INTERRUPTED : WORK_SUSPENDED, .reason = reason,
                                  .stderr_tail = scope->foreground.command.outcome.stderr_tail});
    return script_end(script, true, error);
}

static bool fail_scope(struct active_scope *scope, struct error *error)
{
    const struct outcome *outcome = &scope->foreground.command.outcome;
    enum undone undone = UNDONE_ALL;
    struct span reason = outcome->reason;

    if (scope->foreground.withholds && !scope->call->options.atomic && !scope->script.signal &&
        !print_output(scope, &outcome->output, STDOUT_FILENO, error))
        return false;
    if (outcome->timed_out)
        error_notice("%s: %.*s", scope->call->name, SPAN_ARGS(reason));
    if (!interrupts(scope) && !undo_children(scope, &undone, error))
        return false;
    if (undone == UNDONE_INTERRUPTED) {
        reason = span_of(arena_text(&scope->script.arena, span_of(error->text)));
        scope->call->status = scope->script.nested ? STATUS_LATER : scope->call->status;
        if (scope->script.nested)
            error_notice("%s", error->text);
    }
    return let_go(scope, interrupts(scope) || undone == UNDONE_INTERRUPTED, reason, error);
}

static bool replay_scope(struct active_scope *scope, struct error *error)
{
    struct script *script = &scope->script;
    SCOPED_BUFFER when = {0};
    struct body body;

    clock_add_instant(&when, script->completed);
    if (!script->nested)
        error_notice("%s: already completed at %s", script->label, buffer_text(&when));
    return output_body(script->journal, &script->entry.output, &body, &script->arena, error) &&
           print_output(scope, &body, STDOUT_FILENO, error);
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
    {"undo", 0, OPTION_TEXT, FIELD(undo), "SHELL-TEXT", "how to compensate the scope"},
    {"undo-in-doubt", 0, OPTION_FLAG, FIELD(undo_in_doubt), NULL,
     "the undo is safe even if it did not happen"},
    {"env", 0, OPTION_LIST, FIELD(variables), "NAME", "keep this variable for the undo"},
    {"atomic", 0, OPTION_FLAG, FIELD(atomic), NULL,
     "withhold stdout and messages until it commits"},
    {"hold", 0, OPTION_FLAG, FIELD(hold), NULL, "a point of no return"},
    {0},
};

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
                                    scope->hops};

    foreground_release(foreground);
    /* What an attempt that is retried has printed must not end up in a $(...) with the next's. */
    *foreground = (struct foreground){
        {script->journal},
        {call->command.items, .timeout = scope->policy.timeout, .once = scope->policy.once,
         .stages = inside.atomic, .cause = script->ref, .hops = scope->hops},
        .withholds =
            call->quiet || inside.atomic || (scope->policy.retry > 0 && !isatty(STDOUT_FILENO))};
    command_set(command, "SAGABOX_KEY", span_of(script_key(script, entry->key)));
    command_set_number(command, "SAGABOX_ATTEMPT", entry->attempts);
    script_context_add_variable(script->journal, &inside, &command->variables);
    buffer_add_byte(&command->variables, '\0');
    return foreground_run(foreground, feed, error);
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
    entry_write(script->journal, &script->entry);
    return script_end(script, !script->nested || script_check_around(script, error), error);
}

static bool perform(struct active_scope *scope, struct feed *feed, struct error *error)
{
    struct script *script = &scope->script;
    const struct outcome *outcome = &scope->foreground.command.outcome;

    for (struct account account = {0}; !script->signal;) {
        if (!attempt(scope, feed, error))
            return false;
        scope->call->status = outcome->status;
        scope->call->signal = scope->foreground.signal;
        script_state_read(script->journal, script->ref, &script->state, &script->arena);
        /* A script that shrugs off a step in doubt, or a failed undo, has still not completed. */
        if (outcome->kind == OUTCOME_OK && (script->nested || !script->state.stuck.size))
            return commit_scope(scope, error);
        script_begin(script);
        note_failure(scope);
        if (!script_end(script, true, error))
            return false;
        struct verdict verdict = judge_attempt(scope, &account);
        if (verdict.kind != VERDICT_RETRY || script->state.stuck.size > 0)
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
              journal_check_room(journal, 0, error) && signals_catch(0, error) &&
              owner_enrol(journal, error) && script_enter(&scope.script, call, &entrance, error);
    if (ok)
        ok = entrance == ENTRANCE_RUN      ? perform(&scope, &feed, error)
             : entrance == ENTRANCE_REPLAY ? replay_scope(&scope, error)
                                           : stay_stuck(&scope, error);
    /* A box may have nothing but scripts. What this one did stands, whatever becomes of that. */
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
