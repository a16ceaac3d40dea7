#include "base/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERASE_LINE "\033[K"

enum { MEBIBYTE = 1 << 20, BYTES_BETWEEN_LOOKS = 1 << 16, USUAL_WIDTH = 80 };

struct progress progress_begin(enum progress_unit unit)
{
    int64_t now = clock_steady();

    return (struct progress){unit, .began = now, .due = now + SECOND};
}

bool progress_add(struct progress *progress, int64_t amount)
{
    progress->done += amount;
    if (progress->unit == PROGRESS_BYTES && progress->done - progress->looked < BYTES_BETWEEN_LOOKS)
        return false;
    progress->looked = progress->done;
    int64_t now = clock_steady();
    if (now < progress->due)
        return false;
    progress->due = isatty(STDERR_FILENO) ? now + SECOND / 4 : NEVER;
    return progress->due != NEVER;
}

static void add_amount(struct buffer *line, const struct progress *progress, double amount)
{
    amount /= progress->unit == PROGRESS_BYTES ? MEBIBYTE : 1;
    buffer_printf(line, "%.*f", amount < 10 && amount != (double)(int64_t)amount, amount);
}

static void describe(struct buffer *line, const struct progress *progress)
{
    bool bytes = progress->unit == PROGRESS_BYTES;
    bool bounded = progress->done > 0 && progress->total >= progress->done;
    double rate = (double)progress->done / (double)(clock_steady() - progress->began);

    add_amount(line, progress, (double)progress->done);
    if (bounded) {
        buffer_add_text(line, " of ");
        add_amount(line, progress, (double)progress->total);
    }
    buffer_add_text(line, bytes ? " MiB, " : " messages, ");
    add_amount(line, progress, rate * SECOND);
    buffer_add_text(line, bytes ? " MiB/s" : "/s");
    if (!bounded)
        return;
    int64_t seconds = (int64_t)((double)(progress->total - progress->done) / rate / SECOND) + 1;
    buffer_add_text(line, ", ");
    clock_add_duration(line, seconds * SECOND);
    buffer_add_text(line, " left");
}

/*
 * A line that wrapped could not be overwritten, so the start of the name is cut off to make it fit.
 */
void progress_show(struct progress *progress, const char *name)
{
    SCOPED_BUFFER label = {0}, figures = {0};
    struct winsize window = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t width = (window.ws_col ? window.ws_col : USUAL_WIDTH) - 1U;
    error_add_printable(&label, span_of(name));
    buffer_add_text(&label, ": ");
    describe(&figures, progress);
    struct span rest = buffer_span(&label);
    while (rest.size > 0 && (rest.size + figures.size > width || (*rest.data & 0xC0) == 0x80))
        rest = span_after(rest, 1);
    fprintf(stderr, "%.*s%.*s" ERASE_LINE "\r", SPAN_ARGS(rest), (int)width, buffer_text(&figures));
    progress->shown = true;
}

void progress_show_file(struct progress *progress, const char *name, int fd)
{
    struct progress in_file = *progress;
    struct stat status;

    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) > 0) {
        in_file.done = lseek(fd, 0, SEEK_CUR);
        in_file.total = status.st_size;
    }
    progress_show(&in_file, name);
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
