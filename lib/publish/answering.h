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
    int64_t *flows;   /* the queues of those that take that type */
    size_t flow_count;
    struct arena arena;
};

/* Tells of work that has ended or been suspended, and has not replied to a question. */
void closing_add(struct closing *closing, const struct work *work, const struct message *question);

/* Publishes the answers, and leaves it as it was when new. Failure sticks to the journal. */
void closing_store(struct closing *closing);

/* Both of those, for the messages of any work that has failed. It may have no questions at all. */
void answering_fail(struct journal *journal, const struct work *work);

/* Whether some flow takes a question, as far as its routing shows. */
bool answering_is_expected(struct journal *journal, int64_t question);
