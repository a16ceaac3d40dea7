#include "base/tool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/limit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un manager = {.sun_family = AF_UNIX};
static size_t name_size;

/* Takes the socket out of the environment, so that no command can speak for the tool. */
static void find_service_manager(void)
{
    const char *name = getenv("NOTIFY_SOCKET");

    if (!name)
        return;
    if (strlen(name) <= sizeof manager.sun_path) {
        name_size = strlen(name);
        memcpy(manager.sun_path, name, name_size);
    }
    if (name[0] == '@')
        manager.sun_path[0] = '\0'; /* the abstract namespace */
    unsetenv("NOTIFY_SOCKET");
}

void tool_notify_ready(void)
{
    static const char ready[] = "READY=1";

    if (name_size == 0)
        return;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, sizeof ready - 1, 0, (const struct sockaddr *)&manager,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + name_size)) < 0)
        error_notice("NOTIFY_SOCKET: %s", strerror(errno));
    file_close(&fd);
    name_size = 0;
}

#define FIELD(name) offsetof(struct tool, name)

static const struct option_row common_options[] = {
    {"box", 'b', OPTION_TEXT, FIELD(box), "BOX",
     "a directory or a postgres:// URL (default: $SAGABOX)", 0},
    {"quiet", 'q', OPTION_FLAG, FIELD(quiet), NULL, "print nothing on stdout", 0},
    {"limit", 0, OPTION_LIST, FIELD(limits), "NAME=VALUE", "change a limit", 0},
    {"trust", 0, OPTION_FLAG, FIELD(trust), NULL, "run commands from a box that others can write",
     0},
    {"help", 'h', OPTION_FLAG, FIELD(help), NULL, "show this help", 0},
    {"version", 0, OPTION_FLAG, FIELD(version), NULL, "show the version", 0},
    {0},
};

/*
 * If stdin, stdout or stderr were closed, the next file opened would take its number and could get
 * our output. So /dev/null is opened in its place, in the wrong direction, so that using it still
 * fails.
 */
static void open_standard_descriptors(void)
{
    struct pollfd standard[] = {{.fd = 0}, {.fd = 1}, {.fd = 2}};

    poll(standard, COUNT_OF(standard), 0);
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if ((standard[i].revents & POLLNVAL) && open("/dev/null", i ? O_RDONLY : O_WRONLY) < 0)
            exit(STATUS_IO);
}

static void print_help(const struct tool *tool, const struct option_group *groups)
{
    const char *label = "usage:";

    for (struct span rest = span_of(tool->usage); rest.size > 0; label = "") {
        struct span line = span_cut(&rest, '\n');
        printf("%-6s %.*s\n", label, SPAN_ARGS(line));
    }
    printf("\n%s\n\nOptions:\n", tool->purpose);
    options_print_help(groups, stdout);
    printf("\nExamples:\n");
    for (struct span rest = span_of(tool->examples); rest.size > 0;) {
        struct span line = span_cut(&rest, '\n');
        printf("  %.*s\n", SPAN_ARGS(line));
    }
    printf("\nSee %s(1).\n", program_invocation_short_name);
}

void tool_start(struct tool *tool, int argc, char **argv)
{
    struct option_group groups[COUNT_OF(tool->groups) + 2] = {0};
    struct error error;
    size_t count = 0;

    open_standard_descriptors();
    find_service_manager();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A parent may leave SIGCHLD ignored, and then every child would seem to succeed. */
    signal(SIGCHLD, SIG_DFL);
    for (; count < COUNT_OF(tool->groups) && tool->groups[count].rows; count++) {
        groups[count] = tool->groups[count];
        options_clear(groups[count]);
    }
    groups[count] = (struct option_group){common_options, tool};
    if (!options_parse(groups, argc, argv, &tool->operands, &tool->arena, &error))
        tool_usage_error("%s", error.text);
    if (tool->help)
        print_help(tool, groups);
    else if (tool->version)
        printf("%s (sagabox) %s\n", program_invocation_short_name, SAGABOX_VERSION);
    if (tool->help || tool->version)
        exit(tool_finish(STATUS_OK));
    for (size_t i = 0; i < tool->limits.count; i++)
        if (!limit_set(tool->limits.items[i], &error))
            tool_fail(&error);
    if (!clock_init(&error))
        tool_fail(&error);
}

void tool_fail(const struct error *error)
{
    fflush(stdout);
    error_notice("%s", error->text);
    exit((int)error->status);
}

void tool_usage_error(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    error_notice("%s; see %s --help", buffer_text(&text), program_invocation_short_name);
    buffer_release(&text);
    exit(STATUS_USAGE);
}

int tool_finish(enum status status)
{
    struct pollfd out = {.fd = STDOUT_FILENO};
    bool reader_left = poll(&out, 1, 0) > 0 && (out.revents & (POLLERR | POLLHUP));
    bool failed = ferror(stdout);

    errno = EIO; /* for an earlier write that failed, whose errno is gone */
    if ((fclose(stdout) == 0 && !failed) || reader_left || errno == EPIPE)
        return (int)status;
    error_notice("stdout: %s", strerror(errno));
    return STATUS_IO;
}
