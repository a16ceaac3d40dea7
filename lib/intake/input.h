/* One input, read through every stage into the intake's parcel: all of it, or none. */
#pragma once

#include "intake/intake.h"

struct input {
    const char *path;   /* what messages and properties call it; NULL for stdin */
    int fd;             /* stays the caller's */
    bool consumed;      /* its source will not keep it, so whatever is refused must be stored */
    bool is_only_copy;  /* its source will delete it, so members that are left out are stored too */
    const char *source; /* what errors call an input that has no path and is not stdin */
    struct span asker;  /* makes its messages questions, as journal/answer.h describes; or empty */

    int64_t timeout;           /* of a --through command, unless the recipe has one; or 0 */
    const char *set_aside;     /* if not NULL, the input is suspended unread, for this reason */
    volatile int64_t *reached; /* optional; it counts the bytes that have got through the stages */

    /* Set for a request. Its sender is told of a refusal, so nothing of it is suspended. */
    bool is_request;
    struct span props;      /* its messages' own properties, as a JSON object; or empty */
    struct span key_prefix; /* keeps its sender's keys apart from those of others; or empty */

    /* Set by input_examine. */
    bool regular;
    int64_t size; /* if it is a regular file that is read from its start; else -1 */

    /* In place of `fd`: a small request, or something that was refused and is read again. */
    const struct body *body;
    const struct rereading *rereading;
    const struct message *refused;
};

/*
 * Opens a file for reading, unless it is one of the box's own. A failure calls the file `name`, and
 * also sets errno.
 */
int input_open(struct journal *journal, const char *path, const char *name, int flags,
               struct error *error);

bool input_examine(struct input *input, struct error *error);

/* Fails if an input of this size is sure to be past a limit. The error does not name the input. */
bool input_check_size(const struct recipe *recipe, int64_t size, struct error *error);

/*
 * Adds an input's messages and its bad records to the parcel. If the input is damaged, adds only
 * its own bytes, to be suspended. Fails if the input was not taken, and then the parcel is as it
 * was before.
 */
bool input_read(struct intake *intake, const struct input *input, struct error *error);

/*
 * Whether the input is a request that is in memory and needs no stage. The parcel is not told where
 * such an input begins and ends, so that many of them can share a block.
 */
bool input_is_lone(const struct recipe *recipe, const struct input *input);

/*
 * Starts the --through command on input->fd, for a caller that cannot wait for it. The caller
 * zeroes `command`, says where its output goes, and later reads that output with a recipe that has
 * no --through.
 */
void input_start_through(struct intake *intake, const struct input *input, struct command *command);
/* Once the command has ended: fails as input_read would have, if the command has failed. */
bool input_judge_through(struct command *command, const struct intake_options *options,
                         bool is_request, struct error *error);

/*
 * Whether the input is lines or envelopes that come down a pipe. Such a "live" input is committed
 * as it arrives.
 */
bool input_is_live(const struct intake *intake, const struct input *input);
struct live_input *live_input_open(struct intake *intake, const struct input *input);
/*
 * Reads what has arrived. Sets *paused if it is to be called again once there is more to read. What
 * it has committed stays in the box, even if it fails later.
 */
bool live_input_read(struct live_input *live, bool *paused, struct error *error);
/* NULL is allowed. */
void live_input_close(struct live_input *live);

/* Reading again what intake refused, for poison-check's --resume and --replace. */

/*
 * Reads `body`, the refused message's own or a corrected one, into a parcel as mbox-put would have.
 * `packed` is the `state` of its work. A record keeps its properties and its place in its file. A
 * whole input may now give bad records, which are added as refusals of their own.
 *
 * On failure the parcel is as it was. STATUS_MALFORMED means that it was refused again, and
 * STATUS_ATTENTION that it is past a limit; the error says why. Unless `trusted`, a --through
 * command runs only if journal_check_trust allows it.
 */
bool intake_again(struct journal *journal, struct parcel *parcel, const struct message *refused,
                  struct span packed, const struct body *body, bool trusted, struct error *error);
