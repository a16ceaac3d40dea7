/* A scope's recorded stdout: storing it, printing it again, and letting it go. */
#include "base/file.h"
#include "journal/index.h"
#include "journal/job.h"
#include "journal/purge.h"
#include "script/instance.h"
#include "value/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_IN_ENTRY = 400, LARGE = 1 << 20 };

/* Whether this scope's output may contain the output of a secret step within it. */
static bool shows_secret(struct script *script, const struct body *output)
{
    SCOPED_ENTRY_SCAN children = {script->journal, script->ref, .parent = script->entry.scope};
    struct script_entry child;
    struct span all = {0};
    struct error error;

    while (script->state.has_secret && entry_scan_next(&children, &child)) {
        struct span part = child.output.bytes;
        while (part.size > 0 && part.data[part.size - 1] == '\n')
            part.size--;
        if (!child.secret || (part.size == 0 && !child.output_is_gone))
            continue;
        if (output->size > LARGE)
            return true;
        if (part.size > 0 && (all.data || body_load(output, &script->arena, &all, &error)) &&
            memmem(all.data, all.size, part.data, part.size))
            return true;
    }
    return false;
}

bool output_add(struct script *script, const struct body *output, struct parcel *parcel,
                struct error *error)
{
    struct script_entry *entry = &script->entry;
    struct new_message stored = {
        .message = {.type = entry->undo.size > 0 ? SPAN(TYPE_UNDO_INPUT) : SPAN(TYPE_OUTPUT),
                    .body = *output,
                    .cause = script->ref},
        .held = true};

    entry->secret |= output->size > 0 && shows_secret(script, output);
    entry->output = (struct script_output){0};
    /*
     * Anyone may list a message, so secret output is kept in the entry instead. If it is too large
     * for that, it is not kept at all.
     */
    entry->output_is_gone = entry->secret && output->size > LARGE;
    if (entry->output_is_gone)
        return true;
    if (entry->secret || output->size <= LARGEST_IN_ENTRY)
        return body_load(output, &script->arena, &entry->output.bytes, error);
    return body_detect(output, &stored.message.format, error) && parcel_add(parcel, &stored, error);
}

bool output_is_kept(struct journal *journal, const struct script_entry *entry)
{
    return !entry->output_is_gone &&
           (!entry->output.message || chunk_has_body(journal, entry->output.message));
}

int64_t output_append_offset(void)
{
    struct stat status;

    return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) &&
                   (fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND)
               ? status.st_size
               : UNSET;
}

int64_t output_count_held(const struct body *output, int64_t offset)
{
    int64_t size = MIN(output_append_offset() - offset, output->size), done = 0;
    int fd = offset != UNSET && size > 0 ? file_reopen(STDOUT_FILENO) : -1;
    SCOPED_BUFFER scratch = {0}, found = {0};
    struct error error;

    for (struct span part; fd >= 0 && done < size; done += (int64_t)part.size) {
        if (!body_part(output, done, &scratch, &part, &error))
            break;
        part.size = MIN(part.size, (size_t)(size - done));
        if (!file_read_at(fd, buffer_reserve(&found, part.size), part.size, offset + done) ||
            memcmp(found.data, part.data, part.size) != 0)
            break;
    }
    file_close(&fd);
    return done == size ? size : 0;
}

bool output_sync(struct error *error)
{
    struct stat status;

    return fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) ||
           fdatasync(STDOUT_FILENO) == 0 || errno == EINVAL || error_system(error, "stdout");
}

bool output_print(const struct body *output, int64_t from, int fd, struct error *error)
{
    SCOPED_BUFFER scratch = {0};

    for (struct span part; from < output->size; from += (int64_t)part.size) {
        if (!body_part(output, from, &scratch, &part, error))
            return false;
        if (!file_write(fd, part))
            return errno == EPIPE || error_system(error, "stdout");
    }
    return fd != STDOUT_FILENO || output->size == 0 || output_sync(error);
}

/*
 * Erases small outputs and secrets from the entries. An undo has its own copy of a small output.
 * Returns the message that holds the output that is still to be printed, or 0.
 */
static int64_t erase_entries(struct script *script, bool may_be_printed)
{
    SCOPED_ENTRY_SCAN all = {script->journal, script->ref, .parent = ENTRY_ANY_PARENT};
    struct script_entry entry;
    int64_t printed = 0;

    while (entry_scan_next(&all, &entry)) {
        bool outermost = entry.parent == UNDO_OUTSIDE;
        /*
         * The job's own output is kept, even a secret one if the job recurs: such a job is called
         * many times in one period, and must print the same each time.
         */
        if (outermost && may_be_printed && (!entry.secret || script->state.recurs)) {
            printed = entry.output.message;
        } else if (entry.secret || entry.output.bytes.size > 0) {
            entry.output_is_gone |= entry.output.bytes.size > 0;
            entry.output.bytes = entry.undo = (struct span){0};
            if (!outermost || !may_be_printed) {
                entry.command = 0;
                entry.input = (struct script_input){0};
            }
            entry_write(script->journal, &entry);
        }
    }
    return printed;
}

void script_drop_outputs(struct script *script, bool may_be_printed)
{
    struct journal *journal = script->journal;
    int64_t printed = erase_entries(script, may_be_printed);
    bool has_undos = undo_exists(journal, script->ref);
    SCOPED_ARENA arena = {0};
    struct chunk chunk;

    if (printed && script->state.recurs)
        pin_add(journal, printed, script->ref);
    for (int64_t id = 0; (id = cause_next_chunk(journal, script->ref, id)); arena_reset(&arena)) {
        if (id == printed || !chunk_find(journal, id, &chunk, &arena) || chunk.n != 1 ||
            chunk_is_purged(&chunk) ||
            !(span_is(chunk.type, TYPE_OUTPUT) ||
              (!has_undos && span_is(chunk.type, TYPE_UNDO_INPUT))))
            continue;
        const struct message *message = chunk_messages(journal, &chunk, 0, 1, false, &arena);
        if (message->cause == script->ref && message->body.size > LARGE) {
            purge_bodies(journal, &chunk);
            script->has_freed = true;
        }
    }
    script->has_freed |= script->state.has_secret;
}
