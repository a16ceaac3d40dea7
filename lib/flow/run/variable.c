#include "flow/run/variable.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/limit.h"
#include "expr/outline.h"
#include "flow/run/instance.h"
#include "value/json.h"

enum { LARGEST_IN_STATE = 512 };

#define DAMAGED_VARIABLE "one of its variables has changed since it was stored"

/* These numbers are stored. */
#define SAME(name) ((int)VALUE_##name == (int)STORED_##name)
_Static_assert(SAME(NULL) && SAME(BOOL) && SAME(NUMBER) && SAME(TEXT) && SAME(ARRAY) &&
                   SAME(OBJECT) && SAME(ELEMENT) && SAME(ELEMENTS) && SAME(DURATION),
               "kinds are stored as is");

struct datum {
    size_t references;
    enum datum_kind kind;
    int64_t number; /* a stored message's id, or the value's number in the stash, or 0 */
    bool loaded;
    int form; /* the value's kind, or the output's format */
    bool columns;
    struct span bytes; /* until the datum is loaded, only the size is set */
    struct message *message;
    struct span held_text; /* a stored message's body, once it is checked and if it is in memory */
    int64_t base;          /* the number of a stashed value that this one extends, or 0 */
    size_t base_size;      /* that value's size */
    /*
     * Once it has been appended to: all its bytes, or only the last ones if it is not loaded.
     */
    struct buffer grown;
    int64_t front;     /* the number of the stashed value that has the bytes before `grown`, or 0 */
    size_t front_size; /* that value's size */
    struct arena arena;
    char own[];
};

static struct datum *datum_new(enum datum_kind kind, int form, struct span bytes)
{
    struct datum *datum = memory_resize(NULL, sizeof *datum + bytes.size + 1);

    *datum =
        (struct datum){1, kind, .loaded = true, .form = form, .bytes = {datum->own, bytes.size}};
    if (bytes.size > 0)
        memcpy(datum->own, bytes.data, bytes.size);
    datum->own[bytes.size] = '\0';
    return datum;
}

struct datum *datum_of_message(struct span bytes, enum format format)
{
    return datum_new(DATUM_OUTPUT, (int)format, bytes);
}

struct datum *datum_of_output(struct span bytes)
{
    return datum_of_message(bytes, format_detect(bytes));
}

struct datum *datum_of_response(struct span packed)
{
    struct unpacker from = {.rest = packed};

    unpack_span(&from);
    return datum_new(DATUM_RESPONSE, (int)format_detect(from.rest), packed);
}

static struct datum *copy_response(const struct message *message)
{
    SCOPED_BUFFER packed = {0};

    pack_span(&packed, message->own_props);
    buffer_add(&packed, (struct span){message->body.bytes, (size_t)message->body.size});
    return datum_new(DATUM_RESPONSE, (int)message->format, buffer_span(&packed));
}

struct datum *datum_of_stored(int64_t id)
{
    struct datum *datum = datum_new(DATUM_STORED, 0, (struct span){0});

    datum->number = id;
    datum->loaded = false;
    return datum;
}

static struct span inside_of(struct span array)
{
    return json_trim((struct span){array.data + 1, array.size - 2});
}

struct datum *datum_of_value(struct value value)
{
    const struct message *message = value.message;

    if (value.kind == VALUE_NULL)
        return NULL;
    if (value.kind == VALUE_MESSAGE && message->id)
        return datum_of_stored(message->id);
    if (value.kind == VALUE_MESSAGE && message->own_props.size > 0)
        return copy_response(message);
    if (value.kind == VALUE_MESSAGE)
        return datum_of_message((struct span){message->body.bytes, (size_t)message->body.size},
                                message->format);
    /*
     * datum_append adds to a large array without reading it, so the array must end in its bracket
     * and have an element.
     */
    if (value.kind == VALUE_ARRAY && value.text.size > LARGEST_IN_STATE) {
        value.text = json_trim(value.text);
        value.text = inside_of(value.text).size > 0 ? value.text : SPAN("[]");
    }
    struct datum *datum = datum_new(DATUM_VALUE, (int)value.kind, value.text);
    datum->columns = value.columns;
    return datum;
}

struct datum *datum_of_text(struct span text)
{
    return datum_of_value(value_of_text(text));
}

struct datum *datum_share(struct datum *datum)
{
    if (datum)
        datum->references++;
    return datum;
}

/* What an expression looks into, if it is in memory. */
static struct span text_of(const struct datum *datum)
{
    struct unpacker from = {.rest = datum->loaded ? datum->bytes : (struct span){0}};

