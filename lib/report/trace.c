#include "base/clock.h"
#include "journal/term.h"
#include "repair/finding.h"
#include "report/listing.h"
#include "report/story.h"

#include <time.h>

enum { DATE_SIZE = 32, WIDE_ENOUGH_FOR_POINTS = 100 };

/* Whether a message was caused, directly or not, by one of some refs, which are in order. */
static bool descends(struct chunk_cache *chunk_cache, const struct message *message,
                     const struct refs *refs)
{
    while (refs->count > 0 && message && message->cause &&
           ref_message(message->cause) < message->id) {
        int64_t parent = ref_message(message->cause);
        if (refs_include(refs, parent))
            return true;
        message = chunk_cache_get(chunk_cache, parent);
    }
    return false;
}

void trace_find(const struct listing *listing, struct refs *refs)
{
    struct chunk_cache chunk_cache = {listing->journal, .loads = true},
                       ancestors = {.journal = listing->journal};
    SCOPED_ARENA arena = {0};

    for (const struct message *message = term_next_message(&chunk_cache, listing->where, 0);
         message; message = term_next_message(&chunk_cache, listing->where, message->id),
                              arena_reset(&arena))
        if (listing_takes(listing, message, &arena) && !descends(&ancestors, message, refs))
            *APPEND(refs->items, refs->count) = message->id;
    chunk_cache_release(&chunk_cache);
    chunk_cache_release(&ancestors);
}

/* A terminal has little room, so there the date has a row of its own, when it changes. */
static struct output_table_cell cell_for_time(struct output_table *table, int64_t at, char *day,
                                              struct arena *arena)
{
    time_t seconds = (time_t)(at / SECOND);
    char date[DATE_SIZE], time[DATE_SIZE];
    struct tm fields = {0};

    if (!table->screen->width)
        return cell_time(at);
    localtime_r(&seconds, &fields);
    strftime(date, sizeof date, "%b %d", &fields);
    strftime(time, sizeof time, "%H:%M:%S", &fields);
    if (strcmp(date, day) != 0)
        table_add(table,
                  (struct output_table_cell[TABLE_MOST_COLUMNS]){cell_word(date, TONE_FAINT)});
    memcpy(day, date, sizeof date);
    return cell_word(arena_text(arena, span_of(time)), TONE_FAINT);
}

static void print_table(const struct story *story, struct screen *screen)
{
    static const struct output_table_column columns[] = {
        {"at", "TIME", FIT_KEEP},    {"event", NULL, FIT_KEEP},
        {"ref", "REF", FIT_CUT},     {NULL, "WHAT", FIT_KEEP},
        {"scope", "SCOPE", FIT_CUT}, {"point", "SAVED", FIT_KEEP},
        {"detail", NULL, FIT_KEEP},  {"message", NULL, FIT_KEEP},
        {NULL, "DETAIL", FIT_WRAP},  {0}};
    struct output_table table = {.screen = screen, .columns = columns};
    bool has_points = screen->width == 0 || screen->width >= WIDE_ENOUGH_FOR_POINTS;
    const struct output_table_cell none = {0};
    SCOPED_ARENA arena = {0};
    char day[DATE_SIZE] = "";

    for (size_t i = 0; i < story->count && !screen->failure; i++, arena_reset(&arena)) {
        const struct story_line *line = &story->lines[i];
        const struct event *event = &line->event;
        struct output_table_cell time = cell_for_time(&table, event->at, day, &arena);
        struct buffer detail = {0};
        story_add_detail(&detail, line);
        table_add(&table,
                  (struct output_table_cell[]){
                      time, cell_word(line->name, TONE_PLAIN), cell_word(line->label, TONE_PLAIN),
                      cell_word(line->phrase, line->tone), cell_optional(event->scope),
                      event->point && has_points ? cell_number(event->point) : none,
                      cell_text(event->detail), event->message ? cell_number(event->message) : none,
                      cell_text(arena_keep(&detail, &arena))});
    }
    table_end(&table);
}

void trace_print(struct journal *journal, const struct refs *refs, bool html, struct screen *screen)
{
    struct error error;

    for (size_t i = 0; i < refs->count && !screen->failure && journal_check(journal, &error); i++) {
        struct story story = {.journal = journal};
        story_gather(&story, refs->items[i]);
        const char *label = story_label(&story, refs->items[i]);
        if (html && i == 0)
            page_begin(screen, label);
        if (!html && !screen->json && i > 0)
            screen_end_line(screen);
        if (html)
            page_add(screen, &story, label);
        else
            print_table(&story, screen);
        story_release(&story);
    }
    if (html && refs->count > 0)
        page_end(screen, journal_box(journal));
}

enum delivery_news { DELIVERY_NEWS_NOT_SENT, DELIVERY_NEWS_UNKNOWN, DELIVERY_NEWS_SENT };

struct sent_report {
    const struct listing *listing;
    struct output_table table;
    int64_t restored; /* when the box was last restored, or 0 */
    struct story story;
    const char *subject; /* the label of the ref whose story that is */
    bool answered;
};

static int64_t last_restored(struct journal *journal)
{
    struct log_entry entry = {0};
    SCOPED_ARENA arena = {0};
    struct event event;
    int64_t at = 0;

    for (; history_next(journal, &entry, &event, &arena); arena_reset(&arena))
        at = event.kind == EVENT_RESTORED ? event.at : at;
    return at;
}

/* `line` is the last line of the story that says anything about this delivery. */
static void add_answer(struct sent_report *report, const char *label, const char *queue,
                       enum delivery_news answer, const struct story_line *line)
{
    static const char *const words[] = {"not sent", "unknown", "sent"};
    static const enum tone tones[] = {TONE_WARNING, TONE_BAD, TONE_GOOD};
    struct story *story = &report->story;
    struct span detail = line->event.detail;

