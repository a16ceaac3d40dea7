#include "report/snapshot.h"

#include <stdlib.h>

#include "flow/run/position.h"
#include "journal/census.h"
#include "journal/chunk.h"

/*
 * Limits on the rows that are read. Past MOST_OF_BOX, each status of a queue still gets one batch.
 */
enum { MOST_OF_STATUS = 250000, MOST_OF_BOX = 500000, MOST_ARRIVALS = 1000000, MOST_TYPES = 200 };

const struct age_band age_bands[AGE_BANDS] = {{MINUTE, "under 1 min"}, {10 * MINUTE, "1 to 10 min"},
                                              {HOUR, "10 to 60 min"},  {6 * HOUR, "1 to 6 h"},
                                              {DAY, "6 to 24 h"},      {7 * DAY, "1 to 7 days"},
                                              {NEVER, "over 7 days"}};

const struct chart_period periods[PERIODS] = {
    {"Last hour", "1 hour ago", "minute", MINUTE, 60},
    {"Last 24 hours", "24 hours ago", "half hour", 30 * MINUTE, 48},
    {"Last 30 days", "30 days ago", "day", DAY, 30}};

struct census_taker {
    struct journal *journal;
    struct box_snapshot *snapshot;
    struct engine engine;
    int64_t rows;
    struct arena batch;
};

static struct version_census *version_for(struct queue_census *census,
                                          const struct program *program)
{
    for (size_t i = 0; i < census->version_count; i++)
        if (census->versions[i].number == program->version)
            return &census->versions[i];
    size_t count = program->flow->statement_count;
    struct version_census *version = APPEND(census->versions, census->version_count);
    *version = (struct version_census){program->version, .step_count = count,
                                       .steps = memory_new(count * sizeof *version->steps)};
    return version;
}

static void count_position(struct census_taker *taker, struct queue_census *census,
                           const struct work *work, struct overview one)
{
    const struct program *program =
        program_find(&taker->engine.programs, census->queue.id, work->version);
    struct visits visits;
    bool placed = false;

    if (!program)
        return;
    struct version_census *version = version_for(census, program);
    position_read(&taker->engine, work, &visits);
    for (size_t i = 0; i < visits.count; i++) {
        if (!visits.items[i].is_here || visits.items[i].id >= version->step_count)
            continue;
        overview_add(&version->steps[visits.items[i].id], one);
        placed = true;
    }
    version->count++;
    version->unplaced += !placed;
    free(visits.items);
}

static void count_work(struct census_taker *taker, struct queue_census *census,
                       const struct work *work)
{
    struct overview one = overview_of_work(taker->journal, work);
    size_t band = 0;

    while (band + 1 < AGE_BANDS && taker->snapshot->now - work->since >= age_bands[band].limit)
        band++;
    census->ages[band] += overview_total(one);
    overview_add(&taker->snapshot->ages[band], one);
    if (census->queue.kind == QUEUE_FLOW && (work->flags & WORK_INSTANCE) && work->version)
        count_position(taker, census, work, one);
}

/* Gives how much of the `expected` work it has left unread. */
static int64_t count_status(struct census_taker *taker, struct queue_census *census,
                            enum work_status status, int64_t expected)
{
    struct census_cursor cursor = {census->queue.id, .status = status};

    for (size_t rows = 0, count;; rows += count) {
        if (rows >= MOST_OF_STATUS || (rows >= CENSUS_BATCH && taker->rows >= MOST_OF_BOX))
            return MAX(expected, 0);
        arena_reset(&taker->batch);
        struct work *works = arena_take(&taker->batch, CENSUS_BATCH * sizeof *works);
        if ((count = census_next_work(taker->journal, &cursor, works, &taker->batch)) == 0)
            return 0;
        for (size_t i = 0; i < count; i++) {
            count_work(taker, census, &works[i]);
            expected -= works[i].n;
        }
        taker->rows += (int64_t)count;
    }
}

static int by_newest(const void *a, const void *b)
{
    const struct version_census *one = a, *other = b;

    return (one->number < other->number) - (one->number > other->number);
}

static void count_queue(struct census_taker *taker, struct queue_census *census)
{
    struct tally tally = tally_work(taker->journal, census->queue.id);

    taker->engine =
        (struct engine){.journal = taker->journal, .programs = {.journal = taker->journal}};
    for (enum work_status status = 0; status < WORK_STATUSES; status++) {
        int64_t expected = tally.instances[status] + tally.messages[status];
        if (expected > 0 && !work_has_ended(status))
            census->unread += count_status(taker, census, status, expected);
    }
    engine_release(&taker->engine);
    if (census->version_count > 1)
        qsort(census->versions, census->version_count, sizeof *census->versions, by_newest);
    taker->snapshot->unread += census->unread;
}

