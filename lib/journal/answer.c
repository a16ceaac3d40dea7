#include "journal/answer.h"

#include "base/pack.h"
#include "journal/internal.h"
#include "journal/log.h"
#include "journal/name.h"

/* One entry of the index covers NEIGHBOURS questions, so that a busy run adds few entries to it. */
enum { NEIGHBOURS = 32, PAGE = 256 };

static struct name entry_for(int64_t question, int64_t chunk, struct buffer *key)
{
    key->size = 0;
    pack_number(key, question / NEIGHBOURS);
    return (struct name){.space = NAME_ANSWER, .key = buffer_span(key), .ref = chunk};
}

static void for_each_entry(struct journal *journal, const struct chunk *chunk,
                           void (*change)(struct journal *, const struct name *))
{
    if (!span_is(chunk->type, TYPE_ANSWER))
        return;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER key = {0};
    const struct message *messages = chunk_messages(journal, chunk, 0, chunk->n, false, &arena);
    int64_t last = -NEIGHBOURS;

    for (int64_t i = 0; i < chunk->n; i++) {
        if (!messages[i].question || messages[i].question / NEIGHBOURS == last / NEIGHBOURS)
            continue;
        last = messages[i].question;
        struct name entry = entry_for(last, chunk->first, &key);
        change(journal, &entry);
    }
}

void answer_index(struct journal *journal, const struct chunk *chunk)
{
    for_each_entry(journal, chunk, name_put);
}

void answer_forget(struct journal *journal, const struct chunk *chunk)
{
    for_each_entry(journal, chunk, name_delete);
}

static struct answer answer_of(const struct message *message, struct arena *arena)
{
    struct span outcome = {0};

    message_find_prop(message, SPAN("outcome"), arena, &outcome);
    return (struct answer){message->question,
                           span_is(outcome, "\"replied\"")     ? ANSWER_GIVEN
                           : span_is(outcome, "\"completed\"") ? ANSWER_EMPTY
                                                               : ANSWER_FAILED,
                           message};
}

/* Reads a few messages at a time, since memory for a whole chunk's would cost an mmap each time. */
static void search_chunk(struct journal *journal, const struct chunk *chunk, struct answer *found,
                         int64_t *id)
{
    struct chunk_cursor cursor = {0};
    SCOPED_ARENA arena = {0};

    for (int64_t index = 0; index < chunk->n; index += NEIGHBOURS, arena_reset(&arena)) {
        int64_t n = MIN(NEIGHBOURS, chunk->n - index);
        chunk_seek(chunk, &cursor, index);
        const struct message *each = chunk_messages_at(journal, chunk, cursor, n, false, &arena);
        for (int64_t i = 0; i < n; i++) {
            if (each[i].question != found->question)
                continue;
            *id = each[i].id;
            if ((found->state = answer_of(&each[i], &arena).state) == ANSWER_GIVEN)
                return;
        }
    }
}

/*
 * Finds the first reply to a question, or else the last answer that tells how its instances ended.
 */
static struct answer find_stored(struct journal *journal, int64_t question, struct arena *arena)
{
    struct answer found = {question, ANSWER_PENDING, NULL};
    SCOPED_BUFFER key = {0};
    SCOPED_ARENA scratch = {0};
    struct chunk chunk;
    int64_t id = 0;

    for (struct name entry = entry_for(question, question, &key);
         found.state != ANSWER_GIVEN && name_next(journal, &entry, &scratch) &&
         chunk_find(journal, entry.ref, &chunk, &scratch);
         arena_reset(&scratch)) {
        search_chunk(journal, &chunk, &found, &id);
    }
    found.message = id ? messages_read(journal, id, 1, arena) : NULL;
    return found.message ? found : (struct answer){question, ANSWER_PENDING, NULL};
}

/*
 * If a person has set a question's failed work going again, gives the question to wait for, or else
 * 0. A reply has no work once an instance has taken it, so only its trail tells. A corrected reply
 * is a new message, and is answered in its own name.
 */
static int64_t find_revival(struct journal *journal, int64_t question, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct event event;
    struct work work;
    int64_t revival = 0;

    if (work_find(journal, ref, &work, &arena))
        return work.status != WORK_SUSPENDED && !work_has_ended(work.status) ? question : 0;
    for (struct log_entry entry = {0}; log_next(journal, ref, &entry, &arena); arena_reset(&arena))
        for (struct span rest = entry.events; rest.size > 0 && event_unpack(&rest, &event);)
            if (event.kind != EVENT_DELIVERED)
                revival = event.kind == EVENT_RESUMED    ? question
                          : event.kind == EVENT_REPLACED ? event.message
                                                         : 0;
    return revival;
}

struct answer answer_find(struct journal *journal, int64_t question, struct span asker,
                          struct arena *arena)
{
    const struct message *asked = question > 0 && question <= REF_LAST_MESSAGE
                                      ? messages_find(journal, question, 1, false, arena)
                                      : NULL;

    if (!asked || asked->asker.size == 0 || (asker.size > 0 && !span_equal(asker, asked->asker)))
        return (struct answer){question, ANSWER_UNASKED, NULL};
    struct answer answer = find_stored(journal, question, arena);
    int64_t revival =
        answer.state == ANSWER_FAILED ? find_revival(journal, question, answer.message->cause) : 0;
    if (revival > question)
        return answer_find(journal, revival, asker, arena);
    if (revival)
        return (struct answer){question, ANSWER_PENDING, NULL};
    if (answer.message && answer.state != ANSWER_EMPTY && message_is_purged(answer.message))
        answer.state = ANSWER_PURGED;
    return answer;
}

struct answer_feed answer_feed_start(struct journal *journal)
{
    return (struct answer_feed){journal, chunk_next_id(journal)};
}

/*
 * Moves the feed past a page of chunks, and lists the chunks of answers. True if there may be more.
 */
static bool read_page(struct answer_feed *feed, int64_t *firsts, size_t *count)
{
    int64_t seen = 0;

    for (struct db_rows *row =
             db_query(feed->journal->db,
                      "SELECT first, type FROM chunk WHERE first >= ?1 ORDER BY first LIMIT ?2",
                      INTEGER(feed->next), INTEGER(PAGE));
         row; row = db_next(row), seen++) {
        int64_t first = db_integer(row);
        if (span_is(db_span(row), TYPE_ANSWER))
            firsts[(*count)++] = first;
        feed->next = first + 1;
    }
    return seen == PAGE;
}

void answer_feed_read(struct answer_feed *feed,
                      void (*visit)(void *context, const struct answer *answer), void *context)
{
    SCOPED_ARENA arena = {0};
    int64_t firsts[PAGE];
    struct chunk chunk;

    for (bool more = true; more;) {
        size_t count = 0;
        more = read_page(feed, firsts, &count);
        for (size_t i = 0; i < count; i++, arena_reset(&arena)) {
            if (!chunk_find(feed->journal, firsts[i], &chunk, &arena) || chunk.first != firsts[i])
                continue;
            const struct message *messages =
                chunk_messages(feed->journal, &chunk, 0, chunk.n, true, &arena);
            for (const struct message *each = messages; each < messages + chunk.n; each++) {
                struct answer answer = answer_of(each, &arena);
                if (answer.question)
                    visit(context, &answer);
            }
        }
    }
}
