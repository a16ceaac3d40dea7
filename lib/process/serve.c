#include "process/serve.h"

#include "base/file.h"
#include "base/memory.h"
#include "process/members.h"
#include "value/encoding.h"
#include "value/json.h"
#include "value/utf8.h"

#include <poll.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 16 };

static struct buffer input, replies;
static size_t taken;

static struct span unread(void)
{
    return span_after(buffer_span(&input), taken);
}

static bool read_more(void)
{
    if (taken > 0)
        buffer_drop(&input, taken);
    taken = 0;
    return file_read_some(STDIN_FILENO, &input, READ_SIZE) > 0;
}

bool serve_next(struct span *request, struct arena *arena)
{
    for (size_t seen = 0; !span_has(span_after(unread(), seen), '\n');) {
        seen = unread().size;
        if (!read_more())
            return false;
    }
    struct span rest = unread();
    *request = arena_copy(arena, span_cut(&rest, '\n'));
    taken += request->size + 1;
    return true;
}

bool serve_has_more(void)
{
    return unread().size > 0 || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

size_t serve_read(char *to, size_t most)
{
    if (unread().size == 0 && !read_more())
        _exit(STATUS_IO);
    size_t size = MIN(most, unread().size);
    memcpy(to, unread().data, size);
    taken += size;
    return size;
}

const char *serve_text(struct span request, const char *name, struct arena *arena)
{
    struct span value;

    return json_find(request, span_of(name), &value) ? arena_text(arena, json_unquote(value, arena))
                                                     : NULL;
}

int64_t serve_number(struct span request, const char *name)
{
    struct span value;
    int64_t number;

    return json_find(request, span_of(name), &value) && span_to_count(value, &number) ? number : 0;
}

static void add_output(struct span bytes, bool is_json)
{
    if (is_json) {
        buffer_add_text(&replies, ",\"body\":");
        buffer_add(&replies, bytes);
    } else if (utf8_valid(bytes)) {
        members_add_text(&replies, "body", bytes);
    } else {
        buffer_add_text(&replies, ",\"base64\":\"");
        base64_add(&replies, bytes);
        buffer_add_byte(&replies, '"');
    }
}

void serve_reply(struct span request, const struct outcome *outcome, bool is_json)
{
    /* As outcome_of_status reads them. */
    static const int statuses[] = {
        [OUTCOME_OK] = 0,     [OUTCOME_BAD] = 65,     [OUTCOME_LATER] = 75,
        [OUTCOME_FAILED] = 1, [OUTCOME_UNKNOWN] = 76, [OUTCOME_STALLED] = 126};
    struct span name, key;

    json_next(request, &(size_t){0}, &name, &key); /* it always comes first */
    buffer_printf(&replies, "{\"key\":%.*s", SPAN_ARGS(key));
    if (outcome->kind != OUTCOME_OK) {
        members_add_number(&replies, "status", statuses[outcome->kind]);
        members_add_text(&replies, "error", outcome->reason);
        members_add_number(&replies, "retry_after", outcome->retry_after);
        buffer_add_text(&replies, outcome->timed_out ? ",\"timed_out\":true" : "");
        buffer_add_text(&replies, outcome->doubtful ? ",\"doubtful\":true" : "");
    } else if (outcome->output.size > 0) {
        add_output((struct span){outcome->output.bytes, (size_t)outcome->output.size}, is_json);
    }
    buffer_add_text(&replies, "}\n");
}

void serve_flush(void)
{
    if (!file_write(STDOUT_FILENO, buffer_span(&replies)))
        _exit(STATUS_IO);
    replies.size = 0;
}
