#include "report/output.h"

#include <stdlib.h>

#include "journal/work.h"
#include "report/show.h"
#include "report/story.h"
#include "report/table.h"
#include "script/instance.h"

enum { INDENT = 2, MOST_SHOWN = 1 << 20 };

struct step_output {
    const char *label;
    struct span scope;
    const char *stream;
    struct span text;
    const char *note; /* why the text is not all that was printed, or NULL */
};

static void print(struct screen *screen, struct step_output output)
{
    static const struct output_table_column columns[] = {{.field = "ref"},    {.field = "scope"},
                                                         {.field = "stream"}, {.field = "text"},
                                                         {.field = "note"},   {0}};
    struct output_table table = {.screen = screen, .columns = columns};

    if (output.text.size == 0 && !output.note)
        return;
    if (screen->json) {
        table_add(&table, (struct output_table_cell[]){
                              cell_word(output.label, TONE_PLAIN), cell_optional(output.scope),
                              cell_word(output.stream, TONE_PLAIN), cell_text(output.text),
                              cell_optional(span_of(output.note))});
        table_end(&table);
        return;
    }
    screen_printf(screen, TONE_STRONG, "%s%s%.*s", output.label,
                  output.scope.size > 0 ? ", step " : "", SPAN_ARGS(output.scope));
    screen_printf(screen, TONE_FAINT, ", %s%s%s", output.stream, output.note ? ": " : "",
                  output.note ? output.note : "");
    screen_end_line(screen);
    show_lines(screen, output.text, INDENT);
}

static void print_entry(struct journal *journal, const char *label,
                        const struct script_entry *entry, struct screen *screen)
{
    struct step_output output = {
        label, entry->parent == UNDO_OUTSIDE ? (struct span){0} : entry->name, .stream = "stdout"};
    SCOPED_BUFFER scratch = {0}, text = {0};
    SCOPED_ARENA arena = {0};
    struct error error;
    struct body body = {0};

    if (entry->secret)
        output.note = "not shown, because the step is secret";
    else if (!output_is_kept(journal, entry))
        output.note = "the output has been deleted";
    else if (!output_body(journal, &entry->output, &body, &arena, &error))
        journal_fail(journal, &error);
    for (struct span part; (int64_t)text.size < MIN(body.size, MOST_SHOWN);
         buffer_add(&text, part)) {
        if (!body_part(&body, (int64_t)text.size, &scratch, &part, &error)) {
            journal_fail(journal, &error);
            return;
        }
    }
    output.text = (struct span){text.data, MIN(text.size, MOST_SHOWN)};
    if (body.size > MOST_SHOWN)
        output.note =
            arena_printf(&arena, "only the start is shown; mbox-ls%s body %lld prints all of it",
                         journal_box_option(journal), (long long)entry->output.message);
    print(screen, output);
    if (entry->parent != UNDO_OUTSIDE && entry->failure.size > 0)
        print(screen, (struct step_output){label, entry->name, "failure", .text = entry->failure});
}

static int compare(const void *first, const void *second)
{
    const struct script_entry *a = first, *b = second;

    return (a->scope > b->scope) - (a->scope < b->scope);
}

/* Entries are stored by name, and their scopes are numbered in the order in which they began. */
static void print_steps(struct journal *journal, int64_t ref, const char *label,
                        struct screen *screen)
{
    SCOPED_ENTRY_SCAN all = {journal, ref, ENTRY_ANY_PARENT, .keeps = true};
    struct script_entry entry, *entries = NULL;
    size_t count = 0;

    while (entry_scan_next(&all, &entry))
        *APPEND(entries, count) = entry;
    if (count > 1)
        qsort(entries, count, sizeof *entries, compare);
    for (size_t i = 0; i < count && !screen->failure; i++)
        print_entry(journal, label, &entries[i], screen);
    free(entries);
}

static void print_work(struct story *story, int64_t ref, struct screen *screen)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    if (ref_queue(ref) == 0 || !work_find(story->journal, ref, &work, &arena))
        return;
    const char *label = story_label(story, ref);
    if (ref_queue(ref) == QUEUE_SCRIPTS)
        print_steps(story->journal, ref, label, screen);
    print(screen, (struct step_output){label, .stream = "stderr", .text = work.stderr_tail});
}

void outputs_print(struct journal *journal, const struct refs *refs, struct screen *screen)
{
    for (size_t i = 0; i < refs->count && !screen->failure; i++) {
        struct story story = {.journal = journal};
        struct refs told = {0};

        story_gather(&story, refs->items[i]);
        for (const struct story_line *line = story.lines; line < story.lines + story.count; line++)
            if (ref_queue(line->ref) != 0)
                *APPEND(told.items, told.count) = line->ref;
        refs_sort(&told);
        for (size_t j = 0; j < told.count; j++)
            print_work(&story, told.items[j], screen);
        refs_release(&told);
        story_release(&story);
    }
}
