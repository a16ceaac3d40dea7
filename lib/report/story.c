#include "report/story.h"

#include "base/clock.h"
#include "journal/index.h"
#include "journal/user.h"
#include "repair/finding.h"
#include "report/status.h"
#include "value/json.h"

#include <inttypes.h>
#include <stdlib.h>

/* An event with no phrase here goes by its name. */
static const struct wording {
    enum tone tone;
    const char *phrase;
    const char *usual_detail;
} wordings[] = {
    [EVENT_DELIVERED] = {.tone = TONE_GOOD},
    [EVENT_FAILED] = {.tone = TONE_BAD},
    [EVENT_UNAVAILABLE] = {.tone = TONE_WARNING},
    [EVENT_UNKNOWN] = {TONE_BAD, .phrase = "outcome unknown"},
    [EVENT_ORPHANED] = {TONE_WARNING, .phrase = "runner died"},
    [EVENT_BACKUP] = {TONE_WARNING, .phrase = "moved to backup"},
    [EVENT_NACKED] = {TONE_BAD, .phrase = "not delivered"},
    [EVENT_EXPIRED] = {TONE_WARNING, NULL, "it was not delivered in time"},
    [EVENT_WITHDRAWN] = {TONE_WARNING, NULL, "its sender took it back before it left"},
    [EVENT_LEASED] = {TONE_PLAIN, "handed out", "it went down a pipe"},
    [EVENT_RELEASED] = {TONE_WARNING, "came back", "its reader gave it back"},
    [EVENT_ADOPTED] = {TONE_PLAIN, NULL, "it had no taker at first; now a subscription takes it"},
    [EVENT_SUSPENDED] = {.tone = TONE_BAD},
    [EVENT_STEP] = {TONE_PLAIN, .phrase = "ran"},
    [EVENT_COMMITTED] = {.tone = TONE_GOOD},
    [EVENT_ROLLED_BACK] = {TONE_WARNING, .phrase = "rolled back"},
    [EVENT_FAULT] = {.tone = TONE_BAD},
    [EVENT_CAUGHT] = {TONE_WARNING, .phrase = "fault caught"},
    [EVENT_IN_DOUBT] = {TONE_BAD, .phrase = "in doubt"},
    [EVENT_UNDONE] = {.tone = TONE_WARNING},
    [EVENT_HOLD] = {TONE_STRONG, "no return", "a failure will not undo the earlier steps"},
    [EVENT_LOG] = {TONE_PLAIN, .phrase = "logged"},
    [EVENT_INTERRUPTED] = {.tone = TONE_WARNING},
    [EVENT_COMPLETED] = {.tone = TONE_GOOD},
    [EVENT_COMPENSATED] = {.tone = TONE_WARNING},
    [EVENT_TERMINATED] = {.tone = TONE_WARNING},
    [EVENT_RESUMED] = {.tone = TONE_STRONG},
    [EVENT_SKIPPED] = {TONE_STRONG, .phrase = "declared done"},
    [EVENT_RESTARTED] = {.tone = TONE_STRONG},
    [EVENT_REPLACED] = {TONE_STRONG, .phrase = "body replaced"},
    [EVENT_DISCARDED] = {.tone = TONE_STRONG},
    [EVENT_COMPENSATE] = {TONE_STRONG, .phrase = "undo asked for"},
    [EVENT_RESENT] = {TONE_STRONG, .phrase = "sent again"},
    [EVENT_EXPORTED] = {.tone = TONE_STRONG},
    [EVENT_RETURNED] = {TONE_WARNING, "given back", "this queue no longer takes it"},
    [EVENT_JOINED] = {TONE_PLAIN, NULL, "it was combined with other messages"},
    [EVENT_GATHERED] = {TONE_PLAIN, .phrase = "built from"},
};

/*
 * The trail stores only a name as the detail of these events. This gives the words to put before
 * it.
 */
static const char *preface_of(const struct story_line *line)
{
    switch (line->event.kind) {
    case EVENT_SENT:
        return "to ";
    case EVENT_DELIVERED:
        return line->of_instance ? "confirmed by " : NULL;
    case EVENT_WAITING:
        return span_starts(line->event.detail, SPAN("until ")) ? NULL : "for ";
    case EVENT_STEP:
        return "step ";
    default:
        return NULL;
    }
}

