/* The listings that have a row for each queue. */
#include "report/listing.h"

#include "report/census.h"

void listing_subs(const struct listing *listing)
{
    static const struct column columns[] = {{"name", "NAME", FIT_CUT},
                                            {"ready", "READY", FIT_KEEP},
                                            {"leased", "LEASED", FIT_KEEP},
                                            {"retrying", "RETRYING", FIT_KEEP},
                                            {"suspended", "SUSPENDED", FIT_KEEP},
                                            {"oldest", "OLDEST", FIT_KEEP},
                                            {"delayed", "DELAYED", FIT_KEEP},
                                            {"kind", NULL, FIT_KEEP},
                                            {"paused", NULL, FIT_KEEP},
                                            {NULL, "NOTE", FIT_CUT},
                                            {0}};
    struct table table = {.screen = listing->screen, .columns = columns};
    struct arena arena = {0};
    struct queue queue = {0};

    for (; queue_next(listing->journal, &queue, &arena); arena_reset(&arena)) {
        if (queue.kind != QUEUE_SUBSCRIPTION && queue.kind != QUEUE_PORT)
            continue;
        struct census census = census_take(listing->journal, queue.id);
        const int64_t *counts = census.messages;
        table_add(&table,
                  (struct cell[]){
                      cell_text(span_of(queue.name)), cell_count(counts[STAGE_READY], TONE_PLAIN),
                      cell_count(counts[STAGE_LEASED], TONE_PLAIN),
                      cell_count(counts[STAGE_RETRYING], TONE_WARNING),
                      cell_count(counts[STAGE_SUSPENDED], TONE_BAD), cell_age(census.oldest),
                      cell_count(counts[STAGE_DELAYED], TONE_PLAIN),
                      cell_word(queue_kind_name(queue.kind), TONE_PLAIN), cell_flag(queue.paused),
                      cell_word(standing_of_queue(&queue), TONE_WARNING)});
    }
    table_end(&table);
    arena_release(&arena);
}

void listing_flows(const struct listing *listing)
{
    static const struct column columns[] = {{"name", "NAME", FIT_CUT},
                                            {"version", "VERSION", FIT_KEEP},
                                            {"ready", "READY", FIT_KEEP},
                                            {"running", "RUNNING", FIT_KEEP},
                                            {"waiting", "WAITING", FIT_KEEP},
                                            {"suspended", "SUSPENDED", FIT_KEEP},
                                            {"completed", "COMPLETED", FIT_KEEP},
                                            {"compensated", NULL, FIT_KEEP},
                                            {"terminated", NULL, FIT_KEEP},
                                            {"paused", NULL, FIT_KEEP},
                                            {"deployed", NULL, FIT_KEEP},
                                            {NULL, "NOTE", FIT_CUT},
                                            {"path", "FILE", FIT_CUT},
                                            {0}};
    struct table table = {.screen = listing->screen, .columns = columns};
    struct arena arena = {0};
    struct queue queue = {0};
    struct version version;

    for (; queue_next(listing->journal, &queue, &arena); arena_reset(&arena)) {
        if (queue.kind != QUEUE_FLOW ||
            !version_get(listing->journal, queue.id, 0, &version, &arena))
            continue;
        struct census census = census_take(listing->journal, queue.id);
        const int64_t *counts = census.instances;
        table_add(&table,
                  (struct cell[]){cell_text(span_of(queue.name)), cell_number(version.number),
                                  cell_count(census.messages[STAGE_READY], TONE_PLAIN),
                                  cell_count(counts[STATE_RUNNING], TONE_PLAIN),
                                  cell_count(counts[STATE_WAITING], TONE_PLAIN),
                                  cell_count(counts[STATE_SUSPENDED], TONE_BAD),
                                  cell_count(counts[STATE_COMPLETED], TONE_GOOD),
                                  cell_number(counts[STATE_COMPENSATED]),
                                  cell_number(counts[STATE_TERMINATED]), cell_flag(queue.paused),
                                  cell_time(version.at),
                                  cell_word(standing_of_queue(&queue), TONE_WARNING),
                                  cell_text(span_of(version.path))});
    }
    table_end(&table);
    arena_release(&arena);
}
