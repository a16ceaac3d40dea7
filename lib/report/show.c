#include "report/show.h"

#include "base/clock.h"
#include "publish/settings.h"
#include "sink/sink.h"
#include "value/json.h"

void show_lines(struct screen *screen, struct span text, size_t indent)
{
    while (text.size > 0 && !screen->failure) {
        struct span line = span_cut(&text, '\n');
        screen_pad(screen, line.size > 0 ? indent : 0);
        for (const char *tab; (tab = memchr(line.data, '\t', line.size));) {
            screen_add(screen, TONE_PLAIN, span_cut(&line, *tab));
            buffer_add_byte(&screen->pending, '\t');
        }
        screen_add(screen, TONE_PLAIN, line);
        screen_end_line(screen);
    }
}

/* The arguments that would give an option its value. A flag has none. */
static struct words arguments_of(const struct option_row *row, const void *values,
                                 struct arena *arena)
{
    const void *field = (const char *)values + row->offset;
    struct words words = {0};
    struct buffer text = {0};

    if (row->kind == OPTION_FLAG)
        return words;
    if (row->kind == OPTION_LIST)
        return *(const struct words *)field;
    if (row->kind == OPTION_DURATION)
        clock_add_exact_duration(&text, *(const int64_t *)field);
    else if (row->kind == OPTION_COUNT || row->kind == OPTION_POSITIVE)
        buffer_add_number(&text, *(const int64_t *)field);
    else
        buffer_add_text(&text, *(const char *const *)field);
    words_add(&words, arena_text(arena, buffer_span(&text)), arena);
    buffer_release(&text);
    return words;
}

static void add_member(struct buffer *json, const struct option_row *row, struct words arguments)
{
    json_member_named(json, span_of(row->name));
    if (row->kind == OPTION_FLAG) {
        buffer_add_text(json, "true");
    } else if (row->kind == OPTION_COUNT || row->kind == OPTION_POSITIVE) {
        buffer_add_text(json, arguments.items[0]);
    } else if (row->kind != OPTION_LIST) {
        json_add_string(json, span_of(arguments.items[0]));
    } else {
        buffer_add_byte(json, '[');
        for (size_t i = 0; i < arguments.count; i++) {
            json_element(json);
            json_add_string(json, span_of(arguments.items[i]));
        }
        buffer_add_byte(json, ']');
    }
}

static void add_lines(struct buffer *text, const struct option_row *row, struct words arguments)
{
    if (arguments.count == 0)
        buffer_printf(text, "--%s\n", row->name);
    for (size_t i = 0; i < arguments.count; i++) {
        buffer_printf(text, "--%s ", row->name);
        buffer_add_shell_word(text, span_of(arguments.items[i]));
        buffer_add_byte(text, '\n');
    }
}

/* Settings hold no secrets, only templates that name them, so all can be shown. */
static void add_settings(struct buffer *to, const struct queue *queue, bool json)
{
    struct option_group groups[SETTINGS_MOST_GROUPS + SINK_MOST_GROUPS + 1] = {0};
    SCOPED_BUFFER others = {0};
    SCOPED_ARENA arena = {0};
    struct settings settings;

    queue_settings(queue, &settings, &arena);
    struct option_group *sinks = groups + settings_list_options(&settings, groups);
    sinks_list_options(sinks, &arena);
    options_unpack(sinks, settings.port.sink_options, &others, &arena);
    for (const struct option_group *group = groups; group->rows; group++)
        for (const struct option_row *row = group->rows;
             (row = options_given((struct option_group){row, group->values})); row++)
            if (row->help)
                (json ? add_member : add_lines)(to, row, arguments_of(row, group->values, &arena));
}

static void show_queue(struct journal *journal, const struct queue *queue, struct screen *screen)
{
    struct version version = {0};
    SCOPED_BUFFER text = {0};
    SCOPED_ARENA arena = {0};
    bool is_flow = queue->kind == QUEUE_FLOW;

    if (is_flow && !version_get(journal, queue->id, 0, &version, &arena))
        return;
    if (!screen->json) {
        if (!is_flow)
            add_settings(&text, queue, false);
        /* A file or a pipe gets a flow's exact bytes, so that they can be compared or deployed. */
        if (is_flow && !screen->width)
            buffer_add(&screen->pending, version.source);
        else
            show_lines(screen, is_flow ? version.source : buffer_span(&text), 0);
        return;
    }
    buffer_add_byte(&text, '{');
    json_member_text(&text, "name", span_of(queue->name));
    json_member_text(&text, "kind", span_of(queue_kind_name(queue->kind)));
    json_member_raw(&text, "paused", span_of(queue->paused ? "true" : "false"));
    if (is_flow) {
        json_member_number(&text, "version", version.number);
        json_member_text(&text, "path", span_of(version.path));
        json_member_text(&text, "text", version.source);
    } else {
        json_member_raw(&text, "settings", SPAN("{"));
        add_settings(&text, queue, true);
        buffer_add_byte(&text, '}');
    }
    buffer_printf(&screen->pending, "%s}", buffer_text(&text));
    screen_end_line(screen);
}

bool show_named(struct journal *journal, const char *name, struct screen *screen,
                struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct queue queue;
    int64_t ref;

    if (queue_find(journal, name, &queue, &arena) && queue.kind != QUEUE_BUILT_IN) {
        show_queue(journal, &queue, screen);
        return journal_check(journal, error);
    }
    if (label_parse(journal, name, &ref, error))
        return show_instance(journal, ref, screen, error);
    return journal_check(journal, error) &&
           error_set(error, STATUS_MISSING,
                     "%s: no subscription, port, flow or instance has this name; see mbox-ls%s",
                     name, journal_box_option(journal));
}
