/* Shell text is parsed before it is relied on, and an undo that is stored can be corrected. */
#include "base/pack.h"
#include "process/command.h"
#include "script/instance.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

/* Moves *text past a quoted string, unless that is not closed or has more than $NAME in it. */
static bool skip_quoted(const char **text)
{
    const char *end = strchr(*text + 1, **text);

    for (const char *at = *text; end && **text == '"' && at < end; at++)
        if (*at == '\\' || *at == '`' || (*at == '$' && strchr("({[", at[1])))
            return false;
    *text = end ? end + 1 : *text;
    return end != NULL;
}

/*
 * Whether a text is one command of ordinary words and quoted strings, as most undos are. Every
 * shell parses that, and starting one to find out would take as long as the rest of a step does.
 */
static bool is_simple_command(const char *text)
{
    static const char reserved[][9] = {"case",   "coproc", "do",   "done",     "elif", "else",
                                       "esac",   "fi",     "for",  "function", "if",   "in",
                                       "select", "then",   "time", "until",    "while"};

    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (span_is((struct span){text, strcspn(text, " ")}, reserved[i]))
            return false;
    if (*text == ' ')
        return false;
    while (*text) {
        if (isalnum((unsigned char)*text) || strchr(" _-./:=+,%@", *text) ||
            (*text == '$' && isalnum((unsigned char)text[1])))
            text++;
        else if ((*text != '"' && *text != '\'') || !skip_quoted(&text))
            return false;
    }
    return true;
}

bool script_parse(const char *shell, const char *option, const char *text, struct error *error)
{
    struct supervisor supervisor = {0};
    struct command command = {(const char *const[]){shell, "-nc", "--", text, option, NULL},
                              .input = STDIN_FILENO, .mode = COMMAND_FILTER,
                              .output = OUTPUT_STDERR, .timeout = UNSET};

    if (!text || is_simple_command(text))
        return true;
    command_start(&supervisor, &command);
    command_wait(&command);
    bool ok = command.outcome.kind == OUTCOME_OK;
    if (command.outcome.kind == OUTCOME_FAILED)
        error_fill(error, STATUS_USAGE, "%s: %s cannot parse this, so nothing was run", option,
                   shell);
    else if (!ok)
        error_fill(error, STATUS_LATER, "%s: %.*s", option, SPAN_ARGS(command.outcome.reason));
    command_release(&command);
    supervisor_release(&supervisor);
    return ok;
}

struct words script_undo_variables(const struct script_call *call, struct arena *arena)
{
    struct words variables = {0};

    for (size_t i = 0; i < call->options.variables.count; i++) {
        const char *name = call->options.variables.items[i];
        if (getenv(name))
            words_add(&variables, arena_printf(arena, "%s=%s", name, getenv(name)), arena);
    }
    return variables;
}

static bool has_variable(const struct script_undo *undoing, const char *variable)
{
    for (size_t i = 0; i < undoing->variables.count; i++)
        if (strncmp(undoing->variables.items[i], variable, strcspn(variable, "=") + 1) == 0)
            return true;
    return false;
}

/*
 * In a transaction: replaces the text of a stored undo. The arguments and variables that the step
 * ran with are kept, since they identify the work that is to be undone.
 */
static void rewrite(struct script *script, struct undo_record record, struct script_undo *undoing,
                    const char *text, struct words variables)
{
    SCOPED_BUFFER how = {0};

    undoing->text = text;
    for (size_t i = 0; i < variables.count; i++)
        if (!has_variable(undoing, variables.items[i]))
            words_add(&undoing->variables, variables.items[i], &script->arena);
    script_undo_pack_head(&how, undoing->step_key, &undoing->output);
    buffer_add(&how, script_undo_pack(undoing, &script->arena));
    record.how = buffer_span(&how);
    record_delete(script->journal, &record);
    record_insert(script->journal, &record);
    entry_log(script->journal, &(struct script_entry){record.ref, .name = record.name},
              (struct event){EVENT_REPLACED, .detail = SPAN("its undo was corrected")});
}

/* Moves to the next record that has an undo of its own. */
static bool next_undo(struct script *script, struct unwinding *unwinding,
                      struct undo_record *record, struct script_undo *undoing)
{
    for (undoing->text = NULL;
         !undoing->text && record_next(script->journal, unwinding, record, &script->arena);)
        if (record->how.size > 0)
            script_undo_unpack(script->journal, record->how, undoing, &script->arena);
    return undoing->text;
}

bool script_find_undo(struct script *script, struct undo_record *record,
                      struct script_undo *undoing)
{
    struct script_entry *entry = &script->entry;
    struct unwinding unwinding = {script->ref, &entry->parent, 1, entry->name, .before = INT64_MAX};

    return next_undo(script, &unwinding, record, undoing) && record->scope == entry->scope;
}

bool script_renew_undo(struct script *script, const struct script_call *call, struct error *error)
{
    struct script_undo undoing;
    struct undo_record record;

    if (!call->options.undo)
        return true;
    if (!script_find_undo(script, &record, &undoing)) {
        error_notice("%s: had no --undo when it ran, so this one is not stored", call->name);
        return journal_check(script->journal, error);
    }
    if (strcmp(undoing.text, call->options.undo) == 0 &&
        undoing.variables.count >= call->options.variables.count)
        return true;
    script_begin(script);
    if (script_find_undo(script, &record, &undoing))
        rewrite(script, record, &undoing, call->options.undo,
                script_undo_variables(call, &script->arena));
    return script_end(script, true, error);
}

bool script_set_undo(struct journal *journal, int64_t ref, const char *scope, const char *text,
                     struct error *error)
{
    struct script script = {.journal = journal, .ref = ref};
    struct scopes scopes = scopes_of(UNDO_OUTSIDE);
    struct script_undo undoing;
    struct undo_record record;
    struct work work = {.ref = ref};
    bool found = false;

    script_begin(&script);
    script_list_open(&script, UNDO_OUTSIDE, &scopes);
    scopes_widen(journal, ref, &scopes, true, true);
    for (struct unwinding unwinding = unwinding_of(ref, scopes, scope, 0);
         next_undo(&script, &unwinding, &record, &undoing); found = true)
        rewrite(&script, record, &undoing, text, (struct words){0});
    bool ok = script_end(
        &script, found || order_lacks_scope(journal, &work, &(struct order){.scope = scope}, error),
        error);
    free(scopes.items);
    script_release(&script);
    return ok;
}
