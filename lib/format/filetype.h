/* What a file's first bytes and its name tell about it, with no library. */
#pragma once

#include "base/buffer.h"
#include "base/options.h"

enum { MAGIC_SIZE = 512 }; /* more bytes than this tell nothing more */

enum packing {
    PACKING_NONE,
    PACKING_ZIP,
    PACKING_7Z,
    PACKING_TAR,
    PACKING_CPIO,
    PACKING_GZIP,
    PACKING_BZIP2,
    PACKING_XZ,
    PACKING_ZSTD,
};

enum packing magic_packing(struct span start);

/* A number of `size` bytes, the lowest first. */
uint64_t magic_number(const char *bytes, size_t size);

/* The names of files and members, which may be any bytes. */

/* A path without its folders. NULL gives NULL. */
const char *names_base(const char *path);

/* Whether a name, which may be NULL, ends in one of ".a .b .c", in any letter case. */
bool names_have_extension(const char *name, const char *extensions);

/* Whether one of the globs, if there are any, matches all of a path or its last part. */
bool names_match(const struct words *globs, const char *path);
