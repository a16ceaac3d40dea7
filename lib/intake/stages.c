#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "format/filetype.h"
#include "intake/reading.h"
#include "intake/unpack.h"

enum { MOST_QUOTED = 400 }; /* bytes of a failed command's stderr */

/* Zips that are one document. The helper knows more of them by what is inside. */
static const char documents[] =
    ".xlsx .xlsm .xlsb .docx .docm .pptx .pptm .odt .ods .odp .epub .jar";

bool stages_rewind(int fd, struct error *error)
{
    return lseek(fd, 0, SEEK_SET) == 0 ||
           error_system(error, "cannot go back to the start of the input");
}

int stages_keep(struct reading *reading, struct stream *stream, struct error *error)
{
    struct journal *journal = reading->intake->journal;
    int fd = file_temporary(journal_scratch(journal));
    bool ok = fd >= 0 || error_system(error, "%s", journal_scratch(journal));
    struct span part;

    for (int64_t size = 0; ok && (ok = stream_next(stream, &part, error)) && part.size > 0;) {
        size += (int64_t)part.size;
        ok = limit_check(LIMIT_BODY, size, error) &&
             journal_check_room(journal, (int64_t)part.size, error) &&
             (file_write(fd, part) || error_system(error, "%s", journal_scratch(journal)));
    }
    if (!ok || !stages_rewind(fd, error))
        file_close(&fd);
    return fd;
}

int stages_own_file(struct reading *reading, struct stream *stream, int fd, struct error *error)
{
    int own = fd < 0 ? -1 : file_reopen(fd);

    if (own < 0)
        own = stages_keep(reading, stream, error);
    if (fd >= 0)
        reading->gauge = own;
    return own;
}

/* The output of the --through command, which ends only if the command succeeds. */
struct through {
    struct stream stream;
    struct command command;
    const struct intake_options *options;
    bool is_request;
};

/*
 * The input is not blamed if the command cannot run, asks to be tried later or is stopped. Nor is a
 * request blamed for a time-out: a request is not kept for a person, so its sender must be told to
 * try again.
 */
bool input_judge_through(struct command *command, const struct intake_options *options,
                         bool is_request, struct error *error)
{
    struct outcome *outcome = &command->outcome;

    outcome_translate(outcome, options->unavailable_on, options->unknown_on);
    struct span said = outcome->stderr_tail;
    said = span_after(said, said.size - MIN(said.size, (size_t)MOST_QUOTED));
    said.size -= said.size > 0 && said.data[said.size - 1] == '\n';
    bool passing = outcome->kind == OUTCOME_LATER || outcome->kind == OUTCOME_STOPPED ||
                   (is_request && outcome->timed_out);
    return outcome->kind == OUTCOME_OK ||
           error_set(error,
                     passing                                                    ? STATUS_LATER
                     : outcome->kind == OUTCOME_STALLED || command->start_errno ? STATUS_ATTENTION
                                                                                : STATUS_MALFORMED,
                     "the --through command failed: %.*s%s%.*s", SPAN_ARGS(outcome->reason),
                     said.size > 0 ? ": " : "", SPAN_ARGS(said));
}

static bool read_output(struct stream *stream, struct error *error)
{
    struct through *through = (struct through *)stream;

    if (command_read(&through->command, &stream->buffer, STREAM_BLOCK))
        return true;
    stream->ended = true;
    return input_judge_through(&through->command, through->options, through->is_request, error);
}

static void start_through(struct command *command, const struct reading *reading, int fd)
{
    const struct rereading *rereading = reading->input->rereading;
    int64_t timeout = reading->recipe->options.timeout;
    const char *argv[] = {"/bin/sh", "-c", reading->recipe->options.through, NULL};

    command->argv = argv;
    command->directory = rereading ? rereading->directory : NULL;
    command->input = fd;
    command->mode = COMMAND_FILTER;
    command->timeout = timeout == UNSET ? reading->input->timeout : timeout;
    command_set_message(command, &reading->draft.message, 0);
    command_start(reading->intake->supervisor, command);
    command->argv = NULL;
}

void input_start_through(struct intake *intake, const struct input *input, struct command *command)
{
    struct reading reading;

    reading_init(&reading, intake, input);
    start_through(command, &reading, input->fd);
    reading_release(&reading);
}

/*
 * The command reads a file, so that it and this process never wait for each other. It must not
 * share the position of `fd`: a process that it leaves running could move that position while we
 * read the input again to suspend it as damaged.
 */
static bool read_through(struct reading *reading, struct stream *stream, int fd,
                         struct error *error)
{
    int gauge = reading->gauge, own = stages_own_file(reading, stream, fd, error);
    struct through through = {.stream.more = read_output,
                              .command.output = OUTPUT_READ,
                              .options = &reading->recipe->options,
                              .is_request = reading->input->is_request};

    if (own < 0)
        return false;
    start_through(&through.command, reading, own);
    bool ok = text_read(reading, &through.stream, -1, error);
    command_release(&through.command);
    stream_release(&through.stream);
    reading->gauge = gauge;
    file_close(&own);
    return ok;
}

