#include "script/session.h"

#include "base/clock.h"
#include "journal/chunk.h"
#include "journal/home.h"
#include "journal/owner.h"
#include "loop/reap.h"
#include "script/foreground.h"
#include "sink/sink.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

void session_begin(struct session *session)
{
    journal_begin(session->journal);
    ledger_read(session->journal, session->ref, &session->ledger, &session->arena);
}

bool session_end(struct session *session, bool ok, struct error *error)
{
    if (!ok) {
        journal_check(session->journal, error);
        journal_rollback(session->journal);
        return false;
    }
    ledger_write(session->journal, &session->ledger);
    if (!journal_commit(session->journal, error))
        return false;
    alerts_tell(&session->alerts);
    return true;
}

void session_release(struct session *session)
{
    alerts_release(&session->alerts);
    arena_release(&session->arena);
}

void session_identify(struct session *session, int64_t ref)
{
    const struct message *message =
        messages_read(session->journal, ref_message(ref), 1, &session->arena);

    session->ref = ref;
    session->label = "";
    if (!message) {
        journal_damaged(session->journal, "the instance of a script");
        return;
    }
    session->label = arena_text(&session->arena, message->key);
    session->nonce = message->nonce;
}

const char *session_key(struct session *session, uint64_t key)
{
    struct buffer text = {0};

    key_add(&text, session->nonce, session->ref, (int64_t)key);
    const char *copy = arena_text(&session->arena, buffer_span(&text));
    buffer_release(&text);
    return copy;
}

bool session_check_around(struct session *session, struct error *error)
{
    struct work work;

    if (session->around.atomic)
        return error_set(error, STATUS_USAGE,
                         "%s: an --atomic scope can hold no scope and no compensate; drop --atomic "
                         "from the outer one, or move this out of it",
                         session->label);
    if (work_find(session->journal, session->ref, &work, &session->arena) &&
        work.status == WORK_RUNNING && work.owner == session->around.runner &&
        owner_lives(session->journal, work.owner))
        return true;
    return error_set(error, STATUS_LATER,
                     "%s: the run that this belongs to is over; run the script again to go on",
                     session->label);
}

bool session_reap(struct session *session, struct error *error)
{
    enum owner_state state;
    struct work work;

    return !work_find(session->journal, session->ref, &work, &session->arena) ||
           work.status != WORK_RUNNING ||
           reap_and_wait(session->journal, work.owner, &state, error);
}

bool session_claim(struct session *session, struct work *work, struct error *error)
{
    struct buffer since = {0};
    /* Its undos, and the steps that it will skip, are about the files of the host that ran it. */
    struct place place = {.ref = work->ref, .exclusive = true};

    if (work->status == WORK_COMPENSATED)
        home_forget(session->journal, &place);
    if (work->status != WORK_RUNNING) {
        if (!home_check(session->journal, &place, error))
            return error_context(error, "%s", session->label);
        work->flags = WORK_INSTANCE | (work->flags & WORK_RESTORED);
        work->reason = work->stderr_tail = (struct span){0};
        work->tries = work->max_in_flight = 0;
        session->ledger.pid = getpid();
        work_set(session->journal, work, WORK_RUNNING, 0);
        work_update(session->journal, work);
        return true;
    }
    clock_add_instant(&since, work->since);
    error_fill(error, STATUS_LATER, "%s: is already running, as process %" PRId64 " since %s",
               session->label, session->ledger.pid, buffer_text(&since));
    buffer_release(&since);
    return false;
}

void session_stick(struct session *session, struct span why)
{
    session->ledger.stuck = span_of(
        arena_printf(&session->arena, "%.*s: in doubt: %.*s, and --once forbids another attempt",
                     SPAN_ARGS(session->entry.name), SPAN_ARGS(why)));
    session->ledger.stuck_at = session->entry.doubt;
    session->ledger.stuck_undoing = false;
}

void session_let_go(struct session *session, enum work_status status, struct span reason,
                    struct span stderr_tail)
{
    static const enum event_kind events[] = {[WORK_SUSPENDED] = EVENT_SUSPENDED,
                                             [WORK_INTERRUPTED] = EVENT_INTERRUPTED,
                                             [WORK_COMPLETED] = EVENT_COMPLETED,
                                             [WORK_COMPENSATED] = EVENT_COMPENSATED};
    struct entry whole = {.ref = session->ref, .name = span_of(session->label)};
    struct work work;

