/*
 * Reads an archive for mbox-put, as intake/frame.h describes. It is a program of its own so that
 * only archives pay for loading libarchive, and so that a hostile one can crash nothing else.
 *
 * libarchive forgives much that intake must not: a wrong gzip checksum, a tar that is cut between
 * members, bytes after the end. So decompressing and unpacking are two steps, each checked here.
 */
#include "base/file.h"
#include "base/memory.h"
#include "intake/frame.h"
#include "intake/magic.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK = 1 << 17, TAR_BLOCK = 512 };

static int64_t file_size;

/* The file's bytes, decompressed if need be. */
static struct {
    enum packing packing;
    struct archive *filter; /* bzip2, xz and zstd */
    z_stream gzip;
    bool inside_gzip;
    unsigned char compressed[BLOCK];
    char block[BLOCK];
    size_t unread;       /* how much of `block` was read ahead */
    int64_t size;        /* so far */
    int64_t content_end; /* just after the last byte that is not zero */
    char fault[200];
    enum frame_kind fault_kind;
} plain;

/* The name of the last member that was read to its end, while no other has begun. */
static struct buffer finished;

static void emit(enum frame_kind kind, struct span bytes)
{
    struct frame frame = {kind, (uint32_t)bytes.size};

    fwrite(&frame, sizeof frame, 1, stdout);
    if (bytes.size > 0)
        fwrite(bytes.data, 1, bytes.size, stdout);
    if (kind >= FRAME_END)
        fflush(stdout);
    if (kind >= FRAME_END || ferror(stdout))
        _exit(ferror(stdout) ? STATUS_IO : STATUS_OK);
}

static _Noreturn void stop(enum frame_kind kind, const char *cause)
{
    struct buffer text = {0};

    if (finished.size > 0)
        buffer_printf(&text, "after member %s: ", buffer_text(&finished));
    buffer_add_text(&text, cause);
    emit(kind, buffer_span(&text));
    _exit(STATUS_IO);
}

static enum frame_kind blame(struct archive *archive)
{
    int number = archive_errno(archive);

    return number == ENOMEM || number == EIO ? FRAME_FAILURE : FRAME_DAMAGE;
}

static const char *cause_of(struct archive *archive)
{
    const char *cause = archive_error_string(archive);

    return cause ? cause : "it is damaged or cut short";
}

/* A fault waits until the bytes before it are used up, so that the right member is named. */
static size_t note_fault(enum frame_kind kind, const char *cause)
{
    plain.fault_kind = kind;
    snprintf(plain.fault, sizeof plain.fault, "%s", cause);
    return 0;
}

static size_t read_file(void *to, size_t size)
{
    ssize_t count = read(STDIN_FILENO, to, size);

    if (count < 0)
        stop(FRAME_FAILURE, strerror(errno));
    return (size_t)count;
}

/* Members of a gzip may follow each other, and zeros may pad it. */
static size_t read_gzip(char *to, size_t size)
{
    z_stream *gzip = &plain.gzip;

    gzip->next_out = (Bytef *)to;
    gzip->avail_out = (uInt)size;
    while (gzip->avail_out == size && !plain.fault[0]) {
        if (gzip->avail_in == 0) {
            gzip->next_in = plain.compressed;
            gzip->avail_in = (uInt)read_file(plain.compressed, BLOCK);
        }
        if (!plain.inside_gzip && gzip->avail_in == 0)
            break;
        if (!plain.inside_gzip && *gzip->next_in == 0) {
            gzip->next_in++;
            gzip->avail_in--;
            continue;
        }
        if (!plain.inside_gzip && *gzip->next_in != 0x1F)
            return note_fault(FRAME_DAMAGE, "there are stray bytes after its end");
        int result = inflate(gzip, Z_NO_FLUSH);
        plain.inside_gzip = result != Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(gzip);
        else if (result == Z_MEM_ERROR)
            stop(FRAME_FAILURE, strerror(ENOMEM));
        else if (result != Z_OK)
            note_fault(FRAME_DAMAGE, result == Z_BUF_ERROR ? "the gzip data is cut short"
                                                           : "the gzip data fails its checksum");
    }
    return size - gzip->avail_out;
}

static size_t read_filter(char *to, size_t size)
{
    la_ssize_t count = archive_read_data(plain.filter, to, size);

    if (count < 0)
        return note_fault(blame(plain.filter), cause_of(plain.filter));
    if (count == 0 && archive_filter_bytes(plain.filter, -1) < file_size)
        return note_fault(FRAME_DAMAGE, "there are stray bytes after its end");
    return (size_t)count;
}

