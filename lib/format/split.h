/*
 * Splitters cut a stream into records. A new one is a file of its own, with its options if it has
 * any, and a row in split.c. They fail as a stream does, with STATUS_MALFORMED if the input is
 * damaged. An error starts with the line, if there is one, and does not name the file.
 */
#pragma once

#include "base/options.h"
#include "format/stream.h"

struct split_options {
    const char *how; /* the argument of --split, or NULL */
    struct csv_options {
        const char *separator;
        int64_t header_line;
        const char *columns;
        bool ragged;
        const char *decimal_comma; /* its columns, or "*" for all; empty if it names none */
    } csv;
};

/* What a splitter cuts, or all of an input that is not split. */
struct record {
    struct span bytes; /* the record, or its last part if `write` has taken the earlier ones */
    int64_t line;
    bool is_line;         /* it was a line of its own */
    bool is_json, is_xml; /* the splitter has checked that it is */
    bool is_csv;          /* if it is refused, `header` and `rows` are kept in its place */
    struct span header, rows;
    const struct message *envelope; /* the message that it came as, or NULL */
};

/* One file or member that is being split. Its caller sets the members down to `refuse`. */
struct splitting {
    const struct split_options *options;
    const struct splitter *splitter; /* NULL: the stream is one record */
    const char *file_name;           /* without its folders; or NULL */
    const char *scratch;             /* a directory */
    bool live;                       /* it comes down a pipe, and cannot be read twice */
    bool is_fragment;                /* it is one refused record, which is being read again */
    bool all_rows_are_data;          /* the user decides, so no row is refused as a total */
    /* Takes a part of a record that is too long for memory, and starts on this line. */
    bool (*write)(struct splitting *splitting, struct span part, int64_t line, struct error *error);
    bool (*add)(struct splitting *splitting, const struct record *record, struct error *error);
    /* Adds a record that is bad, for the reason that is in *error. */
    bool (*refuse)(struct splitting *splitting, const struct record *record, struct error *error);

    struct lines lines; /* of a splitter that streams, which goes on from here after a pause */
    char separator[2];  /* what the CSV splitter has found */
};

struct splitter {
    const char *name;       /* WORD, or WORD:ARGUMENT for one that takes an argument */
    const char *extensions; /* by which --split auto picks it, with a space between them */
    const struct option_row *options; /* its own, which fill a `struct split_options`; or NULL */
    bool streams;                     /* from a pipe, its records are committed as they arrive */
    bool names_file;           /* its argument is a path, which is made absolute to be stored */
    bool reads_mark;           /* it wants any byte order mark, which is otherwise skipped */
    const char *record_format; /* what a refused record must be when it is read again, or NULL */
    /* Optional. Fails with STATUS_USAGE if its argument or its options cannot work. */
    bool (*check)(const struct split_options *options, struct error *error);
    bool (*split)(struct splitting *splitting, struct stream *stream, struct error *error);
    /*
     * Optional. Sets how a refused record is split when it is read again. Without this, such a
     * record is not split.
     */
    void (*read_again)(const struct splitting *splitting, struct split_options *options);
};

/* Appends the option tables of all splitters to `groups`, which ends in a zeroed one. */
void split_add_options(struct split_options *options, struct option_group *groups);
/* Checks the options, and gives their splitter, which is NULL without --split. */
bool split_compile(struct split_options *options, const struct splitter **splitter,
                   struct arena *arena, struct error *error);
/*
 * The splitter for a file: the one that was given, unless that one picks another by the file's
 * name.
 */
const struct splitter *split_choose(const struct splitter *given, const char *file_name);
bool split(struct splitting *splitting, struct stream *stream, struct error *error);

/* Puts the line, unless it is 0, in front of an error. Returns false. */
bool record_blame(int64_t line, struct error *error);

/* Fails with STATUS_MALFORMED, saying that the input is not UTF-8 text. */
bool record_is_not_text(struct error *error);
