#include "process/orphans.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct process {
    int64_t pid, parent, session;
    int64_t born; /* by clock_steady, rounded down */
    bool zombie, belongs;
};

/* One of a process's files in /proc, which is empty if the process has gone. */
static struct span read_file(int64_t pid, const char *name, struct buffer *text)
{
    text->size = 0;
    buffer_printf(text, "/proc/%" PRId64 "/%s", pid, name);
    int fd = open(buffer_text(text), O_RDONLY | O_CLOEXEC);
    for (text->size = 0; fd >= 0 && file_read_some(fd, text, 1 << 16) > 0;)
        continue;
    file_close(&fd);
    return (struct span){buffer_text(text), text->size};
}

/* The fields of /proc/PID/stat are numbered as in proc(5). */
static bool read_facts(struct process *process, struct buffer *text)
{
    struct span rest = span_of(strrchr(read_file(process->pid, "stat", text).data, ')'));
    int64_t *const wanted[] = {
        [4] = &process->parent, [6] = &process->session, [22] = &process->born};

    process->zombie = span_starts(rest, SPAN(") Z"));
    for (size_t number = 2; number < COUNT_OF(wanted); number++) {
        struct span field = span_cut(&rest, ' ');
        if (wanted[number])
            span_to_count(field, wanted[number]);
    }
    process->born = process->born * SECOND / sysconf(_SC_CLK_TCK);
    return rest.size > 0;
}

static bool has_mark(int64_t pid, int64_t mark, struct buffer *text)
{
    char entry[48];

    snprintf(entry, sizeof entry, FAMILY_MARK, (uint64_t)mark);
    for (struct span rest = read_file(pid, "environ", text); rest.size > 0;)
        if (span_is(span_cut(&rest, '\0'), entry))
            return true;
    return false;
}

/* Lists the group, or with a mark every process. */
static struct process *list(const struct family *family, DIR *proc, size_t *count)
{
    struct process *all = NULL;
    SCOPED_BUFFER text = {0};
    pid_t self = getpid();

    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct process one = {0};
        if (!span_to_count(span_of(entry->d_name), &one.pid) || one.pid == self ||
            (!family->mark && getpgid((pid_t)one.pid) != family->head) || !read_facts(&one, &text))
            continue;
        bool is_head = one.pid == family->head && one.born <= family->born;
        /* The family's group has ended, and a later group has been given the same number. */
        if (!family->mark &&
            (one.session != family->session || (one.pid == family->head && !is_head))) {
            *count = 0;
            break;
        }
        one.belongs = !family->mark || is_head || has_mark(one.pid, family->mark, &text);
        if (!one.zombie)
            *APPEND(all, *count) = one;
    }
    return all;
}

bool family_signal(const struct family *family, int signal)
{
    size_t count = 0;
    bool lives = false;

    if (!family->mark && kill(-family->head, 0) != 0 && errno == ESRCH)
        return false;
    DIR *proc = opendir("/proc");
    if (!proc)
        return !family->mark && kill(-family->head, signal) == 0;
    struct process *all = list(family, proc, &count);
    closedir(proc);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; !all[i].belongs && j < count; j++)
                if (all[j].belongs && all[j].pid == all[i].parent)
                    grew = all[i].belongs = true;
    }
    for (size_t i = 0; i < count; i++) {
        lives |= all[i].belongs;
        if (all[i].belongs && family->mark)
            kill((pid_t)all[i].pid, signal);
    }
    if (lives && !family->mark)
        kill(-family->head, signal);
    free(all);
    return lives;
}

/*
 * Sends `signal` to an owner's commands, but `if_once` to those that must not be repeated. False if
 * no command is alive.
 */
static bool signal_orphans(struct journal *journal, int64_t owner, int signal, int if_once)
{
    struct recorded_attempt attempt;
    bool lives = false;

    for (int64_t slot = 0; owner_next_attempt(journal, owner, &slot, &attempt);)
        lives |= family_signal(&(struct family){attempt.pid, attempt.session, attempt.born,
                                                attempt.in_foreground ? owner : 0},
                               attempt.once ? if_once : signal);
    return lives;
}

bool orphans_stop(struct journal *journal, int64_t owner, int64_t noticed, bool *warned)
{
    int64_t waited = clock_steady() - noticed;
    int signal = waited >= ATTEMPT_KILL_DELAY ? SIGKILL : *warned ? 0 : SIGTERM;

    *warned = true;
    return !signal_orphans(journal, owner, signal, waited >= ATTEMPT_GRACE ? SIGKILL : 0);
}

static bool have_ended(struct journal *journal, int64_t owner, bool kill_first)
{
    if (kill_first)
        signal_orphans(journal, owner, SIGKILL, SIGKILL);
    return !signal_orphans(journal, owner, 0, 0);
}

void orphans_sweep(struct journal *journal)
{
    owners_clear_dead(journal, have_ended);
}