void story_add_detail(struct buffer *to, const struct story_line *line)
{
    buffer_add(to, span_of(line->event.detail.size > 0 ? line->preface : NULL));
    buffer_add(to, line->event.detail);
}

/* Whether from here on a message goes on as part of other work, which the event names. */
static bool is_joining(const struct story_line *line)
{
    return line->event.kind == EVENT_JOINED ||
           (line->event.kind == EVENT_DELIVERED && !line->of_instance && line->event.message);
}

static void story_word_event(struct story *story, struct story_line *line)
{
    struct event *event = &line->event;
    struct wording wording =
        (size_t)event->kind < COUNT_OF(wordings) ? wordings[event->kind] : (struct wording){0};

    line->name = event_name(event->kind);
    line->phrase = wording.phrase ? wording.phrase : line->name;
    line->preface = preface_of(line);
    line->tone = wording.tone;
    if (event->detail.size == 0 && wording.usual_detail)
        event->detail = span_of(wording.usual_detail);
    if (!event->message || event->message == ref_message(line->ref))
        return;
    const char *other = is_joining(line)
                            ? story_label(story, event_other(event, line->ref))
                            : arena_printf(&story->arena, "message %" PRId64, event->message);
    event->detail = span_of(event->detail.size ? arena_printf(&story->arena, "%.*s (%s)",
                                                              SPAN_ARGS(event->detail), other)
                                               : other);
}

static void add_source(struct buffer *to, const struct message *message, struct arena *arena)
{
    struct span json;

    if (message_find_prop(message, SPAN("path"), arena, &json) ||
        message_find_prop(message, SPAN("file"), arena, &json)) {
        buffer_add_text(to, " from ");
        buffer_add(to, span_starts(json, SPAN("\"")) ? json_unquote(json, arena) : json);
    }
    if (message->line)
        buffer_printf(to, ", line %" PRId64, message->line);
    if (message->record && message->records)
        buffer_printf(to, " (record %" PRId64 " of %" PRId64 ")", message->record,
                      message->records);
}

static void story_word_origin(struct story *story, const struct message *message,
                              struct story_line *line)
{
    struct buffer text = {0};
    struct chunk_head head;

    chunk_unpack_head(&story->chunk_cache.chunk, &head);
    buffer_add(&text, message->type);
    if (message->cause)
        buffer_printf(&text, " by %s", story_label(story, message->cause));
    else
        add_source(&text, message, &story->arena);
    buffer_printf(&text, ", %" PRId64 " byte%s of %s", message->body.size,
                  message->body.size == 1 ? "" : "s", format_name(message->format));
    if (message->key.size > 0)
        buffer_printf(&text, ", key %.*s", SPAN_ARGS(message->key));
    if (head.port.size > 0)
        buffer_printf(&text, ", for %.*s", SPAN_ARGS(head.port));
    if (head.delay) {
        buffer_add_text(&text, ", delayed by ");
        clock_add_duration(&text, head.delay);
    }
    if (head.priority)
        buffer_printf(&text, ", priority %" PRId64, head.priority);
    if (head.expires) {
        buffer_add_text(&text, ", expires after ");
        clock_add_duration(&text, head.expires);
    }
    if (head.user.size > 0) {
        buffer_add_text(&text, ", put by ");
        user_describe(&text, head.user);
    }
    line->event = (struct event){message->cause ? EVENT_PUBLISHED : EVENT_RECEIVED, message->time,
                                 .detail = arena_keep(&text, &story->arena)};
    line->name = line->phrase = event_name(line->event.kind);
}

enum { MOST_LEADS = 10000, MOST_FOR_ORIGINS = 1000 };

struct lead {
    int64_t ref;
    int64_t seq; /* of the event that led here; no line of this ref comes earlier */
    bool needs_origin;
    bool only_origin; /* it is a reply that was received, so only where it came from is told */
    int64_t member;   /* a message that joined this ref; only what came after that is told */
};

