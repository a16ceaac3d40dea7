/*
 * Reads an archive for mbox-put, as intake/unpack.h describes. It is a program of its own so that
 * only archives pay for loading libarchive, and so that a hostile one can crash nothing else.
 *
 * libarchive forgives much that intake must not: a tar that is cut between members, a zip with no
 * directory, bytes after the end. And with every format enabled it takes a CSV file for an mtree.
 */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "common/serve.h"
#include "format/filetype.h"
#include "intake/unpack.h"

#define STRAY_BYTES "there are stray bytes after its end"

/*
 * A file's bytes, decompressed if need be. This checks what libarchive does not: gzip's checksum,
 * and that nothing follows the compressed data.
 */
struct plain {
    struct stream stream;
    int64_t size;        /* so far */
    int64_t content_end; /* just after the last byte so far that is not zero */
    struct file_stream file;
    int64_t file_size;
    enum packing packing;
    struct archive *filter;
    z_stream gzip;
    bool inside_gzip;
};

/* Fills in libarchive's last error, which is damage unless the system caused it. Returns false. */
static bool plain_archive_error(struct archive *archive, struct error *error)
{
    const char *cause = archive_error_string(archive);
    int number = archive_errno(archive);

    return error_set(error, number == ENOMEM || number == EIO ? STATUS_IO : STATUS_MALFORMED, "%s",
                     cause ? cause : "it is damaged or cut short");
}

/* How many bytes there are up to the last that is not zero. */
static size_t plain_content_size(struct span bytes)
{
    while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    return bytes.size;
}

static bool inflate_some(struct plain *plain, struct span from, struct error *error)
{
    struct buffer *to = &plain->stream.buffer;
    z_stream *gzip = &plain->gzip;

    gzip->next_in = (Bytef *)from.data;
    gzip->avail_in = (uInt)from.size;
    gzip->next_out = (Bytef *)buffer_reserve(to, STREAM_BLOCK);
    gzip->avail_out = STREAM_BLOCK;
    int result = inflate(gzip, Z_NO_FLUSH);
    stream_take(&plain->file.stream, from.size - gzip->avail_in);
    to->size += STREAM_BLOCK - gzip->avail_out;
    plain->inside_gzip = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    /* A fault comes again on the next call. By then, the member that it is in has been named. */
    if (result == Z_OK || result == Z_STREAM_END || gzip->avail_out < STREAM_BLOCK)
        return true;
    if (result == Z_MEM_ERROR)
        return error_set(error, STATUS_IO, "%s", strerror(ENOMEM));
    return error_set(error, STATUS_MALFORMED, "the gzip data is %s",
                     result == Z_BUF_ERROR ? "cut short" : "corrupt, or fails its checksum");
}

/* One gzip may follow another, and zeros may pad them. */
static bool read_gzip(struct plain *plain, struct error *error)
{
    struct stream *file = &plain->file.stream;

    if (!stream_want(file, 1, error))
        return false;
    struct span from = stream_rest(file);
    if (plain->inside_gzip || span_starts(from, SPAN("\x1F")))
        return inflate_some(plain, from, error);
    plain->stream.ended = from.size == 0;
    stream_take(file, from.size);
    return plain_content_size(from) == 0 || error_set(error, STATUS_MALFORMED, STRAY_BYTES);
}

static bool read_filter(struct plain *plain, struct error *error)
{
    struct buffer *to = &plain->stream.buffer;
    la_ssize_t count =
        archive_read_data(plain->filter, buffer_reserve(to, STREAM_BLOCK), STREAM_BLOCK);

    if (count < 0)
        return plain_archive_error(plain->filter, error);
    to->size += (size_t)count;
    plain->stream.ended = count == 0;
    return count > 0 || archive_filter_bytes(plain->filter, -1) >= plain->file_size ||
           error_set(error, STATUS_MALFORMED, STRAY_BYTES);
}

static bool read_as_it_is(struct plain *plain, struct error *error)
{
    ssize_t count = file_read_some(plain->file.fd, &plain->stream.buffer, STREAM_BLOCK);

    plain->stream.ended = count == 0;
    return count >= 0 || error_system(error, "cannot read it");
}

static bool read_more(struct stream *stream, struct error *error)
{
    struct plain *plain = (struct plain *)stream;
    size_t before = stream->buffer.size;

    if (!(plain->packing == PACKING_GZIP ? read_gzip
          : plain->filter                ? read_filter
                                         : read_as_it_is)(plain, error))
        return false;
    struct span added = span_after(buffer_span(&stream->buffer), before);
    size_t content = plain_content_size(added);
    if (content > 0)
        plain->content_end = plain->size + (int64_t)content;
    plain->size += (int64_t)added.size;
    return true;
}

