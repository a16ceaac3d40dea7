/* Reads news from a loop's stdin: the lines that another tool prints for the messages it stores. */
#pragma once

#include "loop/loop.h"

/* Whether stdin is a pipe that is this process's to read. */
bool news_is_coming(void);

/* Starts watching stdin. Returns NULL unless news_is_coming. */
struct news *news_open(struct loop *loop);
/* Watches stdin again, in a loop that has started over. */
void news_resume(struct news *news);

bool news_is_open(const struct news *news);

/*
 * In a transaction: gives each queue that this run declared the announced messages that were stored
 * before that queue existed.
 */
void news_catch_up(struct news *news);

/* Fails with STATUS_MALFORMED if the pipe held anything but this box's news. */
bool news_close(struct news *news, struct error *error);

/* Outside a loop: reads the news to its end. */
bool news_skip(struct journal *journal, struct error *error);
