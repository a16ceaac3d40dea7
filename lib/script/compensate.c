/* What compensate(1) does to a script's instance. */
#include "script/session.h"

#include "base/events.h"
#include "journal/owner.h"

#include <stdlib.h>

struct plan {
    struct session *session;
    struct buffer *to;
};

static bool add_line(void *context, const struct record *record)
{
    const struct plan *plan = context;
    struct arena arena = {0};
    struct undoing undoing;

    undoing_unpack(plan->session->journal, record->how, &undoing, &arena);
    if (undoing.text)
        order_add_plan_line(plan->to, plan->session->label, record, span_of(undoing.text));
    arena_release(&arena);
    return true;
}

static struct unwinding unwinding_of(struct session *session, const struct order *order,
                                     struct scopes *scopes)
{
    if (order->scope && !session->nested)
        record_add_nested(session->journal, session->ref, scopes);
    if (order->in_doubt)
        scopes_add(scopes, UNDO_DOUBT);
    return (struct unwinding){session->ref,  scopes->items,
                              scopes->count, span_of(order->scope),
                              INT64_MAX,     order->force ? 0 : session->ledger.hold};
}

static bool report(struct session *session, enum undone undone, struct error *error)
{
    if (undone == UNDONE_STUCK)
        error_fill(error, STATUS_ATTENTION, "%.*s", SPAN_ARGS(session->ledger.stuck));
    return undone == UNDONE_ALL || error_context(error, "%s", session->label);
}

/* A name that is not there is a mistake; one whose scope has nothing left to undo is not. */
static bool is_known(struct session *session, const struct order *order, struct unwinding unwinding)
{
    struct entry entry = {session->ref, session->around.scope, .name = span_of(order->scope)};

    return !order->scope || record_any(session->journal, unwinding) || session->ledger.began ||
           (session->nested && entry_find(session->journal, &entry, &session->arena));
}

static bool compensate_inside(struct session *session, const struct order *order,
                              struct buffer *plan, struct error *error)
{
    struct scopes scopes = {0};
    enum undone undone = UNDONE_ALL;
    bool ok = session_check_around(session, error) &&
              (plan || session_quieten_dead(session, session->around.scope, error));

    ledger_read(session->journal, session->ref, &session->ledger, &session->arena);
    scopes_add(&scopes, session->around.scope);
    if (!order->scope)
        session_list_stopped(session, session->around.scope, &scopes);
    struct unwinding unwinding = unwinding_of(session, order, &scopes);
    if (ok && !is_known(session, order, unwinding))
        ok = order_lacks_scope(session->journal, &(struct work){.ref = session->ref}, order, error);
    if (ok && plan)
        record_walk(session->journal, unwinding, add_line, &(struct plan){session, plan});
    else if (ok)
        ok = session_unwind(session, unwinding, &undone, error) && report(session, undone, error);
    free(scopes.items);
    return ok;
}

/* In a transaction, or for a plan. Sets *idle if there is nothing to do. */
static bool examine(struct session *session, const struct order *order, const struct work *work,
                    struct buffer *plan, bool *idle, struct error *error)
{
    struct scopes scopes = {0};

    scopes_add(&scopes, UNDO_OUTSIDE);
    session_list_open(session, UNDO_OUTSIDE, &scopes);
    struct unwinding unwinding = unwinding_of(session, order, &scopes);
    bool ok = order_check(session->journal, work, order, session->ledger.hold, error) &&
              (is_known(session, order, unwinding) ||
               order_lacks_scope(session->journal, work, order, error));
    *idle = plan || (work->status == WORK_COMPENSATED && !record_any(session->journal, unwinding));
    if (ok && plan)
        record_walk(session->journal, unwinding, add_line, &(struct plan){session, plan});
    free(scopes.items);
    return ok;
}

static bool undo_all(struct session *session, const struct order *order, const struct work *before,
                     struct error *error)
{
    struct scopes scopes = {0};
    struct entry outermost = {session->ref, UNDO_OUTSIDE, .name = span_of(session->label)};
    enum undone undone = UNDONE_INTERRUPTED;
    struct error later;

    scopes_add(&scopes, UNDO_OUTSIDE);
    if (!session_quieten(session, UNDO_OUTSIDE, false, &scopes, error) ||
        !session_unwind(session, unwinding_of(session, order, &scopes), &undone, error))
        undone = UNDONE_INTERRUPTED;
    free(scopes.items);
    session_begin(session);
    if (undone == UNDONE_STUCK)
        session_let_go(session, WORK_SUSPENDED, session->ledger.stuck, (struct span){0});
    else if (undone == UNDONE_INTERRUPTED)
        session_let_go(session, WORK_INTERRUPTED, span_of(error->text), (struct span){0});
    else if (order->scope && entry_find(session->journal, &outermost, &session->arena))
        session_let_go(session, before->status, before->reason, (struct span){0});
    else
        session_let_go(session, WORK_COMPENSATED, (struct span){0}, (struct span){0});
    /* The error says it already. */
    session->alerts.lines.size = 0;
    if (session_end(session, true, &later))
        return report(session, undone, error);
    *error = later;
    return false;
}

static bool compensate_outside(struct session *session, const struct order *order,
                               struct buffer *plan, struct error *error)
{
    struct work work, before;
    bool idle = true;

    if (plan) {
        ledger_read(session->journal, session->ref, &session->ledger, &session->arena);
        return work_find(session->journal, session->ref, &work, &session->arena) &&
               examine(session, order, &work, plan, &idle, error);
    }
    if (!session_reap(session, error))
        return false;
    session_begin(session);
    bool ok = work_find(session->journal, session->ref, &work, &session->arena) &&
              examine(session, order, &work, NULL, &idle, error);
    before = work;
    if (ok && !idle && (ok = session_claim(session, &work, error))) {
        order_log(session->journal, session->ref, order);
        session->ledger.stuck = (struct span){0};
        session->ledger.began |= !order->scope;
        session->ledger.hold = order->force && !order->scope ? 0 : session->ledger.hold;
    }
    return session_end(session, ok, error) && (idle || undo_all(session, order, &before, error));
}

bool script_compensate(struct journal *journal, int64_t ref, const struct order *order,
                       struct buffer *plan, struct error *error)
{
    struct session session = {.journal = journal, .fast_forward = order->fast_forward};
    bool enclosed = script_context_read(journal, &session.around);

    if (!ref && !enclosed)
        return error_set(error, STATUS_USAGE,
                         "name an instance, as this is not inside a scope-run; "
                         "mbox-ls instances lists them");
    session.nested = !ref;
    session_identify(&session, ref ? ref : session.around.ref);
    bool ok = (plan || (signals_catch(0, error) && owner_enrol(journal, error))) &&
              (ref ? compensate_outside : compensate_inside)(&session, order, plan, error);
    ok = journal_check(journal, error) && ok;
    session_release(&session);
    return ok;
}
