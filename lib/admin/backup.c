/*
 * Writing and reading backups. One is an archive of these members, in this order:
 *
 *     sagabox-backup   a line that gives the format
 *     rows/N.TABLE     the parts of a dump (journal/dump.h)
 *     blobs/B.N        pieces of the dump's blob number B
 *     checksum         the MD5 of the names and bytes of all the others, against damage
 */
#include <fcntl.h>
#include <inttypes.h>
#include <md5.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/file.h"
#include "base/limit.h"
#include "base/pack.h"
#include "base/progress.h"
#include "base/spill.h"
#include "intake/unpack.h"
#include "journal/dump.h"
#include "process/packer.h"
#include "publish/slice.h"

#define BACKUP_STAMP "sagabox-backup"
#define BACKUP_STAMP_LINE "sagabox backup, format "
#define BACKUP_ROWS "rows/"
#define BACKUP_BLOBS "blobs/"
#define BACKUP_CHECKSUM "checksum"

struct backup {
    struct journal *journal;
    struct bundle bundle;
    MD5_CTX checksum;
    int64_t members;
    struct spill pieces; /* of blobs, which are copied once the snapshot has been let go */
    int64_t pieces_size;
    bool has_loss;
    bool has_waited;
    struct progress progress;
    struct buffer scratch;
    struct error *error;
};

static bool add_member(struct backup *backup, struct buffer *name, const struct body *body)
{
    struct packer *packer = &backup->bundle.packer;
    bool ok = packer_begin(packer, buffer_span(name), body->size, clock_now(), backup->error);
    struct span part;

    MD5Update(&backup->checksum, (const uint8_t *)name->data, name->size);
    buffer_release(name);
    backup->members++;
    for (int64_t from = 0; ok && from < body->size; from += (int64_t)part.size) {
        if (!body_part(body, from, &backup->scratch, &part, backup->error))
            return false;
        MD5Update(&backup->checksum, (const uint8_t *)part.data, part.size);
        ok = packer_write(packer, part, backup->error);
        if (progress_add(&backup->progress, (int64_t)part.size))
            progress_show(&backup->progress, backup->bundle.path);
    }
    return ok;
}

static bool add_stamp(struct backup *backup)
{
    struct buffer name = {0}, line = {0};

    buffer_add_text(&name, BACKUP_STAMP);
    buffer_printf(&line, BACKUP_STAMP_LINE "%d\n", BOX_FORMAT);
    struct body body = body_of(buffer_span(&line));
    bool ok = add_member(backup, &name, &body);
    buffer_release(&line);
    return ok;
}

static bool add_part(void *context, const char *table, struct span part)
{
    struct backup *backup = context;
    struct body body = body_of(part);
    struct buffer name = {0};

    buffer_printf(&name, BACKUP_ROWS "%06" PRId64 ".%s", backup->members, table);
    return add_member(backup, &name, &body);
}

static bool note_piece(void *context, int64_t number, const struct body *bodies)
{
    struct backup *backup = context;

    backup->scratch.size = 0;
    pack_number(&backup->scratch, number);
    pack_number(&backup->scratch, bodies->blob);
    pack_number(&backup->scratch, bodies->offset);
    pack_number(&backup->scratch, bodies->size);
    backup->pieces_size += bodies->size;
    backup->progress.total += bodies->size;
    return spill_add_record(&backup->pieces, buffer_span(&backup->scratch), backup->error);
}

/*
 * Lost bytes are written as zeros. Those fail their checksums in the restored box, so the bodies
 * count as lost there too.
 */
static bool read_or_zero(const struct body *body, int64_t from, char *to, size_t size,
                         struct error *error)
{
    struct backup *backup = body->store;
    struct body stored = blob_body(backup->journal, body->blob, body->offset, body->size);

    memset(to, 0, size);
    if (stored.read(&stored, from, to, size, error))
        return true;
    backup->has_loss = error->status == STATUS_ATTENTION;
    return backup->has_loss;
}

static bool add_pieces(struct backup *backup)
{
    backup->progress.total = backup->progress.done + backup->pieces_size;
    for (int64_t next = 0; next < spill_size(&backup->pieces);) {
        struct unpacker from = {0};
        struct buffer name = {0};
        if (!spill_read_record(&backup->pieces, &next, &backup->scratch, &from.rest, backup->error))
            return false;
        int64_t number = unpack_number(&from), blob = unpack_number(&from);
        int64_t offset = unpack_number(&from), size = unpack_number(&from);
        struct body bodies = {size, NULL, read_or_zero, backup, blob, .offset = offset};
        buffer_printf(&name, BACKUP_BLOBS "%" PRId64 ".%06" PRId64, number, backup->members);
        if (!add_member(backup, &name, &bodies))
            return false;
    }
    return true;
}

