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

/* Makes the request report each change to `list`, which must not move until change_list_end. */
void change_list_begin(struct change_list *list, struct change_request *request,
                       struct screen *screen);
void change_list_end(struct change_list *list);

void admin_print_migration(const struct migration_report *report, bool dry, struct screen *screen);

/* Prints nothing if all the totals are 0. */
void admin_print_totals(const struct purge_totals *totals, struct screen *screen);
void admin_print_retention(struct retention retention, struct screen *screen);

/* Tells stderr if `after` keeps anything for less time than `before`, since that deletes data. */
void admin_tell_shortening(struct journal *journal, struct retention before, struct retention after,
                           bool dry);

/*
 * Prints the history of the queue `name`, or of the whole box if that is NULL. Fails with
 * STATUS_MISSING if there never was such a queue.
 */
bool admin_print_history(struct journal *journal, const char *name, struct screen *screen,
                         struct error *error);
