/* Running a scope of a script: its attempts. */
#include "script/run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "journal/sweep.h"
#include "loop/verdict.h"

#include <inttypes.h>
#include <unistd.h>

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

static bool is_replaced(const char *entry)
{
    static const char *const own[] = {
        "SAGABOX=",       "SAGABOX_KEY=",  "SAGABOX_ATTEMPT=", "SAGABOX_STAGE=",
        "SAGABOX_SCOPE=", "SAGABOX_MARK=", "SAGABOX_RUNNER="};

    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (span_starts(span_of(entry), span_of(own[i])))
            return true;
    return false;
}

static const char *const *environment_of(struct run *run)
{
    struct session *session = &run->session;
    struct arena *arena = &session->arena;
    const struct entry *entry = &session->entry;
    int64_t owner = owner_id(session->journal);
    struct script_context inside = {session->ref,
                                    session->nested ? session->around.runner : owner,
                                    entry->scope,
                                    random_id(),
                                    (int64_t)(entry->key >> 1),
                                    run->call->options.atomic,
                                    run->hops};
    struct words words = {0};
    struct buffer text = {0};

    for (char **inherited = environ; *inherited; inherited++)
        if (!is_replaced(*inherited))
            words_add(&words, *inherited, arena);
    words_add(&words, arena_printf(arena, "SAGABOX=%s", journal_address(session->journal)), arena);
    words_add(&words, arena_printf(arena, "SAGABOX_KEY=%s", session_key(session, entry->key)),
              arena);
    words_add(&words, arena_printf(arena, "SAGABOX_ATTEMPT=%" PRId64, entry->attempts), arena);
    words_add(&words, arena_printf(arena, "SAGABOX_RUNNER=%d", getpid()), arena);
    words_add(&words, arena_text(arena, span_of(family_mark(owner).text)), arena);
    script_context_add_variable(session->journal, &inside, &text);
    words_add(&words, arena_text(arena, buffer_span(&text)), arena);
    if (inside.atomic) {
        text.size = 0;
        stage_add_variable(session->journal, &run->foreground.attempt.id, session->ref, run->hops,
                           &text);
        words_add(&words, arena_text(arena, buffer_span(&text)), arena);
    }
    words_add(&words, NULL, arena);
    buffer_release(&text);
    return words.items;
}

static bool attempt(struct run *run, struct feed *feed, struct error *error)
{
    struct journal *journal = run->session.journal;
    const struct script_call *call = run->call;
    struct foreground *foreground = &run->foreground;

    foreground_release(foreground);
    staged_release(&run->staged);
    /* What an attempt that is retried has printed must not end up in a $(...) with the next's. */
    *foreground =
        (struct foreground){.journal = journal,
                            .argv = call->command.items,
                            .feed = feed,
                            .timeout = run->policy.timeout,
                            .withholds = call->quiet || call->options.atomic ||
                                         (run->policy.retry > 0 && !isatty(STDOUT_FILENO)),
                            .attempt = {.once = run->policy.once, .family = true}};
    attempt_open(journal, &foreground->attempt);
    foreground->environment = environment_of(run);
    return foreground_run(foreground, error) &&
           (!call->options.atomic ||
            staged_collect(journal, &foreground->attempt.id, &run->staged, error));
}

static bool is_unknown(const struct outcome *outcome)
{
    return outcome->kind == OUTCOME_UNKNOWN || outcome->kind == OUTCOME_STOPPED;
}

static struct span describe(struct run *run)
{
    struct buffer text = {0};

    outcome_describe(&text, &run->foreground.outcome);
    struct span copy = arena_copy(&run->session.arena, buffer_span(&text));
    buffer_release(&text);
    return copy;
}

/* In a transaction: records an attempt that did not succeed. */
static void note_failure(struct run *run)
{
    struct session *session = &run->session;
    struct entry *entry = &session->entry;
    const struct outcome *outcome = &run->foreground.outcome;
    struct span why = describe(run);

    entry_log(
        session->journal, entry,
        (struct event){outcome_event(outcome),
                       .detail = span_of(arena_printf(&session->arena, "attempt %" PRId64 ": %.*s",
                                                      entry->attempts, SPAN_ARGS(why)))});
    if (run->call->options.atomic)
        entry_log(session->journal, entry, (struct event){EVENT_ROLLED_BACK, .detail = why});
    entry->state = entry->doubt ? ENTRY_DOUBT : ENTRY_STOPPED;
    if (is_unknown(outcome))
        entry_doubt(session->journal, &session->ledger, entry, why);
    if (outcome->kind == OUTCOME_UNKNOWN && entry->once)
        session_stick(session, why);
    entry->attempts -= outcome->kind == OUTCOME_STALLED;
    entry_write(session->journal, entry);
}

