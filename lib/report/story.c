#include "report/story.h"

#include "base/clock.h"
#include "base/memory.h"
#include "journal/cause.h"
#include "journal/label.h"
#include "report/standing.h"
#include "report/text.h"

#include <stdlib.h>

enum { MOST_LEADS = 10000 };

struct lead {
    int64_t ref;
    int64_t seq; /* of the event that led here: nothing of it came before */
    bool needs_origin;
    bool only_origin; /* a reply that was received: what else it did is its own story */
};

static struct line *add_line(struct story *story, int64_t ref, const char *label, int64_t seq)
{
    struct line *line = APPEND(story->lines, story->count);

    *line = (struct line){seq, story->count, ref, .label = label};
    return line;
}

const char *story_label(struct story *story, int64_t ref)
{
    struct arena scratch = {0};
    struct buffer label = {0};
    struct work work;

    label_add(story->journal, &label, ref,
              work_find(story->journal, ref, &work, &scratch) && (work.flags & WORK_INSTANCE));
    arena_release(&scratch);
    return text_keep(&label, &story->arena).data;
}

static void add_lead(struct story *story, struct lead lead)
{
    story->cut |= story->lead_count == MOST_LEADS;
    for (size_t i = story->lead_count; !story->cut && i-- > 0;)
        if (story->leads[i].ref == lead.ref)
            return;
    if (!story->cut)
        *APPEND(story->leads, story->lead_count) = lead;
}

static void follow_event(struct story *story, const struct line *line)
{
    enum event_kind kind = line->event.kind;
    bool announced = kind == EVENT_SENT || kind == EVENT_PUBLISHED;

    if (line->event.message && line->event.message != ref_message(line->ref) &&
        kind != EVENT_DELIVERED)
        add_lead(story,
                 (struct lead){line->event.message, line->seq, !announced, kind == EVENT_RECEIVED});
}

/* The seq of the first of a ref's lines, from `first` on, that is not before a time. */
static int64_t seq_at(const struct story *story, size_t first, int64_t time, int64_t latest)
{
    for (size_t i = first; i < story->count; i++)
        if (story->lines[i].event.at >= time)
            latest = MIN(latest, story->lines[i].seq);
    return latest;
}

static void follow_effects(struct story *story, int64_t ref, size_t first, int64_t latest)
{
    for (int64_t chunk = 0; !story->cut && (chunk = cause_next_chunk(story->journal, ref, chunk));)
        for (const struct message *message = chunk_cache_next(&story->chunk_cache, chunk - 1);
             message && story->chunk_cache.chunk.first == chunk && !story->cut;
             message = chunk_cache_next(&story->chunk_cache, message->id))
            if (message->cause == ref)
                add_lead(story,
                         (struct lead){message->id, seq_at(story, first, message->time, latest),
                                       true, false});
}

static void add_standing(struct story *story, const struct queue *queue, const struct work *work,
                         int64_t ref, const char *label)
{
    struct line *line = add_line(story, ref, label, INT64_MAX);
    struct buffer text = {0};

    standing_describe(story->journal, queue, work, &text);
    line->name = line->phrase = "now";
    line->tone = work->status >= WORK_STALLED ? TONE_BAD : TONE_STRONG;
    line->event = (struct event){.kind = EVENT_LOG, .at = clock_now()};
    line->event.detail = text_keep(&text, &story->arena);
}

static void tell_work(struct story *story, const struct queue *queue, const struct lead *lead)
{
    int64_t ref = ref_make(queue->id, ref_message(lead->ref)), latest = lead->seq;
    struct log_entry entry = {0};
    struct arena scratch = {0};
    const char *label = NULL;
    size_t first = story->count;
    struct event event;
    struct work work;
    bool found = work_find(story->journal, ref, &work, &scratch);

    while (log_next(story->journal, ref, &entry, &story->arena)) {
        label = label ? label : story_label(story, ref);
        latest = MAX(latest, entry.seq);
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            struct line *line = add_line(story, ref, label, MAX(entry.seq, lead->seq));
            line->event = event;
            line->of_instance = found && (work.flags & WORK_INSTANCE);
            story_word_event(story, line);
            follow_event(story, line);
        }
    }
    if (found || label)
        follow_effects(story, ref, first, latest);
    if (found && !work_has_ended(work.status))
        add_standing(story, queue, &work, ref, label ? label : story_label(story, ref));
    arena_release(&scratch);
}

static void tell(struct story *story, struct lead lead)
{
    int64_t id = ref_message(lead.ref);
    struct arena scratch = {0};
    struct queue queue = {0};

    journal_begin_reading(story->journal);
    const struct message *message = lead.needs_origin && ref_queue(lead.ref) != QUEUE_SCRIPTS
                                        ? chunk_cache_get(&story->chunk_cache, id)
                                        : NULL;
    if (message)
        story_word_origin(story, message,
                          add_line(story, id, story_label(story, id), lead.seq - lead.only_origin));
    for (; !lead.only_origin && queue_next(story->journal, &queue, &scratch); arena_reset(&scratch))
        if (ref_queue(lead.ref) == 0 || ref_queue(lead.ref) == queue.id)
            tell_work(story, &queue, &lead);
    journal_end_reading(story->journal);
    arena_release(&scratch);
}

static int compare(const void *first, const void *second)
{
    const struct line *a = first, *b = second;

    if (a->seq != b->seq)
        return a->seq < b->seq ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void story_gather(struct story *story, int64_t ref)
{
    story->chunk_cache.journal = story->journal;
    add_lead(story, (struct lead){.ref = ref, .needs_origin = true});
    for (size_t next = 0; next < story->lead_count; next++)
        tell(story, story->leads[next]);
    if (story->count > 1)
        qsort(story->lines, story->count, sizeof *story->lines, compare);
    if (story->cut)
        error_notice("%s: it led to more messages than one trace follows; trace those apart",
                     story_label(story, ref));
}

void story_release(struct story *story)
{
    free(story->lines);
    free(story->leads);
    chunk_cache_release(&story->chunk_cache);
    arena_release(&story->arena);
}
