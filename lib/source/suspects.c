#include "source/suspects.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/file.h"
#include "base/random.h"
#include "journal/owner.h"

#define FOLDER "reading"
#define LONGEST_KEPT (30 * DAY)

/* What each kind of death weighs, and the sums at which an input is put off and set aside. */
enum { KILLED = 1, OVERSTAYED = 4, CRASHED = 8, PUT_OFF_AT = 8, SET_ASIDE_AT = 24 };

/* The identity that is noted while a batch of several inputs is being routed. */
enum { SEVERAL = 1 };

enum { TICK = 100, SIGNAL_STACK = 64 * 1024 };

struct reading_note {
    volatile uint64_t identity; /* 0 between batches */
    volatile int64_t reached;
    volatile int64_t weight; /* what a death at this moment would weigh */
};

struct strike {
    struct reading_note note;
    char *path;
    bool acquitted;
};

static struct reading_note *watched;
static volatile int64_t time_left = NEVER;

static void note_crash(int number)
{
    if (watched)
        watched->weight = CRASHED;
    raise(number);
}

static void count_tick(int number)
{
    (void)number;
    if (time_left == NEVER || (time_left -= TICK) >= 0)
        return;
    watched->weight = CRASHED;
    file_write(
        STDERR_FILENO,
        SPAN("mbox-put: an input has taken too long to read; it is left for the next run\n"));
    _exit(STATUS_LATER);
}

/* The handlers have a stack of their own, since a crash may be an overflow of the usual one. */
static void watch_for_deaths(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGXCPU};
    static char stack[SIGNAL_STACK];
    const struct timeval tick = {.tv_usec = TICK * 1000L};

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i],
                  &(struct sigaction){.sa_handler = note_crash,
                                      .sa_flags = (int)(SA_RESETHAND | SA_ONSTACK)},
                  NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = count_tick, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){tick, tick}, NULL);
}

/*
 * The note's bytes are written before they are mapped, so that a full disk gives an error here and
 * not a SIGBUS later.
 */
static bool open_note(struct suspects *suspects, struct error *error)
{
    static const char empty[sizeof(struct reading_note)];
    const char *name = arena_printf(&suspects->arena, FOLDER "/%016" PRIx64, (uint64_t)random_id());
    void *mapped = MAP_FAILED;

    suspects->path =
        arena_printf(&suspects->arena, "%s/%s", journal_scratch(suspects->journal), name);
    suspects->fd = owner_create_file(suspects->journal, FOLDER, name);
    if (suspects->fd >= 0 && flock(suspects->fd, LOCK_EX) == 0 &&
        file_write(suspects->fd, (struct span){empty, sizeof empty}))
        mapped = mmap(NULL, sizeof empty, PROT_READ | PROT_WRITE, MAP_SHARED, suspects->fd, 0);
    if (mapped == MAP_FAILED) {
        error_fill_system(error, "%s", suspects->path);
        unlink(suspects->path);
        file_close(&suspects->fd);
        return false;
    }
    watched = suspects->note = mapped;
    watch_for_deaths();
    return true;
}

static void close_note(struct suspects *suspects)
{
    watched = NULL;
    munmap(suspects->note, sizeof *suspects->note);
    suspects->note = NULL;
    file_close(&suspects->fd);
}

/* A note is locked before it is written, so one that is whole and can be locked is a dead run's. */
static void load_note(struct suspects *suspects, const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct strike strike = {0};
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0) {
        bool is_whole = status.st_size == sizeof strike.note,
             is_old = clock_host() - status.st_mtime * SECOND > LONGEST_KEPT;
        bool is_dead = (is_whole || is_old) && flock(fd, LOCK_SH | LOCK_NB) == 0;
        if (is_dead && !is_old && file_read_at(fd, &strike.note, sizeof strike.note, 0) &&
            strike.note.identity && strike.note.weight > 0 && strike.note.weight <= CRASHED) {
            strike.path = span_copy(span_of(path));
            *APPEND(suspects->strikes, suspects->count) = strike;
        } else if (is_dead) {
            unlink(path);
        }
    }
    file_close(&fd);
}

void suspects_load(struct suspects *suspects, struct journal *journal)
{
    SCOPED_ARENA arena = {0};

    if (suspects->loaded)
        return;
    suspects->loaded = true;
    suspects->journal = journal;
    const char *path = arena_printf(&arena, "%s/" FOLDER, journal_scratch(journal));
    DIR *folder = file_list(AT_FDCWD, path);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            load_note(suspects, arena_printf(&arena, "%s/%s", path, entry->d_name));
    if (folder)
        closedir(folder);
}

/*
 * Kills add up only if they came at the same point of the input. A crash is no accident wherever it
 * comes, so it adds to the sum at every point.
 */
enum suspicion suspects_judge(const struct suspects *suspects, uint64_t identity)
{
    const struct strike *end = suspects->strikes + suspects->count;
    int64_t most = 0;

    for (const struct strike *strike = suspects->strikes; strike < end; strike++) {
        int64_t sum = 0;
        if (strike->note.identity != identity)
            continue;
        for (const struct strike *other = suspects->strikes; other < end; other++)
            if (other->note.identity == identity &&
                (other->note.reached == strike->note.reached || other->note.weight == CRASHED))
                sum += other->note.weight;
        most = MAX(most, sum);
    }
    return most >= SET_ASIDE_AT ? SUSPICION_SET_ASIDE
           : most >= PUT_OFF_AT ? SUSPICION_PUT_OFF
                                : SUSPICION_NONE;
}

bool suspects_want_singles(const struct suspects *suspects)
{
    return suspects_judge(suspects, SEVERAL) != SUSPICION_NONE;
}

void suspects_acquit(struct suspects *suspects, uint64_t identity)
{
    for (size_t i = 0; i < suspects->count; i++)
        suspects->strikes[i].acquitted |= suspects->strikes[i].note.identity == identity;
}

void suspects_end_singles(struct suspects *suspects)
{
    suspects_acquit(suspects, SEVERAL);
}

bool suspects_read(struct suspects *suspects, struct intake *intake, struct input *input,
                   uint64_t identity, int64_t limit, struct error *error)
{
    if (!suspects->note && !open_note(suspects, error))
        return false;
    struct reading_note *note = suspects->note;
    int64_t began = clock_steady();

    *note = (struct reading_note){identity, 0, KILLED};
    input->reached = &note->reached;
    time_left = limit;
    bool ok = input_read(intake, input, error);
    time_left = NEVER;
    /*
     * If a stop signal has cut the reading short, the note is left behind as a strike against the
     * input, as if the run had died.
     */
    if (!ok && signals_stop().number) {
        note->weight = clock_steady() - began >= ATTEMPT_GRACE ? OVERSTAYED : KILLED;
        close_note(suspects);
        return false;
    }
    /*
     * The input has been read, but is yet to be routed. Most ordinary kills fall in the commit, so
     * from here on only a crash counts as a strike.
     */
    *note = (struct reading_note){++suspects->inputs > 1 ? SEVERAL : identity, 0, 0};
    return ok;
}

void suspects_end_batch(struct suspects *suspects, bool committed)
{
    if (suspects->note)
        suspects->note->identity = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        if (committed && suspects->strikes[i].acquitted)
            unlink(suspects->strikes[i].path);
        free(suspects->strikes[i].path);
    }
    free(suspects->strikes);
    suspects->strikes = NULL;
    suspects->count = suspects->inputs = 0;
    suspects->loaded = false;
}

void suspects_release(struct suspects *suspects)
{
    if (suspects->note) {
        unlink(suspects->path);
        close_note(suspects);
    }
    arena_release(&suspects->arena);
}
