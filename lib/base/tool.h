/* How every tool starts and ends. Only cmd/ calls the functions that print and exit. */
#pragma once

#include "base/options.h"

#define SAGABOX_VERSION "0.2.0"

struct tool {
    /* Set by the tool. Each line of `usage` and `examples` ends in a newline. */
    const char *usage;
    const char *purpose;
    const char *examples;
    struct option_group groups[14];

    /* Set by tool_start. */
    struct operands operands;
    const char *box; /* NULL unless -b is given */
    struct words limits;
    bool quiet;
    bool trust;
    bool help;
    bool version;
    struct arena arena; /* lasts as long as the process */
};

/*
 * Clears and parses the tool's options and the common ones, and answers --help and --version.
 * From here on SIGPIPE is ignored, so that a closed pipe is an error like any other.
 */
void tool_start(struct tool *tool, int argc, char **argv);

/*
 * Sends READY=1 to the service manager, once, if NOTIFY_SOCKET named one. A failure is only a
 * notice.
 */
void tool_notify_ready(void);

/* Prints the error and exits with its status. */
_Noreturn void tool_fail(const struct error *error);
PRINTF(1, 2) _Noreturn void tool_usage_error(const char *format, ...);

/* Flushes stdout, and gives `status`, or STATUS_IO if some output was lost. */
int tool_finish(enum status status);
