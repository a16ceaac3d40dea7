/* What mbox-ctl purge and retain print. */
#pragma once

#include "journal/retention.h"
#include "report/screen.h"

/* Prints nothing if all are 0. */
void upkeep_print_totals(const struct purge_totals *totals, struct screen *screen);
void upkeep_print_retention(struct retention retention, struct screen *screen);
