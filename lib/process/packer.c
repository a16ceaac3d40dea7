#include "process/packer.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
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
    /* To Windows a backslash is a slash. */
    bool safe = !span_has(name, '\\') && name.data[name.size - 1] != '/';
    for (struct span rest = name; safe && rest.size > 0;) {
        struct span part = span_cut(&rest, '/');
        safe = part.size > 0 && !span_is(part, "..") && !span_is(part, ".");
    }
    return safe || error_set(error, STATUS_MALFORMED,
                             "the member's name '%.*s' is not that of a file inside a folder",
                             SPAN_ARGS(name));
}

bool packer_start(struct packer *packer, const char *file_name, int fd, struct error *error)
{
    const char *format = packer_format(file_name, error);
    int ends[2];

    *packer = (struct packer){.input = -1, .complaints = -1};
    if (!format)
        return false;
    packer->complaints = process_memory_file();
    if (packer->complaints < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_system(error, "cannot start the helper pack");
    packer->input = ends[1];

    struct arena arena = {0};
    const char *helper = helper_locate("pack", &arena, error);
    struct process_plan plan = {.argv = (const char *[]){helper, format, NULL},
                                .in = ends[0],
                                .out = fd,
                                .err = packer->complaints};
    bool started = helper && process_start(&plan, &packer->pid, error);
    close(ends[0]);
    arena_release(&arena);
    return started;
}

/* Gives the helper's verdict. It exits with the status of what it complained of. */
static bool wait_for_helper(struct packer *packer, struct error *error)
{
    struct buffer cause = {0};

    file_close(&packer->input);
    int status = process_wait(packer->pid);
    packer->pid = 0;
    if (status == 0)
        return true;
    if (lseek(packer->complaints, 0, SEEK_SET) != 0 ||
        file_read_some(packer->complaints, &cause, sizeof error->text) <= 0)
        process_describe(&cause, status);
    error_fill(error, process_shell_status(status) == STATUS_LATER ? STATUS_LATER : STATUS_IO,
               "cannot write the archive: %s", buffer_text(&cause));
    buffer_release(&cause);
    return false;
}

static bool send_bytes(struct packer *packer, struct span bytes, struct error *error)
{
    if (file_write(packer->input, bytes))
        return true;
    error_fill_system(error, "cannot write the archive");
    wait_for_helper(packer, error);
    return false;
}

static bool flush(struct packer *packer, struct error *error)
{
    struct span bytes = buffer_span(&packer->unsent);

    packer->unsent.size = 0;
    return send_bytes(packer, bytes, error);
}

static void add_header(struct packer *packer, struct packer_header header)
{
    assert(packer->owed == 0);
    buffer_add(&packer->unsent, (struct span){(const char *)&header, sizeof header});
    packer->owed = header.size;
}

bool packer_begin(struct packer *packer, struct span name, int64_t size, int64_t time,
                  struct error *error)
{
    if (!packer_check_member(name, error))
        return false;
    add_header(packer, (struct packer_header){(int64_t)name.size, size, time});
    buffer_add(&packer->unsent, name);
    return packer->unsent.size < BLOCK || flush(packer, error);
}

bool packer_write(struct packer *packer, struct span bytes, struct error *error)
{
    packer->owed -= (int64_t)bytes.size;
    assert(packer->owed >= 0);
    if (packer->unsent.size + bytes.size >= BLOCK)
        return flush(packer, error) && send_bytes(packer, bytes, error);
    buffer_add(&packer->unsent, bytes);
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
    add_header(packer, (struct packer_header){0});
    return flush(packer, error) && wait_for_helper(packer, error);
}

void packer_close(struct packer *packer)
{
    if (packer->pid > 0) {
        kill(packer->pid, SIGKILL);
        process_wait(packer->pid);
    }
    file_close(&packer->input);
    file_close(&packer->complaints);
    buffer_release(&packer->unsent);
    packer->pid = 0;
}
