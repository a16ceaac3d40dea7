#include "source/spool.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/disk.h"
#include "base/file.h"

enum { BATCH_FILES = 256, BATCH_BYTES = 16 << 20 };

#define RESCAN (5 * SECOND)
#define LATER_PAUSE (10 * SECOND)
#define REFUSED_PAUSE (15 * MINUTE)

/*
 * A file that is being left alone. It is known by its inode and mtime, which stay the same when it
 * is claimed and given back.
 */
struct refusal {
    uint64_t inode;
    int64_t modified;
    int64_t until;
};

const char *spool_path(struct spool *spool, const char *folder, const char *name)
{
    return arena_printf(&spool->source->arena, "%s/%s", folder, name);
}

void spool_refuse(struct spool *spool, const struct spool_file *file, const struct error *cause)
{
    int64_t pause = cause->status == STATUS_LATER ? LATER_PAUSE : REFUSED_PAUSE;

    intake_complain(spool->source->intake, cause);
    *APPEND(spool->refusals, spool->refusal_count) =
        (struct refusal){file->inode, file->modified, clock_steady() + pause};
}

bool spool_is_refused(struct spool *spool, const struct spool_file *file)
{
    int64_t now = spool->refusal_count > 0 ? clock_steady() : 0;

    for (size_t i = spool->refusal_count; i-- > 0;) {
        struct refusal *refusal = &spool->refusals[i];
        if (refusal->until <= now)
            *refusal = spool->refusals[--spool->refusal_count];
        else if (refusal->inode == file->inode && refusal->modified == file->modified)
            return true;
    }
    return false;
}

static int64_t nanoseconds(struct timespec time)
{
    const int64_t billion = 1000000000, most = INT64_MAX / billion - 1;

    return MAX(MIN(time.tv_sec, most), -most) * billion + time.tv_nsec;
}

struct spool_file spool_describe(char *name, const struct stat *status)
{
    int64_t changed = nanoseconds(status->st_ctim);

    return (struct spool_file){
        name,    status->st_ino,   status->st_size, nanoseconds(status->st_mtim),
        changed, changed / 1000000};
}

static bool is_chosen(const struct source_options *options)
{
    return options->spool;
}

static bool compile(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error)
{
    (void)source, (void)intake, (void)arena;
    return spool_check_options(&spool_options, error);
}

static bool find_folders(struct spool *spool, struct error *error)
{
    const struct spool_options *options = spool->options;
    const char *box = journal_scratch(spool->source->intake->journal);
    const char *given = spool->source->options.spool;
    char *directory = spool->directory;
    struct stat own;

    if (!realpath(given, directory) || stat(directory, &own) != 0)
        return error_system(error, "%s", given);
    if (!S_ISDIR(own.st_mode))
        return error_set(error, STATUS_MISSING, "%s: is not a directory", given);
    if (options->done && !(file_make_directories(AT_FDCWD, options->done, 0777) &&
                           stat(options->done, &spool->done) == 0))
        return error_system(error, "%s", options->done);
    if (stat(box, &spool->box) != 0)
        return error_system(error, "%s", box);
    if (span_starts(span_of(spool_path(spool, directory, "")), span_of(spool_path(spool, box, ""))))
        return error_set(error, STATUS_USAGE, "%s: is part of the box, so it cannot be a spool",
                         given);
    if (own.st_dev == spool->done.st_dev && own.st_ino == spool->done.st_ino)
        return error_set(
            error, STATUS_USAGE,
            "--done %s: is the spool itself; to leave files where they are, use --keep",
            options->done);
    return true;
}

static bool check_mounts(struct spool *spool, struct error *error)
{
    spool->source->is_unmounted =
        !mounts_check(&spool->own_mount, error) || !mounts_check(&spool->done_mount, error);
    return !spool->source->is_unmounted;
}

static bool recall_mounts(struct spool *spool, struct error *error)
{
    struct journal *journal = spool->source->intake->journal;
    const char *done = spool_options.done;
    bool forget = spool_options.reset;

    /*
     * --reset applies only once. With --follow the spool is opened again after each lost mount, and
     * the run must then wait for the mount like any other.
     */
    spool_options.reset = false;
    return mounts_recall(journal, spool->source->options.spool, forget, &spool->own_mount,
                         &spool->arena, error) &&
           (!done ||
            mounts_recall(journal, done, forget, &spool->done_mount, &spool->arena, error));
}

