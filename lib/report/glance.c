/* The box on one screen: what is flowing, what waits, and what is stuck. */
#include "report/listing.h"

#include "repair/search.h"
#include "report/census.h"

#include <inttypes.h>

/* Findings are counted only so far, so that a glance takes no longer when much is stuck. */
enum { MOST_COUNTED = 1000, MOST_ROWS = 18 };

struct sum {
    int64_t count;
    bool cut;
};

struct overview {
    int64_t ready, active, waiting, stuck;
};

static struct overview overview_of(const struct census *census)
{
    struct overview all = {0};
    int64_t *const by_stage[STAGES] = {&all.ready, &all.active, &all.waiting, &all.waiting,
                                       &all.stuck};
    int64_t *const by_state[STATE_COMPLETED] = {&all.active, &all.waiting, &all.stuck, &all.stuck};

    for (enum stage stage = 0; stage < STAGES; stage++)
        *by_stage[stage] += census->messages[stage];
    for (enum state state = 0; state < STATE_COMPLETED; state++)
        *by_state[state] += census->instances[state];
    return all;
}

static void add_row(struct table *table, const struct queue *queue, const struct census *census)
{
    struct overview all = overview_of(census);
    const char *kind = queue->kind == QUEUE_BUILT_IN ? "built-in" : queue_kind_name(queue->kind);

    table_add(table,
              (struct cell[]){cell_text(span_of(queue->name)), cell_word(kind, TONE_PLAIN),
                              cell_count(all.ready, TONE_PLAIN), cell_count(all.active, TONE_GOOD),
                              cell_count(all.waiting, TONE_PLAIN), cell_count(all.stuck, TONE_BAD),
                              cell_age(census->oldest), cell_flag(queue->paused),
                              cell_time(queue->outage.since),
                              cell_word(standing_of_queue(queue), TONE_WARNING)});
}

/* Gives the number of idle queues that there was no room for. */
static int64_t print_queues(struct journal *journal, struct screen *screen)
{
    static const struct column columns[] = {{"name", "NAME", FIT_CUT},
                                            {"kind", "KIND", FIT_CUT},
                                            {"ready", "READY", FIT_KEEP},
                                            {"active", "ACTIVE", FIT_KEEP},
                                            {"waiting", "WAITING", FIT_KEEP},
                                            {"stuck", "STUCK", FIT_KEEP},
                                            {"oldest", "OLDEST", FIT_KEEP},
                                            {"paused", NULL, FIT_KEEP},
                                            {"unavailable_since", NULL, FIT_KEEP},
                                            {NULL, "NOTE", FIT_CUT},
                                            {0}};
    struct table table = {.screen = screen, .columns = columns};
    struct arena arena = {0};
    struct queue queue = {0};
    int64_t declared = 0, hidden = 0;

    for (; queue_next(journal, &queue, &arena); arena_reset(&arena))
        declared += queue.kind != QUEUE_BUILT_IN;
    for (queue.id = 0; queue_next(journal, &queue, &arena); arena_reset(&arena)) {
        struct census census = census_take(journal, queue.id);
        bool idle = !census.oldest && !standing_of_queue(&queue);
        if (!census.oldest && queue.kind == QUEUE_BUILT_IN)
            continue;
        if (idle && declared > MOST_ROWS && !screen->json)
            hidden++;
        else
            add_row(&table, &queue, &census);
    }
    table_end(&table);
    arena_release(&arena);
    return hidden;
}

static void print_heading(struct journal *journal, struct screen *screen)
{
    struct buffer text = {0};
    struct arena arena = {0};
    struct chunk last;
    int64_t id = chunk_next_id(journal) - 1;

    buffer_printf(&text, "%s: ", journal_box(journal));
    if (id > 0 && chunk_find(journal, id, &last, &arena)) {
        struct cell age = cell_age(last.at);
        buffer_printf(&text, "the newest message is %" PRId64 ", stored ", id);
        cell_add(&text, &age);
    } else {
        buffer_add_text(&text, "no messages");
    }
    screen_wrap(screen, TONE_PLAIN, buffer_span(&text), 0);
    screen_end_line(screen);
    buffer_release(&text);
    arena_release(&arena);
}

static bool count_finding(void *context, const struct finding *finding)
{
    struct sum *sum = context;

    sum->count += finding->work.n;
    sum->cut = sum->count >= MOST_COUNTED;
    return !sum->cut;
}

void listing_glance(const struct listing *listing)
{
    struct screen *screen = listing->screen;
    struct sum stuck = {0};
    struct error error;

    if (screen->json) {
        print_queues(listing->journal, screen);
        return;
    }
    print_heading(listing->journal, screen);
    int64_t hidden = print_queues(listing->journal, screen);
    if (hidden > 0) {
        screen_printf(screen, TONE_FAINT, "%" PRId64 " more are idle; see mbox-ls subs", hidden);
        screen_end_line(screen);
    }
    if (search_findings(listing->journal, &USUAL_CRITERIA, count_finding, &stuck, &error) &&
        stuck.count > 0) {
        screen_printf(screen, TONE_BAD, "%" PRId64 "%s %s a person; see poison-check", stuck.count,
                      stuck.cut ? "+" : "", stuck.count == 1 ? "thing needs" : "things need");
        screen_end_line(screen);
    }
}
