/*
 * A put writes its file under a hidden name. It renames the file into view only while it holds the
 * folder's lock and sees that the attempt is open. The runner closes the attempt before it takes
 * that lock. So each put is either collected, or fails.
 */
#include "publish/stage.h"

#include "base/file.h"
#include "base/pack.h"
#include "base/random.h"
#include "journal/name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define VARIABLE "SAGABOX_STAGE"

/*
 * Appends NAME=N:N:...:BOX. The variable passes numbers to a tool's descendants, and names the box
 * because the numbers hold only there.
 */
static void variable_add(struct journal *journal, const char *name, const int64_t *numbers,
                         size_t count, struct buffer *to)
{
    buffer_add_text(to, name);
    buffer_add_byte(to, '=');
    for (size_t i = 0; i < count; i++) {
        buffer_add_number(to, numbers[i]);
        buffer_add_byte(to, ':');
    }
    buffer_add_text(to, journal_box(journal));
}

static bool variable_read(struct journal *journal, const char *name, int64_t *const *numbers,
                          size_t count)
{
    struct span rest = span_of(getenv(name));

    for (size_t i = 0; i < count; i++)
        if (!span_to_count(span_cut(&rest, ':'), numbers[i]))
            return false;
    return span_is(rest, journal_box(journal));
}

struct origin {
    struct attempt_id attempt;
    int64_t cause;
    int64_t hops;
};

void stage_add_variable(struct journal *journal, const struct attempt_id *attempt, int64_t cause,
                        int64_t hops, struct buffer *to)
{
    const int64_t numbers[] = {attempt->owner, attempt->slot, attempt->serial, cause, hops};

    variable_add(journal, VARIABLE, numbers, COUNT_OF(numbers), to);
}

static bool read_origin(struct journal *journal, struct origin *origin)
{
    int64_t *const numbers[] = {&origin->attempt.owner, &origin->attempt.slot,
                                &origin->attempt.serial, &origin->cause, &origin->hops};

    return variable_read(journal, VARIABLE, numbers, COUNT_OF(numbers));
}

bool stage_is_wanted(struct journal *journal)
{
    return read_origin(journal, &(struct origin){0});
}

