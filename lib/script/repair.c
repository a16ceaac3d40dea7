/* What poison-check(1) and mbox-ctl(1) do to a script's instance. */
#include "script/session.h"

#include <stdlib.h>

/* The entry that a record stands for, while its step is in doubt. */
static bool find_doubtful(struct journal *journal, const struct record *record, struct entry *entry,
                          struct arena *arena)
{
    *entry = (struct entry){record->ref, record->home, .name = record->name};
    return entry_find(journal, entry, arena) && entry->doubt == record->seq;
}

static bool find_stuck(struct session *session, int64_t scope, struct record *record)
{
    struct unwinding own = {session->ref, &scope, 1, {0}, session->ledger.stuck_at + 1, 0};

    return record_next(session->journal, &own, record, &session->arena) &&
           record->seq == session->ledger.stuck_at;
}

/* Says whether the step or undo that it is stuck at did happen. */
static void settle_stuck(struct session *session, bool happened)
{
    struct journal *journal = session->journal;
    struct scopes scopes = {0};
    struct record record;

    scopes_add(&scopes, UNDO_DOUBT);
    scopes_add(&scopes, UNDO_OUTSIDE);
    session_list_open(session, UNDO_OUTSIDE, &scopes);
    record_add_nested(journal, session->ref, &scopes);
    for (size_t i = 0; i < scopes.count; i++) {
        if (!find_stuck(session, scopes.items[i], &record))
            continue;
        struct entry entry;
        if (session->ledger.stuck_undoing && happened) {
            session_forget_record(session, &record);
        } else if (!session->ledger.stuck_undoing &&
                   find_doubtful(journal, &record, &entry, &session->arena)) {
            entry.once = false;
            if (happened)
                entry_commit(journal, &session->ledger, &entry);
            entry_write(journal, &entry);
        }
    }
    free(scopes.items);
}

static void await_rerun(struct journal *journal, struct work *work)
{
    work->flags = WORK_INSTANCE | (work->flags & WORK_RESTORED);
    work->reason = SPAN("it goes on when it is run again");
    work->stderr_tail = (struct span){0};
    work_set(journal, work, WORK_INTERRUPTED, 0);
    work_update(journal, work);
    error_notice("a script goes on when it is run again: %.*s", SPAN_ARGS(script_command(work)));
}

static bool refuse(struct session *session, const char *cause, struct error *error)
{
    return error_set(error, STATUS_ATTENTION, "%s: %s", session->label, cause);
}

static bool open_stopped(struct session *session, const struct work *work, struct error *error)
{
    session_identify(session, work->ref);
    ledger_read(session->journal, work->ref, &session->ledger, &session->arena);
    return order_check_idle(session->journal, work, error) &&
           (work->status != WORK_COMPLETED ||
            refuse(session, "has completed; compensate undoes it", error));
}

bool script_has_stopped_at(struct journal *journal, const struct record *record)
{
    struct arena arena = {0};
    struct ledger ledger;
    struct entry entry;

    ledger_read(journal, record->ref, &ledger, &arena);
    bool stopped = ledger.stuck.size > 0
                       ? !ledger.stuck_undoing && ledger.stuck_at == record->seq
                       : !ledger.began && find_doubtful(journal, record, &entry, &arena);
    arena_release(&arena);
    return stopped;
}

static bool check_skippable(struct session *session, struct error *error)
{
    struct record record = {.seq = INT64_MAX};
    bool found = session->ledger.stuck.size > 0;

    while (!found && doubt_next(session->journal, session->ref, &record, &session->arena))
        found = script_has_stopped_at(session->journal, &record);
    return found ||
           refuse(
               session,
               "has not stopped at a step in doubt or a failed undo, so there is nothing to skip",
               error);
}

bool script_resume(struct journal *journal, struct work *work, bool skip, bool dry,
                   struct error *error)
{
    struct session session = {.journal = journal};
    bool ok = open_stopped(&session, work, error) && (!skip || check_skippable(&session, error));

    if (ok && !dry) {
        if (session.ledger.stuck.size > 0)
            settle_stuck(&session, skip);
        session.ledger.stuck = (struct span){0};
        ledger_write(journal, &session.ledger);
        await_rerun(journal, work);
    }
    session_release(&session);
    return ok;
}

void script_confirm(struct journal *journal, const struct record *record)
{
    struct session session = {.journal = journal, .ref = record->ref};
    struct scopes open = {0};
    struct entry entry;

    /* Or else the script would do it once more when it is run again. */
    if (find_doubtful(journal, record, &entry, &session.arena)) {
        entry.state = ENTRY_COMMITTED;
        entry.doubt = 0;
        entry.undo = (struct span){0};
        entry_write(journal, &entry);
    }
    scopes_add(&open, UNDO_OUTSIDE);
    session_list_open(&session, UNDO_OUTSIDE, &open);
    doubt_confirm(journal, record, &open);
    free(open.items);
    session_release(&session);
}

bool script_restart(struct journal *journal, struct work *work, bool dry, struct error *error)
{
    struct session session = {.journal = journal};
    bool ok = open_stopped(&session, work, error);

    if (ok && !dry) {
        ledger_start_anew(journal, &session.ledger);
        work->undone = 0;
        await_rerun(journal, work);
    }
    session_release(&session);
    return ok;
}

bool script_terminate(struct journal *journal, struct work *work, struct span reason, bool dry)
{
    if (!dry) {
        work->reason = reason;
        work_set(journal, work, WORK_TERMINATED, 0);
        work_update(journal, work);
    }
    return true;
}
