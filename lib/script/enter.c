/* Entering a scope of a script: whether its command is to run, and recording that it is. */
#include "script/session.h"

#include "base/random.h"
#include "journal/name.h"
#include "journal/queue.h"
#include "publish/stage.h"
#include "value/json.h"
#include "value/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

/* With each word's NUL, so that two words differ from one that joins them. */
static uint64_t digest_of(struct words command)
{
    uint64_t digest = 0;

    for (size_t i = 0; i < command.count; i++)
        digest =
            random_digest(digest, (struct span){command.items[i], strlen(command.items[i]) + 1});
    return digest;
}

static const char *current_directory(struct arena *arena)
{
    char *path = getcwd(NULL, 0);
    const char *copy = arena_text(arena, span_of(path ? path : "/"));

    free(path);
    return copy;
}

static struct span pack_undo(const struct script_call *call, struct arena *arena)
{
    struct undoing undoing = {call->options.undo, .command = call->command,
                              .retry_delay = call->policy.retry_delay};

    if (!undoing.text)
        return (struct span){0};
    undoing.directory = current_directory(arena);
    for (size_t i = 0; i < call->options.variables.count; i++) {
        const char *name = call->options.variables.items[i];
        if (getenv(name))
            words_add(&undoing.variables, arena_printf(arena, "%s=%s", name, getenv(name)), arena);
    }
    return undoing_pack(&undoing, arena);
}

static bool refuse_name(struct session *session, const struct script_call *call, const char *cause,
                        struct error *error)
{
    if (!session->nested)
        return error_set(error, STATUS_USAGE,
                         "%s: has completed with another command; name each run after what it is "
                         "for, as in \"%s-$(date +%%F)\"",
                         session->label, call->name);
    return error_set(error, STATUS_USAGE,
                     "%s: the scope '%s' %s; name the step after its item, as in \"%s-$item\"",
                     session->label, call->name, cause, call->name);
}

/* Whether a person has said, of a step in doubt, that it did happen. */
static bool is_confirmed(struct session *session, const struct entry *entry)
{
    struct unwinding own = {entry->ref, &entry->parent, 1, entry->name, entry->doubt + 1, 0};
    struct record record;

    return entry->state == ENTRY_DOUBT && entry->doubt &&
           record_next(session->journal, &own, &record, &session->arena) &&
           record.seq == entry->doubt && record.doubt.size == 0;
}

static void open_entry(struct session *session, const struct script_call *call, bool found)
{
    struct ledger *ledger = &session->ledger;
    struct entry *entry = &session->entry;
    uint64_t command = digest_of(call->command);

    if (call->options.hold && (!found || !ledger->hold)) {
        ledger->hold = ledger->counter;
        entry_log(session->journal, entry,
                  (struct event){EVENT_HOLD, .detail = SPAN("the point of no return")});
    }
    if (!found)
        entry->scope = ++ledger->counter;
    /* Another command is other work. What the last one may have done keeps its own record. */
    if (!found || command != entry->command) {
        entry->key = random_derive((uint64_t)ledger->epoch ^ command, (uint64_t)entry->scope);
        entry->attempts = entry->doubt = 0;
    }
    entry->command = command;
    entry->state = ENTRY_OPEN;
    entry->owner = owner_id(session->journal);
    entry->pid = getpid();
    entry->attempts++;
    entry->once = call->policy.once;
    entry->undo_in_doubt = call->options.undo_in_doubt;
    entry->undo = pack_undo(call, &session->arena);
}

static bool is_restored(struct session *session)
{
    struct work work;

    return work_find(session->journal, session->ref, &work, &session->arena) &&
           (work.flags & WORK_RESTORED);
}

/* In a transaction, with no command of this scope still running. */
static bool decide(struct session *session, const struct script_call *call, enum entrance *entrance,
                   struct error *error)
{
    struct entry *entry = &session->entry;
    bool found = entry_find(session->journal, entry, &session->arena);
    bool same = found && entry->command == digest_of(call->command);

    if (found && is_confirmed(session, entry))
        entry->state = ENTRY_COMMITTED;
    if (found && entry->state == ENTRY_OPEN)
        return refuse_name(session, call, "is running already", error);
    *entrance = ENTRANCE_RUN;
    if (found && entry->state == ENTRY_COMMITTED) {
        if (session->nested && entry->run == session->around.run)
            return refuse_name(session, call, "has been used already in this run", error);
        if (!same)
            return refuse_name(session, call, "has committed with other arguments", error);
        *entrance = ENTRANCE_REPLAY;
    } else if (found && entry->state == ENTRY_DOUBT && entry->once) {
        session_stick(session, SPAN("it may have happened"));
        *entrance = ENTRANCE_STUCK;
    } else {
        open_entry(session, call, found);
        if (entry->once && is_restored(session)) {
            entry_doubt(session->journal, &session->ledger, entry, SPAN(WORK_RESTORED_CAUSE));
            session_stick(session, SPAN(WORK_RESTORED_CAUSE));
            *entrance = ENTRANCE_STUCK;
        }
    }
    entry->run = session->around.run;
    entry_write(session->journal, entry);
    return true;
}

