/*
 * What variables hold. A datum is one value. It is shared by counting references, and never changes
 * while it is shared. A NULL datum is the value null. A stored message is saved as its id, and a
 * large value once, in the stash; neither is read again until it is used. So saving an instance
 * costs the same however much it holds.
 */
#pragma once

#include "base/pack.h"
#include "flow/run/program.h"

struct instance;
struct datum;

struct datum *datum_of_value(struct value value);
struct datum *datum_of_text(struct span text);
struct datum *datum_of_stored(int64_t id);

/* A command's output or a destination's response, whose format is found as mbox-put finds it. */
struct datum *datum_of_output(struct span bytes);
struct datum *datum_of_message(struct span bytes, enum format format);

/* A response with properties, as it is in MAIL_RESPONSE. */
struct datum *datum_of_response(struct span packed);

struct datum *datum_share(struct datum *datum);
void datum_drop(struct datum *datum);

/* Drops what *place holds, and moves the caller's reference to `datum` into it. */
void datum_put(struct datum **place, struct datum *datum);

/*
 * Tells a new datum which one it replaces. If the new one only adds to the old, only the addition
 * is saved.
 */
void datum_follow(struct datum *datum, const struct datum *old);

/* Whether it is a large array or text, to which datum_append can add without reading or copying. */
bool datum_is_growable(const struct datum *datum);

/* The empty value of a growable datum's kind. */
struct value datum_emptied(const struct datum *datum);

/* Joins a value of its own kind to the growable datum at *place. It fails past the limit `parsed`.
 */
bool datum_append(struct datum **place, struct value addition, struct error *error);

/* Just after an instance's state is stored: deletes the stashed values that nothing names. */
void datums_sweep(struct instance *instance);

/* Reads a datum. It fails with STATUS_ATTENTION if the bytes have changed since they were stored.
 */
bool datum_check(struct instance *instance, struct datum *datum, struct error *error);

/* Valid as long as the datum and the instance are. If it cannot be read, the journal has failed. */
struct value datum_value(struct instance *instance, struct datum *datum);

/*
 * Unpacking a datum checks that the box still has what the datum refers to, so that it can be read
 * later.
 */
struct datum_reader {
    struct instance *instance;
    struct unpacker from;
    const char *loss; /* what the box lacks, in words; or NULL */
    /* A variable's bytes are checked when it is used; any other value's at once. */
    bool in_variables;
};

void datum_pack(struct instance *instance, struct datum *datum, struct buffer *to);
struct datum *datum_unpack(struct datum_reader *reader);

/* Notes a loss if the file that holds a stored message's body is missing or cut short. */
void datum_check_body(struct datum_reader *reader, int64_t id);

/* The variables of one flow, or one copy of them. */
struct variables {
    struct program *program;
    struct datum *input; /* the message that activated the flow, or that it was called on */
    size_t count;
    struct datum *values[];
};

struct variables *variables_new(struct program *program, struct datum *input);
struct variables *variables_copy(const struct variables *variables);
void variables_restore(struct variables *variables, const struct variables *copy);
void variables_free(struct variables *variables);
void variables_pack(struct instance *instance, const struct variables *variables,
                    struct buffer *to);

/* NULL if they are damaged. */
struct variables *variables_unpack(struct datum_reader *reader);
