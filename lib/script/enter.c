/* Entering a scope of a script: whether its command is to run, and recording that it is. */
#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "journal/name.h"
#include "journal/purge.h"
#include "script/instance.h"
#include "value/json.h"
#include "value/utf8.h"

static struct span pack_undo(const struct script_call *call, struct arena *arena)
{
    struct script_undo undoing = {
        call->options.undo, .command = call->command, .retry_delay = call->policy.retry_delay,
        .unavailable_on = call->policy.unavailable_on, .unknown_on = call->policy.unknown_on};

    if (!undoing.text)
        return (struct span){0};
    undoing.command.items += call->own_words;
    undoing.command.count -= call->own_words;
    undoing.directory = call->directory;
    undoing.variables = script_undo_variables(call, arena);
    undoing.secret = call->options.secret;
    return script_undo_pack(&undoing, arena);
}

static bool refuse_name(struct script *script, const struct script_call *call, const char *cause,
                        struct error *error)
{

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
    uint64_t command = script_command_digest(call);

    if (call->options.hold && (!found || !state->hold)) {
        state->hold = state->counter;
        entry_log(script->journal, entry,
                  (struct event){EVENT_HOLD, .detail = SPAN("the point of no return")});
    }
    if (!found)
        entry->scope = ++state->counter;
    /*
     * A different command is different work, so it gets a new key. If the previous command is in
     * doubt, it keeps its own record.
     */
    if (!found || command != entry->command) {
        /*
         * Keys are shown to people, so a secret step's key must not be derived from its arguments.
         */
        uint64_t seed = call->options.secret ? (uint64_t)random_id() : command;
        entry->key = random_derive((uint64_t)state->epoch ^ seed, (uint64_t)entry->scope);
        entry->attempts = entry->doubt = 0;
    }
    entry->command = command;
    entry->directory = script_directory_digest(call);
    entry->input = (struct script_input){0};
    entry->appended_at = UNSET;
    entry->may_fail = call->options.may_fail;
    entry->secret = call->options.secret;
    state->has_secret |= entry->secret;
    entry_fail(entry, (struct span){0}, false);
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

/*
 * Forgets a committed scope so that it runs again. If the command and directory are unchanged, the
 * new undo replaces the old one, so that the work is undone only once. Otherwise the old undo is
 * for different work, and stays.
 */
static void forget_entry(struct script *script, const struct script_call *call)
{
    struct script_entry *entry = &script->entry;
    struct script_undo undoing;
    struct undo_record record;

    if (entry->command == script_command_digest(call) &&
        entry->directory == script_directory_digest(call) && call->options.undo &&
        script_find_undo(script, &record, &undoing))
        record_delete(script->journal, &record);
    entry_log(
        script->journal, entry,
        (struct event){EVENT_RESTARTED, .detail = entry->ruling == RULING_REDO
                                                      ? SPAN("a person says so")
                                                      : SPAN("a file that it creates is gone")});
    *entry = (struct script_entry){entry->ref, entry->parent, .name = entry->name};
}

/* In a transaction, with no command of this scope still running. */
static bool decide(struct script *script, const struct script_call *call, enum entrance *entrance,
                   struct error *error)
{
    struct script_entry *entry = &script->entry;
    bool found = entry_find(script->journal, entry, &script->arena);

    if (found && is_confirmed(script, entry))
        entry->state = ENTRY_COMMITTED;
    if (found && entry->state == ENTRY_OPEN)
        return refuse_name(script, call, "is running already", error);
    *entrance = ENTRANCE_RUN;
    if (found && entry->state == ENTRY_COMMITTED) {
        if (script->nested && entry->run == script->around.run)
            return refuse_name(script, call, "has been used already in this run", error);
        if (!script->completed && script_must_redo(call, entry)) {
            forget_entry(script, call);
            found = false;
        }
    }
    if (found && entry->state == ENTRY_COMMITTED) {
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

    *entry = (struct script_entry){script->ref, script->around.scope, .name = span_of(call->name)};
    /*
     * The scope's last attempt was killed, though the run around it was not. Stop what it left
     * running.
     */
    if (entry_find(script->journal, entry, &script->arena) && entry->state == ENTRY_OPEN &&
        !owner_lives(script->journal, entry->owner) && !script_stop_scope(script, entry, error))
        return false;
    script_begin(script);
    bool ok = script_check_around(script, error);
    if (ok && script->state.stuck.size > 0)
        ok = error_set(error, STATUS_LATER,
                       "%s: '%s' was not run, since a person is needed first: %.*s", script->label,
                       call->name, SPAN_ARGS(script->state.stuck));
    if (ok && script->state.halted.size > 0)
        ok = error_set(
            error, STATUS_LATER,
            "%s: '%s' was not run, since the job stopped when scope-run refused an earlier step",
            script->label, call->name);
    return script_end(script, ok && decide(script, call, entrance, error), error);
}

/*
 * Fails if a script has started itself, as it would again and again if its #! line named no shell.
 */
static bool check_recursion(struct script *script, const struct script_call *call,
                            struct error *error)
{
    struct script_entry outermost = {script->ref, UNDO_OUTSIDE, .name = span_of(call->name)};

    return !script_recurs(call) || !entry_find(script->journal, &outermost, &script->arena) ||
           outermost.scope == script->around.scope ||
           error_set(error, STATUS_USAGE,
                     "%s: starts itself; end its #! line with a shell, as in `-- /bin/sh -e`",
                     script->label);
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
    struct work handler;
    int64_t cause, hops;

