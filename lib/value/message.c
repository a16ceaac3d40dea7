#include "value/message.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/limit.h"
#include "value/json.h"

enum { LARGEST_PART = 256 * 1024 };

static bool in_memory(const struct body *body)
{
    return body->bytes || body->size == 0;
}

static bool read_part(const struct body *body, int64_t from, struct buffer *scratch,
                      struct span *part, struct error *error)
{
    size_t left = (size_t)MAX(body->size - from, 0);

    if (left == 0 || in_memory(body)) {
        *part = (struct span){left ? body->bytes + from : "", left};
        return true;
    }
    size_t size = MIN(left, LARGEST_PART);
    scratch->size = 0;
    if (!body->read(body, from, buffer_reserve(scratch, size), size, error))
        return false;
    scratch->size = size;
    *part = buffer_span(scratch);
    return true;
}

bool body_checksum(const struct body *body, uint32_t *checksum, struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    struct checksum *running = NULL;
    struct span part;
    int64_t from = 0;

    checksum_begin(&running);
    for (; from < body->size && read_part(body, from, &scratch, &part, error);
         from += (int64_t)part.size)
        checksum_add(running, part);
    *checksum = checksum_end(running);
    free(running);
    return from == body->size;
}

static bool expect_checksum(const struct body *body, uint32_t found, struct error *error)
{
    return found == body->checksum ||
           error_set(error, STATUS_ATTENTION,
                     "its body is damaged: it has changed since it was stored");
}

bool body_check(struct body *body, struct error *error)
{
    uint32_t found;

    if (body->unchecked &&
        (!body_checksum(body, &found, error) || !expect_checksum(body, found, error)))
        return false;
    body->unchecked = false;
    return true;
}

bool body_part(const struct body *body, int64_t from, struct buffer *scratch, struct span *part,
               struct error *error)
{
    if (!body->unchecked || from > 0)
        return read_part(body, from, scratch, part, error);
    if (body->size <= LARGEST_PART)
        return read_part(body, 0, scratch, part, error) &&
               expect_checksum(body, checksum_of(*part), error);
    struct body checked = *body;
    return body_check(&checked, error) && read_part(body, 0, scratch, part, error);
}

bool body_load(const struct body *body, struct arena *arena, struct span *bytes,
               struct error *error)
{
    size_t size = (size_t)body->size;

    if (!limit_check(LIMIT_PARSED, body->size, error))
        return false;
    if (in_memory(body)) {
        *bytes = (struct span){size ? body->bytes : "", size};
        return true;
    }
    char *copy = arena_take(arena, size);
    for (size_t from = 0; from < size; from += LARGEST_PART)
        if (!body->read(body, (int64_t)from, copy + from, MIN(size - from, LARGEST_PART), error))
            return false;
    *bytes = (struct span){copy, size};
    return !body->unchecked || expect_checksum(body, checksum_of(*bytes), error);
}

bool body_write(const struct body *body, int fd, const char *name, struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    struct span part = {0};
    bool ok = true;

    for (int64_t from = 0; ok && from < body->size; from += (int64_t)part.size)
        ok = body_part(body, from, &scratch, &part, error) &&
             (file_write(fd, part) || error_system(error, "%s", name));
    return ok;
}

static bool read_file(const struct body *body, int64_t from, char *to, size_t size,
                      struct error *error)
{
    return file_read_at((int)body->blob, to, size, body->offset + from) ||
           error_system(error, "reading a body");
}

struct body body_of_file(int fd, int64_t offset, int64_t size)
{
    return (struct body){.size = size, .read = read_file, .blob = fd, .offset = offset};
}

/* The properties that are fields of a message. A stored property of the same name wins. */
static const struct counter {
    const char *name;
    size_t offset;
} counters[] = {
    {"input", offsetof(struct message, input)},
    {"record", offsetof(struct message, record)},
    {"records", offsetof(struct message, records)},
};

static int64_t count_of(const struct message *message, const struct counter *counter)
{
    return *(const int64_t *)((const char *)message + counter->offset);
}

static bool find_stored(const struct message *message, struct span name, struct span *json)
{
    return json_find(message->own_props, name, json) ||
           json_find(message->shared_props, name, json);
}

bool message_find_prop(const struct message *message, struct span name, struct arena *arena,
                       struct span *json)
{
    if (find_stored(message, name, json))
        return true;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        int64_t count = count_of(message, &counters[i]);
        if (count != 0 && span_is(name, counters[i].name)) {
            *json = span_of(arena_printf(arena, "%" PRId64, count));
            return true;
        }
    }
    return false;
}

struct listed_prop {
    struct span name; /* its characters */
    struct span quoted;
    struct span value;
    size_t place;
};

static int by_place(const void *a, const void *b)
{
    const struct listed_prop *first = a, *second = b;

    return (first->place > second->place) - (first->place < second->place);
}

static int by_name(const void *a, const void *b)
{
    struct span first = ((const struct listed_prop *)a)->name,
                second = ((const struct listed_prop *)b)->name;

    if (first.size != second.size)
        return first.size < second.size ? -1 : 1;
    int order = first.size > 0 ? memcmp(first.data, second.data, first.size) : 0;
    return order ? order : by_place(a, b);
}

/* Lists up to `most` of the stored properties, the shared ones first, and gives how many there are.
 */
static size_t list_stored(const struct message *message, struct listed_prop *props, size_t most,
                          struct arena *arena)
{
    const struct span objects[] = {message->shared_props, message->own_props};
    struct span name, value;
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(objects); i++)
        for (size_t cursor = 0; json_next(objects[i], &cursor, &name, &value); count++)
            if (count < most)
                props[count] = (struct listed_prop){json_unquote(name, arena), name, value, count};
    return count;
}

/* Adds the last property of each name, which is the one that a look-up finds. */
static void add_stored(const struct message *message, struct buffer *to)
{
    SCOPED_ARENA arena = {0};
    struct listed_prop few[16], *props = few;
    size_t count = list_stored(message, few, COUNT_OF(few), &arena), kept = 0;

    if (count > COUNT_OF(few)) {
        props = arena_take(&arena, count * sizeof *props);
        list_stored(message, props, count, &arena);
    }
    qsort(props, count, sizeof *props, by_name);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || !span_equal(props[i].name, props[i + 1].name))
            props[kept++] = props[i];
    qsort(props, kept, sizeof *props, by_place);
    for (const struct listed_prop *prop = props; prop < props + kept; prop++) {
        json_element(to);
        buffer_add(to, prop->quoted);
        buffer_add_byte(to, ':');
        json_add_compact(to, prop->value);
    }
}

void message_add_props(const struct message *message, struct buffer *to)
{
    struct span stored;

    buffer_add_byte(to, '{');
    if (message->shared_props.size > 0 || message->own_props.size > 0)
        add_stored(message, to);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        int64_t count = count_of(message, &counters[i]);
        if (count == 0 || find_stored(message, span_of(counters[i].name), &stored))
            continue;
        json_member_number(to, counters[i].name, count);
    }
    buffer_add_byte(to, '}');
}

struct message message_copy(const struct message *message, struct arena *arena)
{
    struct message copy = *message;
    struct span *const spans[] = {&copy.asker, &copy.type, &copy.key, &copy.shared_props,
                                  &copy.own_props};

    for (size_t i = 0; i < COUNT_OF(spans); i++)
        if (spans[i]->size > 0)
            *spans[i] = arena_copy(arena, *spans[i]);
    if (copy.body.bytes)
        copy.body.bytes = arena_text(arena, (struct span){copy.body.bytes, (size_t)copy.body.size});
    return copy;
}
