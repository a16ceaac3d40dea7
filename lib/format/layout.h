/* Finds a CSV file's separator and header from its first rows, or else says what is unclear. */
#pragma once

#include "format/stream.h"

struct layout {
    char separator;
    int64_t header_line;
};

/*
 * Fills in whichever of the two is 0, and takes nothing from the stream. `usual` is the separator
 * of a file with one column. Where there is doubt, it fails as damage and names the option.
 */
bool layout_find(struct layout *layout, struct stream *stream, char usual, struct error *error);
