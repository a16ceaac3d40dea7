#include "process/keeper.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/options.h"

#include <fcntl.h>
#include <unistd.h>

/* Starting a committer costs about as much as it saves three tools. */
enum { KNOCKS_NEEDED = 3, LISTEN_AGAIN = 250, END_WITHIN = 1000 };

static void note_end(void *context)
{
    struct keeper *keeper = context;

    file_close(&keeper->lifeline);
    command_release(&keeper->committer);
    keeper->knock_count = 0;
}

static void start_committer(struct keeper *keeper, bool is_ending)
{
    SCOPED_ARENA arena = {0};
    const char *argv[] = {helper_locate("committer", &arena, &(struct error){0}), NULL};
    int ends[2];

    if (!argv[0] || pipe2(ends, O_CLOEXEC) != 0)
        return;
    keeper->lifeline = ends[1];
    if (is_ending)
        file_close(&keeper->lifeline);
    keeper->committer = (struct command){argv,
                                         "/",
                                         ends[0],
                                         COMMAND_SERVICE,
                                         .output = OUTPUT_DISCARD,
                                         .timeout = UNSET,
                                         .ended = note_end,
                                         .context = keeper};
    command_start(keeper->supervisor, &keeper->committer);
    close(ends[0]);
}

static bool is_committer_wanted(struct keeper *keeper)
{
    char knock;

    for (int i = 0; i < KNOCKS_NEEDED && read(keeper->knocks.fd, &knock, 1) >= 0; i++)
        keeper->knock_count += keeper->committer.pid == 0;
    return keeper->committer.pid == 0 && keeper->knock_count >= KNOCKS_NEEDED &&
           !signals_stop().number;
}

static void hear_knocks(void *keeper)
{
    if (is_committer_wanted(keeper))
        start_committer(keeper, false);
}

void keeper_listen(struct keeper *keeper, struct supervisor *supervisor)
{
    if (keeper->is_listening || clock_steady() < keeper->next_try)
        return;
    keeper->supervisor = supervisor;
    keeper->next_try = clock_steady() + LISTEN_AGAIN;
    keeper->knocks =
        (struct watch){journal_listen_for_knocks(supervisor->journal), false, hear_knocks, keeper};
    keeper->is_listening = keeper->knocks.fd >= 0;
    if (keeper->is_listening)
        events_add(&supervisor->events, &keeper->knocks);
}

void keeper_end(struct keeper *keeper)
{
    struct command *committer = &keeper->committer;

    if (!keeper->is_listening)
        return;
    events_remove(&keeper->supervisor->events, &keeper->knocks);
    /*
     * A committer is started this late only if no knock was heard during the run. Knocks that were
     * heard in an earlier wait may be long past.
     */
    if (committer->pid != 0)
        file_close(&keeper->lifeline);
    else if (keeper->knock_count == 0 && is_committer_wanted(keeper))
        start_committer(keeper, true);
    for (int64_t end = clock_steady() + END_WITHIN; committer->pid != 0;) {
        if (signals_stop().number || clock_steady() >= end)
            command_stop(committer);
        supervisor_wait(keeper->supervisor, committer->stopping ? NEVER : end);
    }
    file_close(&keeper->knocks.fd);
    keeper->is_listening = false;
}
