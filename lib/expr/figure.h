/* Figures: dates, times and amounts as people write them. Private to this layer. */
#pragma once

#include "base/buffer.h"

/*
 * Whether a text looks like a figure. This is only a guess, so callers use it to raise a fault, and
 * never to decide what the text means.
 */
bool figure_is_likely(struct span text);

/*
 * Respells an amount that has these separators, for numeral_parse. `thousands` may be empty.
 * Gives false if it is anything else, or if a separator is out of place.
 */
bool figure_respell_amount(struct span text, struct span decimal, struct span thousands,
                           struct buffer *to);
