/*
 * Which statement of a flow's new version stands for which of an old one.
 *
 * Line numbers play no part. The statements of a block are aligned, in order, with those of the
 * block's counterpart, by their text, their names and what they hold. A statement has a counterpart
 * only if every best alignment gives it the same one, so two counterparts always lie in blocks that
 * are counterparts too. All that is made here lives in the arena.
 */
#pragma once

#include "flow/language/syntax.h"

struct flow_text {
    const struct flow *flow;
    struct span source;
};

/* A statement that has no counterpart, and a new one like it that stands somewhere else. */
struct relocation {
    const struct statement *from, *to;
    const struct relocation *next;
};

struct counterparts {
    struct flow_text old, new;
    const struct statement **forward;  /* by old id; NULL where there is none */
    const struct statement **backward; /* by new id */
    size_t *old_slots;                 /* by new slot; NO_VARIABLE for a new variable */
    const struct relocation *relocations;
};

struct counterparts counterparts_find(struct flow_text old, struct flow_text new,
                                      struct arena *arena);

/* Whether a new statement's own line, not counting its body, is as its counterpart's was. */
bool counterpart_is_unchanged(const struct counterparts *map, const struct statement *new);

/* Whether two statements of one kind have a variable, a command, a port or a type in common. */
bool counterpart_is_namesake(const struct counterparts *map, const struct statement *old,
                             const struct statement *new);

/* Whether both versions find the same convoy key in a message, or neither has one. */
bool counterparts_share_convoy(const struct counterparts *map);

/* A statement's own line. */
struct span statement_text(struct span source, const struct statement *statement);

/* The id of the last statement that this one holds, or else its own id. */
size_t statement_last_id(const struct statement *statement);

/* counterpart_place.c tells what would go wrong for a thread that went on in the new version. */

/* A thread's place: before a statement or, if it is `leaving`, at the end of that one's body. */
struct place {
    const struct statement *statement;
    bool leaving;
};

/* A statement that has moved across the place, so that it would be repeated or missed; or NULL. */
const struct relocation *place_find_crossing(const struct counterparts *map, struct place old,
                                             struct place new);

/*
 * For a variable that holds nothing: finds a statement still to come that would read it, although a
 * new instance would have set it by this place. Returns NULL if there is none. With `has_migrated`,
 * the instance has migrated before, and so may have missed any statement, not only those that are
 * new in this version.
 */
const struct statement *place_find_reader(const struct counterparts *map, struct place new,
                                          size_t slot, bool has_migrated);
