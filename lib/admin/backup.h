/*
 * Backups. One is an archive of these members, in this order:
 *
 *     sagabox-backup   a line that gives the format
 *     rows/N.TABLE     the parts of a dump (journal/dump.h)
 *     blobs/B.N        pieces of the dump's blob number B
 *     checksum         the MD5 of the names and bytes of all the others, against damage
 */
#pragma once

#include "journal/journal.h"

#define BACKUP_STAMP "sagabox-backup"
#define BACKUP_STAMP_LINE "sagabox backup, format "
#define BACKUP_ROWS "rows/"
#define BACKUP_BLOBS "blobs/"
#define BACKUP_CHECKSUM "checksum"

/* Others may write and purge meanwhile. A box with nothing in it fails with STATUS_MISSING. */
bool backup_write(struct journal *journal, const char *path, struct error *error);
