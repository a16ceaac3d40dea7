#include "intake/unpack.h"

#include <signal.h>

#include "base/file.h"
#include "format/filetype.h"
#include "process/packet.h"

/* An archive that crashes the helper is damaged, as far as anyone can tell. */
static bool fail_early_end(const struct command *helper, struct error *error)
{
    bool crashed =
        helper->signal == SIGSEGV || helper->signal == SIGABRT || helper->signal == SIGFPE;

    return error_set(error,
                     helper->outcome.kind == OUTCOME_STOPPED ? STATUS_LATER
                     : crashed                               ? STATUS_MALFORMED
                                                             : STATUS_IO,
                     "cannot unpack it: %.*s", SPAN_ARGS(helper->outcome.reason));
}

static bool read_packet(struct unpacking *archive, struct packet *packet, struct error *error)
{
    struct outcome outcome = {.kind = OUTCOME_OK};

    while (!packet_take(&archive->unread, packet)) {
        buffer_drop(&archive->packets, archive->packets.size - archive->unread.size);
        bool more = command_read(&archive->helper, &archive->packets, STREAM_BLOCK);
        archive->unread = buffer_span(&archive->packets);
        if (!more)
            return fail_early_end(&archive->helper, error);
    }
    if (packet->kind == PACKET_REPLY) {
        packet_read_reply(*packet, &outcome);
        command_wait(&archive->helper);
    }
    if (outcome.kind == OUTCOME_BAD)
        return error_set(error, STATUS_MALFORMED, "%.*s", SPAN_ARGS(outcome.reason));
    return outcome.kind == OUTCOME_OK ||
           error_set(error, STATUS_IO, "cannot unpack it: %.*s", SPAN_ARGS(outcome.reason));
}

static bool read_data(struct stream *stream, struct error *error)
{
    struct unpacking *archive = (struct unpacking *)stream;
    struct packet packet;

    if (!read_packet(archive, &packet, error))
        return false;
    stream->ended = packet.bytes.size == 0;
    buffer_add(&stream->buffer, packet.bytes);
    archive->unpacked += (int64_t)packet.bytes.size;
    return limit_check(LIMIT_UNPACKED, archive->unpacked, error);
}

bool unpack_start(struct unpacking *archive, struct supervisor *supervisor, int fd,
                  const char *file_name, struct error *error)
{
    SCOPED_ARENA arena = {0};
    const char *argv[] = {helper_locate("unpack", &arena, error), NULL};

    *archive = (struct unpacking){
        .stream.more = read_data,
        .helper = {argv, .input = fd, .mode = COMMAND_FILTER, .output = OUTPUT_READ},
        .file_name = file_name};
    if (*argv)
        command_start(supervisor, &archive->helper);
    return *argv;
}

void unpack_close(struct unpacking *archive)
{
    command_release(&archive->helper);
    stream_release(&archive->stream);
    buffer_release(&archive->packets);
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
    struct packet packet;

    if (!read_packet(archive, &packet, error))
        return false;
    bool is_item = packet.kind == PACKET_ITEM;
    struct span name = is_item ? span_after(packet.bytes, 1) : SPAN("");
    archive->entry = is_item ? (enum unpack_entry)packet.bytes.data[0] : UNPACK_END;
    archive->stream.ended = false;
    archive->name_text.size = 0;
    buffer_add(&archive->name_text, name.size > 0 ? name : inner_name(archive->file_name));
    archive->name = archive->name_text.size > 0 ? buffer_text(&archive->name_text) : NULL;
    archive->entries += archive->entry < UNPACK_END;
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
