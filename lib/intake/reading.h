/*
 * The state of an input that is being read, which the stages and splitters share.
 *
 * They all report failure in the same way. STATUS_MALFORMED means that the input is damaged, and it
 * is then suspended. With any other status the input is left where it was. Errors start with the
 * line, if any, and name no file.
 */
#pragma once

#include "intake/input.h"
#include "value/format.h"

struct reading {
    struct splitting splitting; /* of the file or member at hand */
    struct intake *intake;
    const struct recipe *recipe;
    const struct input *input;
    struct parcel *parcel;

    int64_t input_id; /* its messages' `input`, if an earlier commit began this input */
    struct relay *relay;
    struct progress progress;
    int gauge; /* a descriptor whose position is the progress, or -1 */
    int64_t published, refused, members;
    int64_t left_out; /* members that do not match --member, and are stored undelivered */

    /* The file or member at hand. */
    char *member; /* NULL outside an archive */

    struct new_message draft; /* what its messages have in common */
    struct buffer props, own_props;
    int64_t records;

    /* The record at hand. */
    struct arena arena;
    struct buffer scratch;
    struct buffer gathered; /* the parts so far, if they must be in memory */
    int64_t written;        /* otherwise, how many of its bytes the parcel has been given */
    bool unsound;           /* the parcel has failed, and must be rolled back */
    struct sniffer *sniffer;
};

void reading_init(struct reading *reading, struct intake *intake, const struct input *input);
void reading_release(struct reading *reading);

/*
 * Whether the input's messages get an `input` and a `record`. A single message from stdin has no
 * use for them.
 */
bool reading_has_input(const struct reading *reading);

/* Whether the input is a single refused record that is being read again. */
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

/* Packs what is needed to read a record again, or the whole input if `record` is NULL. */
void reading_pack(const struct reading *reading, const struct record *record, struct buffer *to);

/* The stages that an input goes through, in order: unpack, through, encoding, split. */

/*
 * Reads all of an input. `fd` is a regular file with the same bytes as the stream, for the stages
 * that hand it to a program; where the recipe has none of those, it may be -1.
 */
bool stages_read(struct reading *reading, struct stream *stream, int fd, struct error *error);

/*
 * Copies the rest of a stream to a file with no name. Returns its descriptor, positioned at the
 * start, or -1.
 */
int stages_keep(struct reading *reading, struct stream *stream, struct error *error);

/*
 * Opens the stream's bytes as a file with a position of its own, which the caller closes; or gives
 * -1. `fd` is as for stages_read. It may make that file the reading's `gauge`.
 */
int stages_own_file(struct reading *reading, struct stream *stream, int fd, struct error *error);

bool stages_rewind(int fd, struct error *error);

/* The last two stages, for one file or member. `fd` is -1, or a file with the stream's bytes. */
bool text_read(struct reading *reading, struct stream *stream, int fd, struct error *error);

/* What a message takes from its own content, or from the message that it was before. */

/*
 * Applies --xsd, --require, --promote, --type-from, --key-from and --map, in order. Results last
 * until the next call. On failure the message is as it was, and STATUS_MALFORMED means it is bad.
 */
bool content_evaluate(struct reading *reading, struct message *message, struct error *error);

/* Takes an envelope's type, format, properties, cause and hops, where no option overrides them. */
void content_from_envelope(struct reading *reading, const struct message *envelope,
                           struct message *message);

/* Gives a record that is read again the place that it had in its file. */
void content_from_refused(const struct reading *reading, struct message *message);

/*
 * The last stages of intake. A record is what a splitter cuts, or all of an input that is not
 * split. It is checked and mapped, and then added to the parcel: as a message, or to be suspended.
 * These functions fail as reading.h says, and a bad record is no failure unless --strict.
 */

/*
 * These three are the callbacks of a `struct splitting`, and add to the reading that contains it.
 */
bool record_write(struct splitting *splitting, struct span part, int64_t line, struct error *error);
bool record_add(struct splitting *splitting, const struct record *record, struct error *error);
bool record_refuse(struct splitting *splitting, const struct record *record, struct error *error);
/* Adds the rest of a stream as a damaged input, to be suspended for `reason`. */
bool record_refuse_input(struct reading *reading, struct stream *stream, const struct error *reason,
                         struct error *error);

/* Adds the rest of a stream, unread, as a message of the type TYPE_LEFT_OUT. */
bool record_leave_out(struct reading *reading, struct stream *stream, struct error *error);

/*
 * Forgets the parts given to record_write. If the parcel has any of them, it must be rolled back.
 */
void record_forget(struct reading *reading);

/*
 * --envelopes. Envelopes with a receipt wait in a relay, and are committed in batches of their own.
 * If a receipt is no longer valid by then, the batch is built again without its envelope.
 */

extern const struct splitter relay_splitter;

/* Publishes the envelopes that wait, if any, and settles their receipts in the same commit. */
bool relay_commit(struct reading *reading, struct error *error);

/* NULL is allowed. */
void relay_free(struct relay *relay);
