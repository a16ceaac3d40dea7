#include "intake/unpack.h"

#include "base/file.h"
#include "base/limit.h"
#include "format/names.h"

#include <sys/wait.h>
#include <unistd.h>

/* An archive that crashes the helper is damaged, as far as anyone can tell. */
static bool fail_early_end(struct unpacking *archive, struct error *error)
{
    int status = child_wait(&archive->child);
    bool crashed =
        WIFSIGNALED(status) &&
        (WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGABRT || WTERMSIG(status) == SIGFPE);
    struct buffer ending = {0};

    process_describe(&ending, status);
    error_fill(error, crashed ? STATUS_MALFORMED : STATUS_IO, "cannot unpack it: %s",
               buffer_text(&ending));
    buffer_release(&ending);
    return false;
}

static bool take_bytes(struct unpacking *archive, size_t size, struct span *bytes,
                       struct error *error)
{
    struct stream *frames = &archive->frames.stream;

    if (!stream_want(frames, size, error))
        return false;
    if (stream_rest(frames).size < size)
        return fail_early_end(archive, error);
    *bytes = (struct span){stream_rest(frames).data, size};
    stream_take(frames, size);
    return true;
}

static bool read_frame(struct unpacking *archive, enum frame_kind *kind, struct span *bytes,
                       struct error *error)
{
    struct frame frame;

    if (!take_bytes(archive, sizeof frame, bytes, error))
        return false;
    memcpy(&frame, bytes->data, sizeof frame);
    *kind = (enum frame_kind)frame.kind;
    if (!take_bytes(archive, frame.size, bytes, error))
        return false;
    if (*kind == FRAME_DAMAGE)
        return error_set(error, STATUS_MALFORMED, "%.*s", SPAN_ARGS(*bytes));
    if (*kind == FRAME_FAILURE)
        return error_set(error, STATUS_IO, "cannot unpack it: %.*s", SPAN_ARGS(*bytes));
    return true;
}

static bool read_data(struct stream *stream, struct error *error)
{
    struct unpacking *archive = (struct unpacking *)stream;
    enum frame_kind kind;
    struct span bytes;

    if (!read_frame(archive, &kind, &bytes, error))
        return false;
    stream->ended = kind == FRAME_CHECKED;
    buffer_add(&stream->buffer, bytes);
    archive->unpacked += (int64_t)bytes.size;
    return limit_check(LIMIT_UNPACKED, archive->unpacked, error);
}

bool unpack_start(struct unpacking *archive, int fd, const char *file_name, struct error *error)
{
    struct arena arena = {0};
    const char *helper = helper_locate("unpack", &arena, error);
    struct process_plan plan = {.argv = (const char *[]){helper, NULL}, .in = fd, .err = 2};

    *archive = (struct unpacking){.stream.more = read_data, .file_name = file_name};
    bool started = helper && child_start(&archive->child, plan, error);
    archive->frames = stream_of_file(archive->child.output);
    arena_release(&arena);
    return started;
}

void unpack_close(struct unpacking *archive)
{
    child_close(&archive->child);
    stream_release(&archive->stream);
    stream_release(&archive->frames.stream);
    buffer_release(&archive->name_text);
}

/* What is in a.csv.gz is a.csv. */
static struct span inner_name(const char *file_name)
{
    struct span name = span_of(file_name);

    if (names_have_extension(file_name, ".gz .bz2 .xz .zst") && strrchr(file_name, '.') > file_name)
        name.size = (size_t)(strrchr(file_name, '.') - file_name);
    return name;
}

bool unpack_next(struct unpacking *archive, struct error *error)
{
    struct span name;

    if (!read_frame(archive, &archive->entry, &name, error))
        return false;
    archive->stream.ended = false;
    archive->name_text.size = 0;
    buffer_add(&archive->name_text, name.size > 0 ? name : inner_name(archive->file_name));
    archive->name = archive->name_text.size > 0 ? buffer_text(&archive->name_text) : NULL;
    archive->entries += archive->entry < FRAME_END;
    return limit_check(LIMIT_MEMBERS, archive->entries, error);
}

bool unpack_skip(struct unpacking *archive, struct error *error)
{
    struct span part;

    while (stream_next(&archive->stream, &part, error))
        if (part.size == 0)
            return true;
    return false;
}
