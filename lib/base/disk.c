#include "base/disk.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Older versions of linux/magic.h lack these. */
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#define CEPH_SUPER_MAGIC 0x00c36400
#define CIFS_SUPER_MAGIC 0xFF534D42
#define SMB2_SUPER_MAGIC 0xFE534D42
#endif

/* These are missing from linux/magic.h. */
#define BEEGFS_MAGIC 0x19830326
#define GFS2_MAGIC 0x01161970
#define GPFS_MAGIC 0x47504653
#define LUSTRE_MAGIC 0x0BD00BD0
#define ORANGEFS_MAGIC 0x20030528
#define VBOXSF_MAGIC 0x786F4256

enum disk_kind disk_kind_of(int fd)
{
    struct statfs system;

    if (fstatfs(fd, &system) != 0)
        return DISK_LOCAL;
    switch ((uint32_t)system.f_type) {
    case FUSE_SUPER_MAGIC:
        return DISK_FUSE;
    case NFS_SUPER_MAGIC:
    case SMB_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC:
    case CEPH_SUPER_MAGIC:
    case AFS_SUPER_MAGIC:
    case AFS_FS_MAGIC:
    case CODA_SUPER_MAGIC:
    case V9FS_MAGIC:
    case OCFS2_SUPER_MAGIC:
    case BEEGFS_MAGIC:
    case GFS2_MAGIC:
    case GPFS_MAGIC:
    case LUSTRE_MAGIC:
    case ORANGEFS_MAGIC:
    case VBOXSF_MAGIC:
        return DISK_REMOTE;
    default:
        return DISK_LOCAL;
    }
}

static bool set_lock(int fd, int byte, short type)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) ==
           0;
}

bool disk_lock_byte(int fd, int byte)
{
    return set_lock(fd, byte, F_WRLCK);
}

bool disk_share_byte(int fd, int byte)
{
    return set_lock(fd, byte, F_RDLCK);
}

bool disk_is_last_at_byte(int fd, int byte)
{
    return set_lock(fd, byte, F_UNLCK) && disk_lock_byte(fd, byte);
}

bool disk_byte_is_locked(int fd, int byte)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

int disk_listen(const char *path)
{
    int listener = disk_watch_folders();

    if (listener >= 0 && inotify_add_watch(listener, path, IN_ACCESS | IN_CLOSE_WRITE) < 0)
        file_close(&listener);
    return listener;
}

void disk_ring(int fd)
{
    char byte;

    file_read_at(fd, &byte, 1, 0);
}

void disk_forget_rings(int listener)
{
    enum { LONGEST_EVENT = sizeof(struct inotify_event) + NAME_MAX + 1 };
    char events[4096];

    /* A read gives only whole events, so more may be left unless the longest would still fit. */
    while (read(listener, events, sizeof events) > (ssize_t)(sizeof events - LONGEST_EVENT))
        continue;
}

bool pipe_open_narrow(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    if (fcntl(ends[1], F_SETPIPE_SZ, 1) >= 0)
        return true;
    file_close(&ends[0]);
    file_close(&ends[1]);
    return false;
}

ssize_t pipe_peek(int from, int to, size_t most)
{
    return tee(from, to, most, SPLICE_F_NONBLOCK);
}

enum writers disk_writers(int fd)
{
    /* A writer that comes during the lease causes a signal, which must not be the fatal SIGIO. */
    if (disk_kind_of(fd) != DISK_LOCAL || fcntl(fd, F_SETSIG, SIGURG) != 0)
        return WRITERS_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}

int disk_watch_folders(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

void disk_add_folder(int listener, const char *path)
{
    if (listener >= 0)
        inotify_add_watch(listener, path, IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ONLYDIR);
}
