#include "report/table.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "value/json.h"

struct output_table_cell cell_text(struct span text)
{
    return (struct output_table_cell){CELL_TEXT, .text = text};
}

struct output_table_cell cell_word(const char *text, enum tone tone)
{
    return (struct output_table_cell){CELL_TEXT, tone, .text = span_of(text)};
}

struct output_table_cell cell_optional(struct span text)
{
    return (struct output_table_cell){text.size > 0 ? CELL_TEXT : CELL_NULL, .text = text};
}

struct output_table_cell cell_json(struct span json)
{
    return (struct output_table_cell){CELL_JSON, .text = json};
}

struct output_table_cell cell_number(int64_t number)
{
    return (struct output_table_cell){CELL_NUMBER, .number = number};
}

struct output_table_cell cell_count(int64_t count, enum tone tone)
{
    return (struct output_table_cell){CELL_NUMBER, count ? tone : TONE_FAINT, .number = count};
}

struct output_table_cell cell_flag(bool flag)
{
    return (struct output_table_cell){CELL_FLAG, .number = flag};
}

struct output_table_cell cell_time(int64_t instant)
{
    return (struct output_table_cell){instant && instant != NEVER ? CELL_TIME : CELL_NULL,
                                      .number = instant};
}

struct output_table_cell cell_age(int64_t instant)
{
    return (struct output_table_cell){instant && instant != NEVER ? CELL_AGE : CELL_NULL,
                                      .number = instant};
}

static void add_time(struct buffer *to, int64_t instant)
{
    enum { ROOM = 64 };
    time_t seconds = (time_t)(instant / SECOND);
    struct tm fields = {0};

    localtime_r(&seconds, &fields);
    to->size += instant > clock_now() - 300 * DAY
                    ? strftime(buffer_reserve(to, ROOM), ROOM, "%b %d %H:%M:%S", &fields)
                    : strftime(buffer_reserve(to, ROOM), ROOM, "%Y-%m-%d %H:%M", &fields);
}

static void add_age(struct buffer *to, int64_t age)
{
    if (age > -SECOND && age < SECOND) {
        buffer_add_text(to, "just now");
        return;
    }
    buffer_add_text(to, age < 0 ? "in " : "");
    clock_add_duration(to, (age < 0 ? -age : age) / SECOND * SECOND);
    buffer_add_text(to, age < 0 ? "" : " ago");
}

void cell_add(struct buffer *to, const struct output_table_cell *cell)
{
    if (cell->kind == CELL_NUMBER)
        buffer_add_number(to, cell->number);
    else if (cell->kind == CELL_TIME)
        add_time(to, cell->number);
    else if (cell->kind == CELL_AGE)
        add_age(to, clock_now() - cell->number);
    buffer_add(to, cell->text);
}

#define CUT_MARK "..."

enum { MOST_HELD = 1000, GAP = 2, NARROWEST_CUT = 12, NARROWEST_WRAP = 24 };

static size_t count_columns(const struct output_table *table)
{
    size_t count = 0;

    while (table->columns[count].field || table->columns[count].heading)
        count++;
    return count;
}

static void add_json(struct buffer *to, const struct output_table_cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
        buffer_add_text(to, "null");
        break;
    case CELL_TEXT:
        json_add_string(to, cell->text);
        break;
    case CELL_JSON:
        buffer_add(to, cell->text);
        break;
    case CELL_NUMBER:
        buffer_add_number(to, cell->number);
        break;
    case CELL_FLAG:
        buffer_add_text(to, cell->number ? "true" : "false");
        break;
    case CELL_TIME:
    case CELL_AGE:
        buffer_add_byte(to, '"');
        clock_add_instant(to, cell->number);
        buffer_add_byte(to, '"');
        break;
    }
}

static void print_json(struct output_table *table, const struct output_table_cell *cells)
{
    struct buffer *to = &table->screen->pending;

    buffer_add_byte(to, '{');
    for (size_t i = 0, count = count_columns(table); i < count; i++) {
        if (!table->columns[i].field)
            continue;
        json_member_named(to, span_of(table->columns[i].field));
        add_json(to, &cells[i]);
    }
    buffer_add_byte(to, '}');
    screen_end_line(table->screen);
}

