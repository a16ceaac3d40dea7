/* What an operator's commands print: their changes, and purge's totals, retention and history. */
#pragma once

#include "admin/admin.h"
#include "journal/purge.h"
#include "repair/repair.h"
#include "report/table.h"

struct change_list {
    const struct change_request *request;
    struct output_table table;
    struct arena arena;
};

/* Makes the request tell `list`, which must stay where it is until change_list_end. */
void change_list_begin(struct change_list *list, struct change_request *request,
                       struct screen *screen);
void change_list_end(struct change_list *list);

void admin_print_migration(const struct migration_report *report, bool dry, struct screen *screen);

/* Prints nothing if all are 0. */
void admin_print_totals(const struct purge_totals *totals, struct screen *screen);
void admin_print_retention(struct retention retention, struct screen *screen);

/* Of one queue, unless `name` is NULL. Fails with STATUS_MISSING if there never was such a one. */
bool admin_print_history(struct journal *journal, const char *name, struct screen *screen,
                         struct error *error);
