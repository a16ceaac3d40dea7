#include "journal/sequence.h"

#include <stdlib.h>

#include "journal/name.h"
#include "journal/owner.h"

/*
 * An entry's `seq` is a number of the sequence. Its `ref` is the owner that has reserved the
 * number, or else one of these.
 */
enum { LAST_DRAWN = -2, GIVEN_BACK = -1 };

/*
 * The lowest number that was given back, or whose owner has died. Its `seq` is 0 if there is none.
 */
static struct name find_free(struct journal *journal, struct span name, struct arena *arena)
{
    struct name lowest = {.seq = 0};

    for (struct name entry = {NAME_SEQUENCE, name, LAST_DRAWN, .seq = INT64_MAX};
         name_next(journal, &entry, arena); entry.seq = INT64_MAX)
        if ((!lowest.seq || entry.seq < lowest.seq) &&
            (entry.ref == GIVEN_BACK ||
             (entry.ref != owner_id(journal) && !owner_lives(journal, entry.ref))))
            lowest = entry;
    return lowest;
}

bool sequence_draw(struct sequences *drawn, struct journal *journal, struct span name,
                   int64_t first, int64_t *number, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct name entry;

    journal_begin(journal);
    while ((entry = find_free(journal, name, &arena)).seq) {
        name_delete(journal, &entry);
        if (entry.seq >= first)
            break;
    }
    if (!entry.seq) {
        entry = (struct name){NAME_SEQUENCE, name, LAST_DRAWN, .seq = 0};
        if (name_next(journal, &entry, &arena) && entry.ref == LAST_DRAWN)
            name_delete(journal, &entry);
        entry = (struct name){NAME_SEQUENCE, name, LAST_DRAWN, .seq = MAX(entry.seq + 1, first)};
        name_put(journal, &entry);
    }
    name_put(journal,
             &(struct name){NAME_SEQUENCE, name, owner_id(journal), .seq = *number = entry.seq});
    *APPEND(drawn->items, drawn->count) =
        (struct drawn_number){arena_copy(&drawn->arena, name), *number};
    return journal_commit(journal, error);
}

static void end_reservations(struct sequences *drawn, struct journal *journal, size_t count,
                             bool used)
{
    while (drawn->count > count) {
        const struct drawn_number *item = &drawn->items[--drawn->count];
        name_delete(journal, &(struct name){NAME_SEQUENCE, item->name, owner_id(journal),
                                            .seq = item->number});
        if (!used)
            name_put(journal,
                     &(struct name){NAME_SEQUENCE, item->name, GIVEN_BACK, .seq = item->number});
    }
}

void sequences_give_back(struct sequences *drawn, struct journal *journal, size_t count)
{
    struct error error;

    if (drawn->count <= count)
        return;
    journal_begin(journal);
    end_reservations(drawn, journal, count, false);
    if (!journal_commit(journal, &error))
        journal_fail(journal, &error);
}

void sequences_store(struct sequences *drawn, struct journal *journal)
{
    if (drawn->count == 0)
        return;
    end_reservations(drawn, journal, 0, true);
    arena_reset(&drawn->arena);
}

void sequences_release(struct sequences *drawn)
{
    free(drawn->items);
    arena_release(&drawn->arena);
}