    if (!work_find(session->journal, session->ref, &work, &session->arena))
        return;
    work.undone = session->ledger.undone;
    work.flags |= status == WORK_SUSPENDED && session->ledger.began && !session->ledger.stuck.size
                      ? WORK_SPENT
                      : 0;
    work.reason = reason;
    work.stderr_tail = stderr_tail;
    work_set(session->journal, &work, status, 0);
    work_update(session->journal, &work);
    entry_log(session->journal, &whole,
              (struct event){events[status], .point = ++session->ledger.point, .detail = reason});
    if (status == WORK_SUSPENDED)
        suspend_announce(session->journal, &work, &session->alerts);
    else if (status == WORK_INTERRUPTED)
        alerts_add(&session->alerts, 0, "%s: interrupted: %.*s; run it again to go on",
                   session->label, SPAN_ARGS(reason));
}

/* Visits each uncommitted entry under a scope, and then, if `visit` is true, those under that. */
static void visit_open(struct session *session, int64_t scope,
                       bool (*visit)(struct session *, struct entry *, void *), void *context)
{
    struct entry entry = {.ref = session->ref, .parent = scope};
    struct arena arenas[2] = {0};

    /* The name from one arena is the cursor for the next. */
    for (size_t i = 0; entry_next(session->journal, &entry, &arenas[i]);
         arena_reset(&arenas[i ^= 1])) {
        if (entry.state != ENTRY_COMMITTED && visit(session, &entry, context))
            visit_open(session, entry.scope, visit, context);
    }
    arena_release(&arenas[0]);
    arena_release(&arenas[1]);
}

static bool list_one(struct session *session, struct entry *entry, void *context)
{
    (void)session;
    scopes_add(context, entry->scope);
    return true;
}

void session_list_open(struct session *session, int64_t scope, struct scopes *open)
{
    visit_open(session, scope, list_one, open);
}

static bool list_if_stopped(struct session *session, struct entry *entry, void *context)
{
    return !owner_lives(session->journal, entry->owner) && list_one(session, entry, context);
}

void session_list_stopped(struct session *session, int64_t scope, struct scopes *stopped)
{
    visit_open(session, scope, list_if_stopped, stopped);
}

/* What to do about scopes that are still running. */
enum living { LIVING_AWAITED, LIVING_REFUSED, LIVING_IGNORED };

struct quiet {
    struct reaper reaper;
    int64_t living; /* the process of a scope that still runs, or 0 */
    bool dying;
};

static bool quieten_one(struct session *session, struct entry *entry, void *context)
{
    struct quiet *quiet = context;

    if (entry->state != ENTRY_OPEN || entry->owner == owner_id(session->journal))
        return true;
    switch (reap_owner(&quiet->reaper, session->journal, entry->owner)) {
    case OWNER_ALIVE:
        quiet->living = entry->pid;
        break;
    case OWNER_DYING:
        quiet->dying = true;
        break;
    case OWNER_REAPED:
        entry_doubt(session->journal, &session->ledger, entry,
                    SPAN("it was killed during the attempt"));
        entry_write(session->journal, entry);
        break;
    }
    return true;
}

/* If `only` is given, it is the one entry to look at. */
static bool quieten(struct session *session, int64_t scope, struct entry *only, enum living living,
                    struct scopes *open, struct error *error)
{
    struct quiet quiet = {0};
    bool ok;

    do {
        quiet.living = quiet.dying = false;
        session_begin(session);
        if (only && entry_find(session->journal, only, &session->arena))
            quieten_one(session, only, &quiet);
        visit_open(session, scope, quieten_one, &quiet);
        if (living == LIVING_IGNORED)
            quiet.living = 0;
        if (open && !quiet.living && !quiet.dying)
            session_list_open(session, scope, open);
        ok = session_end(session, true, error);
        if (ok && quiet.living && living == LIVING_REFUSED)
            ok = error_set(error, STATUS_LATER,
                           "%s: one of its scopes is still running, as process %" PRId64,
                           session->label, quiet.living);
        if (ok && (quiet.living || quiet.dying) &&
            (session->signal = foreground_pause(REAP_AGAIN, false)))
            ok = error_set(error, STATUS_LATER, "%s: interrupted", session->label);
    } while (ok && (quiet.living || quiet.dying));
    if (quiet.reaper.has_reaped)
        owners_sweep(session->journal);
    reaper_release(&quiet.reaper);
    return ok;
}

bool session_quieten(struct session *session, int64_t scope, bool waits, struct scopes *open,
                     struct error *error)
{
    return quieten(session, scope, NULL, waits ? LIVING_AWAITED : LIVING_REFUSED, open, error);
}

bool session_quieten_dead(struct session *session, int64_t scope, struct error *error)
{
    struct scopes open = {0};

    /* Nearly always there is none, and then no transaction is needed. */
    session_list_open(session, scope, &open);
    free(open.items);
    return open.count == 0 || quieten(session, scope, NULL, LIVING_IGNORED, NULL, error);
}

bool session_quieten_entry(struct session *session, const struct entry *entry, struct error *error)
{
    struct entry copy = *entry;

    return quieten(session, entry->scope, &copy, LIVING_REFUSED, NULL, error);
}
