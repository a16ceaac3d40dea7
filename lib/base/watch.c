#include "base/watch.h"

#include "base/clock.h"
#include "base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

enum { GRACE_SECONDS = 10 };

static volatile sig_atomic_t stopped;

enum writers watch_writers(int fd)
{
    /* A writer that comes during the lease causes a signal, which must not be the fatal SIGIO. */
    if (disk_is_remote(fd) || fcntl(fd, F_SETSIG, SIGURG) != 0)
        return WRITERS_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}

int watch_open(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

void watch_folder(int watch, const char *path)
{
    if (watch >= 0)
        inotify_add_watch(watch, path, IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ONLYDIR);
}

static sigset_t stop_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

void watch_wait(int watch, int64_t duration)
{
    struct timespec timeout = {duration / SECOND, duration % SECOND * 1000000};
    sigset_t signals = stop_signals(), before;

    /* They are held back until the sleep begins, so that none is missed. */
    sigprocmask(SIG_BLOCK, &signals, &before);
    if (!stopped && duration > 0 &&
        ppoll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, &timeout, &before) > 0)
        disk_forget_rings(watch);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void end_now(int number)
{
    (void)number;
    _exit(STATUS_LATER);
}

static void note_stop(int number)
{
    (void)number;
    if (!stopped) {
        signal(SIGALRM, end_now);
        alarm(GRACE_SECONDS);
    }
    stopped = true;
}

void watch_for_stop(void)
{
    struct sigaction action = {.sa_handler = note_stop, .sa_flags = SA_RESTART};

    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

bool watch_is_stopped(void)
{
    return stopped;
}
