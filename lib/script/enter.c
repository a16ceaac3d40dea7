/* Entering a scope of a script: whether its command is to run, and recording that it is. */
#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "journal/name.h"
#include "script/instance.h"
#include "value/json.h"
#include "value/utf8.h"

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
    struct script_undo undoing = {call->options.undo, .command = call->command,
                                  .retry_delay = call->policy.retry_delay};

    if (!undoing.text)
        return (struct span){0};
    undoing.directory = current_directory(arena);
    for (size_t i = 0; i < call->options.variables.count; i++) {
        const char *name = call->options.variables.items[i];
        if (getenv(name))
            words_add(&undoing.variables, arena_printf(arena, "%s=%s", name, getenv(name)), arena);
    }
    return script_undo_pack(&undoing, arena);
}

static bool refuse_name(struct script *script, const struct script_call *call, const char *cause,
                        struct error *error)
{
    if (!script->nested)
        return error_set(error, STATUS_USAGE,
                         "%s: has completed with another command; name each run after what it is "
                         "for, as in \"%s-$(date +%%F)\"",
                         script->label, call->name);
    return error_set(error, STATUS_USAGE,
                     "%s: the scope '%s' %s; name the step after its item, as in \"%s-$item\"",
                     script->label, call->name, cause, call->name);
}

/* Whether a person has said, of a step in doubt, that it did happen. */
static bool is_confirmed(struct script *script, const struct script_entry *entry)
{
    struct undo_record record;

    return entry->state == ENTRY_DOUBT &&
           record_find(script->journal, entry->ref, entry->parent, entry->doubt, &record,
                       &script->arena) &&
           record.doubt.size == 0;
}

static void open_entry(struct script *script, const struct script_call *call, bool found)
{
    struct script_state *state = &script->state;
    struct script_entry *entry = &script->entry;
    uint64_t command = digest_of(call->command);

    if (call->options.hold && (!found || !state->hold)) {
        state->hold = state->counter;
        entry_log(script->journal, entry,
                  (struct event){EVENT_HOLD, .detail = SPAN("the point of no return")});
    }
    if (!found)
        entry->scope = ++state->counter;
    /* Another command is other work. What the last one may have done keeps its own record. */
    if (!found || command != entry->command) {
        entry->key = random_derive((uint64_t)state->epoch ^ command, (uint64_t)entry->scope);
        entry->attempts = entry->doubt = 0;
    }
    entry->command = command;
    entry->state = ENTRY_OPEN;
    entry->owner = owner_id(script->journal);
    entry->pid = getpid();
    entry->attempts++;
    entry->once = call->policy.once;
    entry->undo_in_doubt = call->options.undo_in_doubt;
    entry->undo = pack_undo(call, &script->arena);
}

static bool is_restored(struct script *script)
{
    struct work work;

    return work_find(script->journal, script->ref, &work, &script->arena) &&
           (work.flags & WORK_RESTORED);
}

/* In a transaction, with no command of this scope still running. */
static bool decide(struct script *script, const struct script_call *call, enum entrance *entrance,
                   struct error *error)
{
    struct script_entry *entry = &script->entry;
    bool found = entry_find(script->journal, entry, &script->arena);
    bool same = found && entry->command == digest_of(call->command);

    if (found && is_confirmed(script, entry))
        entry->state = ENTRY_COMMITTED;
    if (found && entry->state == ENTRY_OPEN)
        return refuse_name(script, call, "is running already", error);
    *entrance = ENTRANCE_RUN;
    if (found && entry->state == ENTRY_COMMITTED) {
        if (script->nested && entry->run == script->around.run)
            return refuse_name(script, call, "has been used already in this run", error);
        if (!same)
            return refuse_name(script, call, "has committed with other arguments", error);
        *entrance = ENTRANCE_REPLAY;
    } else if (found && entry->state == ENTRY_DOUBT && entry->once) {
        script_stick(script, SPAN("it may have happened"));
        *entrance = ENTRANCE_STUCK;
    } else {
        open_entry(script, call, found);
        if (entry->once && is_restored(script)) {
            entry_doubt(script->journal, &script->state, entry, SPAN(WORK_RESTORED_CAUSE));
            script_stick(script, SPAN(WORK_RESTORED_CAUSE));
            *entrance = ENTRANCE_STUCK;
        }
    }
    entry->run = script->around.run;
    entry_write(script->journal, entry);
    return true;
}