static bool enter_nested(struct session *session, const struct script_call *call,
                         enum entrance *entrance, struct error *error)
{
    struct entry *entry = &session->entry;

    session_identify(session, session->around.ref);
    *entry = (struct entry){session->ref, session->around.scope, .name = span_of(call->name)};
    /* Its last attempt was killed, though the run around it was not. */
    if (entry_find(session->journal, entry, &session->arena) && entry->state == ENTRY_OPEN &&
        !owner_lives(session->journal, entry->owner) &&
        !session_quieten_entry(session, entry, error))
        return false;
    session_begin(session);
    bool ok = session_check_around(session, error);
    if (ok && session->ledger.stuck.size > 0)
        ok = error_set(error, STATUS_LATER,
                       "%s: '%s' was not run, since a person is needed first: %.*s", session->label,
                       call->name, SPAN_ARGS(session->ledger.stuck));
    return session_end(session, ok && decide(session, call, entrance, error), error);
}

static void add_quoted(struct buffer *to, const char *word)
{
    buffer_add_byte(to, ' ');
    buffer_add_shell_word(to, span_of(word));
}

/* The command line that runs this instance again, from anywhere. */
static struct span describe_call(struct session *session, const struct script_call *call)
{
    struct buffer line = {0};

    buffer_add_text(&line, "cd");
    add_quoted(&line, current_directory(&session->arena));
    buffer_add_text(&line, " && scope-run");
    for (size_t i = 1; i < call->line.count; i++)
        add_quoted(&line,
                   call->line.items[i] == call->name
                       ? session->label
                       : journal_conceal(session->journal, call->line.items[i], &session->arena));
    struct span text = arena_copy(&session->arena, buffer_span(&line));
    buffer_release(&line);
    return text;
}

/* In a transaction. An instance is numbered after a message, so a script is given one. */
static void create(struct session *session, const struct script_call *call, struct work *work)
{
    struct parcel *parcel = parcel_new(session->journal);
    struct draft draft = {.message = {.type = SPAN("sagabox.script"), .format = FORMAT_JSON},
                          .held = true};
    struct buffer body = {0};
    struct error error;

    buffer_add_text(&body, "{\"name\":");
    json_add_string(&body, span_of(session->label));
    buffer_add_text(&body, ",\"command\":[");
    for (size_t i = 0; i < call->command.count; i++) {
        buffer_add_text(&body, i ? "," : "");
        json_add_string(&body, span_of(call->command.items[i]));
    }
    buffer_add_text(&body, "]}");
    draft.message.body = body_of(buffer_span(&body));
    draft.message.key = span_of(session->label);
    stage_origin(session->journal, &draft.message.cause, &draft.message.hops);
    if (!parcel_add(parcel, &draft, &error) || !parcel_prepare(parcel, &error))
        journal_fail(session->journal, &error);
    parcel_store(parcel);
    *work =
        (struct work){ref_make(QUEUE_SCRIPTS, parcel_id(parcel, 0)), 1, .status = WORK_INTERRUPTED};
    parcel_free(parcel);
    buffer_release(&body);
    work_insert(session->journal, work);
    name_put(session->journal,
             &(struct name){NAME_SCRIPT, span_of(session->label), .ref = work->ref});
    session_identify(session, work->ref);
}

/* Sets *fresh if there is nothing of an earlier run to clear up, and the entrance is decided. */
static bool claim(struct session *session, const struct script_call *call, bool *fresh,
                  enum entrance *entrance, struct error *error)
{
    struct journal *journal = session->journal;
    struct work work = {0};
    struct name name;

