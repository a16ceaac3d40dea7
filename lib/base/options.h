/*
 * Options as tables. One table says how its options are parsed, shown by --help and stored, and
 * each row names the field of a struct that gets the value.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>

/*
 * The value of a numeric option that was not given. Text is then NULL, a flag false, a list empty.
 */
#define UNSET INT64_C(-1)

enum option_kind {
    OPTION_FLAG,          /* bool */
    OPTION_TEXT,          /* const char * */
    OPTION_OPTIONAL_TEXT, /* const char *: what follows an "=", or else empty */
    OPTION_LIST,          /* struct words: the option may be repeated */
    OPTION_COUNT,         /* int64_t, from 0 */
    OPTION_POSITIVE,      /* int64_t, from 1 */
    OPTION_DURATION,      /* int64_t, in milliseconds */
    OPTION_STATUSES,      /* const char *: exit statuses with commas between them, or empty */
};

struct words {
    const char **items;
    size_t count;
};

/* A table ends with a zeroed row. */
struct option_row {
    const char *name;
    char letter;
    enum option_kind kind;
    size_t offset;
    const char *argument;
    const char *help; /* NULL if it is only stored, and no user may give it */
    int id;           /* what it is stored as, from journal/format.h; 0 if it is never stored */
};

/* A table and the struct that it fills. A list of groups ends with a zeroed one. */
struct option_group {
    const struct option_row *rows;
    void *values;
};

struct operands {
    struct words words;
    struct words command; /* what follows "--", with a NULL after it; no items without a "--" */
};

void words_add(struct words *words, const char *word, struct arena *arena);

/* Makes every option of a group one that was not given. */
void options_clear(struct option_group group);

/* The first option of a group that was given, or NULL. */
const struct option_row *options_given(struct option_group group);

/* Parses argv from its second word. Values point into argv or the arena. Fails as STATUS_USAGE. */
bool options_parse(const struct option_group *groups, int argc, char **argv,
                   struct operands *operands, struct arena *arena, struct error *error);

/* Sets one option from its argument, which is NULL for a flag. */
bool options_set(const struct option_row *row, void *values, const char *argument,
                 struct arena *arena, struct error *error);

/* Whether the value of an OPTION_STATUSES, which may be NULL, lists a status. */
bool statuses_have(const char *list, int status);

void options_print_help(const struct option_group *groups, FILE *to);

/* Appends the given options of a list of groups, by their ids. */
void options_pack(const struct option_group *groups, struct buffer *to);

/*
 * Sets only the options that were packed, so that one set of options can be laid over another. An
 * option that none of the groups has is appended to `others`, still packed. False if there is such
 * an option and `others` is NULL, or if the packed bytes are damaged.
 */
bool options_unpack(const struct option_group *groups, struct span packed, struct buffer *others,
                    struct arena *arena);

/*
 * For each id below `end`, in order, appends the last packed option with that id. Equal sets of
 * options therefore come out as equal bytes.
 */
void options_merge(struct span packed, int end, struct buffer *to);

/* Whether packed options are whole, and all their ids are below `end`. */
bool options_are_known(struct span packed, int end);
