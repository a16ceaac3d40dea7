/* Tells archives and compressed files by their first bytes, with no library. */
#pragma once

#include "base/buffer.h"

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
