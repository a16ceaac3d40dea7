/*
 * Questions and their answers. A question is a message with an `asker`, which is stored with it.
 * An answer is a message of the type TYPE_ANSWER, which publish/answering.h makes in the commit
 * that saves the instance. So it is routed, traced, backed up and purged as any notice is.
 *
 * To wait for answers:
 *
 *     answer_feed_start; journal_watch            before the first question is put
 *     put it, with `asker` set in its input       if it is a duplicate, answer_find its id once
 *     answer_feed_read                            after every commit of this process
 *
 * When the descriptor of journal_watch becomes readable, call journal_hush and then read the feed.
 *
 * Nothing here writes, but for the index. Failure sticks to the journal.
 */
#pragma once

#include "journal/chunk.h"

#define TYPE_ANSWER "sagabox.answer"

enum answer_state {
    ANSWER_UNASKED, /* there is no such message, or this asker did not ask it */
    ANSWER_PENDING,
    ANSWER_GIVEN,  /* the body is what the flow replied or returned; this never changes */
    ANSWER_EMPTY,  /* the flow completed, and gave nothing */
    ANSWER_FAILED, /* the body is the reason, as text; a person may yet resume the instance */
    ANSWER_PURGED, /* it was answered, but longer ago than the box keeps bodies */
};

struct answer {
    int64_t question; /* its id */
    enum answer_state state;
    /*
     * The answer's message, or NULL while the question is unasked or pending. The message's cause
     * is the instance. Its properties are those of the reply's `with`, and `question`,
     * `question_type` and `outcome`; and `reply_to` and `correlation_id`, if the question has them.
     */
    const struct message *message;
};

/*
 * How a question stands now. If `asker` is empty, a question of any asker is found. If a person has
 * replaced the question with a new message, the result is about that message.
 */
struct answer answer_find(struct journal *journal, int64_t question, struct span asker,
                          struct arena *arena);

struct answer_feed {
    struct journal *journal;
    int64_t next; /* the id of the first message that it has not looked at */
};

struct answer_feed answer_feed_start(struct journal *journal);

/*
 * Visits the answers to anyone's questions that have come since the last call, oldest first. If
 * there are none, it costs one query. A question may come again, and its first visit is the one to
 * act on. An answer is valid only during its visit.
 */
void answer_feed_read(struct answer_feed *feed,
                      void (*visit)(void *context, const struct answer *answer), void *context);

/*
 * Call the first in the transaction that stores a chunk, and the second in the one that purges it.
 * Both ignore a chunk whose type is not TYPE_ANSWER.
 */
void answer_index(struct journal *journal, const struct chunk *chunk);
void answer_forget(struct journal *journal, const struct chunk *chunk);
