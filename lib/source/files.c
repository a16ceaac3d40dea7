/* The source that mbox-put has by default: its operands, of which "-" is stdin. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "intake/input.h"
#include "source/source.h"

enum { BATCH_FILES = 1000 };

struct operand_files {
    size_t next;
    bool has_input; /* the file before `next` is open, and has yet to be read to its end */
    struct input input;
    struct live_input *live;
};

static bool is_chosen(const struct source_options *options)
{
    return !options->spool && !options->from;
}

static bool open_files(struct source *source, struct error *error)
{
    (void)error;
    /*
     * Within a script's scope, an operand that an earlier run has put is a duplicate. A spool does
     * not do this: its files are new even when they are the same as earlier ones.
     */
    parcel_skip_repeats(source->intake->parcel);
    return true;
}

static void close_input(struct source *source)
{
    struct operand_files *files = source->own;

    live_input_close(files->live);
    if (files->has_input && files->input.path)
        file_close(&files->input.fd);
    *files = (struct operand_files){.next = files->next};
}

static bool open_input(struct source *source, struct error *cause)
{
    struct operand_files *files = source->own;
    const char *path = source->options.files.items[files->next++];

    files->has_input = true;
    files->input = (struct input){.path = strcmp(path, "-") == 0 ? NULL : path, .fd = STDIN_FILENO};
    if (files->input.path)
        files->input.fd = input_open(source->intake->journal, path, path, 0, cause);
    return files->input.fd >= 0 && input_examine(&files->input, cause);
}

/* Leaves the input open if the batch is to end before the rest of it is read. */
static bool read_input(struct source *source, bool *unfinished, struct error *cause)
{
    struct operand_files *files = source->own;
    struct intake *intake = source->intake;

    /* Commit the messages that are already in the parcel, so that they do not wait for a pipe. */
    *unfinished = !files->live && !files->input.regular && parcel_count(intake->parcel) > 0;
    if (*unfinished)
        return true;
    if (!input_is_live(intake, &files->input))
        return input_read(intake, &files->input, cause);
    if (!files->live)
        files->live = live_input_open(intake, &files->input);
    bool ok = live_input_read(files->live, unfinished, cause);
    if (*unfinished)
        source_rest(source, NEVER, files->input.fd);
    return ok;
}

static bool take(struct source *source, struct error *error)
{
    struct operand_files *files = source->own;
    bool unfinished = false;
    struct error cause;

    (void)error;
    do {
        if (!(files->has_input || open_input(source, &cause)) ||
            !read_input(source, &unfinished, &cause))
            intake_complain(source->intake, &cause);
        if (unfinished)
            return true;
        close_input(source);
        source->producer.ended = files->next == source->options.files.count;
    } while (!source->producer.ended && files->next % BATCH_FILES != 0 &&
             !intake_is_due(source->intake) && !signals_stop().number);
    return true;
}

const struct source_type files_source = {.is_chosen = is_chosen,
                                         .size = sizeof(struct operand_files),
                                         .open = open_files,
                                         .take = take,
                                         .close = close_input};