static void print_cell(struct output_table *table, size_t index,
                       const struct output_table_cell *cell, size_t indent)
{
    struct screen *screen = table->screen;
    size_t width = table->widths[index], used = text_width(cell->text);
    size_t spare = width > used ? width - used : 0;
    bool right = cell->kind == CELL_NUMBER;

    if (table->columns[index].fit == FIT_WRAP) {
        screen_wrap(screen, cell->tone, cell->text, indent);
    } else if (screen->width && used > width && table->columns[index].fit == FIT_CUT) {
        struct span start = text_fit(cell->text, width - MIN(width, strlen(CUT_MARK)));
        screen_printf(screen, cell->tone, "%.*s" CUT_MARK, SPAN_ARGS(start));
        screen_pad(screen, width + GAP - text_width(start) - strlen(CUT_MARK));
    } else {
        screen_pad(screen, right ? spare : 0);
        screen_add(screen, cell->tone, cell->text);
        screen_pad(screen, (right ? 0 : spare) + GAP);
    }
}

static void print_row(struct output_table *table, const struct output_table_cell *cells)
{
    for (size_t i = 0, indent = 0; i < count_columns(table); i++) {
        if (table->widths[i] == 0)
            continue;
        print_cell(table, i, &cells[i], indent);
        indent += table->widths[i] + GAP;
    }
    screen_end_line(table->screen);
}

/* Narrows the widest column that may be narrowed, until all fit or none can be narrowed further. */
static void narrow(struct output_table *table)
{
    size_t count = count_columns(table), total = 0;

    for (size_t i = 0; i < count; i++)
        total += table->widths[i] ? table->widths[i] + GAP : 0;
    for (; total > table->screen->width + GAP; total--) {
        size_t widest = 0, most = 0;
        for (size_t i = 0; i < count; i++) {
            enum fit fit = table->columns[i].fit;
            size_t least = fit == FIT_WRAP ? NARROWEST_WRAP : NARROWEST_CUT;
            if (fit != FIT_KEEP && table->widths[i] > least + most) {
                widest = i;
                most = table->widths[i] - least;
            }
        }
        if (most == 0)
            return;
        table->widths[widest]--;
    }
}

/* A column that is empty in all of a table is left out. */
static void begin(struct output_table *table, bool is_whole)
{
    struct output_table_cell headings[TABLE_MOST_COLUMNS] = {0};
    size_t count = count_columns(table);

    for (size_t i = 0; i < count; i++) {
        for (size_t held = i; held < table->held_count; held += count) {
            size_t width = text_width(table->held[held].text);
            table->widths[i] = MAX(table->widths[i], width);
            if (table->held[held].kind == CELL_NUMBER)
                headings[i].kind = CELL_NUMBER;
        }
        headings[i].text = span_of(table->columns[i].heading);
        headings[i].tone = TONE_STRONG;
        if (table->widths[i] > 0 || !is_whole)
            table->widths[i] = MAX(table->widths[i], headings[i].text.size);
    }
    if (table->screen->width)
        narrow(table);
    print_row(table, headings);
    table->begun = true;
}

static void print_held(struct output_table *table, bool is_last)
{
    if (!table->begun && table->held_count > 0)
        begin(table, is_last);
    for (size_t i = 0; i < table->held_count; i += count_columns(table))
        print_row(table, &table->held[i]);
    table->held_count = 0;
    arena_reset(&table->arena);
}

void table_add(struct output_table *table, const struct output_table_cell *cells)
{
    size_t count = count_columns(table);

    if (table->screen->json) {
        print_json(table, cells);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct buffer printable = {0};
        table->scratch.size = 0;
        if (table->columns[i].heading)
            cell_add(&table->scratch, &cells[i]);
        text_add_printable(&printable, buffer_span(&table->scratch));
        *APPEND(table->held, table->held_count) = (struct output_table_cell){
            cells[i].kind, cells[i].tone, arena_keep(&printable, &table->arena), 0};
    }
    if (table->held_count >= MOST_HELD * count)
        print_held(table, false);
}

void table_end(struct output_table *table)
{
    print_held(table, true);
    free(table->held);
    arena_release(&table->arena);
    buffer_release(&table->scratch);
}
