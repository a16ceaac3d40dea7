#include "report/upkeep.h"

#include "report/table.h"

#include <inttypes.h>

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

/* Exactly, so that it can be given again. */
static struct cell cell_duration(int64_t duration, struct arena *arena)
{
    static const struct {
        int64_t length;
        const char *name;
    } units[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "m"}, {SECOND, "s"}, {1, "ms"}};
    size_t i = 0;

    if (duration == NEVER)
        return cell_word("forever", TONE_PLAIN);
    while (duration % units[i].length != 0)
        i++;
    return cell_word(
        arena_printf(arena, "%" PRId64 "%s", duration / units[i].length, units[i].name),
        TONE_PLAIN);
}

void upkeep_print_retention(struct retention retention, struct screen *screen)
{
    static const struct column columns[] = {
        {"bodies", "BODIES", FIT_KEEP}, {"trail", "TRAIL", FIT_KEEP}, {0}};
    struct table table = {.screen = screen, .columns = columns};
    struct arena arena = {0};

    table_add(&table, (struct cell[]){cell_duration(retention.bodies, &arena),
                                      cell_duration(retention.trail, &arena)});
    table_end(&table);
    arena_release(&arena);
}