    if (answer == DELIVERY_NEWS_NOT_SENT && story->lines->event.at < report->restored &&
        line->event.at >= report->restored) {
        answer = DELIVERY_NEWS_UNKNOWN;
        detail = SPAN(WORK_RESTORED_CAUSE);
    } else if (answer != DELIVERY_NEWS_SENT && !line_is_now(line)) {
        detail = span_of(arena_printf(&story->arena, "%s%s%.*s", line->phrase,
                                      detail.size > 0 ? ": " : "", SPAN_ARGS(detail)));
    }
    table_add(&report->table,
              (struct output_table_cell[]){
                  cell_word(report->subject, TONE_PLAIN), cell_word(label, TONE_PLAIN),
                  cell_optional(span_of(queue)), cell_word(words[answer], tones[answer]),
                  cell_time(line_is_now(line) ? 0 : line->event.at), cell_text(detail)});
    report->answered = true;
}

static enum delivery_news answer_after(struct story *story, enum delivery_news answer,
                                       const struct story_line *last, const struct story_line *line)
{
    struct work work;

    /*
     * After either of these, the next attempt starts as not sent: a delivery that goes on after it
     * was sent has been resent, and one in doubt goes on only if a person says that it failed.
     */
    if (answer == DELIVERY_NEWS_SENT || last->event.kind == EVENT_IN_DOUBT)
        answer = DELIVERY_NEWS_NOT_SENT;
    if (line_is_now(line))
        return work_find(story->journal, line->ref, &work, &story->arena) && !doubt_surrounds(&work)
                   ? answer
                   : DELIVERY_NEWS_UNKNOWN;
    switch (line->event.kind) {
    case EVENT_DELIVERED:
        return DELIVERY_NEWS_SENT;
    case EVENT_NACKED:
        return last->event.kind == EVENT_DISCARDED ? answer : DELIVERY_NEWS_NOT_SENT;
    case EVENT_UNKNOWN:
    case EVENT_ORPHANED:
    case EVENT_INTERRUPTED:
    case EVENT_LEASED:
    case EVENT_IN_DOUBT:
        return DELIVERY_NEWS_UNKNOWN;
    default:
        return answer;
    }
}

static void answer_delivery(struct sent_report *report, const struct queue *queue,
                            const struct story_line *first)
{
    struct story *story = &report->story;
    enum delivery_news answer = DELIVERY_NEWS_NOT_SENT;
    const struct story_line *last = first;

    for (const struct story_line *line = first; line < story->lines + story->count; line++) {
        if (line->ref != first->ref || line->event.kind == EVENT_JOINED ||
            line->event.kind == EVENT_GATHERED)
            continue;
        answer = answer_after(story, answer, last, line);
        last = line;
        if (answer == DELIVERY_NEWS_SENT)
            add_answer(report, first->label, queue->name, answer, line);
    }
    if (answer != DELIVERY_NEWS_SENT)
        add_answer(report, first->label, queue->name, answer, last);
}

static bool is_first_of_delivery(struct sent_report *report, const struct story_line *line,
                                 struct queue *queue)
{
    struct story *story = &report->story;
    int64_t id = ref_queue(line->ref), wanted = report->listing->queue;

    if (id < QUEUE_FIRST_DECLARED || line->of_instance || (wanted && id != wanted))
        return false;
    for (const struct story_line *earlier = line; earlier > story->lines;)
        if ((--earlier)->ref == line->ref)
            return false;
    /*
     * A member's batch is in the story too. Until the batch ends, it is reported in the member's
     * place.
     */
    struct work work;
    if (work_find(story->journal, line->ref, &work, &story->arena) &&
        work.status == WORK_GATHERED && log_last_time(story->journal, line->ref, EVENT_JOINED))
        return false;
    return queue_get(story->journal, id, queue, &story->arena) && queue->kind != QUEUE_FLOW;
}

static void answer_story(struct sent_report *report)
{
    struct story *story = &report->story;
    struct queue queue;

    report->answered = false;
    for (const struct story_line *line = story->lines; line < story->lines + story->count; line++)
        if (is_first_of_delivery(report, line, &queue))
            answer_delivery(report, &queue, line);
    if (!report->answered && story->count > 0)
        add_answer(report, report->subject, NULL,
                   story->cut ? DELIVERY_NEWS_UNKNOWN : DELIVERY_NEWS_NOT_SENT,
                   &story->lines[story->count - 1]);
}

void sent_print(const struct listing *listing, const struct refs *refs)
{
    static const struct output_table_column columns[] = {{"of", "OF", FIT_CUT},
                                                         {"ref", "REF", FIT_CUT},
                                                         {"in", NULL, FIT_KEEP},
                                                         {"outcome", "OUTCOME", FIT_KEEP},
                                                         {"at", "TIME", FIT_KEEP},
                                                         {"detail", "DETAIL", FIT_WRAP},
                                                         {0}};
    struct sent_report report = {listing, .table = {.screen = listing->screen, .columns = columns},
                                 .restored = last_restored(listing->journal)};

    for (size_t i = 0; i < refs->count && !listing->screen->failure; i++) {
        report.story = (struct story){.journal = listing->journal};
        story_gather(&report.story, refs->items[i]);
        report.subject = story_label(&report.story, refs->items[i]);
        if (journal_check(listing->journal, &(struct error){0}))
            answer_story(&report);
        story_release(&report.story);
    }
    table_end(&report.table);
}
