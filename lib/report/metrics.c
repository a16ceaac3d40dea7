/* The box in Prometheus's text format, in which all of a metric's samples must stand together. */
#include "report/listing.h"

#include "base/memory.h"
#include "journal/retire.h"
#include "repair/search.h"
#include "report/census.h"
#include "report/text.h"

#include <inttypes.h>

enum metric {
    METRIC_MESSAGES,
    METRIC_INSTANCES,
    METRIC_OLDEST,
    METRIC_PAUSED,
    METRIC_UNAVAILABLE,
    METRIC_FINDINGS,
    METRIC_STORED,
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
};

static void add_label(struct buffer *to, const char *name, const char *value)
{
    struct buffer printable = {0};

    text_add_printable(&printable, span_of(value));
    buffer_printf(to, "%s=\"", name);
    for (size_t i = 0; i < printable.size; i++) {
        if (printable.data[i] == '"' || printable.data[i] == '\\')
            buffer_add_byte(to, '\\');
        buffer_add_byte(to, printable.data[i]);
    }
    buffer_add_byte(to, '"');
    buffer_release(&printable);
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
                      const struct census *census)
{
    bool scripts = queue->id == QUEUE_SCRIPTS;
    int64_t age = census->oldest ? MAX(clock_now() - census->oldest, 0) / SECOND : 0;

    for (enum stage stage = 0; stage < STAGES && !scripts; stage++)
        add_sample(samples, METRIC_MESSAGES, "queue", queue->name, stage_name(stage),
                   census->messages[stage]);
    for (enum state state = 0; state < STATES && (scripts || queue->kind == QUEUE_FLOW); state++)
        add_sample(samples, METRIC_INSTANCES, "flow", queue->name, state_name(state),
                   census->instances[state]);
    add_sample(samples, METRIC_OLDEST, "queue", queue->name, NULL, age);
    if (queue->kind == QUEUE_BUILT_IN)
        return;
    add_sample(samples, METRIC_PAUSED, "queue", queue->name, NULL, queue->paused);
    add_sample(samples, METRIC_UNAVAILABLE, "queue", queue->name, NULL, queue->outage.since != 0);
}

static bool count_finding(void *context, const struct finding *finding)
{
    ((int64_t *)context)[finding->kind] += finding->work.n;
    return true;
}

void listing_metrics(const struct listing *listing)
{
    struct journal *journal = listing->journal;
    struct buffer samples[METRICS] = {0};
    int64_t findings[FINDING_KINDS] = {0};
    struct arena arena = {0};
    struct queue queue = {0};
    struct error error;

    for (; queue_next(journal, &queue, &arena); arena_reset(&arena)) {
        if (queue_is_retired(&queue))
            continue;
        struct census census = census_take(journal, queue.id);
        add_queue(samples, &queue, &census);
    }
    buffer_printf(&samples[METRIC_STORED], "%s %" PRId64 "\n", metrics[METRIC_STORED].name,
                  chunk_next_id(journal) - 1);
    /* Zeros from a box that could not be read would silence an alarm. */
    bool ok = search_findings(journal, &USUAL_CRITERIA, count_finding, findings, &error);
    for (enum finding_kind kind = 0; kind < FINDING_SILENCE; kind++)
        add_sample(samples, METRIC_FINDINGS, "kind", finding_kind_name(kind), NULL, findings[kind]);
    for (enum metric i = 0; i < METRICS; i++) {
        if (ok)
            buffer_printf(&listing->screen->pending, "# HELP %s %s\n# TYPE %s %s\n%s",
                          metrics[i].name, metrics[i].help, metrics[i].name, metrics[i].type,
                          buffer_text(&samples[i]));
        buffer_release(&samples[i]);
    }
    arena_release(&arena);
}
