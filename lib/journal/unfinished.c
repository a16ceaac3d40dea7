#include "journal/unfinished.h"

#include "base/pack.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "journal/queue.h"

static struct name entry_for(const struct unfinished *change)
{
    return (struct name){NAME_UPKEEP, SPAN("unfinished"), .ref = change->id};
}

bool unfinished_next(struct journal *journal, struct unfinished *change, struct arena *arena)
{
    struct name entry = entry_for(change);

    if (!name_next(journal, &entry, arena))
        return false;
    struct unpacker from = {.rest = entry.data};
    change->id = entry.ref;
    change->kind = (enum unfinished_kind)unpack_upto(&from, UNFINISHED_BACKLOG);
    change->next = unpack_number(&from);
    change->end = unpack_number(&from);
    change->blocks = unpack_number(&from);
    change->bodies = unpack_number(&from);
    change->bodies_kept = unpack_number(&from);
    change->first = unpack_number(&from);
    change->at = unpack_number(&from);
    change->returned = unpack_number(&from);

    int64_t *queues = arena_take(arena, (from.rest.size + 1) * sizeof *queues);
    for (change->queue_count = 0; from.rest.size > 0;)
        queues[change->queue_count++] = unpack_number(&from);
    change->queues = queues;
    if (from.damaged || (change->kind != UNFINISHED_PUT && change->queue_count == 0))
        journal_damaged(journal, "the record of an unfinished change");
    return !db_has_failed(journal->db);
}

bool unfinished_holds_queue(struct journal *journal, int64_t queue)
{
    SCOPED_ARENA arena = {0};

    for (struct unfinished change = {0}; unfinished_next(journal, &change, &arena);)
        for (size_t i = 0; i < change.queue_count; i++)
            if (change.queues[i] == queue)
                return true;
    return false;
}

bool unfinished_needs_blob(struct journal *journal, int64_t blob)
{
    SCOPED_ARENA arena = {0};

    for (struct unfinished change = {0}; unfinished_next(journal, &change, &arena);)
        if (change.bodies == blob)
            return true;
    return false;
}

void unfinished_save(struct journal *journal, struct unfinished *change, bool done)
{
    const int64_t numbers[] = {change->kind,   change->next,   change->end,
                               change->blocks, change->bodies, change->bodies_kept,
                               change->first,  change->at,     change->returned};
    SCOPED_BUFFER data = {0};

    if (done && !change->id)
        return;
    if (done || !change->id)
        routes_next_generation(journal);
    if (!change->id)
        change->id = routes_generation(journal);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        pack_number(&data, numbers[i]);
    for (size_t i = 0; i < change->queue_count; i++)
        pack_number(&data, change->queues[i]);

    struct name entry = entry_for(change);
    entry.data = buffer_span(&data);
    (done ? name_delete : name_put)(journal, &entry);
}

void unfinished_reserve_ids(struct journal *journal, int64_t end)
{
    count_raise_floor(journal, end);
}
