#include "intake/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define MEBIBYTE (INT64_C(1) << 20)
#define ERASE_LINE "\033[K"

void progress_add(struct progress *progress, int64_t bytes, const char *name)
{
    progress->bytes += bytes;
    if (progress->bytes - progress->looked < MEBIBYTE)
        return;
    progress->looked = progress->bytes;
    int64_t now = clock_steady();
    if (progress->due == 0)
        progress->due = isatty(STDERR_FILENO) ? now + SECOND : NEVER;
    if (now < progress->due)
        return;
    struct buffer printable = {0};
    error_add_printable(&printable, span_of(name ? name : "stdin"));
    fprintf(stderr, "%.50s: %" PRId64 " MiB" ERASE_LINE "\r", buffer_text(&printable),
            progress->bytes / MEBIBYTE);
    buffer_release(&printable);
    progress->due = now + SECOND / 4;
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
