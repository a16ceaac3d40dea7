/* Stories as one HTML page, which has no script and fetches nothing. */
#pragma once

#include "report/story.h"

void page_begin(struct screen *screen, const char *title);
void page_add(struct screen *screen, const struct story *story, const char *title);
void page_end(struct screen *screen, const char *box);
