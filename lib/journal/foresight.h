/*
 * Reading the entries of many names at once, for code that will then ask for them one by one. That
 * code stays as it is: name_next answers from memory where it can, and else asks the database.
 *
 * A foresight lasts for part of one transaction. Meanwhile its space may be changed only by
 * name_put and name_delete.
 */
#pragma once

#include "journal/name.h"

struct foresight {
    enum name_space space;
    struct foreseen *items; /* by key */
    size_t count;
    struct arena arena;
    struct foresight *outer; /* the one that began before it */
};

/* The keys must last until foresight_end. Foresights must end in reverse order of beginning. */
void foresight_begin(struct journal *journal, struct foresight *foresight, enum name_space space,
                     const struct span *keys, size_t count);
void foresight_end(struct journal *journal, struct foresight *foresight);

/* The rest are for name.c. */

enum foresight_answer { FORESIGHT_UNKNOWN, FORESIGHT_FOUND, FORESIGHT_NONE_LEFT };

enum foresight_answer foresight_next(struct journal *journal, struct name *name,
                                     struct arena *arena);
void foresight_note_put(struct journal *journal, const struct name *name);
void foresight_note_delete(struct journal *journal, const struct name *name);
