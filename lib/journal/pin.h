/* A pin says that some work needs a message besides its own. It lapses when that work does. */
#pragma once

#include "journal/name.h"

void pin_add(struct journal *journal, int64_t message, int64_t ref);

/* Moves to the next pin of a message from `first` and before `end`. *pin is zeroed at first. */
bool pin_next(struct journal *journal, int64_t first, int64_t end, struct name *pin,
              struct arena *arena);
