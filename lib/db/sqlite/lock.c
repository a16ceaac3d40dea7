/* Waiting for the write lock, and saying who holds it. */
#include "db/sqlite/sqlite.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/stall.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>

static void interrupt(int number)
{
    (void)number;
}

/*
 * This blocks in flock until a timer interrupts it, since polling would miss the moments when a
 * busy writer leaves the lock free. The timer repeats, in case it first fires before flock has been
 * entered.
 */
bool sqlite_lock_within_tick(int fd)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    struct timespec tick = {.tv_nsec = STALL_TICK * 1000000L};
    struct sigaction action = {.sa_handler = interrupt};
    timer_t timer;

    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    sigaddset(&action.sa_mask, SIGRTMIN);
    if (sigaction(SIGRTMIN, &action, NULL) != 0 ||
        sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return false;
    bool locked = timer_settime(timer, 0, &(struct itimerspec){tick, tick}, NULL) == 0 &&
                  flock(fd, LOCK_EX) == 0;
    int cause = errno;
    timer_delete(timer);
    errno = cause;
    return locked;
}

static const char *read_proc(const char *path, struct buffer *text)
{
    text->size = 0;
    file_load(path, text, &(struct error){0});
    return buffer_text(text);
}

/*
 * Gives the process that holds the write lock, or 0. In /proc/locks, a held lock is a line like "1:
 * FLOCK  ADVISORY  WRITE 29823 fe:00:10955179 0 EOF".
 */
static long find_holder(int folder, struct buffer *text)
{
    struct stat status;

    if (fstatat(folder, "lock", &status, 0) != 0)
        return 0;
    for (struct span rest = span_of(read_proc("/proc/locks", text)); rest.size > 0;) {
        char pid[16], inode[24];
        if (sscanf(span_cut(&rest, '\n').data, "%*s FLOCK %*s WRITE %15s %*[^:]:%*[^:]:%23s", pid,
                   inode) == 2 &&
            strtoull(inode, NULL, 10) == status.st_ino)
            return strtol(pid, NULL, 10);
    }
    return 0;
}

/* Appends who holds the lock. True if that process is stopped. */
static bool describe_holder(int folder, struct buffer *to)
{
    SCOPED_BUFFER text = {0};
    long pid = find_holder(folder, &text);
    char path[40];

    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    const char *name = strchr(read_proc(path, &text), '(');
    const char *end = name ? strrchr(name, ')') : NULL;
    if (!end) {
        buffer_add_text(to, "another process");
        return false;
    }
    /* The state is T for a stopped process, or t if a debugger has stopped it. */
    bool stopped = strncasecmp(end, ") T", 3) == 0;
    buffer_printf(to, "process %ld %.*s%s", pid, (int)(end + 1 - name), name,
                  stopped ? ", which is stopped; continue it, or end it" : "");
    return stopped;
}

bool sqlite_keep_waiting(struct db *db, struct stall *stall)
{
    SCOPED_BUFFER holder = {0};
    bool signalled = !stall_continue(stall), is_news = stall_is_news(stall);
    bool overdue = !stall_is_patient() && stall_length(stall) >= db->timeout;
    struct error error;

    if (!signalled && !is_news && !overdue)
        return true;
    bool stopped = describe_holder(db->folder.fd, &holder);
    if (signalled ||
        (overdue && (stopped || stall_length(stall) >= DB_BUSY_TIMEOUTS * db->timeout))) {
        error_fill(&error, STATUS_LATER, "box %s: gave up waiting for the write lock, held by %s",
                   db->name, buffer_text(&holder));
        db_fail(db, &error);
        return false;
    }
    if (is_news)
        error_notice("box %s: waiting for the write lock, held by %s", db->name,
                     buffer_text(&holder));
    return true;
}

bool sqlite_take_lock(struct db *db)
{
    struct stall stall = {0};

    while (!sqlite_lock_within_tick(db->sqlite.lock)) {
        if (errno != EINTR)
            return sqlite_fail_file(db, "lock");
        if (!sqlite_keep_waiting(db, &stall))
            return false;
    }
    return true;
}
