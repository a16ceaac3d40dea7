/*
 * The state of an input that is being read, which the stages and splitters share.
 *
 * They all fail in one way. STATUS_MALFORMED is damage, for which the input is suspended; with any
 * other status it is left where it was. Errors start with the line, if any, and name no file.
 */
#pragma once

#include "base/progress.h"
#include "format/lines.h"
#include "format/stream.h"
#include "intake/input.h"
#include "value/format.h"

struct record;

struct reading {
    struct intake *intake;
    const struct recipe *recipe;
    const struct input *input;
    struct parcel *parcel;
    bool live;        /* it comes down a pipe, and is committed as it arrives */
    int64_t input_id; /* its `input`, if an earlier commit began it */
    struct relay *relay;
    struct progress progress;
    int gauge; /* a descriptor whose position is the progress, or -1 */
    int64_t published, refused, members;

    /* The file or member at hand. */
    char *member;                    /* NULL outside an archive */
    const struct splitter *splitter; /* NULL: it is one message */
    char separator[2];               /* what the CSV splitter has found */
    struct draft draft;              /* what its messages have in common */
    struct buffer props;
    int64_t records;
    struct lines lines; /* of a splitter that streams, which goes on from here after a pause */

    /* The record at hand. */
    struct arena arena;
    struct buffer scratch;
    struct buffer gathered; /* the parts so far, if they must be in memory */
    int64_t written;        /* or else how many bytes of them the parcel has */
    bool unsound;           /* the parcel has failed, and must be rolled back */
    struct sniffer *sniffer;
};

void reading_init(struct reading *reading, struct intake *intake, const struct input *input);
void reading_release(struct reading *reading);

/* Whether its messages get `input` and `record`. One message from stdin has no use for them. */
bool reading_has_input(const struct reading *reading);

/* Whether it is a refused record that is being read again. */
bool reading_is_one_record(const struct reading *reading);

/* Begins the input in the parcel, at first and after each commit. */
void reading_begin_input(struct reading *reading);

/* The records that follow come from this member of an archive; with NULL, from the file. */
void reading_begin_member(struct reading *reading, const char *member);

/* The name of the file or member at hand, less its folders. NULL if it has none. */
const char *reading_file_name(const struct reading *reading);

/* Puts the names of the file and the member in front of an error. Returns false. */
bool reading_blame(const struct reading *reading, struct error *error);

/* Commits what a live input has given so far. Call it between records. */
bool reading_commit(struct reading *reading, struct error *error);

/* Packs what it takes to read again a record, or with NULL all of the input. */
void reading_pack(const struct reading *reading, const struct record *record, struct buffer *to);
