/* What only Linux can tell about other programs' files: who is writing one, and when one comes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };

/* Whether anyone has a file open for writing. `fd` is open for reading alone. */
enum writers watch_writers(int fd);

/*
 * A watch notices files that arrive in folders. It drops events and misses remote writes, so it
 * can only shorten the wait for the next look. One that could not be opened is -1, and never wakes.
 */
int watch_open(void);
void watch_folder(int watch, const char *path);

/* Sleeps until a file may have arrived, a stop is asked for, or `duration` has passed. */
void watch_wait(int watch, int64_t duration);

/*
 * From here on, SIGTERM and SIGINT ask for a stop. A process that is still busy 10 s later ends
 * where it stands, so all that it does must be safe to cut short.
 */
void watch_for_stop(void);
bool watch_is_stopped(void);
