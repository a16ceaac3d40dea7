/* Bytes that are written once and then read, in memory while they are few and else in a file. */
#pragma once

#include "base/error.h"

/* To start a spill, zero it and set `directory`, which is where its file will be made. */
struct spill {
    const char *directory;
    struct buffer tail; /* what is not in the file */
    int64_t filed;      /* how much is in the file */
    bool has_file;
    int fd;
};

static inline int64_t spill_size(const struct spill *spill)
{
    return spill->filed + (int64_t)spill->tail.size;
}

bool spill_add(struct spill *spill, struct span bytes, struct error *error);

/* Moves the tail to the file, so that all of it is there. */
bool spill_flush(struct spill *spill, struct error *error);

/* Adds bytes along with their size, so that spill_read_record gives them back as one record. */
bool spill_add_record(struct spill *spill, struct span record, struct error *error);

/*
 * Reads the record at *offset, and moves *offset past it. The record is valid until the spill or
 * `scratch` changes.
 */
bool spill_read_record(const struct spill *spill, int64_t *offset, struct buffer *scratch,
                       struct span *record, struct error *error);

void spill_truncate(struct spill *spill, int64_t size);
void spill_release(struct spill *spill);