static struct story_line *add_line(struct story *story, int64_t ref, const char *label, int64_t seq)
{
    struct story_line *line = APPEND(story->lines, story->count);

    *line = (struct story_line){seq, story->count, ref, .label = label};
    return line;
}

const char *story_label(struct story *story, int64_t ref)
{
    SCOPED_ARENA scratch = {0};
    struct buffer label = {0};
    struct work work;

    label_add(story->journal, &label, ref,
              work_find(story->journal, ref, &work, &scratch) && (work.flags & WORK_INSTANCE));
    return arena_keep(&label, &story->arena).data;
}

static void add_lead(struct story *story, struct lead lead)
{
    /*
     * The origins of replies are dropped first, since events name those messages anyway. That
     * leaves room for the leads that tell what was sent.
     */
    if (lead.only_origin && story->lead_count >= MOST_FOR_ORIGINS)
        return;
    story->cut |= story->lead_count == MOST_LEADS;
    for (size_t i = story->lead_count; !story->cut && i-- > 0;)
        if (story->leads[i].ref == lead.ref ||
            (story->leads[i].ref == ref_message(lead.ref) && !story->leads[i].only_origin))
            return;
    if (!story->cut)
        *APPEND(story->leads, story->lead_count) = lead;
}

static void follow_event(struct story *story, const struct story_line *line)
{
    const struct event *event = &line->event;
    bool announced =
        event->kind == EVENT_SENT || event->kind == EVENT_REPLIED || event->kind == EVENT_PUBLISHED;
    bool is_source = event->kind == EVENT_RECEIVED || event->kind == EVENT_GATHERED;

    if (is_joining(line))
        add_lead(story, (struct lead){event_other(event, line->ref), line->seq,
                                      .member = ref_message(line->ref)});
    else if (event->message && event->message != ref_message(line->ref) &&
             event->kind != EVENT_DELIVERED && event->kind != EVENT_RELEASED)
        add_lead(story,
                 (struct lead){event->message, line->seq, !announced, .only_origin = is_source});
}

/*
 * The part of a ref's trail that belongs in the story. If a message joined that ref as a member,
 * the events before it joined concern only other messages.
 */
struct share {
    bool open;
    int64_t since;  /* when it opened */
    int64_t others; /* the last message that was sent or published before that */
};

static bool share_includes(struct share *share, const struct lead *lead,
                           const struct log_entry *entry, const struct event *event)
{
    bool opens = event->kind == EVENT_RECEIVED
                     ? event->message == lead->member
                     : event->kind == EVENT_GATHERED && entry->seq > lead->seq;

    if (!lead->member)
        return true;
    if (event->kind == EVENT_STARTED) {
        share->open = false;
    } else if (!share->open && opens) {
        share->open = true;
        share->since = event->at;
    } else if (!share->open && (event->kind == EVENT_SENT || event->kind == EVENT_PUBLISHED)) {
        share->others = event->message;
    }
    return share->open && event->kind != EVENT_GATHERED;
}

/* The seq of the first of a ref's lines, from `first` on, that is not before a time. */
static int64_t seq_at(const struct story *story, size_t first, int64_t time, int64_t latest)
{
    for (size_t i = first; i < story->count; i++)
        if (story->lines[i].event.at >= time)
            latest = MIN(latest, story->lines[i].seq);
    return latest;
}

static void follow_effects(struct story *story, int64_t ref, const struct share *share,
                           size_t first, int64_t latest)
{
    for (int64_t chunk = 0; !story->cut && (chunk = cause_next_chunk(story->journal, ref, chunk));)
        for (const struct message *message = chunk_cache_next(&story->chunk_cache, chunk - 1);
             message && story->chunk_cache.chunk.first == chunk && !story->cut;
             message = chunk_cache_next(&story->chunk_cache, message->id))
            if (message->cause == ref && message->id > share->others &&
                message->time >= share->since)
                add_lead(story,
                         (struct lead){message->id, seq_at(story, first, message->time, latest),
                                       .needs_origin = true});
}