static bool read_member(struct reading *reading, struct stream *stream, int fd, struct error *error)
{
    if (!(reading->recipe->options.through ? read_through(reading, stream, fd, error)
                                           : text_read(reading, stream, fd, error)))
        return false;
    if (reading_is_one_record(reading))
        parcel_count_records(reading->parcel, reading->input->refused->records);
    else if (!reading->recipe->options.envelopes && reading_has_input(reading))
        parcel_count_records(reading->parcel, reading->records);
    return true;
}

static void note_passed_over(const struct reading *reading, const char *why, struct error *error)
{
    error_fill(error, STATUS_OK, "passed over: %s", why);
    reading_blame(reading, error);
    error_notice("%s", error->text);
}

static void note_left_out(const struct reading *reading, struct error *error)
{
    bool one = reading->left_out == 1;

    error_fill(error, STATUS_OK,
               "%" PRId64 " %s not match --member, and %s kept undelivered; see mbox-ls%s messages "
               "-t " TYPE_LEFT_OUT,
               reading->left_out, one ? "member does" : "members do", one ? "is" : "are",
               journal_box_option(reading->intake->journal));
    reading_blame(reading, error);
    error_notice("%s", error->text);
}

/* Skips the metadata that macOS adds to an archive, since that is not the user's data. */
static bool read_entry(struct reading *reading, struct unpacking *archive, struct error *error)
{
    const char *name = reading->member;
    bool hidden = span_starts(span_of(names_base(name)), SPAN("._"));
    bool chosen = !name || names_match(&reading->recipe->options.members, name);

    if (archive->entry == UNPACK_FOLDER || (!chosen && !reading->input->is_only_copy))
        return true;
    if (hidden && !stream_want(&archive->stream, MAGIC_SIZE, error))
        return false;
    if (archive->entry == UNPACK_SPECIAL) {
        note_passed_over(reading, "it is a link or a device", error);
    } else if (span_starts(span_of(name), SPAN("__MACOSX/")) ||
               (hidden && span_starts(stream_rest(&archive->stream), SPAN("\0\5\26\7")))) {
        note_passed_over(reading, "it is what macOS keeps about a file", error);
    } else if (!chosen) {
        return record_leave_out(reading, &archive->stream, error);
    } else {
        reading->members++;
        return read_member(reading, &archive->stream, -1, error);
    }
    return true;
}

/* Lists an archive's first few files, for the error that says that none of them was chosen. */
static void list_member(struct buffer *names, size_t *count, const struct unpacking *archive)
{
    enum { MOST_LISTED = 5 };

    if (archive->entry == UNPACK_FOLDER || !archive->name || ++*count > MOST_LISTED + 1)
        return;
    buffer_printf(names, "%s%s", *count == 1 ? ", in which letter case matters; it has " : ", ",
                  *count > MOST_LISTED ? "and more" : archive->name);
}

static bool read_members(struct reading *reading, struct unpacking *archive, struct error *error)
{
    SCOPED_BUFFER names = {0};
    size_t listed = 0;

    while (unpack_next(archive, error)) {
        if (archive->entry == UNPACK_END && reading->members == 0 &&
            reading->recipe->options.members.count > 0)
            return error_set(error, STATUS_MALFORMED, "no member matches --member%s",
                             buffer_text(&names));
        if (archive->entry >= UNPACK_END)
            return true;
        list_member(&names, &listed, archive);
        reading_begin_member(reading, archive->name);
        if (!read_entry(reading, archive, error) || !unpack_skip(archive, error))
            return false;
        reading_begin_member(reading, NULL);
    }
    return false;
}

/*
 * `starts` says that the file begins as an archive does. If it does not, the helper looks for a zip
 * at the file's end.
 */
static bool read_archive(struct reading *reading, int fd, bool starts, struct error *error)
{
    struct file_stream file = stream_of_file(fd);
    struct unpacking archive;

    if (!stages_rewind(fd, error) ||
        !unpack_start(&archive, reading->intake->supervisor, fd, reading_file_name(reading), error))
        return false;
    bool ok = read_members(reading, &archive, error), document = archive.entry == UNPACK_DOCUMENT;
    unpack_close(&archive);
    if (ok && reading->left_out > 0)
        note_left_out(reading, error);
    if (ok && !document && !starts)
        note_passed_over(reading, "the bytes in front of the zip", error);
    if (ok && document)
        ok = stages_rewind(fd, error) && read_member(reading, &file.stream, fd, error);
    stream_release(&file.stream);
    return ok;
}

bool stages_read(struct reading *reading, struct stream *stream, int fd, struct error *error)
{
    if (reading->recipe->options.unpack &&
        !names_have_extension(reading_file_name(reading), documents)) {
        if (!stream_want(stream, MAGIC_SIZE, error))
            return false;
        struct span start = stream_rest(stream);
        start.size = MIN(start.size, (size_t)MAGIC_SIZE);
        bool starts = magic_packing(start) != PACKING_NONE;
        if (starts || names_have_extension(reading_file_name(reading), ".zip .exe"))
            return read_archive(reading, fd, starts, error);
    }
    return read_member(reading, stream, fd, error);
}