/* Filters are enabled by name, since some of the others would run outside programs. */
static bool open_filter(struct plain *plain, int (*support)(struct archive *), struct error *error)
{
    struct archive *filter = plain->filter = archive_read_new();
    struct archive_entry *entry;

    if (support(filter) != ARCHIVE_OK)
        return error_set(error, STATUS_IO, "libarchive was built without this compression");
    archive_read_support_format_raw(filter);
    archive_read_support_format_empty(filter);
    if (archive_read_open_fd(filter, plain->file.fd, STREAM_BLOCK) != ARCHIVE_OK)
        return plain_archive_error(filter, error);
    /* The raw format accepts anything, what the filter would not touch included. */
    if (archive_filter_count(filter) < 2)
        return plain_archive_error(filter, error);
    int result = archive_read_next_header(filter, &entry);
    plain->stream.ended = result == ARCHIVE_EOF;
    return result == ARCHIVE_OK || result == ARCHIVE_EOF || plain_archive_error(filter, error);
}

static bool plain_open(struct plain *plain, int fd, int64_t size, enum packing packing,
                       struct error *error)
{
    *plain = (struct plain){.stream.more = read_more,
                            .file = stream_of_file(fd),
                            .file_size = size,
                            .packing = packing};
    switch (packing) {
    case PACKING_GZIP:
        return inflateInit2(&plain->gzip, 16 + MAX_WBITS) == Z_OK ||
               error_set(error, STATUS_IO, "%s", strerror(ENOMEM));
    case PACKING_BZIP2:
        return open_filter(plain, archive_read_support_filter_bzip2, error);
    case PACKING_XZ:
        return open_filter(plain, archive_read_support_filter_xz, error);
    case PACKING_ZSTD:
        return open_filter(plain, archive_read_support_filter_zstd, error);
    default:
        return true;
    }
}

/* Reads on to the end, and fails if anything but zeros follows the first `size` bytes. */
static bool plain_check_end(struct plain *plain, int64_t size, struct error *error)
{
    struct span part;

    while (plain->content_end <= size && !plain->stream.ended)
        if (!stream_next(&plain->stream, &part, error))
            return false;
    return plain->content_end <= size || error_set(error, STATUS_MALFORMED, STRAY_BYTES);
}

static int64_t file_size;
static struct plain input;
static char block[STREAM_BLOCK];
static struct error error;
static struct buffer finished; /* the last entry's name, until the next one begins */

static void begin_entry(enum unpack_entry kind, struct span name)
{
    serve_send(PACKET_ITEM, (struct span){&(char){(char)kind}, 1}, name);
}

/* No bytes mean that the entry is over, so that later damage is not its own. */
static void emit(struct span bytes)
{
    serve_send(PACKET_DATA, bytes, SPAN(""));
}

static _Noreturn void finish(enum outcome_kind kind)
{
    serve_reply(SPAN(""), &(struct outcome){kind, .reason = span_of(error.text)});
    serve_flush();
    _exit(STATUS_OK);
}

/* Ends with `error`, unless all is well. */
static void check(bool ok)
{
    if (ok)
        return;
    if (finished.size > 0)
        error_add_context(&error, "after member %s", buffer_text(&finished));
    finish(error.status == STATUS_MALFORMED ? OUTCOME_BAD : OUTCOME_FAILED);
}

static void check_sound(bool ok, const char *damage)
{
    check(ok || error_set(&error, STATUS_MALFORMED, "%s", damage));
}

static struct span read_plain(void)
{
    struct span part = {0};

    check(stream_next(&input.stream, &part, &error));
    return part;
}

static struct span read_file_at(int64_t offset, int64_t most)
{
    size_t size = (size_t)MIN(most, file_size - offset);

    check(file_read_at(STDIN_FILENO, block, size, offset) || error_system(&error, "reading"));
    return (struct span){block, size};
}

static bool next_entry(struct archive *archive, struct archive_entry **entry)
{
    int result = archive_read_next_header(archive, entry);

    /* A name in another encoding is only a warning, and comes as the bytes that it is. */
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        check(plain_archive_error(archive, &error) ||
              (result == ARCHIVE_WARN && strstr(error.text, "convert")));
    return result != ARCHIVE_EOF;
}

/* A file's bytes go with just one of its names: in a tar the first, in a new cpio the last. */
static enum unpack_entry kind_of(struct archive_entry *entry)
{
    bool linked = archive_entry_hardlink(entry) || archive_entry_nlink(entry) > 1;

    if (archive_entry_filetype(entry) == AE_IFDIR)
        return UNPACK_FOLDER;
    if (archive_entry_filetype(entry) != AE_IFREG || (linked && archive_entry_size(entry) == 0))
        return UNPACK_SPECIAL;
    return UNPACK_MEMBER;
}

