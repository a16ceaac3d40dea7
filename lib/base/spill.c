#include "base/spill.h"

#include "base/file.h"

#include <unistd.h>

enum { MOST_IN_MEMORY = 1 << 20 };

bool spill_flush(struct spill *spill, struct error *error)
{
    if (!spill->has_file) {
        spill->fd = file_temporary(spill->directory);
        spill->has_file = spill->fd >= 0;
    }
    if (!spill->has_file || lseek(spill->fd, spill->filed, SEEK_SET) < 0 ||
        !file_write(spill->fd, buffer_span(&spill->tail)))
        return error_system(error, "%s", spill->directory);
    spill->filed += (int64_t)spill->tail.size;
    spill->tail.size = 0;
    return true;
}

bool spill_add(struct spill *spill, struct span bytes, struct error *error)
{
    buffer_add(&spill->tail, bytes);
    return spill->tail.size < MOST_IN_MEMORY || spill_flush(spill, error);
}

/* A record is wholly in the file or wholly in the tail. */
bool spill_add_record(struct spill *spill, struct span record, struct error *error)
{
    buffer_add(&spill->tail, (struct span){(const char *)&record.size, sizeof record.size});
    return spill_add(spill, record, error);
}

bool spill_read_record(const struct spill *spill, int64_t *offset, struct buffer *scratch,
                       struct span *record, struct error *error)
{
    int64_t start = *offset + (int64_t)sizeof record->size;

    if (*offset >= spill->filed) {
        memcpy(&record->size, spill->tail.data + (*offset - spill->filed), sizeof record->size);
        record->data = spill->tail.data + (start - spill->filed);
    } else {
        scratch->size = 0;
        if (!file_read_at(spill->fd, &record->size, sizeof record->size, *offset) ||
            !file_read_at(spill->fd, buffer_reserve(scratch, record->size), record->size, start))
            return error_system(error, "%s", spill->directory);
        record->data = scratch->data;
    }
    *offset = start + (int64_t)record->size;
    return true;
}

void spill_truncate(struct spill *spill, int64_t size)
{
    if (size < spill->filed)
        spill->filed = size;
    spill->tail.size = (size_t)(size - spill->filed);
}

void spill_release(struct spill *spill)
{
    if (spill->has_file)
        close(spill->fd);
    buffer_release(&spill->tail);
    *spill = (struct spill){.directory = spill->directory};
}
