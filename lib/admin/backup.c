#include "admin/backup.h"

#include "base/clock.h"
#include "base/pack.h"
#include "base/progress.h"
#include "base/spill.h"
#include "journal/chunk.h"
#include "journal/dump.h"
#include "journal/loose.h"
#include "process/packer.h"

#include <inttypes.h>
#include <md5.h>

struct backup {
    struct journal *journal;
    struct bundle bundle;
    MD5_CTX checksum;
    int64_t members;
    struct spill pieces; /* of blobs, which are copied once the snapshot has been let go */
    int64_t pieces_size;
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
        struct body bodies = blob_body(backup->journal, blob, offset, size);
        buffer_printf(&name, BACKUP_BLOBS "%" PRId64 ".%06" PRId64, number, backup->members);
        if (!add_member(backup, &name, &bodies))
            return false;
    }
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
    /* The hold comes before the snapshot, so that every blob which that names is still there. */
    ok = ok && loose_hold(journal, error) && add_stamp(&backup) &&
         dump_write(journal, &(struct dump_target){add_part, note_piece, &backup}) &&
         journal_check(journal, error) && add_pieces(&backup) && add_checksum(&backup) &&
         loose_unhold(journal, error) && bundle_finish(&backup.bundle, error);
    progress_clear(&backup.progress);
    spill_release(&backup.pieces);
    buffer_release(&backup.scratch);
    bundle_close(&backup.bundle);
    return ok;
}
