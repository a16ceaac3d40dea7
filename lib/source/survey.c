/* Looking at a spool: which files it has, and in what order they are to be taken. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/disk.h"
#include "base/random.h"
#include "source/spool.h"

enum { MOST_FILES = 1 << 15 };

struct folder_walk {
    struct spool *spool;
    struct survey *survey;
    bool choosy;
    struct buffer path;
    size_t root_size; /* where the relative name starts in `path` */
    struct sighting *sightings;
    size_t sighting_count;
};

static int compare_ages(const void *first, const void *second)
{
    const struct spool_file *a = first, *b = second;

    if (a->modified != b->modified)
        return a->modified < b->modified ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void keep_oldest(struct survey *survey, size_t most)
{
    if (survey->count > 1)
        qsort(survey->files, survey->count, sizeof *survey->files, compare_ages);
    survey->partial |= survey->count > most;
    while (survey->count > most)
        free(survey->files[--survey->count].name);
}

static bool has_marker(struct folder_walk *walk)
{
    size_t size = walk->path.size;
    struct stat status;

    buffer_printf(&walk->path, ".%s", walk->spool->options->marker);
    bool found = lstat(buffer_text(&walk->path), &status) == 0 && S_ISREG(status.st_mode);
    walk->path.size = size;
    return found;
}

static int compare_stamps(const void *first, const void *second)
{
    const struct sighting *a = first, *b = second;

    return (a->stamp > b->stamp) - (a->stamp < b->stamp);
}

static void note_sighting(struct folder_walk *walk, struct spool_file *file)
{
    const struct spool *spool = walk->spool;
    const int64_t facts[] = {file->size, file->modified, file->changed};
    int64_t now = clock_steady();
    struct sighting sighting = {random_digest(random_digest(0, span_of(file->name)),
                                              (struct span){(const char *)facts, sizeof facts}),
                                now};
    const struct sighting *before =
        spool->sighting_count == 0 ? NULL
                                   : bsearch(&sighting, spool->sightings, spool->sighting_count,
                                             sizeof sighting, compare_stamps);

    if (before)
        sighting = *before;
    *APPEND(walk->sightings, walk->sighting_count) = sighting;
    file->quiet_since = clock_host() - (now - sighting.since);
}

static void keep_sightings(struct folder_walk *walk)
{
    if (walk->sighting_count > 1)
        qsort(walk->sightings, walk->sighting_count, sizeof *walk->sightings, compare_stamps);
    free(walk->spool->sightings);
    walk->spool->sightings = walk->sightings;
    walk->spool->sighting_count = walk->sighting_count;
}

static void add_file(struct folder_walk *walk, const struct stat *status, bool on_share)
{
    struct survey *survey = walk->survey;

    if (walk->choosy && walk->spool->options->marker && !has_marker(walk))
        return;
    struct spool_file file = spool_describe(buffer_text(&walk->path) + walk->root_size, status);
    if (walk->choosy && !spool_chooses(walk->spool->options, file.name))
        return;
    if (on_share)
        note_sighting(walk, &file);
    if (survey->after.name && compare_ages(&file, &survey->after) <= 0)
        return;
    survey->last_change = MAX(survey->last_change, file.quiet_since);
    file.name = span_copy(span_of(file.name));
    *APPEND(survey->files, survey->count) = file;
    if (survey->count == 2 * (size_t)MOST_FILES)
        keep_oldest(survey, MOST_FILES);
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool enters(const struct folder_walk *walk, const struct stat *folder)
{
    const struct spool *spool = walk->spool;

    return !walk->choosy || (spool->options->recursive && !is_same(folder, &spool->box) &&
                             !is_same(folder, &spool->done));
}

static bool walk_folder(struct folder_walk *walk, struct error *error);

/*
 * An entry that has gone since the listing was taken by another run, and is ignored. Trouble with
 * one entry does not stop the rest.
 */
static void visit(struct folder_walk *walk, int folder, const char *name, bool on_share)
{
    struct stat status = {0};
    struct error cause;
    bool ok = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
              error_system(&cause, "%s", buffer_text(&walk->path));

    if (ok && S_ISREG(status.st_mode))
        add_file(walk, &status, on_share);
    else if (ok && S_ISDIR(status.st_mode) && enters(walk, &status))
        ok = walk_folder(walk, &cause);
    if (!ok && cause.status != STATUS_MISSING &&
        !spool_is_refused(walk->spool, &(struct spool_file){.inode = status.st_ino}))
        spool_refuse(walk->spool, &(struct spool_file){.inode = status.st_ino}, &cause);
}

static bool walk_folder(struct folder_walk *walk, struct error *error)
{
    size_t size = walk->path.size;
    const struct dirent *entry;

    /* Watch the folder before listing it, so that a file which arrives in between is not missed. */
    if (walk->choosy)
        disk_add_folder(walk->spool->listener, buffer_text(&walk->path));
    DIR *folder = opendir(buffer_text(&walk->path));
    if (!folder)
        return error_system(error, "%s", walk->path.data);
    bool on_share = walk->choosy && disk_kind_of(dirfd(folder)) != DISK_LOCAL;
    while (errno = 0, (entry = readdir(folder))) {
        if (entry->d_name[0] == '.')
            continue;
        buffer_printf(&walk->path, "/%s", entry->d_name);
        visit(walk, dirfd(folder), entry->d_name, on_share);
        walk->path.size = size;
    }
    bool ok = errno == 0 || error_system(error, "%s", buffer_text(&walk->path));
    closedir(folder);
    return ok;
}

static bool walk_from(struct folder_walk walk, const char *root, struct error *error)
{
    keep_oldest(walk.survey, 0);
    walk.survey->partial = false;
    buffer_add_text(&walk.path, root);
    walk.root_size = walk.path.size + 1;
    bool ok = walk_folder(&walk, error);
    keep_oldest(walk.survey, MOST_FILES);
    if (walk.choosy)
        keep_sightings(&walk);
    buffer_release(&walk.path);
    return ok;
}

bool survey_spool(struct spool *spool, struct survey *survey, struct error *error)
{
    return walk_from((struct folder_walk){spool, survey, .choosy = true}, spool->directory, error);
}

bool survey_folder(struct spool *spool, const char *path, struct survey *survey,
                   struct error *error)
{
    return walk_from((struct folder_walk){spool, survey, .choosy = false}, path, error);
}

void survey_advance(struct survey *survey)
{
    if (survey->count == 0)
        return;
    free(survey->after.name);
    survey->after = survey->files[--survey->count];
}

void survey_release(struct survey *survey)
{
    keep_oldest(survey, 0);
    free(survey->files);
    free(survey->after.name);
}
