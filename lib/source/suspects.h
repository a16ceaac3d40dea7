/*
 * Finding the file or row that kills or hangs mbox-put.
 *
 * A run keeps a note in the box's folder of which input it is reading. The note is mapped into
 * memory, so writing it costs no system call, and it outlasts the process. The note that a dead run
 * leaves counts as a strike against the input that it names. An input with some strikes is put off
 * until the others have gone, and one with many is suspended unread. Kills add up only if they came
 * at the same point of the input, so ordinary kills, which fall anywhere, do not.
 */
#pragma once

#include "intake/input.h"

enum suspicion { SUSPICION_NONE, SUSPICION_PUT_OFF, SUSPICION_SET_ASIDE };

/* Zero it. */
struct suspects {
    struct journal *journal;
    struct reading_note *note;
    int fd;
    struct arena arena; /* of `path` */
    const char *path;

    /* These last for one batch. */
    bool loaded;
    struct strike *strikes;
    size_t count;
    size_t inputs;
};

/* Reads what dead runs have left, unless this batch has done so. */
void suspects_load(struct suspects *suspects, struct journal *journal);
/* `identity` is a digest that tells an input from others, and from its own later versions. */
enum suspicion suspects_judge(const struct suspects *suspects, uint64_t identity);
/*
 * Whether a run has crashed while it routed a batch of several inputs. Inputs are then taken one at
 * a time, to find the cause.
 */
bool suspects_want_singles(const struct suspects *suspects);

/*
 * Reads an input, and keeps the note up to date meanwhile. If reading takes more than `limit` of
 * processor time, the process exits.
 */
bool suspects_read(struct suspects *suspects, struct intake *intake, struct input *input,
                   uint64_t identity, int64_t limit, struct error *error);
/* Once this batch is committed, the strikes against an input are forgotten. */
void suspects_acquit(struct suspects *suspects, uint64_t identity);
/* Like suspects_acquit, for the strike that makes suspects_want_singles true. */
void suspects_end_singles(struct suspects *suspects);
void suspects_end_batch(struct suspects *suspects, bool committed);
void suspects_release(struct suspects *suspects);
