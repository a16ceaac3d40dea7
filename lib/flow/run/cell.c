#include "flow/run/cell.h"

#include "base/memory.h"
#include "flow/run/instance.h"
#include "journal/chunk.h"
#include "journal/salvage.h"

#include <stdlib.h>

enum { LARGEST_IN_STATE = 512 };

/* These numbers are stored. */
enum cell_kind { CELL_NULL, CELL_VALUE, CELL_OUTPUT, CELL_STORED };

struct cell {
    size_t references;
    enum cell_kind kind;
    int64_t number; /* a stored message's id, or the seq of the bytes in the stash, or 0 */
    bool loaded;
    int form; /* the value's kind, or the output's format */
    bool columns;
    struct span bytes; /* until it is loaded, just their size */
    const struct message *message;
    struct arena arena;
    char own[];
};

static struct cell *cell_new(enum cell_kind kind, int form, struct span bytes)
{
    struct cell *cell = memory_resize(NULL, sizeof *cell + bytes.size + 1);

    *cell = (struct cell){1, kind, .loaded = true, .form = form, .bytes = {cell->own, bytes.size}};
    if (bytes.size > 0)
        memcpy(cell->own, bytes.data, bytes.size);
    cell->own[bytes.size] = '\0';
    return cell;
}

struct cell *cell_of_message(struct span bytes, enum format format)
{
    return cell_new(CELL_OUTPUT, (int)format, bytes);
}

struct cell *cell_of_output(struct span bytes)
{
    return cell_of_message(bytes, format_detect(bytes));
}

struct cell *cell_of_stored(int64_t id)
{
    struct cell *cell = cell_new(CELL_STORED, 0, (struct span){0});

    cell->number = id;
    cell->loaded = false;
    return cell;
}

struct cell *cell_of_value(struct value value)
{
    const struct message *message = value.message;

    if (value.kind == VALUE_NULL)
        return NULL;
    if (value.kind == VALUE_MESSAGE && message->id)
        return cell_of_stored(message->id);
    if (value.kind == VALUE_MESSAGE)
        return cell_of_message((struct span){message->body.bytes, (size_t)message->body.size},
                               message->format);
    struct cell *cell = cell_new(CELL_VALUE, (int)value.kind, value.text);
    cell->columns = value.columns;
    return cell;
}

struct cell *cell_of_text(struct span text)
{
    return cell_of_value(value_of_text(text));
}

struct cell *cell_share(struct cell *cell)
{
    if (cell)
        cell->references++;
    return cell;
}

void cell_drop(struct cell *cell)
{
    if (!cell || --cell->references > 0)
        return;
    arena_release(&cell->arena);
    free(cell);
}

void cell_put(struct cell **place, struct cell *cell)
{
    cell_drop(*place);
    *place = cell;
}

static bool load(struct instance *instance, struct cell *cell)
{
    struct journal *journal = instance->engine->journal;

    if (cell->kind != CELL_STORED)
        cell->loaded =
            stash_get(journal, instance->work.ref, cell->number, &cell->bytes, &cell->arena);
    else if (cell->number == instance->message.id)
        cell->loaded = (cell->message = &instance->message);
    else
        cell->loaded = (cell->message = messages_read(journal, cell->number, 1, &cell->arena));
    if (!cell->loaded)
        journal_damaged(journal, "an instance's variable");
    return cell->loaded;
}

struct value cell_value(struct instance *instance, struct cell *cell)
{
    if (!cell || (!cell->loaded && !load(instance, cell)))
        return (struct value){VALUE_NULL, .text = SPAN("null")};
    if (cell->kind == CELL_VALUE)
        return (struct value){(enum value_kind)cell->form, cell->columns, cell->bytes, NULL};
    if (!cell->message) {
        struct message *message = arena_new(&cell->arena, sizeof *message);
        message->format = (enum format)cell->form;
        message->body = body_of(cell->bytes);
        cell->message = message;
    }
    return value_of_message(cell->message);
}

