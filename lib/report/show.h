/* What mbox-ls show prints: all that the box holds about one queue, or about one instance. */
#pragma once

#include "journal/work.h"
#include "report/screen.h"

/* `name` is a queue's, or else the label of an instance. If neither, it fails with STATUS_MISSING.
 */
bool show_named(struct journal *journal, const char *name, struct screen *screen,
                struct error *error);

/* For show.c. */
bool show_instance(struct journal *journal, int64_t ref, struct screen *screen,
                   struct error *error);

/*
 * Prints text a line at a time, so that its newlines stay, while other control characters are
 * spelled out.
 */
void show_lines(struct screen *screen, struct span text, size_t indent);