static bool await_changes(void *context)
{
    enum { LOOK_AGAIN = 20 };
    struct backup *backup = context;

    if (!backup->has_waited)
        error_notice("the backup waits until a large put or declaration is complete");
    backup->has_waited = true;
    if (!slices_finish_telling(backup->journal, SLICES_EVERY_QUEUE) &&
        !journal_check_room(backup->journal, 0, backup->error))
        return false;
    poll(NULL, 0, LOOK_AGAIN);
    return true;
}

static bool add_checksum(struct backup *backup)
{
    char digits[MD5_DIGEST_STRING_LENGTH];

    return packer_add(&backup->bundle.packer, SPAN(BACKUP_CHECKSUM),
                      span_of(MD5End(&backup->checksum, digits)), clock_now(), backup->error);
}

bool backup_write(struct journal *journal, const char *path, struct error *error)
{
    struct backup backup = {journal, .progress = progress_begin(PROGRESS_BYTES), .error = error};

    if (!bundle_check_name(path, error))
        return false;
    if (dump_box_is_empty(journal))
        return journal_check(journal, error) &&
               error_set(error, STATUS_MISSING,
                         "box %s: is missing or empty, so there is nothing to back up",
                         journal_box(journal));
    MD5Init(&backup.checksum);
    backup.progress.total = dump_size(journal);
    bool ok = bundle_open(&backup.bundle, path, error);
    backup.pieces.directory = backup.bundle.folder;
    /*
     * The blobs are held before the snapshot is taken, so that every blob that it names is still
     * there to be copied.
     */
    ok = ok && blobs_hold(journal, error) && add_stamp(&backup) &&
         dump_write(journal, &(struct dump_target){add_part, note_piece, await_changes, &backup}) &&
         journal_check(journal, error) && add_pieces(&backup) && add_checksum(&backup) &&
         blobs_unhold(journal, error) && bundle_finish(&backup.bundle, error);
    progress_clear(&backup.progress);
    if (ok && backup.has_loss)
        error_notice("%s: lacks the bodies that the box has lost; mbox-ctl%s verify lists them",
                     path, journal_box_option(journal));
    spill_release(&backup.pieces);
    buffer_release(&backup.scratch);
    bundle_close(&backup.bundle);
    return ok;
}

struct backup_pass {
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

static bool next_bytes(struct backup_pass *pass, struct span *bytes, struct error *error)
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
static bool read_member(struct backup_pass *pass, size_t most, struct error *error)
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
static bool next_member(struct backup_pass *pass, struct span *name, struct error *error)
{
    if (!unpack_next(&pass->archive, error))
        return false;
    *name = span_of(pass->archive.entry == UNPACK_MEMBER ? pass->archive.name : NULL);
    if (name->size > 0 && !span_is(*name, BACKUP_CHECKSUM))
        MD5Update(&pass->checksum, (const uint8_t *)name->data, name->size);
    return true;
}

static bool read_stamp(struct backup_pass *pass, struct error *error)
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

static bool read_rows(struct backup_pass *pass, struct error *error)
{
    const struct backup_reader *reader = pass->reader;

    return read_member(pass, reader->rows ? SIZE_MAX : 0, error) &&
           (!reader->rows ||
            reader->rows(reader->context, pass->format, buffer_span(&pass->member), error));
}

static bool read_piece(struct backup_pass *pass, struct span name, struct error *error)
{
    const struct backup_reader *reader = pass->reader;
    struct span bytes;
    int64_t number;

    if (!span_to_count(span_cut(&name, '.'), &number) || number == 0 ||
        (number != pass->blob && number != pass->blob + 1))
        return damaged("a file of large bodies is missing from it", error);
    pass->blob = number;
    do {
        if (!next_bytes(pass, &bytes, error) ||
            (reader->blob && !reader->blob(reader->context, number, bytes, error)))
            return false;
    } while (bytes.size > 0);
    return true;
}

static bool read_members(struct backup_pass *pass, struct error *error)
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

static bool read_archive(struct backup_pass *pass, struct error *error)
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
    struct backup_pass pass = {path, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), reader,
                               .progress = progress_begin(PROGRESS_BYTES)};
    struct stat status;

    if (pass.fd < 0 || fstat(pass.fd, &status) != 0) {
        file_close(&pass.fd);
        return error_system(error, "%s", path);
    }
    /*
     * Lift the limits on archives: a backup is as large as its box, and they do not apply to that.
     */
    limit_lift(LIMIT_UNPACKED);
    limit_lift(LIMIT_MEMBERS);
    bool ok = S_ISREG(status.st_mode)
                  ? read_archive(&pass, error)
                  : error_set(error, STATUS_USAGE, "%s: is not a regular file", path);
    file_close(&pass.fd);
    return ok;
}
