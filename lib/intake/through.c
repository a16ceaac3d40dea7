#include "intake/through.h"

#include "base/file.h"
#include "process/command.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, SIGNALLED = 128, MOST_SAID = 400, QUIET_MS = 100 };

/* A command that cannot run, asks to be tried later or is stopped is not the input's fault. */
static enum status status_for(int code)
{
    switch (code) {
    case STATUS_LATER:
    case SIGNALLED + SIGHUP:
    case SIGNALLED + SIGINT:
    case SIGNALLED + SIGTERM:
        return STATUS_LATER;
    case CANNOT_EXECUTE:
    case NOT_FOUND:
        return STATUS_ATTENTION;
    default:
        return STATUS_MALFORMED;
    }
}

static bool check_ending(struct through *through, struct error *error)
{
    int status = child_wait(&through->child);
    struct span said = buffer_span(&through->said);
    struct buffer ending = {0};

    if (status == 0)
        return true;
    process_describe(&ending, status);
    said.size -= said.size > 0 && said.data[said.size - 1] == '\n';
    error_fill(error, status_for(process_shell_status(status)),
               "the --through command failed: %s%s%.*s", buffer_text(&ending),
               said.size > 0 ? ": " : "", SPAN_ARGS(said));
    buffer_release(&ending);
    return false;
}

static void pass_on_errors(struct through *through)
{
    struct buffer *said = &through->said;
    size_t before = said->size;

    if (file_read_some(through->errors, said, STREAM_BLOCK) <= 0)
        file_close(&through->errors);
    file_write(STDERR_FILENO, span_after(buffer_span(said), before));
    buffer_drop(said, said->size > MOST_SAID ? said->size - MOST_SAID : 0);
}

/* A child that the command leaves behind keeps the pipes open, so they cannot say it is over. */
static bool read_output(struct stream *stream, struct error *error)
{
    struct through *through = (struct through *)stream;
    struct child *child = &through->child;

    while (child->output >= 0 || through->errors >= 0) {
        struct pollfd pipes[] = {{child->output, POLLIN, 0}, {through->errors, POLLIN, 0}};
        bool over = child_has_ended(child);
        if (poll(pipes, 2, over ? 0 : QUIET_MS) == 0 && over)
            break;
        if (pipes[1].revents)
            pass_on_errors(through);
        if (!pipes[0].revents)
            continue;
        ssize_t count = file_read_some(child->output, &stream->buffer, STREAM_BLOCK);
        if (count != 0)
            return count > 0 || error_system(error, "reading from the --through command");
        file_close(&child->output);
    }
    stream->ended = true;
    return check_ending(through, error);
}

static bool describes_input(const char *variable)
{
    return span_starts(span_of(variable), SPAN("SAGABOX=")) ||
           span_starts(span_of(variable), SPAN("SAGABOX_TYPE=")) ||
           span_starts(span_of(variable), SPAN("SAGABOX_PROP_"));
}

/* It is no attempt of its own, so the rest is as this process has it. */
static const char *const *environment_of(const struct reading *reading, struct arena *arena)
{
    struct command usual = {0};
    struct words variables = {0};

    command_set(&usual, "SAGABOX", span_of(journal_address(reading->intake->journal)));
    command_set_message(&usual, &reading->draft.message, 0);
    for (struct span rest = arena_copy(arena, buffer_span(&usual.variables)); rest.size > 0;) {
        const char *variable = span_cut(&rest, '\0').data;
        if (describes_input(variable))
            words_add(&variables, variable, arena);
    }
    for (char **inherited = environ; *inherited; inherited++)
        if (!describes_input(*inherited))
            words_add(&variables, *inherited, arena);
    words_add(&variables, NULL, arena);
    command_release(&usual);
    return variables.items;
}

bool through_start(struct through *through, const struct reading *reading, int fd,
                   struct error *error)
{
    const struct rereading *rereading = reading->input->rereading;
    struct arena arena = {0};
    int errors[] = {-1, -1};
    bool ok = pipe2(errors, O_CLOEXEC) == 0 || error_system(error, "--through");
    struct process_plan plan = {
        .argv = (const char *[]){"/bin/sh", "-c", reading->recipe->options.through, NULL},
        .environment = environment_of(reading, &arena),
        .directory = rereading ? rereading->directory : NULL,
        .in = fd,
        .err = errors[1],
    };

    *through =
        (struct through){.stream.more = read_output, .child.output = -1, .errors = errors[0]};
    ok = ok && child_start(&through->child, plan, error);
    file_close(&errors[1]);
    arena_release(&arena);
    return ok;
}

void through_close(struct through *through)
{
    child_close(&through->child);
    file_close(&through->errors);
    buffer_release(&through->said);
    stream_release(&through->stream);
}
