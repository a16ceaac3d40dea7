#include "admin/restore_read.h"

#include "admin/backup.h"
#include "base/file.h"
#include "base/limit.h"
#include "base/progress.h"
#include "intake/unpack.h"
#include "journal/dump.h"

#include <fcntl.h>
#include <inttypes.h>
#include <md5.h>
#include <sys/stat.h>
#include <unistd.h>

struct pass {
    const char *path;
    int fd;
    const struct backup_reader *reader;
    struct unpacking archive;
    MD5_CTX checksum;
    int64_t format;
    int64_t blob;
    struct buffer member;
    struct progress progress;
};

static bool damaged(const char *cause, struct error *error)
{
    return error_set(error, STATUS_MALFORMED, "%s", cause);
}

static bool next_bytes(struct pass *pass, struct span *bytes, struct error *error)
{
    if (!stream_next(&pass->archive.stream, bytes, error))
        return false;
    if (bytes->size > 0)
        MD5Update(&pass->checksum, (const uint8_t *)bytes->data, bytes->size);
    if (progress_add(&pass->progress, (int64_t)bytes->size))
        progress_show_file(&pass->progress, pass->path, pass->fd);
    return true;
}

/* Reads the member at hand, and keeps it if it has at most `most` bytes. */
static bool read_member(struct pass *pass, size_t most, struct error *error)
{
    struct span bytes;

    pass->member.size = 0;
    while (next_bytes(pass, &bytes, error)) {
        if (bytes.size == 0)
            return true;
        if (pass->member.size + bytes.size <= most)
            buffer_add(&pass->member, bytes);
    }
    return false;
}

/* Goes to the next member, whose name is empty at the end. */
static bool next_member(struct pass *pass, struct span *name, struct error *error)
{
    if (!unpack_next(&pass->archive, error))
        return false;
    *name = span_of(pass->archive.entry == UNPACK_MEMBER ? pass->archive.name : NULL);
    if (name->size > 0 && !span_is(*name, BACKUP_CHECKSUM))
        MD5Update(&pass->checksum, (const uint8_t *)name->data, name->size);
    return true;
}

static bool read_stamp(struct pass *pass, struct error *error)
{
    struct span name, line = {0};

    if (!next_member(pass, &name, error))
        return error_context(error, "not a sagabox backup, or a damaged one");
    if (span_is(name, BACKUP_STAMP) && read_member(pass, STREAM_BLOCK, error))
        line = buffer_span(&pass->member);
    line = span_cut(&line, '\n');
    if (!span_starts(line, SPAN(BACKUP_STAMP_LINE)) ||
        !span_to_count(span_after(line, strlen(BACKUP_STAMP_LINE)), &pass->format))
        return damaged("not a sagabox backup, or a damaged one", error);
    return (pass->format >= 1 && pass->format <= BOX_FORMAT) ||
           error_set(error, STATUS_MALFORMED,
                     "has format %" PRId64
                     ", and this sagabox reads up to format %d; upgrade sagabox",
                     pass->format, BOX_FORMAT);
}

static bool read_rows(struct pass *pass, struct error *error)
{
    const struct backup_reader *reader = pass->reader;

    return read_member(pass, reader->rows ? SIZE_MAX : 0, error) &&
           (!reader->rows ||
            reader->rows(reader->context, pass->format, buffer_span(&pass->member), error));
}

static bool read_piece(struct pass *pass, struct span name, struct error *error)
{
    const struct backup_reader *reader = pass->reader;
    struct span bytes;
    int64_t number;

    if (!span_to_count(span_cut(&name, '.'), &number) || number == 0 ||
        (number != pass->blob && number != pass->blob + 1))
        return damaged("a blob is missing", error);
    pass->blob = number;
    do {
        if (!next_bytes(pass, &bytes, error) ||
            (reader->blob && !reader->blob(reader->context, number, bytes, error)))
            return false;
    } while (bytes.size > 0);
    return true;
}

static bool read_members(struct pass *pass, struct error *error)
{
    char digits[MD5_DIGEST_STRING_LENGTH];
    struct span name;
    bool ok;

    while ((ok = next_member(pass, &name, error)) && span_starts(name, SPAN(BACKUP_ROWS)))
        if (!read_rows(pass, error))
            return false;
    for (; ok && span_starts(name, SPAN(BACKUP_BLOBS)); ok = next_member(pass, &name, error))
        if (!read_piece(pass, span_after(name, strlen(BACKUP_BLOBS)), error))
            return false;
    if (!ok)
        return false;
    if (!span_is(name, BACKUP_CHECKSUM))
        return damaged("it is cut short, or its members are out of order", error);
    MD5End(&pass->checksum, digits);
    return read_member(pass, sizeof digits, error) &&
           (span_is(buffer_span(&pass->member), digits) ||
            damaged("its checksum does not match", error)) &&
           unpack_next(&pass->archive, error) &&
           (pass->archive.entry == UNPACK_END || damaged("something follows its end", error));
}

static bool read_archive(struct pass *pass, struct error *error)
{
    struct supervisor supervisor = {0};

    if (!unpack_start(&pass->archive, &supervisor, pass->fd, pass->path, error))
        return false;
    MD5Init(&pass->checksum);
    bool stamped = read_stamp(pass, error), ok = stamped && read_members(pass, error);
    if (stamped && !ok && error->status == STATUS_MALFORMED)
        error_add_context(error, "the backup is damaged");
    progress_clear(&pass->progress);
    buffer_release(&pass->member);
    unpack_close(&pass->archive);
    supervisor_release(&supervisor);
    return ok || error_context(error, "%s", pass->path);
}

bool restore_read(const char *path, const struct backup_reader *reader, struct error *error)
{
    struct pass pass = {path, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), reader,
                        .progress = progress_begin(PROGRESS_BYTES)};
    struct stat status;

    if (pass.fd < 0 || fstat(pass.fd, &status) != 0) {
        file_close(&pass.fd);
        return error_system(error, "%s", path);
    }
    /* A backup is as large as its box, which those limits never bounded. */
    limit_lift(LIMIT_UNPACKED);
    limit_lift(LIMIT_MEMBERS);
    bool ok = S_ISREG(status.st_mode)
                  ? read_archive(&pass, error)
                  : error_set(error, STATUS_USAGE, "%s: is not a regular file", path);
    file_close(&pass.fd);
    return ok;
}