static bool open_spool(struct source *source, struct error *error)
{
    struct spool *spool = source->own;
    const struct spool_options *options = spool->options = &spool_options;

    spool->source = source;
    spool->settle = options->settle != UNSET ? options->settle : options->marker ? 0 : SECOND;
    spool->listener = source->options.follow ? disk_watch_folders() : -1;
    return recall_mounts(spool, error) && check_mounts(spool, error) && find_folders(spool, error);
}

static void end_look(struct spool *spool)
{
    survey_release(&spool->survey);
    spool->survey = (struct survey){0};
    spool->stage = SPOOL_RESTING;
}

static bool take_surveyed(struct spool *spool, struct error *error)
{
    struct survey *survey = &spool->survey;

    if (spool->start == survey->count && survey->partial) {
        survey_advance(survey);
        spool->start = spool->end = 0;
        return survey_spool(spool, survey, error);
    }
    if (spool->start == survey->count) {
        end_look(spool);
        source_end_look(spool->source, spool->wake, spool->listener);
        return true;
    }
    size_t most = source_batch_size(spool->source, BATCH_FILES);

    spool->end = spool->start;
    for (int64_t size = 0;
         spool->end < survey->count && spool->end - spool->start < most && size < BATCH_BYTES;)
        size += survey->files[spool->end++].size;
    if (!spool->options->keep)
        return claims_take(spool, survey->files + spool->start, spool->end - spool->start, error);
    kept_take(spool, survey->files + spool->start, spool->end - spool->start);
    return true;
}

static bool take(struct source *source, struct error *error)
{
    struct spool *spool = source->own;

    if (!check_mounts(spool, error))
        return false;
    if (spool->stage == SPOOL_TAKING)
        return take_surveyed(spool, error);
    if (spool->stage == SPOOL_RESTING) {
        if (spool->listener >= 0)
            disk_forget_rings(spool->listener);
        spool->wake = clock_steady() + RESCAN;
        spool->stage = SPOOL_RECOVERING;
    }
    if (spool->stage == SPOOL_RECOVERING && !spool->options->keep && !claims_recover(spool, error))
        return false;
    if (spool->claimed)
        return true;
    if (!survey_spool(spool, &spool->survey, error))
        return false;
    /*
     * Without --follow there is no later look. So the run first waits for the newest file to
     * settle, and the files still go oldest first.
     */
    int64_t young = ready_time_to_settle(spool, spool->survey.last_change);
    bool waits = spool->stage == SPOOL_RECOVERING && !source->options.follow && young > 0;
    if (waits)
        source_rest(source, clock_steady() + 1 + MIN(young, spool->settle + 1), -1);
    spool->stage = waits ? SPOOL_SETTLING : SPOOL_TAKING;
    spool->start = spool->end = 0;
    return true;
}

static bool store(struct source *source)
{
    struct spool *spool = source->own;

    return !spool->options->keep || kept_check(spool);
}

static bool acknowledge(struct source *source, bool called_off, struct error *error)
{
    struct spool *spool = source->own;
    bool ok = !spool->claimed || claims_acknowledge(spool, error);

    claims_close(spool);
    if (!called_off)
        spool->start = spool->end;
    return ok;
}

static void close_spool(struct source *source)
{
    struct spool *spool = source->own;

    claims_close(spool);
    if (spool->claim_folders)
        closedir(spool->claim_folders);
    end_look(spool);
    file_close(&spool->listener);
    free(spool->refusals);
    free(spool->sightings);
    arena_release(&spool->arena);
}

const struct source_type spool_source = {"--spool",
                                         is_chosen,
                                         {spool_option_rows, &spool_options},
                                         "--spool",
                                         sizeof(struct spool),
                                         .compile = compile,
                                         .open = open_spool,
                                         .take = take,
                                         .store = store,
                                         .acknowledge = acknowledge,
                                         .close = close_spool};
