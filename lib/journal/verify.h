/* Checking a box: the database's own files, and what the journal's tables promise each other. */
#pragma once

#include "journal/journal.h"

/*
 * Appends a line for each fault, up to a hundred of each kind. Others may write meanwhile. If the
 * box is too damaged to be read, the journal fails.
 */
void verify_box(struct journal *journal, struct buffer *faults);