    if (datum->kind == DATUM_RESPONSE)
        unpack_span(&from);
    return datum->kind == DATUM_STORED ? datum->held_text : from.rest;
}

void datum_drop(struct datum *datum)
{
    if (!datum || --datum->references > 0)
        return;
    outline_forget(text_of(datum));
    buffer_release(&datum->grown);
    arena_release(&datum->arena);
    free(datum);
}

void datum_put(struct datum **place, struct datum *datum)
{
    datum_drop(*place);
    *place = datum;
}

/* Puts the bytes that are only in the stash before those that have been appended. */
static bool load_front(struct instance *instance, struct datum *datum)
{
    struct span front = {.size = datum->front_size};
    SCOPED_ARENA arena = {0};
    struct buffer whole = {0};

    if (!stash_get(instance->engine->journal, instance->work.ref, datum->front, &front, &arena))
        return false;
    buffer_add(&whole, (struct span){front.data, datum->bytes.size - datum->grown.size});
    buffer_add(&whole, buffer_span(&datum->grown));
    buffer_release(&datum->grown);
    datum->grown = whole;
    datum->bytes.data = buffer_text(&datum->grown);
    datum->front = 0;
    return true;
}

static bool load(struct instance *instance, struct datum *datum)
{
    struct journal *journal = instance->engine->journal;

    if (datum->front)
        datum->loaded = load_front(instance, datum);
    else if (datum->kind != DATUM_STORED)
        datum->loaded =
            stash_get(journal, instance->work.ref, datum->number, &datum->bytes, &datum->arena);
    else if (datum->number == instance->message.id)
        datum->loaded = (datum->message = &instance->message);
    else
        datum->loaded = (datum->message = messages_read(journal, datum->number, 1, &datum->arena));
    return datum->loaded;
}

bool datum_check(struct instance *instance, struct datum *datum, struct error *error)
{
    if (datum && !datum->loaded && !load(instance, datum))
        return journal_check(instance->engine->journal, error) &&
               error_set(error, STATUS_ATTENTION, DAMAGED_VARIABLE);
    if (!datum)
        return true;
    struct body *body = datum->message ? &datum->message->body : NULL;
    if (body && !body_check(body, error))
        return error_context(error, "message %" PRId64, datum->number);
    if (body && body->bytes)
        datum->held_text = (struct span){body->bytes, (size_t)body->size};
    outline_allow(text_of(datum));
    return true;
}

struct value datum_value(struct instance *instance, struct datum *datum)
{
    if (datum && !datum->loaded && !load(instance, datum))
        journal_damaged(instance->engine->journal, "an instance's variable");
    if (!datum || !datum->loaded)
        return (struct value){VALUE_NULL, .text = SPAN("null")};
    if (datum->kind == DATUM_VALUE)
        return (struct value){(enum value_kind)datum->form, datum->columns, datum->bytes, NULL};
    if (!datum->message) {
        struct message *message = arena_new(&datum->arena, sizeof *message);
        message->format = (enum format)datum->form;
        message->body = body_of(text_of(datum));
        if (datum->kind == DATUM_RESPONSE)
            message->own_props = unpack_span(&(struct unpacker){.rest = datum->bytes});
        datum->message = message;
    }
    return value_of_message(datum->message);
}

/* How many of a value's last bytes an addition replaces: its closing bracket, if it has one. */
static size_t closing_size(const struct datum *datum)
{
    return datum->form != VALUE_TEXT;
}

void datum_follow(struct datum *datum, const struct datum *old)
{
    if (!datum || !old || datum->kind != DATUM_VALUE || old->kind != DATUM_VALUE || !old->loaded ||
        !(old->number || old->base) || datum->number || datum->bytes.size >> STASH_OFFSET_BITS)
        return;
    size_t size = old->number ? old->bytes.size : old->base_size;
    if (datum->form == old->form && datum->bytes.size > size &&
        memcmp(datum->bytes.data, old->bytes.data, size - closing_size(old)) == 0) {
        datum->base = old->number ? old->number : old->base;
        datum->base_size = size;
    }
}

bool datum_is_growable(const struct datum *datum)
{
    return datum && datum->kind == DATUM_VALUE && datum->bytes.size > LARGEST_IN_STATE &&
           (datum->form == VALUE_ARRAY || datum->form == VALUE_TEXT);
}

struct value datum_emptied(const struct datum *datum)
{
    return (struct value){(enum value_kind)datum->form, datum->columns,
                          datum->form == VALUE_ARRAY ? SPAN("[]") : SPAN(""), NULL};
}

/* The last bytes of a value, which are all of them once it is loaded. */
static struct span bytes_in_memory(const struct datum *datum)
{
    return datum->loaded ? datum->bytes : buffer_span(&datum->grown);
}

