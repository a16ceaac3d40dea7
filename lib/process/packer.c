#include "process/packer.h"

#include "base/clock.h"
#include "base/file.h"
#include "process/packet.h"

#include <assert.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { BLOCK = 1 << 16, LONGEST_NAME = 4096 };

const char *packer_format(const char *file_name, struct error *error)
{
    static const char *const formats[] = {".zip",     ".tar",    ".tar.gz", ".tgz",
                                          ".tar.bz2", ".tar.xz", ".tar.zst"};
    size_t size = strlen(file_name);

    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (size >= strlen(formats[i]) &&
            strcasecmp(file_name + size - strlen(formats[i]), formats[i]) == 0)
            return formats[i];
    error_fill(error, STATUS_USAGE,
               "%s: an archive's name ends in .zip, .tar, .tar.gz, .tgz, .tar.bz2, .tar.xz or "
               ".tar.zst",
               file_name);
    return NULL;
}

bool packer_check_member(struct span name, struct error *error)
{
    if (name.size == 0 || name.size > LONGEST_NAME || span_has(name, '\0'))
        return error_set(error, STATUS_MALFORMED,
                         "a member's name must have from 1 to %d bytes, and no NUL", LONGEST_NAME);
    /* A backslash is refused, since Windows takes it for a slash. */
    bool safe = !span_has(name, '\\') && name.data[name.size - 1] != '/';
    for (struct span rest = name; safe && rest.size > 0;) {
        struct span part = span_cut(&rest, '/');
        safe = part.size > 0 && !span_is(part, "..") && !span_is(part, ".");
    }
    return safe || error_set(error, STATUS_MALFORMED,
                             "the member's name '%.*s' is not that of a file inside a folder",
                             SPAN_ARGS(name));
}

/* Waits for the helper to exit, and makes an error of its exit status and stderr if it failed. */
static bool wait_for_helper(struct packer *packer, struct error *error)
{
    const struct outcome *outcome = &packer->helper.outcome;

    file_close(&packer->input);
    command_wait(&packer->helper);
    struct span cause = outcome->stderr_tail.size > 0 ? outcome->stderr_tail : outcome->reason;
    return outcome->kind == OUTCOME_OK ||
           error_set(error, outcome->status == STATUS_LATER ? STATUS_LATER : STATUS_IO,
                     "cannot write the archive: %.*s", SPAN_ARGS(cause));
}

bool packer_start(struct packer *packer, const char *file_name, int fd, struct error *error)
{
    const char *format = packer_format(file_name, error);
    SCOPED_ARENA arena = {0};
    const char *path = format ? helper_locate("pack", &arena, error) : NULL;
    int ends[2] = {-1, -1};
    bool ok = path && (pipe2(ends, O_CLOEXEC) == 0 || error_system(error, "cannot start %s", path));

    *packer = (struct packer){.supervisor.grace = NEVER,
                              .helper = {(const char *[]){path, format, NULL}, .input = ends[0],
                                         .mode = COMMAND_FILTER, .output = OUTPUT_FILE,
                                         .output_file = fd},
                              .input = ends[1]};
    if (ok)
        command_start(&packer->supervisor, &packer->helper);
    file_close(&ends[0]);
    return ok && (packer->helper.pid != 0 || wait_for_helper(packer, error));
}

static bool flush(struct packer *packer, struct error *error)
{
    bool sent = file_write(packer->input, buffer_span(&packer->unsent)) ||
                error_system(error, "cannot write the archive");

    packer->unsent.size = 0;
    if (!sent)
        wait_for_helper(packer, error);
    return sent;
}

bool packer_begin(struct packer *packer, struct span name, int64_t size, int64_t time,
                  struct error *error)
{
    SCOPED_BUFFER numbers = {0};

    assert(packer->owed == 0);
    if (!packer_check_member(name, error))
        return false;
    packer->owed = size;
    pack_number(&numbers, size);
    pack_number(&numbers, time);
    packet_add(&packer->unsent, PACKET_ITEM, buffer_span(&numbers), name);
    return packer->unsent.size < BLOCK || flush(packer, error);
}

bool packer_write(struct packer *packer, struct span bytes, struct error *error)
{
    packer->owed -= (int64_t)bytes.size;
    assert(packer->owed >= 0);
    for (struct span part; bytes.size > 0; bytes = span_after(bytes, part.size)) {
        part = (struct span){bytes.data, MIN(bytes.size, (size_t)BLOCK)};
        packet_add(&packer->unsent, PACKET_DATA, part, SPAN(""));
        if (packer->unsent.size >= BLOCK && !flush(packer, error))
            return false;
    }
    return true;
}

bool packer_add(struct packer *packer, struct span name, struct span bytes, int64_t time,
                struct error *error)
{
    return packer_begin(packer, name, (int64_t)bytes.size, time, error) &&
           packer_write(packer, bytes, error);
}

bool packer_finish(struct packer *packer, struct error *error)
{
    assert(packer->owed == 0);
    packet_add(&packer->unsent, PACKET_CALL, SPAN(""), SPAN(""));
    return flush(packer, error) && wait_for_helper(packer, error);
}

void packer_close(struct packer *packer)
{
    command_release(&packer->helper);
    supervisor_release(&packer->supervisor);
    file_close(&packer->input);
    buffer_release(&packer->unsent);
}

bool bundle_check_name(const char *path, struct error *error)
{
    return packer_format(path, error) &&
           (access(path, F_OK) != 0 ||
            error_set(error, STATUS_ATTENTION, "%s: exists; remove it, or choose another name",
                      path));
}

bool bundle_open(struct bundle *bundle, const char *path, struct error *error)
{
    char *copy = span_copy(span_of(path));

    *bundle = (struct bundle){.packer.input = -1, .path = path, .fd = -1};
    bundle->folder = arena_text(&bundle->arena, span_of(dirname(copy)));
    free(copy);
    if (!bundle_check_name(path, error))
        return false;
    /*
     * A file with no name is tried first, since it leaves nothing behind if this process is killed.
     */
    if (access("/proc/self/fd", X_OK) == 0)
        bundle->fd = open(bundle->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (bundle->fd < 0) {
        bundle->draft =
            span_copy(span_of(arena_printf(&bundle->arena, "%s/.sagabox-XXXXXX", bundle->folder)));
        bundle->fd = mkostemp(bundle->draft, O_CLOEXEC);
    }
    return (bundle->fd >= 0 || error_system(error, "%s", path)) &&
           packer_start(&bundle->packer, path, bundle->fd, error);
}

static bool give_name(struct bundle *bundle)
{
    if (bundle->draft)
        return file_rename_new(AT_FDCWD, bundle->draft, AT_FDCWD, bundle->path);
    return linkat(AT_FDCWD, arena_printf(&bundle->arena, "/proc/self/fd/%d", bundle->fd), AT_FDCWD,
                  bundle->path, AT_SYMLINK_FOLLOW) == 0;
}

bool bundle_finish(struct bundle *bundle, struct error *error)
{
    return packer_finish(&bundle->packer, error) &&
           ((fsync(bundle->fd) == 0 && give_name(bundle) &&
             file_sync_directory(AT_FDCWD, bundle->folder)) ||
            error_system(error, "%s", bundle->path));
}

void bundle_close(struct bundle *bundle)
{
    packer_close(&bundle->packer);
    if (bundle->draft && bundle->fd >= 0)
        unlink(bundle->draft);
    file_close(&bundle->fd);
    free(bundle->draft);
    arena_release(&bundle->arena);
}
