#include "base/events.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int bell = -1;
static pid_t catcher;
static unsigned patience_seconds;
static atomic_int stop_signal, stop_count, was_typed, child_count;

static void note_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;

    (void)context;
    /*
     * A new child has this handler, and shares this memory, until its program starts. It must not
     * note the signal for its parent, so it takes the signal's default action.
     */
    if (getpid() != catcher) {
        signal(number, SIG_DFL);
        kill(getpid(), number);
        return;
    }
    if (number != SIGCHLD)
        was_typed = number == SIGINT && info->si_code == SI_KERNEL;
    if (number == SIGCHLD)
        child_count++;
    else
        stop_signal = number;
    if (number != SIGCHLD && stop_count++ == 0)
        alarm(patience_seconds);
    eventfd_write(bell, 1);
    errno = saved;
}

/* A stop signal that was being ignored, as nohup or a shell's & arranges, stays ignored. */
static void catch_signal(int number)
{
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction before;

    sigaction(number, &action, &before);
    if (before.sa_handler == SIG_IGN && number != SIGCHLD)
        sigaction(number, &before, NULL);
    sigaddset(&action.sa_mask, number);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

bool signals_catch_children(void)
{
    if (bell < 0 && (bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0) {
        catcher = getpid();
        catch_signal(SIGCHLD);
    }
    return bell >= 0;
}

bool signals_catch(int64_t patience, struct error *error)
{
    patience_seconds = (unsigned)(patience / SECOND);
    if (!signals_catch_children())
        return error_system(error, "cannot wait for signals");
    catch_signal(SIGTERM);
    catch_signal(SIGINT);
    catch_signal(SIGHUP);
    return true;
}

struct stop_signal signals_stop(void)
{
    int count = stop_count;

    return (struct stop_signal){stop_signal, count, was_typed};
}

int signals_children(void)
{
    return child_count;
}

void events_add(struct events *events, struct watch *watch)
{
    *APPEND(events->watches, events->count) = watch;
}

int events_open_pipe(struct events *events, struct watch *watch, void (*ready)(void *),
                     void *context)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *watch = (struct watch){.fd = ends[0], .ready = ready, .context = context};
    events_add(events, watch);
    return ends[1];
}

/*
 * This leaves a NULL in the array, which the next events_wait removes. Moving the other watches now
 * would upset the indexes of an events_wait that is under way.
 */
void events_remove(struct events *events, const struct watch *watch)
{
    for (size_t i = 0; i < events->count; i++)
        if (events->watches[i] == watch)
            events->watches[i] = NULL;
}

void events_release(struct events *events)
{
    free(events->watches);
    free(events->polled);
    *events = (struct events){0};
}

void events_wait(struct events *events, int64_t timeout)
{
    size_t count = 0;
    eventfd_t rings;

    events->polled = memory_resize(events->polled, (events->count + 1) * sizeof *events->polled);
    for (size_t i = 0; i < events->count; i++) {
        struct watch *watch = events->watches[i];
        if (!watch)
            continue;
        events->watches[count] = watch;
        events->polled[count++] =
            (struct pollfd){.fd = watch->fd, .events = watch->for_writing ? POLLOUT : POLLIN};
    }
    events->count = count;
    events->polled[count] = (struct pollfd){.fd = bell, .events = POLLIN};
    if (poll(events->polled, count + 1, timeout == NEVER ? -1 : (int)MIN(MAX(timeout, 0), DAY)) <=
        0)
        return;
    if (events->polled[count].revents)
        eventfd_read(bell, &rings);
    for (size_t i = 0; i < count; i++)
        if (events->polled[i].revents && events->watches[i] && events->watches[i]->ready)
            events->watches[i]->ready(events->watches[i]->context);
}

void signals_pass_interrupt(int number)
{
    if (number != SIGINT)
        return;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}
