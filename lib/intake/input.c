#include "intake/input.h"

#include "base/file.h"
#include "base/limit.h"
#include "format/split.h"
#include "intake/stages.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

int input_open(struct journal *journal, const char *path, const char *name, int flags,
               struct error *error)
{
    if (journal_owns_file(journal, path)) {
        error_fill(error, STATUS_ATTENTION, "%s: is one of the box's own files", name);
        errno = EPERM;
        return -1;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | flags);
    if (fd < 0)
        error_fill_system(error, "%s", name);
    return fd;
}

bool input_examine(struct input *input, struct error *error)
{
    const char *name = input->path ? input->path : "stdin";
    struct stat status;

    if (fstat(input->fd, &status) != 0)
        return error_system(error, "%s", name);
    if (S_ISDIR(status.st_mode))
        return error_set(error, STATUS_ATTENTION, "%s: is a directory; --spool takes its files",
                         name);
    input->regular = S_ISREG(status.st_mode);
    input->size = input->regular && lseek(input->fd, 0, SEEK_CUR) == 0 ? status.st_size : -1;
    return true;
}

/* A pipe whose records are committed before each read that would block. */
struct live_stream {
    struct file_stream file;
    bool (*read)(struct stream *stream, struct error *error);
    struct reading *reading;
};

static bool read_live(struct stream *stream, struct error *error)
{
    struct live_stream *live = (struct live_stream *)stream;
    struct reading *reading = live->reading;
    struct pollfd pipe = {.fd = live->file.fd, .events = POLLIN};

    if (reading->written == 0 && (intake_is_due(reading->intake) || poll(&pipe, 1, 0) == 0) &&
        !reading_commit(reading, error))
        return false;
    return live->read(stream, error);
}

static bool add_counts(struct reading *reading, bool damaged, struct error *error)
{
    struct draft draft = {.message = reading->draft.message, .delay = reading->draft.delay};
    struct span origin = draft.message.shared_props;
    struct buffer *body = &reading->scratch;

    if (!reading_has_input(reading) || reading_is_one_record(reading))
        return true;
    body->size = 0;
    buffer_add(body, origin.size > 0 ? (struct span){origin.data, origin.size - 1} : SPAN("{"));
    buffer_printf(
        body,
        "%s\"members\":%" PRId64 ",\"records\":%" PRId64 ",\"refused\":%" PRId64 ",\"damaged\":%s}",
        origin.size > 0 ? "," : "", reading->members, reading->published + reading->refused,
        reading->refused, damaged ? "true" : "false");
    draft.optional = true;
    draft.message.type = SPAN("sagabox.input");
    draft.message.key = (struct span){0};
    draft.message.format = FORMAT_JSON;
    draft.message.body = body_of(buffer_span(body));
    return parcel_add(reading->parcel, &draft, error);
}

static void roll_back(struct reading *reading)
{
    parcel_roll_back_input(reading->parcel);
    reading_begin_input(reading);
    record_forget(reading);
    reading->unsound = false;
}

/* Suspends the rest of a stream for the damage in *error, which names the input. */
static bool suspend(struct reading *reading, struct stream *stream, struct error *error)
{
    struct error reason = *error;

    reading_begin_member(reading, NULL);
    if (record_refuse_input(reading, stream, &reason, error)) {
        reading->refused--;
        if (add_counts(reading, true, error))
            return true;
    }
    roll_back(reading);
    return error_context(error, "%s; and it cannot be kept", reason.text);
}

static bool read_as_it_arrives(struct reading *reading, struct error *error)
{
    struct live_stream live = {stream_of_file(reading->input->fd), .reading = reading};
    struct stream *stream = &live.file.stream;
    struct error later;

    live.read = stream->more;
    stream->more = read_live;
    reading->live = true;
    bool ok = stages_read(reading, stream, -1, error) && add_counts(reading, false, error);
    if (!ok) {
        reading_blame(reading, error);
        if (reading->unsound || reading->written > 0)
            roll_back(reading);
        if (!reading_commit(reading, &later))
            *error = later;
        else if (error->status == STATUS_MALFORMED)
            ok = suspend(reading, stream, error);
    }
    stream_release(stream);
    return ok;
}

/* `fd` is -1 if the recipe cannot find damage, and else a file that the stream is reading. */
static bool read_all_or_none(struct reading *reading, struct stream *stream, int fd,
                             struct error *error)
{
    struct file_stream original = stream_of_file(fd);

    if (stages_read(reading, stream, fd, error) && add_counts(reading, false, error))
        return true;
    reading_blame(reading, error);
    roll_back(reading);
    reading->published = reading->refused = reading->members = 0;
    if (error->status != STATUS_MALFORMED || reading->input->rereading ||
        lseek(fd, 0, SEEK_SET) != 0)
        return false;
    bool ok = suspend(reading, &original.stream, error);
    stream_release(&original.stream);
    return ok;
}

/* Whether the recipe has a stage that changes the input, or can otherwise find it damaged. */
static bool has_stages(const struct recipe *recipe)
{
    const struct intake_options *options = &recipe->options;

    return options->unpack || options->through || options->encoding || recipe->splitter;
}

bool input_check_size(const struct recipe *recipe, int64_t size, struct error *error)
{
    return has_stages(recipe) || limit_check(LIMIT_BODY, size, error);
}

static bool read_whole(struct reading *reading, struct error *error)
{
    const struct input *input = reading->input;
    const struct recipe *recipe = reading->recipe;
    struct file_stream file = stream_of_file(input->fd), copy = stream_of_file(-1);
    struct body_stream body = stream_of_body(input->body);
    struct stream *stream = input->body ? &body.stream : &file.stream;
    bool ok = input_check_size(recipe, input->size, error);

    /* A whole block for each small file would make the heap grow and shrink each time. */
    if (input->size >= 0 && input->size < STREAM_BLOCK / 8)
        file.block = STREAM_BLOCK / 8;
    /* What can be found damaged must be read twice, and a pipe cannot be. */
    if (ok && input->size < 0 && (has_stages(recipe) || recipe->options.strict))
        ok = (copy.fd = stages_keep(reading, stream, error)) >= 0;
    if (!ok)
        reading_blame(reading, error);
    else if (copy.fd >= 0)
        ok = read_all_or_none(reading, &copy.stream, copy.fd, error);
    else
        ok = read_all_or_none(reading, stream, input->size >= 0 ? input->fd : -1, error);
    stream_release(stream);
    stream_release(&copy.stream);
    file_close(&copy.fd);
    return ok;
}

static bool is_live(const struct intake *intake, const struct input *input)
{
    const struct recipe *recipe = intake->recipe;
    const struct intake_options *options = &recipe->options;

    return recipe->splitter && recipe->splitter->streams && !input->regular && !input->body &&
           !intake->staged && !options->unpack && !options->through && !options->strict;
}

bool input_read(struct intake *intake, const struct input *input, struct error *error)
{
    struct reading reading;

    reading_init(&reading, intake, input);
    reading_begin_member(&reading, input->rereading ? input->rereading->member : NULL);
    reading_begin_input(&reading);
    bool ok =
        is_live(intake, input) ? read_as_it_arrives(&reading, error) : read_whole(&reading, error);
    parcel_end_input(intake->parcel);
    reading_release(&reading);
    return ok;
}
