#include "intake/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "format/decode.h"
#include "intake/reading.h"
#include "journal/user.h"
#include "value/json.h"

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

static bool add_counts(struct reading *reading, bool damaged, struct error *error)
{
    /*
     * The notice has the records' priority, so that it comes after them in a queue that takes both.
     */
    struct new_message draft = {.message = reading->draft.message,
                                .delay = reading->draft.delay,
                                .priority = reading->draft.priority};
    struct span origin = draft.message.shared_props;
    struct buffer *body = &reading->scratch;

    if (!reading_has_input(reading) || reading_is_one_record(reading))
        return true;
    body->size = 0;
    buffer_add(body, origin.size > 0 ? (struct span){origin.data, origin.size - 1} : SPAN("{"));
    json_member_number(body, "members", reading->members);
    json_member_number(body, "records", reading->published + reading->refused);
    json_member_number(body, "refused", reading->refused);
    json_member_raw(body, "damaged", span_of(damaged ? "true" : "false"));
    buffer_add_byte(body, '}');
    draft.optional = true;
    draft.message.type = SPAN("sagabox.input");
    draft.message.key = draft.message.asker = (struct span){0};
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
    return error_context(error, "%s; it could not be suspended in the box either", reason.text);
}

struct live_input {
    struct file_stream file;
    bool (*read)(struct stream *stream, struct error *error);
    struct decoder decoder;
    struct reading reading;
    bool paused;
};

/*
 * Reads more of a live input, or pauses if none has arrived or a commit is due. A pause passes up
 * through the stages as a failure would, and leaves each in a state from which it can go on.
 */
static bool read_or_pause(struct stream *stream, struct error *error)
{
    struct live_input *live = (struct live_input *)stream;
    struct reading *reading = &live->reading;
    bool is_due = reading->written == 0 && intake_is_due(reading->intake);

    if (!is_due && poll(&(struct pollfd){.fd = live->file.fd, .events = POLLIN}, 1, 0) > 0)
        return live->read(stream, error);
    live->paused = reading->written > 0 || reading_commit(reading, error);
    return live->paused && error_set(error, STATUS_LATER, "paused");
}

/* A pipe cannot be read twice to check its encoding, so its byte order mark is believed. */
static bool open_live_decoder(struct live_input *live, const char *encoding, struct error *error)
{
    enum { LONGEST_MARK = 4 };
    struct stream *stream = &live->file.stream;
    size_t size;

    /*
     * No byte order mark contains a line end, so a short first line need not wait for more bytes.
     */
    while (!stream->ended && stream_rest(stream).size < LONGEST_MARK &&
           !span_has(stream_rest(stream), '\n'))
        if (!stream_fill(stream, error))
            return false;
    const char *marked = decoder_marked(stream_rest(stream), &size);
    return decoder_open(&live->decoder, stream, marked ? marked : encoding, error);
}

struct live_input *live_input_open(struct intake *intake, const struct input *input)
{
    struct live_input *live = memory_new(sizeof *live);

    live->file = stream_of_file(input->fd);
    live->read = live->file.stream.more;
    live->file.stream.more = read_or_pause;
    reading_init(&live->reading, intake, input);
    live->reading.splitting.live = true;
    return live;
}

bool live_input_read(struct live_input *live, bool *paused, struct error *error)
{
    struct reading *reading = &live->reading;
    const char *encoding = reading->recipe->options.encoding;
    struct stream *stream = &live->file.stream;
    struct error later;

    live->paused = false;
    bool ok = (!encoding || live->decoder.converter || open_live_decoder(live, encoding, error)) &&
              split(&reading->splitting, encoding ? &live->decoder.stream : stream, error) &&
              add_counts(reading, false, error);
    *paused = live->paused;
    if (ok || live->paused)
        return true;
    reading_blame(reading, error);
    if (reading->unsound || reading->written > 0)
        roll_back(reading);
    if (!reading_commit(reading, &later))
        *error = later;
    else if (error->status == STATUS_MALFORMED) {
        stream->more = live->read;
        return suspend(reading, stream, error);
    }
    return false;
}