static bool may_retry(const struct run *run, int64_t tries)
{
    enum outcome_kind kind = run->foreground.outcome.kind;

    return tries <= run->policy.retry && !run->session.ledger.stuck.size &&
           (kind == OUTCOME_FAILED || kind == OUTCOME_LATER || kind == OUTCOME_UNKNOWN);
}

static bool await_retry(struct run *run, int64_t tries, struct error *error)
{
    struct session *session = &run->session;
    int64_t delay = policy_delay(&run->policy, tries);
    struct buffer text = {0};

    if (run->foreground.withholds && !run->call->options.atomic)
        run_print(run, &run->foreground.outcome.output, STDERR_FILENO, error);
    clock_add_duration(&text, delay);
    error_notice("%s: %.*s; retry %" PRId64 " of %" PRId64 " in %s", run->call->name,
                 SPAN_ARGS(run->foreground.outcome.reason), tries, run->policy.retry,
                 buffer_text(&text));
    buffer_release(&text);
    if (!session_quieten(session, session->entry.scope, true, NULL, error))
        return false;
    if ((session->signal = foreground_pause(delay, session->fast_forward)))
        return true;
    session_begin(session);
    session->entry.state = ENTRY_OPEN;
    session->entry.attempts++;
    entry_write(session->journal, &session->entry);
    return session_end(session, !session->nested || session_check_around(session, error), error);
}

static bool perform(struct run *run, struct feed *feed, struct error *error)
{
    struct session *session = &run->session;
    const struct outcome *outcome = &run->foreground.outcome;

    for (int64_t tries = 1; !session->signal; tries++) {
        if (!attempt(run, feed, error))
            return false;
        run->call->status = outcome->status;
        run->call->signal = run->foreground.signal;
        ledger_read(session->journal, session->ref, &session->ledger, &session->arena);
        /* A script that shrugs off a step in doubt, or a failed undo, has still not completed. */
        if (outcome->kind == OUTCOME_OK && (session->nested || !session->ledger.stuck.size))
            return run_commit(run, error);
        session_begin(session);
        note_failure(run);
        if (!session_end(session, true, error))
            return false;
        if (!may_retry(run, tries))
            break;
        if (!await_retry(run, tries, error))
            return false;
    }
    run->call->status = run->call->status ? run->call->status : STATUS_ATTENTION;
    return run_fail(run, error);
}

bool script_run(struct journal *journal, struct script_call *call, struct error *error)
{
    struct run run = {.session = {.journal = journal, .fast_forward = call->fast_forward},
                      .call = call,
                      .policy = policy_complete(call->policy, 0)};
    enum entrance entrance;
    struct feed feed;

    feed_open(&feed, run.policy.retry > 0, journal_scratch(journal));
    stage_origin(journal, &run.cause, &run.hops);
    bool ok = (call->trusts || journal_check_trust(journal, error)) &&
              journal_check_room(journal, 0, error) && signals_catch(0, error) &&
              owner_enrol(journal, error) && session_enter(&run.session, call, &entrance, error);
    if (ok)
        ok = entrance == ENTRANCE_RUN      ? perform(&run, &feed, error)
             : entrance == ENTRANCE_REPLAY ? run_replay(&run, error)
                                           : run_stay_stuck(&run, error);
    /* A box may have nothing but scripts. What this one did stands, whatever becomes of that. */
    if (ok && !run.session.nested && !run.session.signal) {
        struct sweeper sweeper = {0};
        sweep_tend(&sweeper, journal);
        sweep_finish(&sweeper, journal);
    }
    if (run.session.signal)
        call->signal = run.session.signal;
    feed_close(&feed);
    foreground_release(&run.foreground);
    staged_release(&run.staged);
    session_release(&run.session);
    return ok;
}