/* The next block, which is empty at the end. */
static struct span read_plain(void)
{
    size_t size = plain.unread;

    plain.unread = 0;
    if (size > 0)
        return (struct span){plain.block, size};
    for (size_t count = 1; count > 0 && size < MAGIC_SIZE && !plain.fault[0]; size += count)
        count = plain.packing == PACKING_GZIP ? read_gzip(plain.block + size, BLOCK - size)
                : plain.filter                ? read_filter(plain.block + size, BLOCK - size)
                                              : read_file(plain.block + size, BLOCK - size);
    if (size == 0 && plain.fault[0])
        stop(plain.fault_kind, plain.fault);
    size_t content = size;
    while (content > 0 && plain.block[content - 1] == 0)
        content--;
    if (content > 0)
        plain.content_end = plain.size + (int64_t)content;
    plain.size += (int64_t)size;
    return (struct span){plain.block, size};
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
    struct span block = read_plain();

    (void)archive, (void)context;
    *bytes = block.data;
    return (la_ssize_t)block.size;
}

static bool next_entry(struct archive *archive, struct archive_entry **entry)
{
    int result = archive_read_next_header(archive, entry);

    /* A name in another encoding is only a warning, and comes as the bytes that it is. */
    if (result == ARCHIVE_WARN && strstr(cause_of(archive), "convert"))
        return true;
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        stop(blame(archive), cause_of(archive));
    return result == ARCHIVE_OK;
}

static void emit_members(struct archive *archive)
{
    static char block[BLOCK];

    for (struct archive_entry *entry; next_entry(archive, &entry);) {
        struct span name = span_of(archive_entry_pathname(entry));
        bool linked = archive_entry_hardlink(entry) && archive_entry_size(entry) == 0;
        la_ssize_t count;

        if (name.size == 0)
            stop(FRAME_DAMAGE, "a member has no name that can be read");
        if (linked || archive_entry_filetype(entry) != AE_IFREG) {
            emit(archive_entry_filetype(entry) == AE_IFDIR ? FRAME_FOLDER : FRAME_SPECIAL, name);
        } else {
            finished.size = 0;
            emit(FRAME_MEMBER, name);
            while ((count = archive_read_data(archive, block, sizeof block)) > 0)
                emit(FRAME_DATA, (struct span){block, (size_t)count});
            if (count < 0)
                stop(blame(archive), cause_of(archive));
        }
        emit(FRAME_CHECKED, (struct span){0});
        finished.size = 0;
        buffer_add(&finished, name);
    }
}

static void unpack_sequence(enum packing packing)
{
    struct archive *archive = archive_read_new();

    if (packing == PACKING_TAR)
        archive_read_support_format_tar(archive);
    else
        archive_read_support_format_cpio(archive);
    if (archive_read_open(archive, NULL, NULL, feed_archive, NULL) != ARCHIVE_OK)
        stop(blame(archive), cause_of(archive));
    emit_members(archive);
    int64_t end = archive_filter_bytes(archive, 0);
    if (packing == PACKING_TAR && end - archive_read_header_position(archive) < TAR_BLOCK)
        stop(FRAME_DAMAGE, "it is cut short: the tar has no end mark");
    while (plain.content_end <= end && read_plain().size > 0)
        continue;
    if (plain.content_end > end)
        stop(FRAME_DAMAGE, "there are stray bytes after its end");
}

/* Only the one filter is enabled, so that it is never applied to something else inside. */
static void open_filter(void)
{
    struct archive *filter = plain.filter = archive_read_new();
    struct archive_entry *entry;
    int support = plain.packing == PACKING_BZIP2 ? archive_read_support_filter_bzip2(filter)
                  : plain.packing == PACKING_XZ  ? archive_read_support_filter_xz(filter)
                                                 : archive_read_support_filter_zstd(filter);

    if (support != ARCHIVE_OK)
        stop(FRAME_FAILURE, "libarchive was built without this kind of compression");
    archive_read_support_format_raw(filter);
    archive_read_support_format_empty(filter);
    if (archive_read_open_fd(filter, STDIN_FILENO, BLOCK) != ARCHIVE_OK)
        stop(blame(filter), cause_of(filter));
    if (archive_filter_count(filter) < 2)
        stop(FRAME_DAMAGE, "it is damaged or cut short");
    if (!next_entry(filter, &entry)) {
        emit(FRAME_MEMBER, (struct span){0});
        emit(FRAME_END, (struct span){0});
    }
}