/* A datum with the same value, that has no other holder and whose bytes can be added to. */
static struct datum *copy_to_grow(const struct datum *old)
{
    struct datum *datum = memory_new(sizeof *datum);

    *datum = *old;
    datum->references = 1;
    datum->arena = (struct arena){0};
    datum->grown = (struct buffer){0};
    buffer_add(&datum->grown, bytes_in_memory(old));
    if (!old->loaded && !old->front) {
        datum->front = old->number;
        datum->front_size = old->bytes.size;
        buffer_add_text(&datum->grown, old->form == VALUE_ARRAY ? "]" : "");
    }
    return datum;
}

bool datum_append(struct datum **place, struct value addition, struct error *error)
{
    struct datum *datum = *place;
    bool is_array = datum->form == VALUE_ARRAY;
    struct span more = is_array ? inside_of(addition.text) : addition.text;
    size_t size = datum->bytes.size + more.size + is_array;

    if (more.size == 0)
        return true;
    if (!limit_check(LIMIT_PARSED, (int64_t)size, error))
        return false;
    if (datum->references > 1 || datum->grown.capacity == 0)
        datum_put(place, datum = copy_to_grow(datum));
    else
        outline_forget(text_of(datum));
    if (datum->number) {
        datum->base = datum->number;
        datum->base_size = datum->bytes.size;
        datum->number = 0;
    }
    datum->grown.size -= closing_size(datum);
    buffer_add_text(&datum->grown, is_array ? "," : "");
    buffer_add(&datum->grown, more);
    buffer_add_text(&datum->grown, is_array ? "]" : "");
    datum->bytes = (struct span){datum->loaded ? buffer_text(&datum->grown) : NULL, size};
    datum->columns = addition.columns;
    return true;
}

/*
 * The size of the longest value that is stashed under a number, counting what this turn has yet to
 * store.
 */
static size_t stashed_size(struct instance *instance, int64_t number)
{
    size_t size = 0;

    for (const struct change *change = instance->changes.first; change; change = change->next)
        if (change->kind == CHANGE_STASH && change->stash.piece.number == number)
            size = change->stash.datum->bytes.size;
    return size ? size : (size_t)stash_size(instance->engine->journal, instance->work.ref, number);
}

/*
 * Stores a large value in the stash, as an extension of its base if it can. Only one value can
 * extend a given base, so a second one, such as a copy's, is stored whole.
 */
static void stash(struct instance *instance, struct datum *datum)
{
    bool adds = datum->base && datum->bytes.size >> STASH_OFFSET_BITS == 0 &&
                stashed_size(instance, datum->base) == datum->base_size;
    bool is_known = adds || datum->loaded || load(instance, datum);

    datum->number = adds ? datum->base : instance_count(instance);
    instance->stash.has_grown |= !adds;
    /*
     * If the value's stashed front is damaged, nothing is stored, so whatever reads the value next
     * finds it damaged too.
     */
    if (!is_known)
        return;
    struct span bytes = bytes_in_memory(datum);
    size_t unread = datum->bytes.size - bytes.size;
    size_t offset = adds ? datum->base_size - closing_size(datum) : 0;
    /*
     * If the datum is not loaded, copy its bytes. Loading it before this change is made would move
     * them.
     */
    bytes = span_after(bytes, offset - unread);
    bytes = datum->loaded ? bytes : arena_copy(&instance->engine->pending, bytes);
    change_add(instance, CHANGE_STASH)->stash =
        (struct stashed){{datum->number, (int64_t)offset, bytes}, datum_share(datum)};
}

static int by_number(const void *a, const void *b)
{
    const int64_t *first = a, *second = b;

    return (*first > *second) - (*first < *second);
}

void datums_sweep(struct instance *instance)
{
    struct instance_stash *stash = &instance->stash;
    int64_t first = stash->first_free;

    *APPEND(stash->packed, stash->count) = instance->counter + 1;
    qsort(stash->packed, stash->count, sizeof *stash->packed, by_number);
    for (const int64_t *number = stash->packed; number < stash->packed + stash->count; number++) {
        if (*number > first)
            stash_delete(instance->engine->journal, instance->work.ref, first, *number);
        first = MAX(first, *number + 1);
    }
    stash->has_grown = false;
}

