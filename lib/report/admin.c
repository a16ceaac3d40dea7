#include "report/admin.h"

static void add_change(void *context, const struct work *work, const char *verb)
{
    struct change_list *list = context;
    bool dry = list->request->dry;
    struct work one = *work;

    for (; one.ref < work->ref + work->n; one.ref++, arena_reset(&list->arena))
        table_add(&list->table,
                  (struct output_table_cell[]){
                      cell_word(label_of(list->request->journal, &one, &list->arena), TONE_PLAIN),
                      cell_word(verb, TONE_PLAIN), cell_flag(!dry),
                      cell_word(arena_printf(&list->arena, "%s%s", dry ? "would be " : "", verb),
                                dry ? TONE_WARNING : TONE_GOOD)});
}

void change_list_begin(struct change_list *list, struct change_request *request,
                       struct screen *screen)
{
    static const struct output_table_column columns[] = {{"ref", "REF", FIT_KEEP},
                                                         {.field = "action"},
                                                         {.field = "done"},
                                                         {.heading = "ACTION"},
                                                         {0}};

    *list = (struct change_list){request, .table = {.screen = screen, .columns = columns}};
    request->done = add_change;
    request->context = list;
}

void change_list_end(struct change_list *list)
{
    table_end(&list->table);
    arena_release(&list->arena);
}

void admin_print_migration(const struct migration_report *report, bool dry, struct screen *screen)
{
    static const struct output_table_column columns[] = {{"flow", "FLOW", FIT_CUT},
                                                         {"from", "FROM", FIT_KEEP},
                                                         {"to", "TO", FIT_KEEP},
                                                         {"count", "COUNT", FIT_KEEP},
                                                         {.field = "action"},
                                                         {.field = "done"},
                                                         {.heading = "ACTION"},
                                                         {"example", "EXAMPLE", FIT_KEEP},
                                                         {"detail", "DETAIL", FIT_WRAP},
                                                         {0}};
    struct output_table table = {.screen = screen, .columns = columns};
    SCOPED_ARENA arena = {0};

    for (const struct migration_group *group = report->groups; group; group = group->next) {
        const char *verb = group->moved ? "migrated" : "left";
        table_add(&table,
                  (struct output_table_cell[]){
                      cell_text(span_of(group->flow)),
                      group->from ? cell_number(group->from)
                                  : (struct output_table_cell){.kind = CELL_NULL},
                      cell_number(group->to), cell_number(group->count),
                      cell_word(verb, TONE_PLAIN), cell_flag(!dry),
                      cell_word(arena_printf(&arena, "%s%s", dry ? "would be " : "", verb),
                                !group->moved ? TONE_BAD
                                : dry         ? TONE_WARNING
                                              : TONE_GOOD),
                      cell_text(span_of(group->example)), cell_optional(span_of(group->detail))});
    }
    table_end(&table);
}

void admin_print_totals(const struct purge_totals *totals, struct screen *screen)
{
    static const struct output_table_column columns[] = {
        {"bodies", "BODIES", FIT_KEEP},     {"bytes", "BYTES", FIT_KEEP},
        {"trails", "TRAILS", FIT_KEEP},     {"instances", "INSTANCES", FIT_KEEP},
        {"kept", "STILL NEEDED", FIT_KEEP}, {0}};
    struct output_table table = {.screen = screen, .columns = columns};

    if (totals->bodies + totals->messages + totals->instances + totals->kept > 0)
        table_add(&table, (struct output_table_cell[]){
                              cell_number(totals->bodies), cell_number(totals->bytes),
                              cell_number(totals->messages), cell_number(totals->instances),
                              cell_number(totals->kept)});
    table_end(&table);
}

void admin_print_retention(struct retention retention, struct screen *screen)
{
    static const struct output_table_column columns[] = {
        {"bodies", "BODIES", FIT_KEEP}, {"trail", "TRAIL", FIT_KEEP}, {0}};
    struct output_table table = {.screen = screen, .columns = columns};
    SCOPED_ARENA arena = {0};

    table_add(&table, (struct output_table_cell[]){
                          cell_word(retention_period(retention.bodies, &arena), TONE_PLAIN),
                          cell_word(retention_period(retention.trail, &arena), TONE_PLAIN)});
    table_end(&table);
}

static bool tell_shorter(const char *what, int64_t before, int64_t after, bool dry)
{
    SCOPED_ARENA arena = {0};

    if (after < before)
        error_notice("%s %s kept for %s, down from %s", what, dry ? "would be" : "are now",
                     retention_period(after, &arena), retention_period(before, &arena));
    return after < before;
}

void admin_tell_shortening(struct journal *journal, struct retention before, struct retention after,
                           bool dry)
{
    SCOPED_ARENA arena = {0};
    const char *box = journal_box_option(journal);
    bool shorter = tell_shorter("bodies", before.bodies, after.bodies, dry);

    /* A trail is never deleted before its body, so --bodies alone can shorten it too. */
    shorter |= tell_shorter("trails and keys", MAX(before.trail, before.bodies),
                            MAX(after.trail, after.bodies), dry);
    if (shorter && !dry)
        error_notice("what is older will be deleted for good when mbox-sub, mbox-send or scope-run "
                     "next runs; to count it, run `mbox-ctl%s purge -n`; to go back, run "
                     "`mbox-ctl%s retain --bodies %s --trail %s`",
                     box, box, retention_period(before.bodies, &arena),
                     retention_period(before.trail, &arena));
}

bool admin_print_history(struct journal *journal, const char *name, struct screen *screen,
                         struct error *error)
{
    static const struct output_table_column columns[] = {{"at", "TIME", FIT_KEEP},
                                                         {"event", "WHAT", FIT_KEEP},
                                                         {"name", "NAME", FIT_CUT},
                                                         {"detail", "DETAIL", FIT_WRAP},
                                                         {0}};
    struct output_table table = {.screen = screen, .columns = columns};
    struct log_entry entry = {0};
    SCOPED_ARENA arena = {0};
    struct event event;
    bool known = !name;

    for (; history_next(journal, &entry, &event, &arena); arena_reset(&arena)) {
        if (name && !span_is(event.scope, name))
            continue;
        known = true;
        table_add(&table, (struct output_table_cell[]){
                              cell_time(event.at), cell_word(event_name(event.kind), TONE_PLAIN),
                              cell_optional(event.scope), cell_text(event.detail)});
    }
    table_end(&table);
    known = known || operate_find(journal, name, &(struct queue){0}, &arena, error);
    return known && journal_check(journal, error);
}
