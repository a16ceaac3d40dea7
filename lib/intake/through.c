#include "intake/through.h"

#include "base/file.h"
#include "value/json.h"

#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

/* A command that cannot run, or that asks to be tried later, is not the input's fault. */
static bool check_ending(int status, struct error *error)
{
    int code = process_shell_status(status);
    struct buffer ending = {0};

    if (code == 0)
        return true;
    process_describe(&ending, status);
    error_fill(error,
               code == STATUS_LATER                          ? STATUS_LATER
               : code == CANNOT_EXECUTE || code == NOT_FOUND ? STATUS_ATTENTION
                                                             : STATUS_MALFORMED,
               "the --through command failed: %s", buffer_text(&ending));
    buffer_release(&ending);
    return false;
}

static bool read_output(struct stream *stream, struct error *error)
{
    struct child *child = &((struct through *)stream)->child;
    ssize_t count = file_read_some(child->output, &stream->buffer, STREAM_BLOCK);

    if (count < 0)
        return error_system(error, "reading from the --through command");
    stream->ended = count == 0;
    return !stream->ended || check_ending(child_wait(child), error);
}

static const char *const *environment_of(const struct reading *reading, struct arena *arena)
{
    const struct message *message = &reading->draft.message;
    struct words variables = {0};
    struct buffer props = {0};
    struct span name, value;

    for (char **inherited = environ; *inherited; inherited++) {
        struct span rest = span_of(*inherited), own = span_cut(&rest, '=');
        if (!span_is(own, "SAGABOX") && !span_is(own, "SAGABOX_TYPE") &&
            !span_starts(own, SPAN("SAGABOX_PROP_")))
            words_add(&variables, *inherited, arena);
    }
    words_add(&variables, arena_printf(arena, "SAGABOX=%s", journal_box(reading->intake->journal)),
              arena);
    words_add(&variables, arena_printf(arena, "SAGABOX_TYPE=%.*s", SPAN_ARGS(message->type)),
              arena);
    message_add_props(message, &props);
    for (size_t cursor = 0; json_next(buffer_span(&props), &cursor, &name, &value);) {
        name = json_unquote(name, arena);
        value = json_unquote(value, arena);
        words_add(&variables,
                  arena_printf(arena, "SAGABOX_PROP_%.*s=%.*s", SPAN_ARGS(name), SPAN_ARGS(value)),
                  arena);
    }
    words_add(&variables, NULL, arena);
    buffer_release(&props);
    return variables.items;
}

bool through_start(struct through *through, const struct reading *reading, int fd,
                   struct error *error)
{
    const struct rereading *rereading = reading->input->rereading;
    struct arena arena = {0};
    struct process_plan plan = {
        .argv = (const char *[]){"/bin/sh", "-c", reading->recipe->options.through, NULL},
        .environment = environment_of(reading, &arena),
        .directory = rereading ? rereading->directory : NULL,
        .in = fd,
        .err = STDERR_FILENO,
    };

    *through = (struct through){.stream.more = read_output};
    bool started = child_start(&through->child, plan, error);
    arena_release(&arena);
    return started;
}

void through_close(struct through *through)
{
    child_close(&through->child);
    stream_release(&through->stream);
}
