/* The listings that count each queue's work: the overview, subs, flows and metrics. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "journal/job.h"
#include "repair/finding.h"
#include "report/listing.h"

/* At most MOST_COUNTED findings are counted, so that an overview stays fast when much is stuck. */
enum { MOST_COUNTED = 1000, MOST_ROWS = 18 };

struct sum {
    int64_t count;
    bool cut;
};

static void add_row(struct journal *journal, struct output_table *table, const struct queue *queue,
                    const struct queue_counts *counts)
{
    struct overview all = overview_of(counts);
    const char *kind = queue->kind == QUEUE_BUILT_IN ? "built-in" : queue_kind_name(queue->kind);

    table_add(table, (struct output_table_cell[]){
                         cell_text(span_of(queue->name)), cell_word(kind, TONE_PLAIN),
                         cell_count(all.ready, TONE_PLAIN), cell_count(all.active, TONE_GOOD),
                         cell_count(all.waiting, TONE_PLAIN), cell_count(all.stuck, TONE_BAD),
                         cell_age(counts->oldest), cell_flag(queue->paused),
                         cell_time(queue->outage.since),
                         cell_word(queue_status(journal, queue), TONE_WARNING)});
}

/* Gives the number of idle queues that there was no room for. */
static int64_t print_queues(struct journal *journal, struct screen *screen)
{
    static const struct output_table_column columns[] = {{"name", "NAME", FIT_CUT},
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
    struct output_table table = {.screen = screen, .columns = columns};
    SCOPED_ARENA arena = {0};
    struct queue queue = {0};
    int64_t declared = 0, hidden = 0;

    for (; queue_next(journal, &queue, &arena); arena_reset(&arena))
        declared += queue.kind != QUEUE_BUILT_IN;
    for (queue.id = 0; queue_next(journal, &queue, &arena); arena_reset(&arena)) {
        struct queue_counts counts = queue_counts_of(journal, queue.id);
        bool idle = !counts.oldest && !queue_status(journal, &queue);
        if (!counts.oldest && queue.kind == QUEUE_BUILT_IN)
            continue;
        if (idle && declared > MOST_ROWS && !screen->json)
            hidden++;
        else
            add_row(journal, &table, &queue, &counts);
    }
    table_end(&table);
    return hidden;
}

static void print_heading(struct journal *journal, struct screen *screen)
{
    SCOPED_BUFFER text = {0};
    SCOPED_ARENA arena = {0};
    struct chunk last;
    int64_t id = chunk_next_id(journal) - 1;

    buffer_printf(&text, "%s: ", journal_box(journal));
    if (id > 0 && chunk_find(journal, id, &last, &arena)) {
        struct output_table_cell age = cell_age(last.at);
        buffer_printf(&text, "the newest message is %" PRId64 ", stored ", id);
        cell_add(&text, &age);
    } else {
        buffer_add_text(&text, "no messages");
    }
    screen_wrap(screen, TONE_PLAIN, buffer_span(&text), 0);
    screen_end_line(screen);
}

static bool count_finding(void *context, const struct finding *finding)
{
    struct sum *sum = context;

    sum->count += finding->work.n;
    sum->cut = sum->count >= MOST_COUNTED;
    return !sum->cut;
}

void listing_overview(const struct listing *listing)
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
        screen_printf(screen, TONE_FAINT,
                      "%" PRId64 " idle queues are not shown; see mbox-ls%s subs", hidden,
                      journal_box_option(listing->journal));
        screen_end_line(screen);
    }
    if (search_findings(listing->journal, &USUAL_CRITERIA, count_finding, &stuck, &error) &&
        stuck.count > 0) {
        screen_printf(screen, TONE_BAD, "%" PRId64 "%s %s a person; see poison-check%s",
                      stuck.count, stuck.cut ? "+" : "",
                      stuck.count == 1 ? "thing needs" : "things need",
                      journal_box_option(listing->journal));
        screen_end_line(screen);
    }
}

