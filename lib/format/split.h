/* Splitters cut a stream into records. A new one is a file of its own, and a row in split.c. */
#pragma once

#include "intake/record.h"

struct splitter {
    const char *name;       /* WORD, or WORD:ARGUMENT for one that takes an argument */
    const char *extensions; /* by which --split auto picks it, with a space between them */
    bool streams;           /* from a pipe, its records are committed as they arrive */
    bool reads_csv;         /* --separator and the like apply to it */
    bool reads_mark;        /* else a byte order mark is skipped for it */
    bool (*split)(struct reading *reading, struct stream *stream, struct error *error);
    /* Sets the options with which a refused record is read again. */
    void (*read_again)(const struct reading *reading, const struct record *record,
                       struct intake_options *options);
    /* For one that takes an argument: fails if this --split cannot work. */
    bool (*check)(const char *how, struct error *error);
};

/* The splitter of --split HOW. Fails with STATUS_USAGE. */
const struct splitter *splitter_named(const char *how, struct error *error);

/* Reads the file or member at hand, with the recipe's splitter or else as one record. */
bool split(struct reading *reading, struct stream *stream, struct error *error);
