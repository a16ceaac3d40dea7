/* The words of a story. */
#include "report/story.h"

#include "base/clock.h"
#include "journal/ref.h"
#include "report/text.h"
#include "value/json.h"

#include <inttypes.h>

/* An event with no phrase here goes by its name. */
static const struct wording {
    enum event_kind kind;
    enum tone tone;
    const char *phrase;
    const char *usual_detail;
} wordings[] = {
    {EVENT_DELIVERED, TONE_GOOD, NULL, NULL},
    {EVENT_FAILED, TONE_BAD, NULL, NULL},
    {EVENT_UNAVAILABLE, TONE_WARNING, NULL, NULL},
    {EVENT_UNKNOWN, TONE_BAD, "outcome unknown", NULL},
    {EVENT_ORPHANED, TONE_WARNING, "runner died", NULL},
    {EVENT_BACKUP, TONE_WARNING, "moved to backup", NULL},
    {EVENT_NACKED, TONE_BAD, "not delivered", NULL},
    {EVENT_WITHDRAWN, TONE_WARNING, NULL, "its sender took it back before it left"},
    {EVENT_LEASED, TONE_PLAIN, "handed out", "it went down a pipe"},
    {EVENT_RELEASED, TONE_WARNING, "came back", "its reader gave it back"},
    {EVENT_ADOPTED, TONE_PLAIN, NULL, "it had no taker at first; now a subscription takes it"},
    {EVENT_SUSPENDED, TONE_BAD, NULL, NULL},
    {EVENT_STEP, TONE_PLAIN, "ran", NULL},
    {EVENT_COMMITTED, TONE_GOOD, NULL, NULL},
    {EVENT_ROLLED_BACK, TONE_WARNING, "rolled back", NULL},
    {EVENT_FAULT, TONE_BAD, NULL, NULL},
    {EVENT_CAUGHT, TONE_WARNING, "fault caught", NULL},
    {EVENT_IN_DOUBT, TONE_BAD, "in doubt", NULL},
    {EVENT_UNDONE, TONE_WARNING, NULL, NULL},
    {EVENT_HOLD, TONE_STRONG, "no return", "what came before will not be undone"},
    {EVENT_LOG, TONE_PLAIN, "logged", NULL},
    {EVENT_INTERRUPTED, TONE_WARNING, NULL, NULL},
    {EVENT_COMPLETED, TONE_GOOD, NULL, NULL},
    {EVENT_COMPENSATED, TONE_WARNING, NULL, NULL},
    {EVENT_TERMINATED, TONE_WARNING, NULL, NULL},
    {EVENT_RESUMED, TONE_STRONG, NULL, NULL},
    {EVENT_SKIPPED, TONE_STRONG, "declared done", NULL},
    {EVENT_RESTARTED, TONE_STRONG, NULL, NULL},
    {EVENT_REPLACED, TONE_STRONG, "body replaced", NULL},
    {EVENT_DISCARDED, TONE_STRONG, NULL, NULL},
    {EVENT_COMPENSATE, TONE_STRONG, "undo asked for", NULL},
    {EVENT_RESENT, TONE_STRONG, "sent again", NULL},
    {EVENT_EXPORTED, TONE_STRONG, NULL, NULL},
};

/* The trail has just a name for these. */
static const char *preface_of(const struct line *line)
{
    switch (line->event.kind) {
    case EVENT_SENT:
        return "to ";
    case EVENT_DELIVERED:
        return line->of_instance ? "confirmed by " : NULL;
    case EVENT_WAITING:
        return span_starts(line->event.detail, SPAN("until")) ? NULL : "for ";
    case EVENT_STEP:
        return "step ";
    default:
        return NULL;
    }
}

void story_add_detail(struct buffer *to, const struct line *line)
{
    buffer_add(to, span_of(line->event.detail.size > 0 ? line->preface : NULL));
    buffer_add(to, line->event.detail);
}

void story_word_event(struct story *story, struct line *line)
{
    struct event *event = &line->event;

    line->name = line->phrase = event_name(event->kind);
    line->preface = preface_of(line);
    for (size_t i = 0; i < sizeof wordings / sizeof *wordings; i++) {
        if (wordings[i].kind != event->kind)
            continue;
        line->tone = wordings[i].tone;
        line->phrase = wordings[i].phrase ? wordings[i].phrase : line->name;
        if (event->detail.size == 0)
            event->detail = span_of(wordings[i].usual_detail);
    }
    if (!event->message || event->message == ref_message(line->ref))
        return;
    const char *other = event->kind == EVENT_DELIVERED && !line->of_instance
                            ? story_label(story, ref_make(ref_queue(line->ref), event->message))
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

void story_word_origin(struct story *story, const struct message *message, struct line *line)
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
    line->event = (struct event){message->cause ? EVENT_PUBLISHED : EVENT_RECEIVED, message->time,
                                 .detail = text_keep(&text, &story->arena)};
    line->name = line->phrase = event_name(line->event.kind);
}
