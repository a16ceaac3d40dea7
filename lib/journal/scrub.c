#include "journal/scrub.h"

#include "base/random.h"
#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/name.h"

#include <stdlib.h>

#define SCRUB_KEY SPAN("scrub")

/*
 * The request's data is random, so scrub_next can tell if a new request came while it was at work.
 */
void scrub_ask(struct journal *journal, int64_t blob)
{
    SCOPED_BUFFER data = {0};

    buffer_add_number(&data, random_id());
    name_put(journal, &(struct name){NAME_UPKEEP, SCRUB_KEY, blob, .data = buffer_span(&data)});
}

void scrub_ask_all(struct journal *journal)
{
    SCOPED_ARENA arena = {0};

    for (struct name kept = {.space = NAME_BLOB}; name_next_key(journal, &kept, &arena);) {
        int64_t blob = db_only(
            db_query(journal->db, "SELECT blob FROM chunk WHERE first = ?1", INTEGER(kept.ref)));
        if (blob)
            scrub_ask(journal, blob);
    }
}

bool scrub_is_pending(struct journal *journal)
{
    SCOPED_ARENA arena = {0};
    struct name request;

    return name_find(journal, NAME_UPKEEP, SCRUB_KEY, &request, &arena);
}

struct byte_range {
    int64_t start, end;
};

/* The bytes of a blob that are still some message's body. */
struct live_bytes {
    struct byte_range *ranges;
    size_t count;
};

static void add_live(struct live_bytes *live, int64_t start, int64_t end)
{
    if (live->count > 0 && live->ranges[live->count - 1].end == start)
        live->ranges[live->count - 1].end = end;
    else
        *APPEND(live->ranges, live->count) = (struct byte_range){start, end};
}

static int by_start(const void *first, const void *second)
{
    const struct byte_range *a = first, *b = second;

    return (a->start > b->start) - (a->start < b->start);
}

/*
 * Finds the bytes of a blob that are still needed. A blob's chunks are neighbours, so this starts
 * at blob_keeper's and goes on while they name the blob.
 */
static void find_live(struct journal *journal, int64_t blob, struct live_bytes *live)
{
    SCOPED_ARENA arena = {0};

    for (struct chunk chunk = {.first = blob_keeper(journal, blob)};
         chunk.first && chunk_find(journal, chunk.first + chunk.n, &chunk, &arena) &&
         chunk.blob == blob;
         arena_reset(&arena)) {
        struct chunk_cursor cursor = {0};
        for (int64_t i = 0; i < chunk.n && !chunk_is_purged(&chunk); i++) {
            int64_t start = chunk.place + cursor.body;
            chunk_seek(&chunk, &cursor, i + 1);
            if (!chunk_is_dropped(&chunk, i))
                add_live(live, start, chunk.place + cursor.body);
        }
        if (cursor.damaged)
            journal_damaged(journal, "a block of messages");
    }
    if (live->count > 1)
        qsort(live->ranges, live->count, sizeof *live->ranges, by_start);
}

/*
 * Whether no process is copying the box. A copy that begins after this check sees a later state
 * than the scrub has read, so it needs none of the bytes that will be overwritten.
 */
static bool may_overwrite(struct journal *journal)
{
    SCOPED_ARENA arena = {0};
    struct error error;

    journal_begin(journal);
    bool held = blobs_are_held(journal, &arena);
    return journal_commit(journal, &error) && !held;
}

bool scrub_next(struct journal *journal)
{
    struct live_bytes live = {0};
    SCOPED_ARENA arena = {0};
    struct name request, now;
    struct error error;
    int64_t from = 0;

    if (!name_find(journal, NAME_UPKEEP, SCRUB_KEY, &request, &arena))
        return false;
    journal_begin_reading(journal);
    /* A blob that no chunk needs will be removed whole, so it is not scrubbed. */
    bool is_kept = blob_keeper(journal, request.ref) != 0;
    find_live(journal, request.ref, &live);
    journal_end_reading(journal);
    bool may = may_overwrite(journal);
    for (size_t i = 0; may && is_kept && i <= live.count; i++) {
        db_blob_zero(journal->db, request.ref, from,
                     i < live.count ? live.ranges[i].start : INT64_MAX);
        from = i < live.count ? MAX(from, live.ranges[i].end) : from;
    }
    free(live.ranges);
    if (!may)
        return false;
    journal_begin(journal);
    now = (struct name){NAME_UPKEEP, SCRUB_KEY, .ref = request.ref - 1};
    if (name_next(journal, &now, &arena) && span_equal(now.data, request.data))
        name_delete(journal, &request);
    return journal_commit(journal, &error);
}