    /* A job that belongs to a message must be given that message again, so its handler runs it. */
    stage_origin(script->journal, &cause, &hops);
    if (cause && strcmp(script->label, call->name) != 0 && ref_queue(cause) != QUEUE_SCRIPTS &&
        work_find(script->journal, cause, &handler, &script->arena)) {
        handler.ref = cause;
        buffer_add_text(&line, "poison-check --resume");
        add_quoted(&line, label_of(script->journal, &handler, &script->arena));
        return arena_keep(&line, &script->arena);
    }
    buffer_add_text(&line, "cd");
    add_quoted(&line, call->directory);
    buffer_add_text(&line, " && scope-run");
    if (call->options.secret) {
        add_quoted(&line, script->label);
        buffer_add_text(&line, " --secret ...");
    }
    for (size_t i = 1; i < call->line.count && !call->options.secret; i++)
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
    for (size_t i = 0; i < call->command.count && !call->options.secret; i++) {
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
}

static void read_run(struct script *script, int64_t ref)
{
    script_identify(script, ref);
    script_state_read(script->journal, script->ref, &script->state, &script->arena);
    script->entry =
        (struct script_entry){script->ref, UNDO_OUTSIDE, .name = span_of(script->label)};
}

/* Reads the latest run of the name, if there is one. */
static bool find_run(struct script *script, struct work *work)
{
    struct name name;

    if (!name_find(script->journal, NAME_SCRIPT, span_of(script->label), &name, &script->arena) ||
        !work_find(script->journal, name.ref, work, &script->arena))
        return false;
    read_run(script, name.ref);
    return true;
}

static void foresee_new_run(void *context)
{
    struct script *script = context;

    find_run(script, &(struct work){0});
    parcel_foresee(script->journal);
}

/*
 * Stops what the latest run has left running. If a new run is to take its place, *over is set to
 * the old run's work.
 */
static bool clear_up(struct script *script, const struct script_call *call, struct work *over,
                     struct error *error)
{
    struct work work;

    if (!find_run(script, &work))
        return true;
    if (work.status == WORK_RUNNING && !work_reap(script->journal, script->ref, error))
        return false;
    if (!find_run(script, &work) || work.status == WORK_RUNNING ||
        !script_run_is_over(script, call, &work))
        return true;
    *over = work;
    return script_stop_scopes(script, UNDO_OUTSIDE, false, NULL, error);
}

/* Sets *fresh if there is nothing of an earlier run to clear up, and the entrance is decided. */
static bool claim(struct script *script, const struct script_call *call, bool *fresh,
                  enum entrance *entrance, struct error *error)
{
    struct journal *journal = script->journal;
    struct work work = {0}, over = {0};

    if (!clear_up(script, call, &over, error))
        return false;
    journal_foresee(journal, foresee_new_run, script);
    journal_begin(journal);
    *fresh = !find_run(script, &work);
    if (script->state.has_secret)
        journal_overwrite_deleted(journal);
    if (!*fresh && work.status != WORK_RUNNING && script_run_is_over(script, call, &work)) {
        if (work.ref != over.ref || work.since != over.since)
            return script_end(script,
                              error_set(error, STATUS_LATER,
                                        "%s: another process has just run it; try again",
                                        script->label),
                              error);
        script_set_aside(script, &work);
        *fresh = true;
    }
    if (*fresh) {
        create(script, call, &work);
        read_run(script, work.ref);
    }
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
    script->state.recurs |= script_recurs(call);
    script->state.began |= work.status == WORK_COMPENSATED;
    bool ok = script_claim(script, &work, error);
    if (ok)
        entry_log(journal, &script->entry,
                  (struct event){*fresh ? EVENT_STARTED : EVENT_RESUMED, .detail = work.state});
    script->state.stuck = (struct span){0};
    return script_end(script, ok && (!*fresh || decide(script, call, entrance, error)), error);
}

/* Finishes the compensation that an earlier run had begun. Then the script starts anew. */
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
        if (ok && *entrance == ENTRANCE_REPLAY)
            script_complete(script);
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

bool script_locate(struct script *script, const struct script_call *call, struct error *error)
{
    bool periodic = call->options.every != UNSET;
    const char *key = getenv("SAGABOX_KEY");

    script->nested = script_context_read(script->journal, &script->around);
    if (script->nested) {
        script->fast_forward |= script->around.fast_forward;
        script_identify(script, script->around.ref);
    }
    if (periodic && !script_check_periodic(script, call, error))
        return false;
    /*
     * A call with --every is a job of its own, even inside another script, unless that script is
     * the same job, wrapped twice.
     */
    if (script->nested && (!periodic || strcmp(script->label, call->name) == 0))
        return true;
    script->nested = false;
    script->around = (struct script_context){0};
    script->label = key && *key && !periodic
                        ? arena_printf(&script->arena, "%s:%s", call->name, key)
                        : call->name;
    return true;
}

bool script_enter(struct script *script, const struct script_call *call, enum entrance *entrance,
                  struct error *error)
{
    bool fresh;

    if (script->nested)
        return check_recursion(script, call, error) && enter_nested(script, call, entrance, error);
    return check_name(call->name, error) && claim(script, call, &fresh, entrance, error) &&
           (fresh || enter_again(script, call, entrance, error));
}
