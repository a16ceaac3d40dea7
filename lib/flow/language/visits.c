#include "flow/language/visits.h"

#include <stdlib.h>

/* With this much room, most instances allocate only once. */
enum { FIRST_CAPACITY = 24 };

/* The index of the first item whose id is not below this one. */
static size_t place_of(const struct visits *visits, size_t id)
{
    size_t low = 0, high = visits->count;

    /* A flow mostly moves on to a statement that it has not been at. */
    if (high > 0 && visits->items[high - 1].id < id)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (visits->items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct visit *visits_at(struct visits *visits, size_t id)
{
    size_t place = place_of(visits, id), after = visits->count - place;

    if (after > 0 && visits->items[place].id == id)
        return &visits->items[place];
    if (visits->count == visits->capacity) {
        visits->capacity = MAX(2 * visits->capacity, FIRST_CAPACITY);
        visits->items = memory_resize(visits->items, visits->capacity * sizeof *visits->items);
    }
    if (after > 0)
        memmove(visits->items + place + 1, visits->items + place, after * sizeof *visits->items);
    visits->count++;
    visits->items[place] = (struct visit){.id = id};
    return &visits->items[place];
}

struct visit visits_get(const struct visits *visits, size_t id)
{
    size_t place = place_of(visits, id);

    return place < visits->count && visits->items[place].id == id ? visits->items[place]
                                                                  : (struct visit){.id = id};
}

void visits_migrate(struct visits *visits, const struct statement *const *counterparts,
                    size_t old_count)
{
    struct visits moved = {0};

    for (size_t i = 0; i < visits->count; i++) {
        struct visit visit = visits->items[i];
        const struct statement *new = visit.id < old_count ? counterparts[visit.id] : NULL;
        if (!new)
            continue;
        if (visit.id == visits->last_failed)
            moved.last_failed = new->id;
        visit.id = new->id;
        *visits_at(&moved, new->id) = visit;
    }
    free(visits->items);
    *visits = moved;
}
