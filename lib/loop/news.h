/* The news that comes down a loop's stdin. */
#pragma once

#include "loop/loop.h"

/* Whether stdin is a pipe that is this process's to read. */
bool news_is_coming(void);

/* NULL unless news is coming. */
struct news *news_open(struct loop *loop);
/* Watches stdin again, in a loop that has started over. */
void news_resume(struct news *news);

bool news_is_open(const struct news *news);

/* In a transaction: gives the consumers that this run declared what was announced before they were.
 */
void news_catch_up(struct news *news);

/* Fails with STATUS_MALFORMED if the pipe held anything but this box's news. */
bool news_close(struct news *news, struct error *error);

/* Outside a loop: reads the news to its end. */
bool news_skip(struct journal *journal, struct error *error);
