/* What only Linux can tell about other programs' files: who is writing one, and when one comes. */
#pragma once

enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };

/* Whether anyone has a file open for writing. `fd` is open for reading alone. */
enum writers arrival_writers(int fd);

/*
 * A listener becomes readable when a file arrives in one of its folders, until disk_forget_rings.
 * It drops events and misses remote writes, so it can only shorten the wait for the next look.
 * For the same reason, one that could not be opened (-1) is no failure.
 */
int arrival_listen(void);
void arrival_add_folder(int listener, const char *path);