void live_input_close(struct live_input *live)
{
    if (!live)
        return;
    decoder_close(&live->decoder);
    stream_release(&live->file.stream);
    reading_release(&live->reading);
    free(live);
}

/*
 * `fd` is the file that the stream is reading, so that a damaged input can be read again and
 * suspended. It may be -1 if the recipe cannot find damage.
 */
static bool read_all_or_none(struct reading *reading, struct stream *stream, int fd,
                             struct error *error)
{
    struct file_stream original = stream_of_file(fd);

    if (stages_read(reading, stream, fd, error) && add_counts(reading, false, error))
        return true;
    reading_blame(reading, error);
    roll_back(reading);
    reading->published = reading->refused = reading->members = reading->left_out = 0;
    if (error->status != STATUS_MALFORMED || reading->input->rereading ||
        reading->input->is_request || lseek(fd, 0, SEEK_SET) != 0)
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

static bool suspend_unread(struct reading *reading, struct stream *stream, struct error *error)
{
    error_fill(error, STATUS_MALFORMED, "%s", reading->input->set_aside);
    reading_blame(reading, error);
    return suspend(reading, stream, error);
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
    /*
     * If a stage finds the input damaged, it must be read again to be suspended. A pipe cannot be
     * read twice, so it is copied to a file first.
     */
    if (ok && !input->set_aside && input->size < 0 &&
        (has_stages(recipe) || recipe->options.strict))
        ok = (copy.fd = stages_keep(reading, stream, error)) >= 0;
    if (!ok)
        reading_blame(reading, error);
    else if (input->set_aside)
        ok = suspend_unread(reading, stream, error);
    else if (copy.fd >= 0)
        ok = read_all_or_none(reading, &copy.stream, copy.fd, error);
    else
        ok = read_all_or_none(reading, stream, input->size >= 0 ? input->fd : -1, error);
    stream_release(stream);
    stream_release(&copy.stream);
    file_close(&copy.fd);
    return ok;
}

/* A lone input (see input_is_lone) is one record, which is added whole or not at all. */
static bool read_lone(struct reading *reading, struct error *error)
{
    const struct body *body = reading->input->body;

    if (record_add(&reading->splitting,
                   &(struct record){.bytes = {body->bytes, (size_t)body->size}}, error))
        return true;
    parcel_forget_written(reading->parcel);
    return reading_blame(reading, error);
}

bool input_is_lone(const struct recipe *recipe, const struct input *input)
{
    return input->is_request && input->body && input->body->bytes && !has_stages(recipe);
}

bool input_is_live(const struct intake *intake, const struct input *input)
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
    bool ok = input_is_lone(intake->recipe, input) ? read_lone(&reading, error)
                                                   : read_whole(&reading, error);
    reading_release(&reading);
    return ok;
}

bool intake_again(struct journal *journal, struct parcel *parcel, const struct message *refused,
                  struct span packed, const struct body *body, bool trusted, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct rereading rereading;
    struct recipe recipe;
    struct supervisor supervisor = {.journal = journal};
    struct intake intake = {journal,
                            &recipe,
                            &supervisor,

                            .parcel = parcel,
                            .user = user_of_message(journal, refused->id, &arena),
                            .cause = refused->cause,
                            .hops = refused->hops};

    rereading_unpack(&rereading, packed, &arena);
    rereading.options.strict |= rereading.record;
    struct input input = {rereading.path,    .fd = -1,     .consumed = true,
                          .size = -1,        .body = body, .rereading = &rereading,
                          .refused = refused};
    bool ok = (trusted || !rereading.options.through || journal_check_trust(journal, error)) &&
              recipe_compile(&recipe, &rereading.options, &arena, error) &&
              input_read(&intake, &input, error);
    supervisor_release(&supervisor);
    return ok;
}
