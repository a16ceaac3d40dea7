/*
 * Making the answers that journal/answer.h finds. A reply goes into a parcel as any message does.
 * A question that gets none is closed when the last flow that might have replied has stopped, with
 * an answer that says how the flows ended.
 */
#pragma once

#include "journal/answer.h"
#include "journal/work.h"
#include "publish/parcel.h"

/* Adds a reply, of which the format, body, own_props and cause are used. It fails as parcel_add. */
bool answering_reply(struct parcel *parcel, const struct message *question,
                     const struct message *reply, struct error *error);

/* The questions that one transaction closes. Zero it, and name the journal. */
struct closing {
    struct journal *journal;
    struct parcel *parcel;
    struct span type; /* of the last question */
    int64_t *flows;   /* the queues of the flows that take that type */
    size_t flow_count;
    struct arena arena;
};

/*
 * Call it for work that has ended or been suspended without replying to a question. Unless another
 * flow may yet reply, or the question has its answer, this adds an answer that closes it.
 */
void closing_add(struct closing *closing, const struct work *work, const struct message *question);

/* Publishes the answers, and resets the closing for reuse. Failure sticks to the journal. */
void closing_store(struct closing *closing);

/*
 * closing_add and closing_store, for each question among the messages of work that has failed.
 * There may be none.
 */
void answering_fail(struct journal *journal, const struct work *work);

/* Whether some flow takes a question, as far as its routing shows. */
bool answering_is_expected(struct journal *journal, int64_t question);
