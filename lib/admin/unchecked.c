#include "admin/unchecked.h"

#include "journal/log.h"
#include "journal/queue.h"
#include "journal/work.h"
#include "publish/members.h"

#include <inttypes.h>

enum { MOST_RANGES = 50 }; /* of unreadable messages, which a box of plain text is full of */

/* The message that stands for a batch holds only the name of its port. Its body is another. */
static bool stands_for_batch(struct journal *journal, const struct message *message,
                             struct arena *arena)
{
    return span_is(message->type, TYPE_BATCH) && !message->cause && message->body.bytes &&
           queue_find_last(journal, (struct span){message->body.bytes, (size_t)message->body.size},
                           &(struct queue){0}, arena);
}

bool unchecked_matches(struct unchecked *unchecked, struct journal *journal,
                       const struct expression *filter, const struct message *message,
                       struct arena *arena)
{
    struct error error;
    bool matches = false;
    bool ok = expression_matches(filter, message, arena, &matches, &error);

    if (ok && matches)
        return true;
    if (message_is_purged(message))
        return false;
    if (!ok && error.status != STATUS_ATTENTION)
        journal_fail(journal, &error);
    if (message->body.size > 0 && !stands_for_batch(journal, message, arena) &&
        (!ok || (expression_reads_fields(filter) && !expression_finds_fields(message))))
        *APPEND(unchecked->unreadable.items, unchecked->unreadable.count) = message->id;
    return false;
}

/*
 * Lists every refused input, whether it is still suspended or not. It is stored as it came, without
 * the key, properties and fields that mbox-put would have given it, so no filter rules it out.
 */
static void list_refused(struct journal *journal, struct refs *ids)
{
    int64_t first = ref_make(QUEUE_REFUSED, 1),
            end = ref_make(QUEUE_REFUSED, chunk_next_id(journal));
    SCOPED_ARENA arena = {0};

    for (struct work work = {.ref = first - 1};
         work_next(journal, QUEUE_REFUSED, work.ref, &work, &arena); arena_reset(&arena))
        for (int64_t i = 0; i < work.n; i++)
            *APPEND(ids->items, ids->count) = ref_message(work.ref) + i;
    for (struct log_entry entry = {0}; log_next_between(journal, first, end, &entry, &arena);
         arena_reset(&arena))
        for (int64_t i = 0; i < entry.n; i++)
            *APPEND(ids->items, ids->count) = ref_message(entry.ref) + i;
}

/* Sorts the ids, and removes those that are among the sorted `others`. */
static void subtract(struct refs *ids, const struct refs *others)
{
    size_t kept = 0, at = 0;

    refs_sort(ids);
    for (size_t i = 0; i < ids->count; i++) {
        while (at < others->count && others->items[at] < ids->items[i])
            at++;
        if (at == others->count || others->items[at] != ids->items[i])
            ids->items[kept++] = ids->items[i];
    }
    ids->count = kept;
}

/* Removes the ids whose bodies have been purged or erased already. */
static void keep_present(struct journal *journal, struct refs *ids)
{
    SCOPED_ARENA arena = {0};
    struct chunk chunk = {0};
    size_t kept = 0;

    for (size_t i = 0; i < ids->count; i++) {
        int64_t id = ids->items[i];
        if (id >= chunk.first + chunk.n) {
            arena_reset(&arena);
            if (!chunk_find(journal, id, &chunk, &arena))
                break;
        }
        if (id >= chunk.first && !chunk_is_purged(&chunk) &&
            !chunk_is_dropped(&chunk, id - chunk.first))
            ids->items[kept++] = id;
    }
    ids->count = kept;
}

static void tell(const struct refs *ids, const char *what, const char *why, size_t most_ranges)
{
    SCOPED_BUFFER list = {0};
    size_t at = 0;

    for (size_t ranges = 0; at < ids->count && ranges < most_ranges; ranges++) {
        int64_t first = ids->items[at++], last = first;
        while (at < ids->count && ids->items[at] == last + 1)
            last = ids->items[at++];
        buffer_printf(&list, "%s%" PRId64, ranges ? ", " : "", first);
        if (last > first)
            buffer_printf(&list, "-%" PRId64, last);
    }
    if (at < ids->count)
        buffer_printf(&list, " and %zu more", ids->count - at);
    if (ids->count > 0)
        error_notice("not checked: %zu %s%s %s: %s", ids->count, what, ids->count == 1 ? "" : "s",
                     why, buffer_text(&list));
}

void unchecked_tell(struct unchecked *unchecked, const struct lineage *erased)
{
    struct journal *journal = erased->journal;
    struct refs refused = {0}, *unreadable = &unchecked->unreadable;

    list_refused(journal, &refused);
    subtract(&refused, &erased->refs);
    keep_present(journal, &refused);
    subtract(unreadable, &erased->refs);
    subtract(unreadable, &refused);
    keep_present(journal, unreadable);
    tell(&refused, "input", "that mbox-put refused, and stored unparsed", SIZE_MAX);
    tell(unreadable, "message", "that the expression cannot look into", MOST_RANGES);
    if (refused.count + unreadable->count > 0)
        error_notice("those may still hold the data; read one with `mbox-ls%s body ID`, and erase "
                     "it with --where '@id == ID', or search all text with --where '\"TEXT\" in .'",
                     journal_box_option(journal));
    refs_release(&refused);
}

void unchecked_release(struct unchecked *unchecked)
{
    refs_release(&unchecked->unreadable);
}