static bool enter_nested(struct script *script, const struct script_call *call,
                         enum entrance *entrance, struct error *error)
{
    struct script_entry *entry = &script->entry;

    script_identify(script, script->around.ref);
    *entry = (struct script_entry){script->ref, script->around.scope, .name = span_of(call->name)};
    /* Its last attempt was killed, though the run around it was not. */
    if (entry_find(script->journal, entry, &script->arena) && entry->state == ENTRY_OPEN &&
        !owner_lives(script->journal, entry->owner) && !script_stop_scope(script, entry, error))
        return false;
    script_begin(script);
    bool ok = script_check_around(script, error);
    if (ok && script->state.stuck.size > 0)
        ok = error_set(error, STATUS_LATER,
                       "%s: '%s' was not run, since a person is needed first: %.*s", script->label,
                       call->name, SPAN_ARGS(script->state.stuck));
    return script_end(script, ok && decide(script, call, entrance, error), error);
}

static void add_quoted(struct buffer *to, const char *word)
{
    buffer_add_byte(to, ' ');
    buffer_add_shell_word(to, span_of(word));
}

/* The command line that runs this instance again, from anywhere. */
static struct span describe_call(struct script *script, const struct script_call *call)
{
    struct buffer line = {0};

    buffer_add_text(&line, "cd");
    add_quoted(&line, current_directory(&script->arena));
    buffer_add_text(&line, " && scope-run");
    for (size_t i = 1; i < call->line.count; i++)
        add_quoted(&line,
                   call->line.items[i] == call->name
                       ? script->label
                       : journal_conceal(script->journal, call->line.items[i], &script->arena));
    return arena_keep(&line, &script->arena);
}

/* In a transaction. An instance is numbered after a message, so a script is given one. */
static void create(struct script *script, const struct script_call *call, struct work *work)
{
    struct parcel *parcel = parcel_new(script->journal);
    struct new_message draft = {.message = {.type = SPAN("sagabox.script"), .format = FORMAT_JSON},
                                .held = true};
    SCOPED_BUFFER body = {0};
    struct error error;

    buffer_add_byte(&body, '{');
    json_member_text(&body, "name", span_of(script->label));
    json_member_raw(&body, "command", SPAN("["));
    for (size_t i = 0; i < call->command.count; i++) {
        json_element(&body);
        json_add_string(&body, span_of(call->command.items[i]));
    }
    buffer_add_text(&body, "]}");
    draft.message.body = body_of(buffer_span(&body));
    draft.message.key = span_of(script->label);
    stage_origin(script->journal, &draft.message.cause, &draft.message.hops);
    if (!parcel_add(parcel, &draft, &error) || !parcel_prepare(parcel, &error))
        journal_fail(script->journal, &error);
    parcel_store(parcel);
    *work =
        (struct work){ref_make(QUEUE_SCRIPTS, parcel_id(parcel, 0)), 1, .status = WORK_INTERRUPTED};
    parcel_free(parcel);
    work_insert(script->journal, work);
    name_put(script->journal,
             &(struct name){NAME_SCRIPT, span_of(script->label), .ref = work->ref});
    script_identify(script, work->ref);
}

/* Sets *fresh if there is nothing of an earlier run to clear up, and the entrance is decided. */
static bool claim(struct script *script, const struct script_call *call, bool *fresh,
                  enum entrance *entrance, struct error *error)
{
    struct journal *journal = script->journal;
    struct work work = {0};
    struct name name;

