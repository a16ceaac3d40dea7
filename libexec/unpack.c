/*
 * Reads an archive for mbox-put, as intake/unpack.h describes. It is a program of its own so that
 * only archives pay for loading libarchive, and so that a hostile one can crash nothing else.
 *
 * libarchive forgives much that intake must not: a tar that is cut between members, a zip with no
 * directory, bytes after the end. And with every format enabled it takes a CSV file for an mtree.
 */
#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "common/archive_checks.h"
#include "common/serve.h"
#include "format/filetype.h"
#include "intake/unpack.h"
#include "value/utf8.h"

static int64_t file_size;
static struct plain input;
static char block[STREAM_BLOCK];
static struct cpio_sums sums;
static struct error error;
static struct buffer finished; /* the last entry's name, until the next one begins */

static void begin_entry(enum unpack_entry kind, struct span name)
{
    serve_send(PACKET_ITEM, (struct span){&(char){(char)kind}, 1}, name);
}

/*
 * Sends some of an entry's data. Sending none ends the entry, so that later damage is not blamed on
 * it.
 */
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

/* Unless `ok`, reports `error` and exits. */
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

    /*
     * For a name in another encoding, libarchive only warns, and gives the name's bytes as they
     * are.
     */
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        check(plain_archive_error(archive, &error) ||
              (result == ARCHIVE_WARN && strstr(error.text, "convert")));
    return result != ARCHIVE_EOF;
}

/*
 * A file with hard links has its bytes under just one of its names: the first in a tar, and the
 * last in a new cpio.
 */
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

/* A zip's name that is not UTF-8 is in code page 437. The result lasts until the next call. */
static struct span name_of(struct archive *archive, struct archive_entry *entry)
{
    static struct buffer converted;
    struct span name = span_of(archive_entry_pathname(entry));

    if ((archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) != ARCHIVE_FORMAT_ZIP ||
        utf8_valid(name))
        return name;
    size_t room = 3 * name.size, left = name.size;
    char *from = (char *)name.data, *to = buffer_reserve(&converted, room);
    iconv_t converter = iconv_open("UTF-8", "CP437");
    check(((intptr_t)converter != -1 && iconv(converter, &from, &left, &to, &room) != (size_t)-1) ||
          error_system(&error, "code page 437"));
    iconv_close(converter);
    return (struct span){converted.data, 3 * name.size - room};
}

/* Gives the number of entries. */
static uint64_t emit_entries(struct archive *archive)
{
    uint64_t count = 0;

    for (struct archive_entry *entry; next_entry(archive, &entry);) {
        struct span name = name_of(archive, entry);
        enum unpack_entry kind = kind_of(entry);

        check_sound(name.size > 0, "a member has no name that can be read");
        finished.size = 0;
        begin_entry(kind, name);
        if (kind == UNPACK_MEMBER)
            emit_data(archive, entry);
        count++;
        check_sound(count != sums.first_wrong, "it fails its checksum");
        emit(SPAN(""));
        buffer_add(&finished, name);
    }
    return count;
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
    struct span part = read_plain();

    (void)archive, (void)context;
    cpio_sums_feed(&sums, part);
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

/* What the record at the end of a zip says. */
struct zip_end {
    int64_t end;      /* just after the record, less its comment; 0 if there is none */
    uint64_t entries; /* ZIP_MANY if there are more than it can say */
    bool displaced;   /* the zip does not count its offsets from the start of the file */
    bool followed;    /* something other than zeros comes after the zip */
};

enum { ZIP_MANY = 0xFFFF, EMPTY_ZIP = 22 };

static struct zip_end find_zip_end(void)
{
    enum { RECORD = 22, ENTRIES = 10, SIZE = 12, OFFSET = 16, COMMENT_SIZE = 20 };
    enum { LOCATOR = 20, LOCATOR_OFFSET = 8, RECORD_64 = 56 };
    int64_t from = MAX(file_size - STREAM_BLOCK, 0);
    struct span tail = read_file_at(from, STREAM_BLOCK);

    for (size_t end = tail.size; end >= RECORD; end--) {
        const char *record = tail.data + end - RECORD;
        size_t last = end + magic_number(record + COMMENT_SIZE, 2);
        if (memcmp(record, "PK\5\6", 4) != 0 || last > tail.size)
            continue;
        bool is_64 = end >= RECORD + LOCATOR && memcmp(record - LOCATOR, "PK\6\7", 4) == 0;
        uint64_t own_offset =
            is_64 ? magic_number(record - LOCATOR + LOCATOR_OFFSET, 8) + RECORD_64 + LOCATOR
                  : magic_number(record + OFFSET, 4) + magic_number(record + SIZE, 4);
        return (struct zip_end){
            from + (int64_t)end, magic_number(record + ENTRIES, 2),
            own_offset<(uint64_t)from + end - RECORD, plain_content_size(tail)> last};
    }
    return (struct zip_end){0};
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

static la_ssize_t read_indexed(struct archive *archive, void *position, const void **bytes)
{
    static char indexed[STREAM_BLOCK];
    int64_t *at = position, size = MAX(MIN(file_size - *at, (int64_t)sizeof indexed), 0);

    (void)archive;
    check(file_read_at(STDIN_FILENO, indexed, (size_t)size, *at) ||
          error_system(&error, "reading"));
    *at += size;
    *bytes = indexed;
    return size;
}

static la_int64_t seek_indexed(struct archive *archive, void *position, la_int64_t offset,
                               int whence)
{
    int64_t *at = position, from = whence == SEEK_SET ? 0 : whence == SEEK_END ? file_size : *at;

    (void)archive;
    return offset < -from || offset > file_size - from ? ARCHIVE_FATAL : (*at = from + offset);
}

/* Opens the archive so that libarchive sees only its first `file_size` bytes. */
static struct archive *open_indexed(int (*support)(struct archive *))
{
    static int64_t position;
    struct archive *archive = archive_read_new();

    position = 0;
    support(archive);
    archive_read_set_seek_callback(archive, seek_indexed);
    check(archive_read_open(archive, &position, NULL, read_indexed, NULL) == ARCHIVE_OK ||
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

/*
 * If the file does not start as a zip, it may still be one that follows a self-extracting program.
 */
static void unpack_zip(bool starts)
{
    struct zip_end zip = find_zip_end();

    if (!starts && (zip.end == 0 || zip.followed)) {
        begin_entry(UNPACK_DOCUMENT, SPAN(""));
        return;
    }
    check_sound(zip.end > 0, "it is cut short: the zip has no directory");
    check_sound(!zip.followed, STRAY_BYTES);
    check_sound(!starts || !zip.displaced, "it is two zips end to end, or has stray bytes inside");
    if (zip.entries == 0 && zip.end == EMPTY_ZIP)
        return;
    /*
     * libarchive does not find the zip's directory if a long comment follows it, so the comment is
     * hidden.
     */
    file_size = MIN(file_size, zip.end + 1);
    if (is_document()) {
        begin_entry(UNPACK_DOCUMENT, SPAN(""));
        return;
    }
    uint64_t count = emit_entries(open_indexed(archive_read_support_format_zip_seekable));
    check_sound(zip.entries == ZIP_MANY || count % (ZIP_MANY + 1) == zip.entries,
                "its directory lists members that cannot be found");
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
    if (packing == PACKING_ZIP || packing == PACKING_NONE) {
        unpack_zip(packing == PACKING_ZIP);
    } else if (packing == PACKING_7Z) {
        check_7z_end();
        emit_entries(open_indexed(archive_read_support_format_7zip));
    } else {
        unpack_stream();
    }
    finish(OUTCOME_OK);
}