static void unpack_stream(enum packing packing)
{
    plain.packing = packing;
    if (packing == PACKING_GZIP && inflateInit2(&plain.gzip, 16 + MAX_WBITS) != Z_OK)
        stop(FRAME_FAILURE, strerror(ENOMEM));
    if (packing > PACKING_GZIP)
        open_filter();
    struct span block = read_plain();
    enum packing inner = magic_packing(block);
    if (inner == PACKING_TAR || inner == PACKING_CPIO) {
        plain.unread = block.size;
        unpack_sequence(inner);
        return;
    }
    emit(FRAME_MEMBER, (struct span){0});
    for (; block.size > 0; block = read_plain())
        emit(FRAME_DATA, block);
}

static struct span read_part(char *to, int64_t offset, int64_t size)
{
    if (!file_read_at(STDIN_FILENO, to, (size_t)size, offset))
        stop(FRAME_FAILURE, strerror(errno));
    return (struct span){to, (size_t)size};
}

/* A zip ends with a record and a comment; zeros may pad it. */
static void check_zip_end(void)
{
    enum { RECORD = 22, COMMENT_SIZE = 20 };
    int64_t size = MIN(file_size, (int64_t)BLOCK);
    struct span tail = read_part(plain.block, file_size - size, size);
    size_t content = tail.size;

    while (content > 0 && tail.data[content - 1] == 0)
        content--;
    for (size_t end = tail.size; end >= RECORD; end--) {
        const char *record = tail.data + end - RECORD;
        size_t last = end + magic_number(record + COMMENT_SIZE, 2);
        if (memcmp(record, "PK\5\6", 4) != 0 || last > tail.size)
            continue;
        if (last < content)
            stop(FRAME_DAMAGE, "there are stray bytes after its end");
        return;
    }
    stop(FRAME_DAMAGE, "it is cut short: the zip has no directory");
}

/* A 7z starts by saying where its directory is, and that is the last thing in it. */
static void check_7z_end(void)
{
    enum { HEADER = 32, OFFSET = 12, SIZE = 20 };
    const char *header = plain.block;

    read_part(plain.block, 0, MIN(file_size, (int64_t)HEADER));
    uint64_t end = HEADER + magic_number(header + OFFSET, 8) + magic_number(header + SIZE, 8);
    if (end > (uint64_t)file_size)
        stop(FRAME_DAMAGE, "it is cut short: the 7z has no directory");
    while (read_plain().size > 0)
        continue;
    if ((uint64_t)plain.content_end > end)
        stop(FRAME_DAMAGE, "there are stray bytes after its end");
}

static struct archive *open_indexed(enum packing packing)
{
    struct archive *archive = archive_read_new();

    if (packing == PACKING_ZIP)
        archive_read_support_format_zip_seekable(archive);
    else
        archive_read_support_format_7zip(archive);
    if (lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
        stop(FRAME_FAILURE, strerror(errno));
    if (archive_read_open_fd(archive, STDIN_FILENO, BLOCK) != ARCHIVE_OK)
        stop(blame(archive), cause_of(archive));
    return archive;
}

/* Office files have a list of content types; OpenDocument and EPUB start with their media type. */
static bool is_document(void)
{
    struct archive *archive = open_indexed(PACKING_ZIP);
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
    static char output[BLOCK];
    struct stat status;

    /* In the C locale, which is cron's, libarchive loses names that are not ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    setvbuf(stdout, output, _IOFBF, sizeof output);
    if (fstat(STDIN_FILENO, &status) < 0)
        stop(FRAME_FAILURE, strerror(errno));
    file_size = status.st_size;
    enum packing packing =
        magic_packing(read_part(plain.block, 0, MIN(file_size, (int64_t)MAGIC_SIZE)));
    if (packing == PACKING_ZIP) {
        check_zip_end();
        if (is_document())
            emit(FRAME_DOCUMENT, (struct span){0});
        emit_members(open_indexed(packing));
    } else if (packing == PACKING_7Z) {
        check_7z_end();
        emit_members(open_indexed(packing));
    } else {
        unpack_stream(packing);
    }
    emit(FRAME_END, (struct span){0});
}
