#include "report/findings.h"

#include "base/pack.h"
#include "base/spill.h"
#include "journal/job.h"
#include "journal/name.h"
#include "report/continuation.h"
#include "report/table.h"

/*
 * What poison-check --new has reported. It is remembered only after the report is written, so a
 * crash may repeat a finding but never hides one.
 */
struct new_findings {
    struct journal *journal;
    struct spill fresh;
};

enum { MOST_IN_ONE_COMMIT = 4096 };

/* Findings about work all have this key, so that they can be read in the order of their refs. */
#define WORK_KEY SPAN("w")

/*
 * An entry's `seq` is the finding's step times this, plus its kind, plus 1. There are more kinds
 * than this, but a higher kind has either no step or a step of its own, so no two collide.
 */
enum { SEQS_PER_STEP = 12 };

/* The entry's data differs if the same work has the same kind of trouble on a later occasion. */
static struct name entry_for(const struct finding *finding, struct arena *arena)
{
    struct name entry = {NAME_REPORTED, WORK_KEY, finding->work.ref,
                         .seq = finding->step * SEQS_PER_STEP + finding->kind + 1};
    struct buffer data = {0};

    if (finding->work.ref == 0)
        entry.key = span_of(arena_printf(arena, "q%s", finding->queue->name));
    /* Each run retries a stalled command, which changes `since`. Only a new reason is new. */
    if (finding->kind == FINDING_STALLED)
        buffer_add(&data, finding->reason);
    else if (finding->kind != FINDING_DOUBT)
        pack_number(&data, finding->since);
    entry.data = arena_keep(&data, arena);
    return entry;
}

/* Whether a finding about one message is new. If so, remember_new will store it. */
static bool note_if_new(struct new_findings *news, const struct finding *finding,
                        struct arena *arena)
{
    struct name entry = entry_for(finding, arena), known = entry;
    struct buffer record = {0};
    struct error error;

    known.seq--;
    /* A backlog is not new while it still has work that was there when it was reported. */
    if (name_next(news->journal, &known, arena) && known.ref == entry.ref &&
        known.seq == entry.seq &&
        (span_equal(known.data, entry.data) ||
         ((finding->kind == FINDING_BACKLOG || finding->kind == FINDING_OUTAGE) &&
          finding->since <= known.at)))
        return false;
    pack_span(&record, entry.key);
    pack_number(&record, entry.ref);
    pack_number(&record, entry.seq);
    buffer_add(&record, entry.data);
    news->fresh.directory = journal_scratch(news->journal);
    if (!spill_add_record(&news->fresh, arena_keep(&record, arena), &error))
        journal_fail(news->journal, &error);
    return true;
}

static bool store_some(struct new_findings *news, int64_t *offset, struct error *error)
{
    struct buffer scratch = {0};
    struct unpacker from = {0};

    journal_begin(news->journal);
    for (int left = MOST_IN_ONE_COMMIT; left > 0 && *offset < spill_size(&news->fresh); left--) {
        if (!spill_read_record(&news->fresh, offset, &scratch, &from.rest, error)) {
            journal_fail(news->journal, error);
            break;
        }
        struct name entry = {NAME_REPORTED, .key = unpack_span(&from)};
        entry.ref = unpack_number(&from);
        entry.seq = unpack_number(&from);
        entry.data = from.rest;
        name_put(news->journal, &entry);
    }
    buffer_release(&scratch);
    return journal_commit(news->journal, error);
}

/* The write lock is taken only once there is something to forget. */
static bool forget_settled(struct journal *journal, struct error *error)
{
    struct name entry = {NAME_REPORTED, .key = WORK_KEY};
    struct arena arena = {0};
    struct work work;
    int locked_for = 0;
    bool ok = true;

    for (; ok && name_next(journal, &entry, &arena); arena_reset(&arena)) {
        bool settled = !work_find(journal, entry.ref, &work, &arena) ||
                       (work_has_ended(work.status) &&
                        undo_next_in_doubt(journal, entry.ref - 1) != entry.ref &&
                        !failed_steps_exist(journal, entry.ref));
        if (settled && locked_for == 0)
            journal_begin(journal);
        if (settled)
            name_delete(journal, &entry);
        if ((settled || locked_for > 0) && ++locked_for == MOST_IN_ONE_COMMIT) {
            ok = journal_commit(journal, error);
            locked_for = 0;
        }
    }
    arena_release(&arena);
    return locked_for > 0 ? journal_commit(journal, error) : journal_check(journal, error);
}

/* Commits the new findings, and forgets what has been settled since it was reported. */
static bool remember_new(struct new_findings *news, struct error *error)
{
    for (int64_t offset = 0; offset < spill_size(&news->fresh);)
        if (!store_some(news, &offset, error))
            return false;
    return forget_settled(news->journal, error);
}

static void release_new(struct new_findings *news)
{
    spill_release(&news->fresh);
}

struct printing {
    struct journal *journal;
    struct findings_query *query;
    struct output_table table;
    struct groups groups;
    struct new_findings news;
    struct finding_cause cause;
    struct arena arena;
};

static void print_one(struct printing *printing, const struct finding *finding)
{
    const struct work *work = &finding->work;

    arena_reset(&printing->arena);
    if (printing->query->only_new && !note_if_new(&printing->news, finding, &printing->arena)) {
        if (printing->query->by_cause)
            groups_add_known(&printing->groups, finding);
        return;
    }
    const char *label = work->ref ? label_of(printing->journal, work, &printing->arena) : NULL;
    printing->query->count++;
    if (!printing->table.screen->json || printing->query->by_cause) {
        groups_add(&printing->groups, finding, label);
        return;
    }
    cause_of_finding(finding, &printing->cause);
    table_add(
        &printing->table,
        (struct output_table_cell[]){
            cell_optional(span_of(label)), cell_word(finding_kind_name(finding->kind), TONE_PLAIN),
            cell_text(span_of(finding->queue->name)), cell_text(finding->reason),
            cell_number(work->attempts), cell_text(work->stderr_tail), cell_time(finding->since),
            cell_optional(continuation_of(printing->journal, finding, &printing->arena)),
            cell_word(printing->cause.name, TONE_PLAIN)});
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

bool findings_print(struct journal *journal, struct findings_query *query, struct screen *screen,
                    struct error *error)
{
    static const struct output_table_column columns[] = {
        {.field = "ref"},      {.field = "kind"},
        {.field = "in"},       {.field = "reason"},
        {.field = "attempts"}, {.field = "stderr"},
        {.field = "since"},    {.field = "command"},
        {.field = "cause"},    {0}};
    struct chunk_cache chunk_cache = {.journal = journal};
    struct printing printing = {journal, query, .table = {.screen = screen, .columns = columns},
                                .groups = {.chunk_cache = &chunk_cache, .box = query->box},
                                .news = {.journal = journal}};
    bool ok = search_findings(journal, query->criteria, print_run, &printing, error);

    table_end(&printing.table);
    if (query->by_cause && !groups_have_news(&printing.groups))
        query->count = 0;
    groups_end(&printing.groups, screen);
    if (ok && query->only_new && screen_flush(screen))
        ok = remember_new(&printing.news, error);
    release_new(&printing.news);
    buffer_release(&printing.cause.text);
    chunk_cache_release(&chunk_cache);
    arena_release(&printing.arena);
    return ok;
}
