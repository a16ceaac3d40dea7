/* What a command is given: its environment and its stdin. */
#include "base/file.h"
#include "process/command.h"
#include "process/orphans.h"
#include "value/json.h"
#include "value/trace.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_IN_MEMORY = 1 << 20 };

static void add_value(struct command *command, size_t name_start, struct span value)
{
    if (span_has(value, '\0'))
        command_condemn(command, OUTCOME_BAD, "%s has a NUL, which no command can be given",
                        buffer_text(&command->variables) + name_start);
    buffer_add_byte(&command->variables, '=');
    buffer_add(&command->variables, value);
    buffer_add_byte(&command->variables, '\0');
}

void command_set(struct command *command, const char *name, struct span value)
{
    size_t start = command->variables.size;

    buffer_add_text(&command->variables, name);
    add_value(command, start, value);
}

void command_set_number(struct command *command, const char *name, int64_t value)
{
    buffer_add_text(&command->variables, name);
    buffer_add_byte(&command->variables, '=');
    buffer_add_number(&command->variables, value);
    buffer_add_byte(&command->variables, '\0');
}

static bool is_plain(struct span name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_')
            return false;
    return true;
}

static bool is_set(const struct command *command, size_t name_start)
{
    struct span all = buffer_span(&command->variables), name = span_after(all, name_start);

    for (struct span rest = {all.data, name_start}; rest.size > 0;) {
        struct span entry = span_cut(&rest, '\0');
        if (span_equal(span_cut(&entry, '='), name))
            return true;
    }
    return false;
}

/*
 * Sets SAGABOX_PROP_ variables for the properties whose names are `plain`, or else for the others.
 * The plain ones are set first, so that a name with characters changed to _ never replaces one of
 * them.
 */
static void set_props(struct command *command, struct span props, bool plain, struct arena *arena)
{
    struct span name, value;

    for (size_t cursor = 0; json_next(props, &cursor, &name, &value);) {
        size_t start = command->variables.size;
        name = json_unquote(name, arena);
        if (is_plain(name) != plain)
            continue;
        buffer_add_text(&command->variables, "SAGABOX_PROP_");
        for (size_t i = 0; i < name.size; i++)
            buffer_add_byte(&command->variables,
                            (char)(isalnum((unsigned char)name.data[i]) ? name.data[i] : '_'));
        if (!plain && is_set(command, start))
            command->variables.size = start;
        else
            add_value(command, start, value.data[0] == '"' ? json_unquote(value, arena) : value);
    }
}

void command_set_message(struct command *command, const struct message *message, int64_t ref)
{
    SCOPED_BUFFER props = {0};
    SCOPED_ARENA arena = {0};

    command->cause = ref;
    command->hops = message->hops + 1;
    if (command->mode != COMMAND_FILTER)
        command_set_number(command, "SAGABOX_ID", message->id);
    command_set(command, "SAGABOX_TYPE", message->type);
    message_add_props(message, &props);
    set_props(command, buffer_span(&props), true, &arena);
    set_props(command, buffer_span(&props), false, &arena);

    struct trace_context trace = trace_of_message(message, &arena);
    command->has_trace = trace.parent.size > 0;
    if (command->has_trace)
        command_set(command, "TRACEPARENT", trace.parent);
    if (trace.state.size > 0)
        command_set(command, "TRACESTATE", trace.state);
}

/*
 * Whether a command inherits an entry of our environment. The variables that describe the attempt
 * which this process runs under are not passed to a command that is an attempt of its own. A
 * script's scope keeps those about the message, since it is about the same one. A filter is not an
 * attempt, so it keeps those about the attempt.
 */
static bool is_inherited(const char *entry, enum command_mode mode)
{
    static const struct {
        const char *name;
        bool by_foreground, by_filter;
    } ours[] = {
        {"=", false, false},       {"_TYPE=", true, false},    {"_PROP_", true, false},
        {"_ID=", true, true},      {"_STEP_KEY=", true, true}, {"_IN_DOUBT=", true, true},
        {"_KEY=", false, true},    {"_ATTEMPT=", false, true}, {"_STAGE=", false, true},
        {"_RUNNER=", false, true}, {"_SCOPE=", false, true},   {"_MARK=", false, true},
    };
    const struct span prefix = SPAN("SAGABOX");

    if (strncmp(entry, prefix.data, prefix.size) != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (span_starts(span_of(entry + prefix.size), span_of(ours[i].name)))
            return mode == COMMAND_FILTER ? ours[i].by_filter
                                          : mode == COMMAND_FOREGROUND && ours[i].by_foreground;
    return true;
}

static bool is_trace(const char *entry)
{
    return span_starts(span_of(entry), SPAN("TRACEPARENT=")) ||
           span_starts(span_of(entry), SPAN("TRACESTATE="));
}

const char **command_environment(struct command *command)
{
    struct journal *journal = command->supervisor->journal;
    const char **entries = NULL;
    size_t count = 0;

    if (journal)
        command_set(command, "SAGABOX", span_of(journal_address(journal)));
    if (command_is_recorded(command->mode))
        command_set_number(command, "SAGABOX_RUNNER", getpid());
    if (command->mode == COMMAND_FOREGROUND)
        buffer_printf(&command->variables, FAMILY_MARK "%c", (uint64_t)owner_id(journal), '\0');
    if (command->stages)
        stage_add_variable(journal, &command->attempt.id, command->cause, command->hops,
                           &command->variables);
    buffer_text(&command->variables);
    for (struct span rest = buffer_span(&command->variables); rest.size > 0;)
        *APPEND(entries, count) = span_cut(&rest, '\0').data;
    for (char **entry = environ; *entry; entry++)
        if (is_inherited(*entry, command->mode) && !(command->has_trace && is_trace(*entry)))
            *APPEND(entries, count) = *entry;
    *APPEND(entries, count) = NULL;
    return entries;
}

bool command_is_ours(void)
{
    return getenv("SAGABOX_RUNNER");
}

int command_input_file(struct supervisor *supervisor, int64_t size, struct error *error)
{
    const char *box = journal_scratch(supervisor->journal);

    if (size > MOST_IN_MEMORY && !journal_check_room_to_drain(supervisor->journal, size, error))
        return -1;
    int fd = size > MOST_IN_MEMORY ? file_temporary(box) : memfd_create("sagabox", MFD_CLOEXEC);
    if (fd < 0)
        error_fill_system(error, "%s: a command's input", box);
    return fd;
}

int command_input(struct supervisor *supervisor, const struct body *body, struct error *error)
{
    int fd = command_input_file(supervisor, body->size, error);

    if (fd >= 0 && !body_write(body, fd, "a command's input", error))
        file_close(&fd);
    if (fd >= 0)
        lseek(fd, 0, SEEK_SET);
    return fd;
}

bool command_end_line(int input, int64_t size, struct error *error)
{
    char last;

    return (size > 0 && file_read_at(input, &last, 1, size - 1) && last == '\n') ||
           pwrite(input, "\n", 1, size) == 1 || error_system(error, "a command's input");
}

void command_lack_input(struct command *command, const struct error *error)
{
    command->outcome.short_of_room = error->status == STATUS_LATER;
    command_condemn(command, error->status == STATUS_LATER ? OUTCOME_STALLED : OUTCOME_FAILED, "%s",
                    error->text);
}
