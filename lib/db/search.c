/*
 * Looking up many keys at once. Keys often rise, as serial numbers and times do, and then a batch
 * of new ones lies in a gap between the stored ones. So the search first asks for the next stored
 * key, and skips all the sought keys before that one. It repeats this for as long as the skips save
 * more than they cost.
 */
#include "db/driver.h"

#include <assert.h>
#include <stdlib.h>

/* How many keys can be looked up for the cost of one query of its own. */
enum { QUERY_COST = 1, ROUND_TRIP_COST = 32 };

/* Skips that gain nothing may cost at most 1/STAKE of what looking up every key would. */
enum { STAKE = 8 };

static int compare_keys(const struct db_key *a, const struct db_key *b)
{
    return a->number == b->number  ? span_compare(a->bytes, b->bytes)
           : a->number < b->number ? -1
                                   : 1;
}

static int by_key(const void *first, const void *second)
{
    const struct db_key *a = first, *b = second;
    int order = compare_keys(a, b);

    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static void sort_keys(struct db_key *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (by_key(&keys[i - 1], &keys[i]) > 0) {
            qsort(keys, count, sizeof *keys, by_key);
            return;
        }
    }
}

/* Drops the keys that are surely not stored. Gives how many are left. */
static size_t skip_gaps(struct db *db, const struct db_search *search, struct db_key *keys,
                        size_t count, struct db_value *arguments, size_t width)
{
    size_t cost = db_is_shared(db) ? ROUND_TRIP_COST : QUERY_COST, credit = count / STAKE;
    size_t kept = 0, i = 0;

    arguments[width + 1] = BYTES(keys[count - 1].bytes);
    for (; i < count && credit >= cost; credit -= cost) {
        arguments[width] = BYTES(keys[i].bytes);
        struct db_rows *row = db_query_with(db, search->next_key, arguments);
        if (!row)
            return kept;
        struct span next = db_span(row);
        for (; i < count && span_compare(keys[i].bytes, next) < 0; i++)
            credit++;
        if (i < count && span_equal(keys[i].bytes, next))
            keys[kept++] = keys[i++];
        db_done(row);
    }
    memmove(keys + kept, keys + i, (count - i) * sizeof *keys);
    return kept + count - i;
}

static void query_each(struct db *db, const struct db_search *search, const struct db_key *keys,
                       size_t count, struct db_value *arguments, size_t width)
{
    arguments[width + 1] = NO_ARGUMENTS;
    if (count > 1 && db->driver->server && !db->failed) {
        for (struct db_rows *row = db->driver->server->query_each(db_statement(db, search->sql),
                                                                  arguments, width, keys, count);
             row; row = db_next(row))
            search->found(search->context, keys[db_integer(row) - 1].index, row);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        arguments[width] = db_value_of_key(&keys[i]);
        for (struct db_rows *row = db_query_with(db, search->sql, arguments); row;
             row = db_next(row))
            search->found(search->context, keys[i].index, row);
    }
}

void db_search(struct db *db, const struct db_search *search, struct db_key *keys, size_t count,
               const struct db_value *arguments)
{
    struct db_value all[DB_MOST_PARAMETERS + 1] = {0};
    size_t width = 0, left = 0;

    if (count == 0)
        return;
    for (; arguments[width].kind != DB_END; width++)
        all[width] = arguments[width];
    assert(width + 2 <= DB_MOST_PARAMETERS);
    sort_keys(keys, count);
    struct db_key *distinct = memory_resize(NULL, count * sizeof *distinct);
    for (size_t i = 0; i < count; i++) {
        keys[i].is_repeat = i > 0 && compare_keys(&keys[i], &keys[i - 1]) == 0;
        if (!keys[i].is_repeat)
            distinct[left++] = keys[i];
    }
    if (search->next_key)
        left = skip_gaps(db, search, distinct, left, all, width);
    query_each(db, search, distinct, left, all, width);
    free(distinct);
}
