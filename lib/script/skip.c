/* Skipping a scope that has committed, which is right only if it would be the same work. */
#include "base/clock.h"
#include "base/random.h"
#include "script/feed.h"
#include "script/instance.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each word's NUL is included, so that two words differ from one word that joins them. */
uint64_t script_command_digest(const struct script_call *call)
{
    uint64_t digest = 0;

    for (size_t i = 0; i < call->command.count; i++) {
        const char *word = call->command.items[i];
        digest = random_digest(digest, (struct span){word, strlen(word) + 1});
    }
    return digest;
}

uint64_t script_directory_digest(const struct script_call *call)
{
    return random_digest(1, span_of(call->directory));
}

const char *script_missing_file(const struct script_call *call)
{
    for (size_t i = 0; i < call->options.creates.count; i++)
        if (access(call->options.creates.items[i], F_OK) != 0 &&
            (errno == ENOENT || errno == ENOTDIR))
            return call->options.creates.items[i];
    return NULL;
}

bool script_must_redo(const struct script_call *call, const struct script_entry *entry)
{
    return entry->ruling == RULING_REDO || script_missing_file(call);
}

/*
 * Refuses to skip a scope that differs from what committed. The instance remembers which scope it
 * was, so that a person's answer can be applied to it.
 */
static bool refuse(struct script *script, enum status status, const char *difference,
                   struct error *error)
{
    const struct script_entry *entry = &script->entry;
    SCOPED_BUFFER job = {0};

    script_begin(script);
    if (script->state.changed.size == 0 || !script->nested) {
        script->state.changed = entry->name;
        script->state.changed_parent = entry->parent;
    }
    if (!script_end(script, true, error))
        return false;
    buffer_add_shell_word(&job, span_of(script->label));
    const char *word = buffer_text(&job), *box = journal_box_option(script->journal);
    if (!script->nested)
        return error_set(error, status,
                         "%s: has completed %s; to do it again, give --again or first run "
                         "`poison-check%s --resume %s`; to accept what was done, first run "
                         "`poison-check%s --skip %s`",
                         script->label, difference, box, word, box, word);
    return error_set(error, status,
                     "%s: the step '%.*s' has committed %s, so it was not skipped, and nothing is "
                     "undone; to do it again, run `poison-check%s --resume %s`; to accept what was "
                     "done, run `poison-check%s --skip %s`; then run the job again",
                     script->label, SPAN_ARGS(entry->name), difference, box, word, box, word);
}

/* An entry of format 1 has no directory and no input, so those cannot differ. */
static bool check_same(struct script *script, const struct script_call *call, struct feed *feed,
                       struct error *error)
{
    struct script_entry *entry = &script->entry;
    uint64_t command = script_command_digest(call), directory = script_directory_digest(call);
    bool accepted = entry->ruling == RULING_ACCEPT;
    struct script_input input;

    if (!accepted && entry->command != command)
        return refuse(script, STATUS_USAGE, "with other arguments", error);
    if (!accepted && entry->directory && entry->directory != directory)
        return refuse(script, STATUS_USAGE, "in another directory", error);
    if (!feed_retrace(feed, script->inherits, &entry->input, &input, &script->arena, error))
        return false;
    if (!accepted && !span_equal(input.digest, entry->input.digest))
        return refuse(script, STATUS_USAGE, "with other input on stdin", error);
    if (!accepted && !call->quiet && !output_is_kept(script->journal, entry))
        return refuse(script, STATUS_MISSING, "with output that is no longer kept", error);
    entry->command = command;
    entry->directory = directory;
    entry->input = input;
    entry->ruling = RULING_NONE;
    return true;
}

bool script_skip(struct script *script, const struct script_call *call, struct feed *feed,
                 struct error *error)
{
    struct script_entry *entry = &script->entry;
    bool changes = entry->ruling == RULING_ACCEPT;
    struct body output = {0};
    SCOPED_BUFFER when = {0};

    if (!check_same(script, call, feed, error) || !script_renew_undo(script, call, error) ||
        (!call->quiet && output_is_kept(script->journal, entry) &&
         !output_body(script->journal, &entry->output, &output, &script->arena, error)))
        return false;
    int64_t held = output_count_held(&output, entry->appended_at), end = output_append_offset();
    /*
     * Record the new offset before printing. After a kill midway, the next run can then find the
     * part that was printed.
     */
    if (output.size > 0 && held == 0 && end != UNSET && end != entry->appended_at) {
        entry->appended_at = end;
        changes = true;
    }
    if (changes) {
        script_begin(script);
        entry_write(script->journal, entry);
        if (!script_end(script, true, error))
            return false;
    }
    clock_add_instant(&when, script->completed);
    if (!script->nested)
        error_notice("%s: already completed at %s", script->label, buffer_text(&when));
    return output_print(&output, held, STDOUT_FILENO, error);
}