static void emit_data(struct archive *archive, struct archive_entry *entry)
{
    int64_t left = archive_entry_size(entry);
    la_ssize_t count;

    for (; (count = archive_read_data(archive, block, sizeof block)) > 0; left -= count)
        emit((struct span){block, (size_t)count});
    check(count == 0 || plain_archive_error(archive, &error));
    if (left <= 0)
        return;
    /* libarchive gives nothing for a sparse file that is all hole. */
    check_sound((archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR,
                "it is shorter than its header says");
    memset(block, 0, sizeof block);
    for (; left > 0; left -= STREAM_BLOCK)
        emit((struct span){block, (size_t)MIN(left, (int64_t)STREAM_BLOCK)});
}

static void emit_entries(struct archive *archive)
{
    for (struct archive_entry *entry; next_entry(archive, &entry);) {
        struct span name = span_of(archive_entry_pathname(entry));
        enum unpack_entry kind = kind_of(entry);

        check_sound(name.size > 0, "a member has no name that can be read");
        finished.size = 0;
        begin_entry(kind, name);
        if (kind == UNPACK_MEMBER)
            emit_data(archive, entry);
        emit(SPAN(""));
        buffer_add(&finished, name);
    }
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
    struct span part = read_plain();

    (void)archive, (void)context;
    *bytes = part.data;
    return (la_ssize_t)part.size;
}

static void unpack_sequence(enum packing packing)
{
    struct archive *archive = archive_read_new();

    (packing == PACKING_TAR ? archive_read_support_format_tar
                            : archive_read_support_format_cpio)(archive);
    check(archive_read_open(archive, NULL, NULL, feed_archive, NULL) == ARCHIVE_OK ||
          plain_archive_error(archive, &error));
    emit_entries(archive);
    int64_t end = archive_filter_bytes(archive, 0);
    check_sound(packing != PACKING_TAR || end > archive_read_header_position(archive),
                "it is cut short: the tar has no end mark");
    check(plain_check_end(&input, end, &error));
}

static void unpack_stream(void)
{
    check(stream_want(&input.stream, MAGIC_SIZE, &error));
    enum packing inner = magic_packing(stream_rest(&input.stream));
    if (inner == PACKING_TAR || inner == PACKING_CPIO) {
        unpack_sequence(inner);
        return;
    }
    begin_entry(UNPACK_MEMBER, SPAN(""));
    for (struct span part; (part = read_plain()).size > 0;)
        emit(part);
    emit(SPAN(""));
}

/* A zip ends with a record and a comment; zeros may pad it. */
static void check_zip_end(void)
{
    enum { RECORD = 22, COMMENT_SIZE = 20 };
    struct span tail = read_file_at(MAX(file_size - STREAM_BLOCK, 0), STREAM_BLOCK);

    for (size_t end = tail.size; end >= RECORD; end--) {
        const char *record = tail.data + end - RECORD;
        size_t last = end + magic_number(record + COMMENT_SIZE, 2);
        if (memcmp(record, "PK\5\6", 4) == 0 && last <= tail.size) {
            check_sound(plain_content_size(tail) <= last, STRAY_BYTES);
            return;
        }
    }
    check_sound(false, "it is cut short: the zip has no directory");
}

/* A 7z starts by saying where its directory is, and that is the last thing in it. */
static void check_7z_end(void)
{
    enum { HEADER = 32, OFFSET = 12, SIZE = 20 };
    const char *header = read_file_at(0, HEADER).data;
    uint64_t end = HEADER + magic_number(header + OFFSET, 8) + magic_number(header + SIZE, 8);

    check_sound(end <= (uint64_t)file_size, "it is cut short: the 7z has no directory");
    check(plain_check_end(&input, (int64_t)end, &error));
}

static struct archive *open_indexed(int (*support)(struct archive *))
{
    struct archive *archive = archive_read_new();

    support(archive);
    check(lseek(STDIN_FILENO, 0, SEEK_SET) == 0 || error_system(&error, "seeking"));
    check(archive_read_open_fd(archive, STDIN_FILENO, STREAM_BLOCK) == ARCHIVE_OK ||
          plain_archive_error(archive, &error));
    return archive;
}

/* Office files have a list of content types; OpenDocument and EPUB start with their media type. */
static bool is_document(void)
{
    struct archive *archive = open_indexed(archive_read_support_format_zip_seekable);
    struct archive_entry *entry;
    bool found = false;

    for (bool first = true; !found && archive_read_next_header(archive, &entry) == ARCHIVE_OK;
         first = false) {
        struct span name = span_of(archive_entry_pathname(entry));
        found = span_is(name, "[Content_Types].xml") || (first && span_is(name, "mimetype"));
    }
    archive_read_free(archive);
    return found;
}

int main(void)
{
    struct stat status = {0};

    /* In the C locale, which is cron's, libarchive loses names that are not ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    check(fstat(STDIN_FILENO, &status) == 0 || error_system(&error, "stdin"));
    file_size = status.st_size;
    enum packing packing = magic_packing(read_file_at(0, MAGIC_SIZE));
    check(plain_open(&input, STDIN_FILENO, file_size, packing, &error));
    if (packing == PACKING_ZIP) {
        check_zip_end();
        if (is_document())
            begin_entry(UNPACK_DOCUMENT, SPAN(""));
        else
            emit_entries(open_indexed(archive_read_support_format_zip_seekable));
    } else if (packing == PACKING_7Z) {
        check_7z_end();
        emit_entries(open_indexed(archive_read_support_format_7zip));
    } else {
        unpack_stream();
    }
    finish(OUTCOME_OK);
}