void stage_origin(struct journal *journal, int64_t *cause, int64_t *hops)
{
    struct script_context scope;
    struct origin origin;

    if (!read_origin(journal, &origin))
        origin = script_context_read(journal, &scope)
                     ? (struct origin){.cause = scope.ref, .hops = scope.hops}
                     : (struct origin){0};
    *cause = origin.cause;
    *hops = origin.hops;
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool hand_over(struct journal *journal, const struct attempt_id *attempt, const char *path,
                      struct parcel *parcel, struct error *error)
{
    int folder = mkdir(path, 0700) == 0 || errno == EEXIST ? open_folder(path) : -1;
    char hidden[32], shown[64];
    struct timespec time;

    snprintf(hidden, sizeof hidden, ".%" PRIx64, (uint64_t)random_id());
    int fd = folder < 0 ? -1 : openat(folder, hidden, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool ok = (fd >= 0 || error_system(error, "%s", path)) && parcel_export(parcel, fd, error) &&
              (flock(folder, LOCK_EX) == 0 || error_system(error, "%s", path));

    clock_gettime(CLOCK_MONOTONIC, &time);
    snprintf(shown, sizeof shown, "%020jd%09ld%s", (intmax_t)time.tv_sec, time.tv_nsec, hidden);
    if (!attempt_is_open(journal, attempt))
        ok = error_set(error, STATUS_ATTENTION,
                       "this put belongs to an attempt that has ended, so nothing was published; "
                       "put before the command ends, or give --now");
    ok = ok && (renameat(folder, hidden, folder, shown) == 0 || error_system(error, "%s", path));
    if (!ok && unlinkat(folder, hidden, 0) == 0 && !attempt_is_open(journal, attempt))
        rmdir(path);
    file_close(&fd);
    file_close(&folder);
    return ok;
}

bool stage_parcel(struct journal *journal, struct parcel *parcel, struct error *error)
{
    struct origin origin = {0};
    SCOPED_BUFFER path = {0};

    read_origin(journal, &origin);
    attempt_add_folder(journal, &origin.attempt, &path);
    return hand_over(journal, &origin.attempt, buffer_text(&path), parcel, error);
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

bool staged_collect(struct journal *journal, const struct attempt_id *attempt,
                    struct staged *staged, struct error *error)
{
    struct buffer path = {0};

    *staged = (struct staged){0};
    attempt_add_folder(journal, attempt, &path);
    int folder = open_folder(buffer_text(&path));
    bool ok = folder < 0 ? errno == ENOENT
                         : flock(folder, LOCK_EX) == 0 &&
                               (staged->count =
                                    scandir(path.data, &staged->files, is_shown, alphasort)) >= 0;
    if (!ok)
        error_fill_system(error, "%s", path.data);
    if (folder >= 0)
        staged->folder = path.data;
    else
        buffer_release(&path);
    file_close(&folder);
    return ok;
}

bool staged_read(const struct staged *staged,
                 bool (*take)(void *context, const struct body *exported, struct error *error),
                 void *context, struct error *error)
{
    SCOPED_BUFFER path = {0};
    struct stat status;
    bool ok = true;

    for (int i = 0; ok && i < staged->count; i++) {
        path.size = 0;
        buffer_printf(&path, "%s/%s", staged->folder, staged->files[i]->d_name);
        int fd = open(buffer_text(&path), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && fstat(fd, &status) == 0) {
            struct body exported = body_of_file(fd, 0, status.st_size);
            ok = take(context, &exported, error);
        } else {
            ok = error_system(error, "%s", path.data);
        }
        file_close(&fd);
    }
    return ok;
}

struct import {
    struct parcel *parcel;
    int64_t cause;
    int64_t hops;
};

static bool import_one(void *context, const struct body *exported, struct error *error)
{
    const struct import *import = context;

    return parcel_import(import->parcel, exported, import->cause, import->hops, error);
}

bool staged_import(const struct staged *staged, struct parcel *parcel, int64_t cause, int64_t hops,
                   struct error *error)
{
    return staged_read(staged, import_one, &(struct import){parcel, cause, hops}, error);
}

void staged_release(struct staged *staged)
{
    if (staged->folder)
        file_remove_directory(AT_FDCWD, staged->folder);
    for (int i = 0; i < staged->count; i++)
        free(staged->files[i]);
    free(staged->files);
    free(staged->folder);
    *staged = (struct staged){0};
}

#define SCOPE_VARIABLE "SAGABOX_SCOPE"

bool script_context_read(struct journal *journal, struct script_context *script_context)
{
    int64_t atomic = 0, fast_forward = 0, secret = 0;
    int64_t *const numbers[] = {
        &script_context->ref,  &script_context->runner, &script_context->scope,
        &script_context->run,  &script_context->key,    &atomic,
        &script_context->hops, &fast_forward,           &secret,
        &script_context->input};
    bool found = variable_read(journal, SCOPE_VARIABLE, numbers, COUNT_OF(numbers));

    script_context->atomic = atomic;
    script_context->fast_forward = fast_forward;
    script_context->secret = secret;
    return found;
}

void script_context_add_variable(struct journal *journal,
                                 const struct script_context *script_context, struct buffer *to)
{
    const int64_t numbers[] = {script_context->ref,    script_context->runner,
                               script_context->scope,  script_context->run,
                               script_context->key,    script_context->atomic,
                               script_context->hops,   script_context->fast_forward,
                               script_context->secret, script_context->input};

    variable_add(journal, SCOPE_VARIABLE, numbers, COUNT_OF(numbers), to);
}

int64_t script_context_count_put(struct journal *journal,
                                 const struct script_context *script_context, struct span identity,
                                 int64_t id)
{
    SCOPED_BUFFER key = {0}, data = {0};
    SCOPED_ARENA arena = {0};
    struct name name;

    /* The count is stored among the script's own names, so that it is purged with them. */
    pack_number(&key, script_context->ref);
    buffer_add_byte(&key, 'P');
    pack_number(&key, script_context->key);
    buffer_add(&key, identity);
    if (!name_find(journal, NAME_SCRIPT_STEP, buffer_span(&key), &name, &arena))
        name.ref = id;

    struct unpacker from = {.rest = name.data};
    int64_t run = unpack_number(&from), seen = unpack_number(&from),
            published = unpack_number(&from);
    seen = run == script_context->run ? seen + 1 : 1;
    pack_number(&data, script_context->run);
    pack_number(&data, seen);
    pack_number(&data, MAX(seen, published));
    name.data = buffer_span(&data);
    name_put(journal, &name);
    return seen <= published ? name.ref : 0;
}