void cell_pack(struct instance *instance, struct cell *cell, struct buffer *to)
{
    pack_number(to, cell ? cell->kind : CELL_NULL);
    if (!cell)
        return;
    if (!cell->number && cell->bytes.size > LARGEST_IN_STATE) {
        cell->number = instance_count(instance);
        change_add(instance, CHANGE_STASH)->stash =
            (struct stashed){cell->number, cell_share(cell), cell->bytes};
    }
    pack_number(to, cell->number);
    if (cell->kind == CELL_STORED)
        return;
    pack_number(to, cell->form << 1 | cell->columns);
    if (cell->number)
        pack_number(to, (int64_t)cell->bytes.size);
    else
        pack_span(to, cell->bytes);
}

#define LOST_MESSAGE "a message that it holds is lost"

void cell_check_body(struct cell_reader *reader, int64_t id)
{
    if (work_body_is_lost(reader->instance->engine->journal, &(struct work){.ref = id, .n = 1},
                          &(struct error){0}))
        reader->loss = LOST_MESSAGE;
}

static struct cell *unpack_stored(struct cell_reader *reader, int64_t id)
{
    struct cell *cell = cell_of_stored(id);

    if (id == reader->instance->message.id)
        return cell;
    if (messages_find(reader->instance->engine->journal, id, 1, false, &cell->arena))
        cell_check_body(reader, id);
    else
        reader->loss = LOST_MESSAGE;
    arena_release(&cell->arena);
    return cell;
}

static void unpack_stashed(struct cell_reader *reader, struct cell *cell, int64_t seq)
{
    const struct instance *instance = reader->instance;
    int64_t size = unpack_number(&reader->from);

    cell->number = seq;
    cell->bytes.size = (size_t)size;
    cell->loaded = false;
    if (!salvage_has_stash(instance->engine->journal, instance->work.ref, seq, size))
        reader->loss = "one of its variables is lost";
}

struct cell *cell_unpack(struct cell_reader *reader)
{
    struct unpacker *from = &reader->from;
    enum cell_kind kind = (enum cell_kind)unpack_upto(from, CELL_STORED);

    if (kind == CELL_NULL)
        return NULL;
    int64_t number = unpack_number(from);
    if (kind == CELL_STORED)
        return unpack_stored(reader, number);
    size_t last_form = kind == CELL_VALUE ? VALUE_DURATION : FORMAT_XML;
    int form = (int)unpack_upto(from, last_form << 1 | 1);
    struct cell *cell = cell_new(kind, form >> 1, number ? (struct span){0} : unpack_span(from));
    cell->columns = form & 1;
    if (number)
        unpack_stashed(reader, cell, number);
    return cell;
}

struct variables *variables_new(struct program *program, struct cell *input)
{
    size_t count = program->flow->variables.count;
    struct variables *variables = memory_new(sizeof *variables + count * sizeof(struct cell *));

    variables->program = program;
    variables->input = input;
    variables->count = count;
    return variables;
}

void variables_restore(struct variables *variables, const struct variables *copy)
{
    for (size_t i = 0; i < MIN(variables->count, copy->count); i++)
        cell_put(&variables->cells[i], cell_share(copy->cells[i]));
}

struct variables *variables_copy(const struct variables *variables)
{
    struct variables *copy = variables_new(variables->program, cell_share(variables->input));

    variables_restore(copy, variables);
    return copy;
}

void variables_free(struct variables *variables)
{
    if (!variables)
        return;
    for (size_t i = 0; i < variables->count; i++)
        cell_drop(variables->cells[i]);
    cell_drop(variables->input);
    free(variables);
}

void variables_pack(struct instance *instance, const struct variables *variables, struct buffer *to)
{
    pack_number(to, variables->program->queue);
    pack_number(to, variables->program->version);
    cell_pack(instance, variables->input, to);
    for (size_t i = 0; i < variables->count; i++)
        cell_pack(instance, variables->cells[i], to);
}

struct variables *variables_unpack(struct cell_reader *reader)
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
    struct variables *variables = variables_new(program, cell_unpack(reader));
    for (size_t i = 0; i < variables->count; i++)
        variables->cells[i] = cell_unpack(reader);
    return variables;
}
