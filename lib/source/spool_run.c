/* Looking at a spool again and again, and waiting in between. */
#include "source/spool.h"

#include "base/clock.h"
#include "base/disk.h"
#include "base/events.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/tool.h"
#include "source/claims.h"
#include "source/kept.h"
#include "source/ready.h"
#include "source/survey.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#define RESCAN (5 * SECOND)

enum { BATCH_FILES = 256, BATCH_BYTES = 16 << 20 };

static bool take_files(struct spool *spool, const struct survey *survey, struct error *error)
{
    for (size_t start = 0, end = 0; start < survey->count && !spool_is_over(spool); start = end) {
        for (int64_t size = 0;
             end < survey->count && end - start < BATCH_FILES && size < BATCH_BYTES;)
            size += survey->files[end++].size;
        arena_reset(&spool->arena);
        if (!(spool->options->keep ? kept_take : claims_take)(spool, survey->files + start,
                                                              end - start, error))
            return false;
    }
    return true;
}

/* A signal ends the wait, and so does a file that arrives if the spool is followed. */
static void wait_until(struct spool *spool, int64_t until)
{
    struct watch arrivals = {.fd = spool->listener};
    struct events events = {0};

    events_add(&events, &arrivals);
    if (!spool_is_over(spool))
        events_wait(&events, MIN(until, spool->deadline) - clock_steady());
    events_release(&events);
    if (spool->listener >= 0)
        disk_forget_rings(spool->listener);
}

/* A run that will not look again waits first, so that the files still go oldest first. */
static bool await_young_files(struct spool *spool, struct survey *survey, struct error *error)
{
    int64_t young = ready_time_to_settle(spool, survey->last_change);

    if (spool->options->follow || young <= 0)
        return true;
    for (int64_t until = clock_steady() + 1 + MIN(young, spool->settle + 1);
         clock_steady() < until && !spool_is_over(spool);)
        wait_until(spool, until);
    return survey_spool(spool, survey, error);
}

static bool take_ready_files(struct spool *spool, struct error *error)
{
    struct survey survey = {0};
    bool ok = (spool->options->keep || claims_recover(spool, error)) &&
              survey_spool(spool, &survey, error) && await_young_files(spool, &survey, error) &&
              take_files(spool, &survey, error);

    while (ok && survey.partial && !spool_is_over(spool)) {
        survey_advance(&survey);
        ok = survey_spool(spool, &survey, error) && take_files(spool, &survey, error);
    }
    survey_release(&survey);
    arena_reset(&spool->arena);
    return ok;
}

static bool find_folders(struct spool *spool, char *directory, struct error *error)
{
    const struct spool_options *options = spool->options;
    const char *box = journal_scratch(spool->intake->journal);
    struct stat own;

    if (!realpath(options->directory, directory) || stat(directory, &own) != 0)
        return error_system(error, "%s", options->directory);
    if (!S_ISDIR(own.st_mode))
        return error_set(error, STATUS_MISSING, "%s: is not a directory", options->directory);
    if (options->done && !(file_make_directories(AT_FDCWD, options->done, 0777) &&
                           stat(options->done, &spool->done) == 0))
        return error_system(error, "%s", options->done);
    if (stat(box, &spool->box) != 0)
        return error_system(error, "%s", box);
    if (span_starts(span_of(spool_path(spool, directory, "")), span_of(spool_path(spool, box, ""))))
        return error_set(error, STATUS_USAGE, "%s: is part of the box", options->directory);
    if (own.st_dev == spool->done.st_dev && own.st_ino == spool->done.st_ino)
        return error_set(error, STATUS_USAGE, "--done %s: is the spool itself; use --keep",
                         options->done);
    return true;
}

bool spool_run(struct intake *intake, const struct spool_options *options, struct error *error)
{
    char directory[PATH_MAX];
    struct spool spool = {
        intake,
        options,
        directory,
        .settle = options->settle != UNSET ? options->settle
                  : options->marker        ? 0
                                           : SECOND,
        .deadline = options->duration == UNSET ? NEVER : clock_steady() + options->duration,
        .listener = options->follow ? disk_watch_folders() : -1,
    };

    bool ok = signals_catch(SPOOL_PATIENCE, error) && find_folders(&spool, directory, error);
    if (ok && options->follow)
        tool_notify_ready();
    while (ok && !spool_is_over(&spool)) {
        spool.wake = clock_steady() + RESCAN;
        ok = take_ready_files(&spool, error);
        if (!options->follow)
            break;
        if (ok)
            wait_until(&spool, spool.wake);
        else if ((ok = journal_reconnect(intake->journal, spool.deadline, error)))
            parcel_reset(intake->parcel);
    }
    file_close(&spool.listener);
    free(spool.shelved);
    arena_release(&spool.arena);
    return ok;
}
