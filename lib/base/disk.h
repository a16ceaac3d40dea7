/* What only Linux can tell or do about file systems, locks and pipes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A FUSE file system may be local or remote, as ntfs-3g and sshfs are. */
enum disk_kind { DISK_LOCAL, DISK_REMOTE, DISK_FUSE };

enum disk_kind disk_kind_of(int fd);

/*
 * Locks one byte of a file, without waiting. The lock belongs to this opening of the file, and
 * goes when that is closed, however the process ends.
 */
bool disk_lock_byte(int fd, int byte);
bool disk_byte_is_locked(int fd, int byte);

/*
 * disk_share_byte takes a shared lock on a byte. disk_is_last_at_byte gives that lock up and tries
 * for an exclusive one, so it is true only if no other holder is left.
 */
bool disk_share_byte(int fd, int byte);
bool disk_is_last_at_byte(int fd, int byte);

/*
 * A file can serve as a bell. disk_listen gives a descriptor that becomes readable when anyone
 * rings it, or closes it after opening it for writing. Ringing writes nothing, but the file must
 * not be empty.
 */
int disk_listen(const char *path);
void disk_ring(int fd);
void disk_forget_rings(int listener);

/* A pipe that holds one buffer, close-on-exec. */
bool pipe_open_narrow(int ends[2]);

/* Copies from one pipe to another without taking from the first, and without waiting. */
ssize_t pipe_peek(int from, int to, size_t most);

/* Only Linux can tell who is writing another program's file, and when a new file arrives. */
enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };

/* Whether anyone has a file open for writing. `fd` is open for reading alone. */
enum writers disk_writers(int fd);

/*
 * disk_watch_folders gives a descriptor that becomes readable when a file arrives in a folder that
 * was added to it, and stays so until disk_forget_rings. The watch can drop events and misses
 * remote writes, so it can only shorten the wait for the next scan. For the same reason, a watch
 * that could not be opened (-1) is no failure.
 */
int disk_watch_folders(void);
void disk_add_folder(int listener, const char *path);
