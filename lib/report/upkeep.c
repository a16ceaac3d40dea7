#include "report/upkeep.h"

#include "admin/operate.h"
#include "journal/history.h"
#include "report/table.h"

void upkeep_print_totals(const struct purge_totals *totals, struct screen *screen)
{
    static const struct column columns[] = {
        {"bodies", "BODIES", FIT_KEEP},     {"bytes", "BYTES", FIT_KEEP},
        {"trails", "TRAILS", FIT_KEEP},     {"instances", "INSTANCES", FIT_KEEP},
        {"kept", "STILL NEEDED", FIT_KEEP}, {0}};
    struct table table = {.screen = screen, .columns = columns};

    if (totals->bodies + totals->messages + totals->instances + totals->kept > 0)
        table_add(&table,
                  (struct cell[]){cell_number(totals->bodies), cell_number(totals->bytes),
                                  cell_number(totals->messages), cell_number(totals->instances),
                                  cell_number(totals->kept)});
    table_end(&table);
}

void upkeep_print_retention(struct retention retention, struct screen *screen)
{
    static const struct column columns[] = {
        {"bodies", "BODIES", FIT_KEEP}, {"trail", "TRAIL", FIT_KEEP}, {0}};
    struct table table = {.screen = screen, .columns = columns};
    struct arena arena = {0};

    table_add(&table,
              (struct cell[]){cell_word(retention_period(retention.bodies, &arena), TONE_PLAIN),
                              cell_word(retention_period(retention.trail, &arena), TONE_PLAIN)});
    table_end(&table);
    arena_release(&arena);
}

bool upkeep_print_history(struct journal *journal, const char *name, struct screen *screen,
                          struct error *error)
{
    static const struct column columns[] = {{"at", "TIME", FIT_KEEP},
                                            {"event", "WHAT", FIT_KEEP},
                                            {"name", "NAME", FIT_CUT},
                                            {"detail", "DETAIL", FIT_WRAP},
                                            {0}};
    struct table table = {.screen = screen, .columns = columns};
    struct log_entry entry = {0};
    struct arena arena = {0};
    struct event event;
    bool known = !name;

    for (; history_next(journal, &entry, &event, &arena); arena_reset(&arena)) {
        if (name && !span_is(event.scope, name))
            continue;
        known = true;
        table_add(&table, (struct cell[]){cell_time(event.at),
                                          cell_word(event_name(event.kind), TONE_PLAIN),
                                          cell_optional(event.scope), cell_text(event.detail)});
    }
    table_end(&table);
    known = known || operate_find(journal, name, &(struct queue){0}, &arena, error);
    arena_release(&arena);
    return known && journal_check(journal, error);
}
