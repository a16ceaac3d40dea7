#include "report/findings.h"

#include "journal/label.h"
#include "report/groups.h"
#include "report/novelty.h"
#include "report/table.h"

struct printing {
    struct journal *journal;
    struct inquiry *inquiry;
    struct table table;
    struct groups groups;
    struct novelty novelty;
    struct arena arena;
};

static void print_one(struct printing *printing, const struct finding *finding)
{
    const struct work *work = &finding->work;

    arena_reset(&printing->arena);
    if (printing->inquiry->only_new && !novelty_note(&printing->novelty, finding, &printing->arena))
        return;
    const char *label = work->ref ? label_of(printing->journal, work, &printing->arena) : NULL;
    printing->inquiry->count++;
    if (printing->table.screen->json)
        table_add(&printing->table,
                  (struct cell[]){cell_optional(span_of(label)),
                                  cell_word(finding_kind_name(finding->kind), TONE_PLAIN),
                                  cell_text(span_of(finding->queue->name)),
                                  cell_text(finding->reason), cell_number(work->attempts),
                                  cell_text(work->stderr_tail), cell_time(finding->since),
                                  cell_optional(finding_command(finding))});
    else
        groups_add(&printing->groups, finding, label);
}

static bool print_run(void *context, const struct finding *finding)
{
    struct printing *printing = context;
    struct finding one = *finding;

    one.work.n = 1;
    for (int64_t i = 0; i < finding->work.n; i++, one.work.ref++)
        print_one(printing, &one);
    return !printing->table.screen->failure;
}

bool findings_print(struct journal *journal, struct inquiry *inquiry, struct screen *screen,
                    struct error *error)
{
    static const struct column columns[] = {
        {.field = "ref"},    {.field = "kind"},     {.field = "in"},
        {.field = "reason"}, {.field = "attempts"}, {.field = "stderr"},
        {.field = "since"},  {.field = "command"},  {0}};
    struct chunk_cache chunk_cache = {.journal = journal};
    struct printing printing = {journal, inquiry, .table = {.screen = screen, .columns = columns},
                                .groups = {.chunk_cache = &chunk_cache, .box = inquiry->box},
                                .novelty = {.journal = journal}};
    bool ok = search_findings(journal, inquiry->criteria, print_run, &printing, error);

    table_end(&printing.table);
    groups_end(&printing.groups, screen);
    if (ok && inquiry->only_new && screen_flush(screen))
        ok = novelty_remember(&printing.novelty, error);
    novelty_release(&printing.novelty);
    chunk_cache_release(&chunk_cache);
    arena_release(&printing.arena);
    return ok;
}