void datum_pack(struct instance *instance, struct datum *datum, struct buffer *to)
{
    pack_number(to, datum ? datum->kind : DATUM_NULL);
    if (!datum)
        return;
    if (!datum->number && datum->bytes.size > LARGEST_IN_STATE)
        stash(instance, datum);
    if (datum->number && datum->kind != DATUM_STORED)
        *APPEND(instance->stash.packed, instance->stash.count) = datum->number;
    pack_number(to, datum->number);
    if (datum->kind == DATUM_STORED)
        return;
    pack_number(to, datum->form << 1 | datum->columns);
    if (datum->number)
        pack_number(to, (int64_t)datum->bytes.size);
    else
        pack_span(to, datum->bytes);
}

#define LOST_MESSAGE "a message that it holds is lost"

void datum_check_body(struct datum_reader *reader, int64_t id)
{
    if (work_body_is_lost(reader->instance->engine->journal, &(struct work){.ref = id, .n = 1},
                          &(struct error){0}))
        reader->loss = LOST_MESSAGE;
}

static struct datum *unpack_stored(struct datum_reader *reader, int64_t id)
{
    struct datum *datum = datum_of_stored(id);

    if (id == reader->instance->message.id || reader->instance->skips_values)
        return datum;
    if (messages_find(reader->instance->engine->journal, id, 1, false, &datum->arena))
        datum_check_body(reader, id);
    else
        reader->loss = LOST_MESSAGE;
    arena_release(&datum->arena);
    return datum;
}

static void unpack_stashed(struct datum_reader *reader, struct datum *datum, int64_t number)
{
    const struct instance *instance = reader->instance;
    int64_t size = unpack_number(&reader->from);

    datum->number = number;
    datum->bytes.size = (size_t)size;
    datum->loaded = false;
    if (instance->skips_values)
        return;
    if (size <= 0 || stash_size(instance->engine->journal, instance->work.ref, number) < size)
        reader->loss = "one of its variables is lost";
    else if (!reader->in_variables && !load(reader->instance, datum))
        reader->loss = DAMAGED_VARIABLE;
}

struct datum *datum_unpack(struct datum_reader *reader)
{
    struct unpacker *from = &reader->from;
    enum datum_kind kind = (enum datum_kind)unpack_upto(from, DATUM_RESPONSE);

    if (kind == DATUM_NULL)
        return NULL;
    int64_t number = unpack_number(from);
    if (kind == DATUM_STORED)
        return unpack_stored(reader, number);
    size_t last_form = kind == DATUM_VALUE ? STORED_DURATION : BODY_FORMATS - 1;
    int form = (int)unpack_upto(from, last_form << 1 | 1);
    struct datum *datum = datum_new(kind, form >> 1, number ? (struct span){0} : unpack_span(from));
    datum->columns = form & 1;
    if (number)
        unpack_stashed(reader, datum, number);
    return datum;
}

struct variables *variables_new(struct program *program, struct datum *input)
{
    size_t count = program->flow->variables.count;
    struct variables *variables = memory_new(sizeof *variables + count * sizeof(struct datum *));

    variables->program = program;
    variables->input = input;
    variables->count = count;
    return variables;
}

void variables_restore(struct variables *variables, const struct variables *copy)
{
    for (size_t i = 0; i < MIN(variables->count, copy->count); i++)
        datum_put(&variables->values[i], datum_share(copy->values[i]));
}

struct variables *variables_copy(const struct variables *variables)
{
    struct variables *copy = variables_new(variables->program, datum_share(variables->input));

    variables_restore(copy, variables);
    return copy;
}

void variables_free(struct variables *variables)
{
    if (!variables)
        return;
    for (size_t i = 0; i < variables->count; i++)
        datum_drop(variables->values[i]);
    datum_drop(variables->input);
    free(variables);
}

void variables_pack(struct instance *instance, const struct variables *variables, struct buffer *to)
{
    pack_number(to, variables->program->queue);
    pack_number(to, variables->program->version);
    datum_pack(instance, variables->input, to);
    for (size_t i = 0; i < variables->count; i++)
        datum_pack(instance, variables->values[i], to);
}

struct variables *variables_unpack(struct datum_reader *reader)
{
    struct unpacker *from = &reader->from;
    int64_t queue = (int64_t)unpack_upto(from, INT64_MAX >> REF_MESSAGE_BITS);
    int64_t version = (int64_t)unpack_upto(from, REF_LAST_MESSAGE);
    struct program *program =
        version ? program_find(&reader->instance->engine->programs, queue, version) : NULL;

    if (!program) {
        *from = (struct unpacker){.damaged = true};
        return NULL;
    }
    struct variables *variables = variables_new(program, datum_unpack(reader));
    reader->in_variables = true;
    for (size_t i = 0; i < variables->count; i++)
        variables->values[i] = datum_unpack(reader);
    reader->in_variables = false;
    return variables;
}