static int by_urgency(const void *a, const void *b)
{
    const struct queue_census *one = a, *other = b;

    if (one->all.stuck != other->all.stuck)
        return one->all.stuck > other->all.stuck ? -1 : 1;
    if (!one->status != !other->status)
        return one->status ? -1 : 1;
    if (overview_total(one->all) != overview_total(other->all))
        return overview_total(one->all) > overview_total(other->all) ? -1 : 1;
    return strcmp(one->queue.name, other->queue.name);
}

static void count_queues(struct census_taker *taker)
{
    struct box_snapshot *snapshot = taker->snapshot;

    for (struct queue queue = {0}; queue_next(taker->journal, &queue, &snapshot->arena);) {
        struct queue_counts counts = queue_counts_of(taker->journal, queue.id);
        if (!counts.oldest && queue.kind == QUEUE_BUILT_IN)
            continue;
        *APPEND(snapshot->queues, snapshot->queue_count) = (struct queue_census){
            queue, counts, overview_of(&counts), .status = queue_status(taker->journal, &queue)};
        overview_add(&snapshot->all, overview_of(&counts));
    }
    if (snapshot->queue_count > 1)
        qsort(snapshot->queues, snapshot->queue_count, sizeof *snapshot->queues, by_urgency);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        if (overview_total(snapshot->queues[i].all) > 0)
            count_queue(taker, &snapshot->queues[i]);
}

static void add_arrival(struct type_census *census, int64_t age, int64_t count)
{
    for (size_t i = 0; i < PERIODS; i++) {
        if (age >= periods[i].bar * (int64_t)periods[i].bar_count)
            continue;
        census->bars[i][age / periods[i].bar] += count;
        census->sums[i] += count;
    }
}

/* Gives NULL if the type is new and there is no room for more types. */
static struct type_census *type_for(struct box_snapshot *snapshot, struct span type)
{
    for (size_t i = 0; i < snapshot->type_count; i++)
        if (span_equal(snapshot->types[i].type, type))
            return &snapshot->types[i];
    if (snapshot->type_count == MOST_TYPES)
        return NULL;
    struct type_census *census = APPEND(snapshot->types, snapshot->type_count);
    *census = (struct type_census){.type = arena_copy(&snapshot->arena, type)};
    return census;
}

static int by_frequency(const void *a, const void *b)
{
    const struct type_census *one = a, *other = b;
    int64_t more = other->sums[PERIODS - 1] - one->sums[PERIODS - 1];

    return more ? (more > 0) - (more < 0) : strcmp(one->type.data, other->type.data);
}

/* It stops at a whole batch that is too old, and not at one row, since clocks may be set back. */
static void count_arrivals(struct census_taker *taker)
{
    struct box_snapshot *snapshot = taker->snapshot;
    const struct chart_period *longest = &periods[PERIODS - 1];
    int64_t before = INT64_MAX, oldest = 0;
    bool is_recent = true;

    for (size_t rows = 0, count; is_recent && !snapshot->arrivals_cut; rows += count) {
        arena_reset(&taker->batch);
        struct arrival *arrivals = arena_take(&taker->batch, CENSUS_BATCH * sizeof *arrivals);
        count = census_arrivals(taker->journal, before, arrivals, &taker->batch);
        is_recent = false;
        if (count > 0 && rows >= MOST_ARRIVALS)
            snapshot->arrivals_cut = oldest;
        for (size_t i = 0; i < count && !snapshot->arrivals_cut; i++) {
            int64_t age = MAX(snapshot->now - arrivals[i].at, 0);
            before = arrivals[i].first;
            oldest = arrivals[i].at;
            if (age >= longest->bar * (int64_t)longest->bar_count || arrivals[i].count == 0)
                continue;
            is_recent = true;
            add_arrival(&snapshot->arrivals, age, arrivals[i].count);
            struct type_census *type = type_for(snapshot, arrivals[i].type);
            if (type)
                add_arrival(type, age, arrivals[i].count);
        }
    }
    if (snapshot->type_count > 1)
        qsort(snapshot->types, snapshot->type_count, sizeof *snapshot->types, by_frequency);
}

void snapshot_take(struct journal *journal, struct box_snapshot *snapshot)
{
    struct census_taker taker = {journal, .snapshot = snapshot};

    *snapshot = (struct box_snapshot){.now = clock_now()};
    count_queues(&taker);
    count_arrivals(&taker);
    arena_release(&taker.batch);
}

void snapshot_release(struct box_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        for (size_t j = 0; j < snapshot->queues[i].version_count; j++)
            free(snapshot->queues[i].versions[j].steps);
        free(snapshot->queues[i].versions);
    }
    free(snapshot->queues);
    free(snapshot->types);
    arena_release(&snapshot->arena);
}