void listing_subs(const struct listing *listing)
{
    static const struct output_table_column columns[] = {{"name", "NAME", FIT_CUT},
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
    struct output_table table = {.screen = listing->screen, .columns = columns};
    SCOPED_ARENA arena = {0};
    struct queue queue = {0};

    for (; queue_next(listing->journal, &queue, &arena); arena_reset(&arena)) {
        if (queue.kind != QUEUE_SUBSCRIPTION && queue.kind != QUEUE_PORT)
            continue;
        struct queue_counts counts = queue_counts_of(listing->journal, queue.id);
        const int64_t *messages = counts.messages;
        table_add(&table,
                  (struct output_table_cell[]){
                      cell_text(span_of(queue.name)), cell_count(messages[STAGE_READY], TONE_PLAIN),
                      cell_count(messages[STAGE_LEASED], TONE_PLAIN),
                      cell_count(messages[STAGE_RETRYING], TONE_WARNING),
                      cell_count(messages[STAGE_SUSPENDED], TONE_BAD), cell_age(counts.oldest),
                      cell_count(messages[STAGE_DELAYED], TONE_PLAIN),
                      cell_word(queue_kind_name(queue.kind), TONE_PLAIN), cell_flag(queue.paused),
                      cell_word(queue_status(listing->journal, &queue), TONE_WARNING)});
    }
    table_end(&table);
}

/* How many live instances run each version. A table leaves that out if all run the newest. */
struct by_version {
    struct span json, text;
};

static struct by_version count_by_version(struct journal *journal, const struct version *newest,
                                          struct arena *arena)
{
    struct version_count *counts;
    size_t count = work_count_versions(journal, newest->queue, &counts);
    struct buffer json = {0}, text = {0};

    buffer_add_byte(&json, '{');
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&json, "%s\"%" PRId64 "\":%" PRId64, i ? "," : "", counts[i].version,
                      counts[i].count);
        if (counts->version < newest->number)
            buffer_printf(&text, "%s%" PRId64 " on v%" PRId64, i ? ", " : "", counts[i].count,
                          counts[i].version);
    }
    buffer_add_byte(&json, '}');
    free(counts);
    return (struct by_version){arena_keep(&json, arena), arena_keep(&text, arena)};
}

void listing_flows(const struct listing *listing)
{
    static const struct output_table_column columns[] = {{"name", "NAME", FIT_CUT},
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
                                                         {"versions", NULL, FIT_KEEP},
                                                         {NULL, "BY VERSION", FIT_CUT},
                                                         {NULL, "NOTE", FIT_CUT},
                                                         {"path", "FILE", FIT_CUT},
                                                         {0}};
    struct output_table table = {.screen = listing->screen, .columns = columns};
    SCOPED_ARENA arena = {0};
    struct queue queue = {0};
    struct version version;

    for (; queue_next(listing->journal, &queue, &arena); arena_reset(&arena)) {
        if (queue.kind != QUEUE_FLOW ||
            !version_get(listing->journal, queue.id, 0, &version, &arena))
            continue;
        struct queue_counts counts = queue_counts_of(listing->journal, queue.id);
        struct by_version live = count_by_version(listing->journal, &version, &arena);
        const int64_t *instances = counts.instances;
        table_add(&table, (struct output_table_cell[]){
                              cell_text(span_of(queue.name)), cell_number(version.number),
                              cell_count(counts.messages[STAGE_READY], TONE_PLAIN),
                              cell_count(instances[STATE_RUNNING], TONE_PLAIN),
                              cell_count(instances[STATE_WAITING], TONE_PLAIN),
                              cell_count(instances[STATE_SUSPENDED], TONE_BAD),
                              cell_count(instances[STATE_COMPLETED], TONE_GOOD),
                              cell_number(instances[STATE_COMPENSATED]),
                              cell_number(instances[STATE_TERMINATED]), cell_flag(queue.paused),
                              cell_time(version.at), cell_json(live.json), cell_optional(live.text),
                              cell_word(queue_status(listing->journal, &queue), TONE_WARNING),
                              cell_text(span_of(version.path))});
    }
    table_end(&table);
}

enum metric {
    METRIC_MESSAGES,
    METRIC_INSTANCES,
    METRIC_OLDEST,
    METRIC_PAUSED,
    METRIC_UNAVAILABLE,
    METRIC_FINDINGS,
    METRIC_STORED,
    METRIC_SUCCESS,
    METRICS,
};

