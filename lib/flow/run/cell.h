/*
 * What variables hold. A cell never changes, and is shared by counting references; NULL is null.
 * A stored message is saved as its id, and a large value once, in the stash; neither is read again
 * until it is used. So saving an instance costs the same however much it holds.
 */
#pragma once

#include "base/pack.h"
#include "flow/run/program.h"

struct instance;
struct cell;

struct cell *cell_of_value(struct value value);
struct cell *cell_of_text(struct span text);
struct cell *cell_of_stored(int64_t id);

/* A command's output or a destination's response, whose format is found as mbox-put finds it. */
struct cell *cell_of_output(struct span bytes);
struct cell *cell_of_message(struct span bytes, enum format format);

struct cell *cell_share(struct cell *cell);
void cell_drop(struct cell *cell);

/* Drops what *place holds, and gives it the caller's reference. */
void cell_put(struct cell **place, struct cell *cell);

/* Valid as long as the cell and the instance are. If it cannot be read, the journal has failed. */
struct value cell_value(struct instance *instance, struct cell *cell);

/* Unpacking a cell makes sure that the box still has what it refers to, so that it can be read. */
struct cell_reader {
    struct instance *instance;
    struct unpacker from;
    const char *loss; /* what the box lacks, in words; or NULL */
};

void cell_pack(struct instance *instance, struct cell *cell, struct buffer *to);
struct cell *cell_unpack(struct cell_reader *reader);

/* Notes a loss if the file that holds a stored message's body is missing or cut short. */
void cell_check_body(struct cell_reader *reader, int64_t id);

/* The variables of one flow, or one copy of them. */
struct variables {
    struct program *program;
    struct cell *input; /* the message that activated the flow, or that it was called on */
    size_t count;
    struct cell *cells[];
};

struct variables *variables_new(struct program *program, struct cell *input);
struct variables *variables_copy(const struct variables *variables);
void variables_restore(struct variables *variables, const struct variables *copy);
void variables_free(struct variables *variables);
void variables_pack(struct instance *instance, const struct variables *variables,
                    struct buffer *to);

/* NULL if they are damaged. */
struct variables *variables_unpack(struct cell_reader *reader);
