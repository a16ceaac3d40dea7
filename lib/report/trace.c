#include "report/trace.h"

#include "base/clock.h"
#include "base/memory.h"
#include "report/page.h"
#include "report/table.h"
#include "report/text.h"

#include <stdlib.h>
#include <time.h>

enum { DATE_SIZE = 32, WIDE_ENOUGH_FOR_POINTS = 100 };

static int compare(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

    return (a > b) - (a < b);
}

/* Whether a message comes, at any remove, from one of these, which are in order. */
static bool descends(struct chunk_cache *chunk_cache, const struct message *message,
                     const struct refs *refs)
{
    while (refs->count > 0 && message && message->cause &&
           ref_message(message->cause) < message->id) {
        int64_t parent = ref_message(message->cause);
        if (bsearch(&parent, refs->items, refs->count, sizeof parent, compare))
            return true;
        message = chunk_cache_get(chunk_cache, parent);
    }
    return false;
}

void trace_find(const struct listing *listing, struct refs *refs)
{
    struct chunk_cache chunk_cache = {listing->journal, .loads = true},
                       elders = {.journal = listing->journal};
    struct arena arena = {0};

    for (const struct message *message = chunk_cache_next(&chunk_cache, 0); message;
         message = chunk_cache_next(&chunk_cache, message->id), arena_reset(&arena))
        if (listing_takes(listing, message, &arena) && !descends(&elders, message, refs))
            *APPEND(refs->items, refs->count) = message->id;
    chunk_cache_release(&chunk_cache);
    chunk_cache_release(&elders);
    arena_release(&arena);
}

/* A terminal has little room, so there the date has a row of its own, when it changes. */
static struct cell cell_for_time(struct table *table, int64_t at, char *day, struct arena *arena)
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
        table_add(table, (struct cell[TABLE_MOST_COLUMNS]){cell_word(date, TONE_FAINT)});
    memcpy(day, date, sizeof date);
    return cell_word(arena_text(arena, span_of(time)), TONE_FAINT);
}

static void print_table(const struct story *story, struct screen *screen)
{
    static const struct column columns[] = {
        {"at", "TIME", FIT_KEEP},    {"event", NULL, FIT_KEEP},
        {"ref", "REF", FIT_CUT},     {NULL, "WHAT", FIT_KEEP},
        {"scope", "SCOPE", FIT_CUT}, {"point", "SAVED", FIT_KEEP},
        {"detail", NULL, FIT_KEEP},  {"message", NULL, FIT_KEEP},
        {NULL, "DETAIL", FIT_WRAP},  {0}};
    struct table table = {.screen = screen, .columns = columns};
    bool has_points = screen->width == 0 || screen->width >= WIDE_ENOUGH_FOR_POINTS;
    const struct cell none = {0};
    struct arena arena = {0};
    char day[DATE_SIZE] = "";

    for (size_t i = 0; i < story->count && !screen->failure; i++, arena_reset(&arena)) {
        const struct line *line = &story->lines[i];
        const struct event *event = &line->event;
        struct cell time = cell_for_time(&table, event->at, day, &arena);
        struct buffer detail = {0};
        story_add_detail(&detail, line);
        table_add(&table,
                  (struct cell[]){
                      time, cell_word(line->name, TONE_PLAIN), cell_word(line->label, TONE_PLAIN),
                      cell_word(line->phrase, line->tone), cell_optional(event->scope),
                      event->point && has_points ? cell_number(event->point) : none,
                      cell_text(event->detail), event->message ? cell_number(event->message) : none,
                      cell_text(text_keep(&detail, &arena))});
    }
    table_end(&table);
    arena_release(&arena);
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