static const struct {
    const char *name, *type, *help;
} metrics[METRICS] = {
    {"sagabox_messages", "gauge", "Unsettled messages, by queue and state."},
    {"sagabox_instances", "gauge", "Retained instances, by flow and state."},
    {"sagabox_oldest_age_seconds", "gauge", "How long a queue's oldest unsettled work has stood."},
    {"sagabox_paused", "gauge", "Whether a queue is paused."},
    {"sagabox_unavailable", "gauge", "Whether a queue's destination is unavailable."},
    {"sagabox_findings", "gauge", "What poison-check would list, by kind."},
    {"sagabox_stored_messages_total", "counter", "Message ids that have been given out."},
    {"sagabox_last_success_timestamp_seconds", "gauge",
     "When a recurring job's last run that completed began."},
};

static void add_label(struct buffer *to, const char *name, const char *value)
{
    SCOPED_BUFFER printable = {0};

    text_add_printable(&printable, span_of(value));
    buffer_printf(to, "%s=\"", name);
    for (size_t i = 0; i < printable.size; i++) {
        if (printable.data[i] == '"' || printable.data[i] == '\\')
            buffer_add_byte(to, '\\');
        buffer_add_byte(to, printable.data[i]);
    }
    buffer_add_byte(to, '"');
}

static void add_sample(struct buffer *samples, enum metric metric, const char *label,
                       const char *value, const char *state, int64_t number)
{
    struct buffer *to = &samples[metric];

    buffer_printf(to, "%s{", metrics[metric].name);
    add_label(to, label, value);
    if (state)
        buffer_printf(to, ",state=\"%s\"", state);
    buffer_printf(to, "} %" PRId64 "\n", number);
}

static void add_queue(struct buffer *samples, const struct queue *queue,
                      const struct queue_counts *counts)
{
    bool scripts = !instance_type_of(ref_make(queue->id, 0))->message_driven;
    int64_t age = counts->oldest ? MAX(clock_now() - counts->oldest, 0) / SECOND : 0;

    for (enum stage stage = 0; stage < STAGES && !scripts; stage++)
        add_sample(samples, METRIC_MESSAGES, "queue", queue->name, stage_name(stage),
                   counts->messages[stage]);
    for (enum instance_state state = 0; state < STATES && (scripts || queue->kind == QUEUE_FLOW);
         state++)
        add_sample(samples, METRIC_INSTANCES, "flow", queue->name, state_name(state),
                   counts->instances[state]);
    add_sample(samples, METRIC_OLDEST, "queue", queue->name, NULL, age);
    if (queue->kind == QUEUE_BUILT_IN)
        return;
    add_sample(samples, METRIC_PAUSED, "queue", queue->name, NULL, queue->paused);
    add_sample(samples, METRIC_UNAVAILABLE, "queue", queue->name, NULL, queue->outage.since != 0);
}

static bool count_by_kind(void *context, const struct finding *finding)
{
    ((int64_t *)context)[finding->kind] += finding->work.n;
    return true;
}

void listing_metrics(const struct listing *listing)
{
    struct journal *journal = listing->journal;
    struct buffer samples[METRICS] = {0};
    int64_t findings[FINDING_KINDS] = {0};
    SCOPED_ARENA arena = {0};
    struct queue queue = {0};
    struct error error;

    for (; queue_next(journal, &queue, &arena); arena_reset(&arena)) {
        if (queue_is_dropped(&queue))
            continue;
        struct queue_counts counts = queue_counts_of(journal, queue.id);
        add_queue(samples, &queue, &counts);
    }
    buffer_printf(&samples[METRIC_STORED], "%s %" PRId64 "\n", metrics[METRIC_STORED].name,
                  chunk_next_id(journal) - 1);
    for (struct job_success success = {0}; job_success_next(journal, &success, &arena);)
        add_sample(samples, METRIC_SUCCESS, "name", arena_text(&arena, success.name), NULL,
                   success.started / SECOND);
    /* If the box could not be read, nothing is printed, since zeros would silence an alarm. */
    bool ok = search_findings(journal, &USUAL_CRITERIA, count_by_kind, findings, &error);
    for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
        if (kind != FINDING_SILENCE && kind != FINDING_OVERDUE)
            add_sample(samples, METRIC_FINDINGS, "kind", finding_kind_name(kind), NULL,
                       findings[kind]);
    for (enum metric i = 0; i < METRICS; i++) {
        if (ok)
            buffer_printf(&listing->screen->pending, "# HELP %s %s\n# TYPE %s %s\n%s",
                          metrics[i].name, metrics[i].help, metrics[i].name, metrics[i].type,
                          buffer_text(&samples[i]));
        buffer_release(&samples[i]);
    }
}