    journal_begin(journal);
    *fresh = !name_find(journal, NAME_SCRIPT, span_of(script->label), &name, &script->arena);
    if (*fresh)
        create(script, call, &work);
    else if (work_find(journal, name.ref, &work, &script->arena))
        script_identify(script, name.ref);
    script_state_read(journal, script->ref, &script->state, &script->arena);
    script->entry =
        (struct script_entry){script->ref, UNDO_OUTSIDE, .name = span_of(script->label)};
    if (work.status == WORK_TERMINATED)
        return script_end(script,
                          error_set(error, STATUS_ATTENTION,
                                    "%s: was terminated: %.*s; give this run another name",
                                    script->label, SPAN_ARGS(work.reason)),
                          error);
    if (work.status == WORK_COMPLETED) {
        *fresh = true;
        script->completed = work.since;
        bool ok = decide(script, call, entrance, error);
        journal_rollback(journal);
        return ok && journal_check(journal, error);
    }
    work.state = describe_call(script, call);
    work.attempts++;
    script->state.began |= work.status == WORK_COMPENSATED;
    bool ok = script_claim(script, &work, error);
    if (ok)
        entry_log(journal, &script->entry,
                  (struct event){*fresh ? EVENT_STARTED : EVENT_RESUMED, .detail = work.state});
    script->state.stuck = (struct span){0};
    return script_end(script, ok && (!*fresh || decide(script, call, entrance, error)), error);
}

/* What had begun to be undone is undone to the end, and then the script starts anew. */
static bool finish_undoing(struct script *script, struct scopes open, enum undone *undone,
                           struct error *error)
{
    if (!script_unwind(script, unwinding_of(script->ref, open, NULL, script->state.hold), undone,
                       error))
        return false;
    if (*undone != UNDONE_ALL)
        return true;
    script_begin(script);
    script->state.began = false;
    /* Past a point of no return it cannot start anew, so it goes on from there. */
    if (!script->state.hold) {
        script_state_reset(script->journal, &script->state);
        entry_log(script->journal, &script->entry, (struct event){.kind = EVENT_RESTARTED});
    }
    return script_end(script, true, error);
}

static bool enter_again(struct script *script, const struct script_call *call,
                        enum entrance *entrance, struct error *error)
{
    enum undone undone = UNDONE_ALL;
    struct scopes open = scopes_of(UNDO_OUTSIDE);

    bool ok = script_stop_scopes(script, UNDO_OUTSIDE, false, &open, error) &&
              (!script->state.began || finish_undoing(script, open, &undone, error));
    free(open.items);
    *entrance = ENTRANCE_STUCK;
    if (ok && undone == UNDONE_ALL) {
        script_begin(script);
        ok = decide(script, call, entrance, error);
        /* A person has said that its outermost scope, which was in doubt, did happen. */
        if (ok && *entrance == ENTRANCE_REPLAY) {
            script->completed = journal_time(script->journal);
            script_let_go(script, (struct script_ending){.status = WORK_COMPLETED});
        }
        ok = script_end(script, ok, error);
    }
    if (ok && undone != UNDONE_INTERRUPTED)
        return true;
    struct error cause = *error;
    script_begin(script);
    script_let_go(script, (struct script_ending){WORK_INTERRUPTED, .reason = span_of(cause.text)});
    script->alerts.lines.size = 0;
    script_end(script, true, error);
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

bool script_enter(struct script *script, const struct script_call *call, enum entrance *entrance,
                  struct error *error)
{
    const char *key = getenv("SAGABOX_KEY");
    struct name name;
    bool fresh;

    script->nested = script_context_read(script->journal, &script->around);
    if (script->nested)
        return enter_nested(script, call, entrance, error);
    script->around = (struct script_context){0};
    script->label =
        key && *key ? arena_printf(&script->arena, "%s:%s", call->name, key) : call->name;
    if (name_find(script->journal, NAME_SCRIPT, span_of(script->label), &name, &script->arena))
        script->ref = name.ref;
    return check_name(call->name, error) &&
           (!script->ref || work_reap(script->journal, script->ref, error)) &&
           claim(script, call, &fresh, entrance, error) &&
           (fresh || enter_again(script, call, entrance, error));
}