    journal_begin(journal);
    *fresh = !name_find(journal, NAME_SCRIPT, span_of(session->label), &name, &session->arena);
    if (*fresh)
        create(session, call, &work);
    else if (work_find(journal, name.ref, &work, &session->arena))
        session_identify(session, name.ref);
    ledger_read(journal, session->ref, &session->ledger, &session->arena);
    session->entry = (struct entry){session->ref, UNDO_OUTSIDE, .name = span_of(session->label)};
    if (work.status == WORK_TERMINATED)
        return session_end(session,
                           error_set(error, STATUS_ATTENTION,
                                     "%s: was terminated: %.*s; give this run another name",
                                     session->label, SPAN_ARGS(work.reason)),
                           error);
    if (work.status == WORK_COMPLETED) {
        *fresh = true;
        session->completed = work.since;
        bool ok = decide(session, call, entrance, error);
        journal_rollback(journal);
        return ok && journal_check(journal, error);
    }
    work.state = describe_call(session, call);
    work.attempts++;
    session->ledger.began |= work.status == WORK_COMPENSATED;
    bool ok = session_claim(session, &work, error);
    if (ok)
        entry_log(journal, &session->entry,
                  (struct event){*fresh ? EVENT_STARTED : EVENT_RESUMED, .detail = work.state});
    session->ledger.stuck = (struct span){0};
    return session_end(session, ok && (!*fresh || decide(session, call, entrance, error)), error);
}

/* What had begun to be undone is undone to the end, and then the script starts anew. */
static bool finish_undoing(struct session *session, struct scopes open, enum undone *undone,
                           struct error *error)
{
    struct unwinding all = {session->ref, open.items, open.count,
                            {0},          INT64_MAX,  session->ledger.hold};

    if (!session_unwind(session, all, undone, error))
        return false;
    if (*undone != UNDONE_ALL)
        return true;
    session_begin(session);
    session->ledger.began = false;
    /* Past a point of no return it cannot start anew, so it goes on from there. */
    if (!session->ledger.hold) {
        ledger_start_anew(session->journal, &session->ledger);
        entry_log(session->journal, &session->entry, (struct event){.kind = EVENT_RESTARTED});
    }
    return session_end(session, true, error);
}

static bool enter_again(struct session *session, const struct script_call *call,
                        enum entrance *entrance, struct error *error)
{
    enum undone undone = UNDONE_ALL;
    struct scopes open = {0};

    scopes_add(&open, UNDO_OUTSIDE);
    bool ok = session_quieten(session, UNDO_OUTSIDE, false, &open, error) &&
              (!session->ledger.began || finish_undoing(session, open, &undone, error));
    free(open.items);
    *entrance = ENTRANCE_STUCK;
    if (ok && undone == UNDONE_ALL) {
        session_begin(session);
        ok = decide(session, call, entrance, error);
        /* A person has said that its outermost scope, which was in doubt, did happen. */
        if (ok && *entrance == ENTRANCE_REPLAY) {
            session->completed = journal_time(session->journal);
            session_let_go(session, WORK_COMPLETED, (struct span){0}, (struct span){0});
        }
        ok = session_end(session, ok, error);
    }
    if (ok && undone != UNDONE_INTERRUPTED)
        return true;
    struct error cause = *error;
    session_begin(session);
    session_let_go(session, WORK_INTERRUPTED, span_of(cause.text), (struct span){0});
    session->alerts.lines.size = 0;
    session_end(session, true, error);
    *error = cause;
    return false;
}

static bool is_printable(const char *name)
{
    for (const char *byte = name; *byte; byte++)
        if (iscntrl((unsigned char)*byte))
            return false;
    return utf8_valid(span_of(name));
}

static bool check_name(const char *name, struct error *error)
{
    int64_t number;

    if (strcmp(name, "-") == 0 || !is_printable(name))
        return error_set(error, STATUS_USAGE,
                         "'%s': the name of a script's instance is printable UTF-8 and is not '-', "
                         "so that other tools can be given it",
                         name);
    if (!strpbrk(name, "/@") && !span_to_count(span_of(name), &number))
        return true;
    return error_set(error, STATUS_USAGE,
                     "'%s': the name of a script's instance is not a number and has no '/' or '@', "
                     "since those name messages and flows' instances",
                     name);
}

bool session_enter(struct session *session, const struct script_call *call, enum entrance *entrance,
                   struct error *error)
{
    const char *key = getenv("SAGABOX_KEY");
    struct name name;
    bool fresh;

    session->nested = script_context_read(session->journal, &session->around);
    if (session->nested)
        return enter_nested(session, call, entrance, error);
    session->around = (struct script_context){0};
    session->label =
        key && *key ? arena_printf(&session->arena, "%s:%s", call->name, key) : call->name;
    if (name_find(session->journal, NAME_SCRIPT, span_of(session->label), &name, &session->arena))
        session->ref = name.ref;
    return check_name(call->name, error) && (!session->ref || session_reap(session, error)) &&
           claim(session, call, &fresh, entrance, error) &&
           (fresh || enter_again(session, call, entrance, error));
}
