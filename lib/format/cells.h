/* What the cells of a CSV file look like. */
#pragma once

#include "format/rows.h"

/* Appends 1.234,50 as "1234.50". For anything else, such as a date, it fails part of the way. */
bool cells_add_decimal(struct buffer *to, struct span text);

/* Whether it is a number or a date, and so is unlikely to name a column. */
bool cells_is_figure(struct span field);

/* Whether the row at hand, which is not empty, looks like one that a spreadsheet has for people. */
bool cells_are_totals(const struct rows *rows);
bool cells_are_units(const struct rows *rows);
