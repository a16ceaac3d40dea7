/* Leaving a scope of a script: what its last attempt means for it and for the instance. */
#include "script/run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "value/format.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_IN_ENTRY = 400, MOST_NOTED = 100, IN_DOUBT = 76 };

bool run_print(const struct run *run, const struct body *body, int fd, struct error *error)
{
    return run->call->quiet || body_write(body, fd, "stdout", error) || errno == EPIPE;
}

/* A scope within it that has stopped will never run again, to commit or to undo its children. */
static void adopt_strays(struct session *session)
{
    struct scopes stopped = {0};

    session_list_stopped(session, session->entry.scope, &stopped);
    for (size_t i = 0; i < stopped.count; i++)
        record_adopt(session->journal, session->ref, stopped.items[i], session->entry.scope);
    free(stopped.items);
}

bool run_commit(struct run *run, struct error *error)
{
    struct session *session = &run->session;
    struct entry *entry = &session->entry;
    const struct body *output = &run->foreground.outcome.output;
    struct draft large = {
        .message = {.type = SPAN("sagabox.stdout"), .body = *output, .cause = session->ref},
        .held = true};
    struct parcel *parcel = parcel_new(session->journal);
    bool is_large = output->size > LARGEST_IN_ENTRY;
    int64_t suspended = 0;

    parcel_use_reserve(parcel);
    bool ok = session_quieten_dead(session, entry->scope, error) &&
              staged_import(&run->staged, parcel, session->ref, run->hops, error);
    int64_t index = parcel_count(parcel);
    ok = ok &&
         (!is_large || (body_detect(output, &large.message.format, error) &&
                        parcel_add(parcel, &large, error))) &&
         parcel_prepare(parcel, error);
    if (ok) {
        session_begin(session);
        parcel_store(parcel);
        entry->output = is_large ? (struct output){.message = parcel_id(parcel, index)}
                                 : (struct output){.bytes = {output->bytes, (size_t)output->size}};
        for (int64_t i = 0; i < MIN(index, MOST_NOTED); i++)
            entry_log(session->journal, entry,
                      (struct event){EVENT_PUBLISHED, .message = parcel_id(parcel, i)});
        adopt_strays(session);
        entry_commit(session->journal, &session->ledger, entry);
        entry_write(session->journal, entry);
        if (session->nested)
            entry_log(session->journal, entry,
                      (struct event){EVENT_COMMITTED, .point = ++session->ledger.point});
        else
            session_let_go(session, WORK_COMPLETED, (struct span){0}, (struct span){0});
        ok = session_end(session, true, error) && parcel_announce(parcel, -1, &suspended, error);
    }
    parcel_free(parcel);
    if (ok && run->foreground.unprinted.status) {
        *error = run->foreground.unprinted;
        return false;
    }
    return ok && (!run->foreground.withholds || run_print(run, output, STDOUT_FILENO, error));
}

static bool interrupts(const struct run *run)
{
    const struct outcome *outcome = &run->foreground.outcome;

    return run->session.signal || outcome->kind == OUTCOME_STOPPED ||
           outcome->kind == OUTCOME_STALLED || outcome->kind == OUTCOME_LATER ||
           outcome->status == STATUS_IO;
}

static bool undo_children(struct run *run, enum undone *undone, struct error *error)
{
    struct session *session = &run->session;
    struct scopes open = {0};

    scopes_add(&open, session->entry.scope);
    bool ok = session_quieten(session, session->entry.scope, true, &open, error);
    int64_t before = session->ledger.undone;
    if (ok && !session->ledger.hold && !session->ledger.stuck.size)
        ok = session_unwind(
            session, (struct unwinding){session->ref, open.items, open.count, {0}, INT64_MAX, 0},
            undone, error);
    free(open.items);
    if (!ok || session->ledger.undone == before)
        return ok;
    /* If this name is used again, that is new work. */
    session_begin(session);
    session->entry.key = random_derive(session->entry.key, (uint64_t)++session->ledger.counter);
    entry_write(session->journal, &session->entry);
    return session_end(session, true, error);
}

/* Ends the instance, if this is its outermost scope, which has not committed. */
static bool let_go(struct run *run, bool interrupted, struct span reason, struct error *error)
{
    struct session *session = &run->session;

    if (session->nested)
        return true;
    session_begin(session);
    if (session->ledger.stuck.size > 0)
        session_let_go(session, WORK_SUSPENDED, session->ledger.stuck, (struct span){0});
    else
        session_let_go(session, interrupted ? WORK_INTERRUPTED : WORK_SUSPENDED, reason,
                       run->foreground.outcome.stderr_tail);
    return session_end(session, true, error);
}

bool run_fail(struct run *run, struct error *error)
{
    const struct outcome *outcome = &run->foreground.outcome;
    enum undone undone = UNDONE_ALL;
    struct span reason = outcome->reason;

    if (run->foreground.withholds && !run->call->options.atomic && !run->session.signal &&
        !run_print(run, &outcome->output, STDOUT_FILENO, error))
        return false;
    if (outcome->timed_out)
        error_notice("%s: %.*s", run->call->name, SPAN_ARGS(reason));
    if (!interrupts(run) && !undo_children(run, &undone, error))
        return false;
    if (undone == UNDONE_INTERRUPTED) {
        reason = span_of(arena_text(&run->session.arena, span_of(error->text)));
        run->call->status = run->session.nested ? STATUS_LATER : run->call->status;
        if (run->session.nested)
            error_notice("%s", error->text);
    }
    return let_go(run, interrupts(run) || undone == UNDONE_INTERRUPTED, reason, error);
}

bool run_replay(struct run *run, struct error *error)
{
    struct session *session = &run->session;
    struct buffer when = {0};
    struct body body;

    clock_add_instant(&when, session->completed);
    if (!session->nested)
        error_notice("%s: already completed at %s", session->label, buffer_text(&when));
    buffer_release(&when);
    return output_body(session->journal, &session->entry.output, &body, &session->arena, error) &&
           run_print(run, &body, STDOUT_FILENO, error);
}

bool run_stay_stuck(struct run *run, struct error *error)
{
    struct session *session = &run->session;

    run->call->status = session->nested ? IN_DOUBT : STATUS_ATTENTION;
    if (session->nested)
        error_notice("%s: %.*s", session->label, SPAN_ARGS(session->ledger.stuck));
    return let_go(run, false, (struct span){0}, error);
}