static void add_status(struct story *story, const struct queue *queue, const struct work *work,
                       int64_t ref, const char *label)
{
    struct story_line *line = add_line(story, ref, label, INT64_MAX);
    struct buffer text = {0};

    status_describe(story->journal, queue, work, &text);
    line->name = line->phrase = "now";
    line->tone =
        work_is_stuck(work->status) || work_has_ended(work->status) ? TONE_BAD : TONE_STRONG;
    line->event = (struct event){.kind = EVENT_LOG, .at = clock_now()};
    line->event.detail = arena_keep(&text, &story->arena);
}

static void tell_work(struct story *story, const struct queue *queue, const struct lead *lead)
{
    int64_t ref = ref_make(queue->id, ref_message(lead->ref)), latest = lead->seq;
    struct log_entry entry = {0};
    SCOPED_ARENA scratch = {0};
    const char *label = NULL;
    size_t first = story->count;
    struct share share = {.open = !lead->member};
    struct event event;
    struct work work;
    bool found = work_find(story->journal, ref, &work, &scratch);

    while (log_next(story->journal, ref, &entry, &story->arena)) {
        label = label ? label : story_label(story, ref);
        latest = MAX(latest, entry.seq);
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            if (!share_includes(&share, lead, &entry, &event))
                continue;
            struct story_line *line = add_line(story, ref, label, MAX(entry.seq, lead->seq));
            line->event = event;
            line->of_instance = found && (work.flags & WORK_INSTANCE);
            story_word_event(story, line);
            follow_event(story, line);
        }
    }
    if (share.open && (found || label))
        follow_effects(story, ref, &share, first, latest);
    if (share.open && found && !work_has_ended(work.status))
        add_status(story, queue, &work, ref, label ? label : story_label(story, ref));
}

static void add_part(struct story *story, int64_t id, const char *label, struct event event)
{
    struct story_line *line = add_line(story, id, label, 0);

    line->event = event;
    line->event.kind = EVENT_GATHERED;
    story_word_event(story, line);
}

/* If a message's publisher had taken in several messages, names those that went into this one. */
static void tell_parts(struct story *story, const struct message *message)
{
    const char *label = story_label(story, message->id);
    size_t first = story->count;
    bool published = false;
    struct event event;

    add_part(story, message->id, label,
             (struct event){.at = message->time, .message = ref_message(message->cause)});
    for (struct log_entry entry = {0};
         !published && log_next(story->journal, message->cause, &entry, &story->arena);) {
        while (!published && entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            published = event.message == message->id || event.at > message->time;
            if (!published && event.kind == EVENT_STARTED)
                story->count = first + 1;
            else if (!published && (event.kind == EVENT_RECEIVED || event.kind == EVENT_GATHERED))
                add_part(story, message->id, label,
                         (struct event){.at = message->time,
                                        .message = event.message,
                                        .detail = event.kind == EVENT_GATHERED ? event.detail
                                                                               : (struct span){0}});
        }
    }
    if (story->count == first + 1)
        story->count = first;
}

static void tell(struct story *story, struct lead lead)
{
    int64_t id = ref_message(lead.ref);
    SCOPED_ARENA scratch = {0};
    struct queue queue = {0};

    journal_begin_reading(story->journal);
    const struct message *message = lead.needs_origin && instance_type_of(lead.ref)->message_driven
                                        ? chunk_cache_get(&story->chunk_cache, id)
                                        : NULL;
    if (message)
        story_word_origin(story, message,
                          add_line(story, id, story_label(story, id), lead.seq - lead.only_origin));
    if (message && message->cause && lead.ref == story->leads->ref)
        tell_parts(story, message);
    for (; !lead.only_origin && queue_next(story->journal, &queue, &scratch); arena_reset(&scratch))
        if (ref_queue(lead.ref) == 0 || ref_queue(lead.ref) == queue.id)
            tell_work(story, &queue, &lead);
    journal_end_reading(story->journal);
}

static int compare(const void *first, const void *second)
{
    const struct story_line *a = first, *b = second;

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
        error_notice(
            "%s: it led to more messages than one trace follows; trace the last ones separately",
            story_label(story, ref));
}

void story_release(struct story *story)
{
    free(story->lines);
    free(story->leads);
    chunk_cache_release(&story->chunk_cache);
    arena_release(&story->arena);
}
