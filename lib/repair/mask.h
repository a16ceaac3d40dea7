/* Masking what is particular to one message in an error, so that like errors become equal. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the text with a * in place of each id, number, date, path, address and quoted value, or
 * run of them. Status codes stay, and so do the quoted names of columns, keys and the like. With
 * `keeps_lines`, so does the number after "line".
 */
void mask_add(struct buffer *to, struct span text, bool keeps_lines);
