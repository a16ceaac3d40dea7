/* What each kind of finding is called in a report, and the commands that mend it. */
#pragma once

#include "repair/finding.h"

enum { REMEDY_MOST_WAYS = 3 };

/* What a suggested command is given as its operand. */
enum remedy_object { OBJECT_FINDINGS, OBJECT_FIRST, OBJECT_QUEUE, OBJECT_TYPE };

struct remedy_way {
    const char *when;
    const char *tool; /* NULL ends the list */
    const char *words;
    enum remedy_object object;
    const char *rest;
};

struct remedy {
    const char *one;  /* "delivery is suspended in" */
    const char *many; /* "deliveries are suspended in" */
    struct remedy_way ways[REMEDY_MOST_WAYS];
};

/* The text for each kind of operand, already quoted for a shell. */
struct remedy_objects {
    const char *box; /* as -b gave it, not quoted; or NULL */
    struct span findings;
    struct span first;
    struct span queue;
    struct span type;
};

/* Findings that are mended in the same way get the same pointer, which is never freed. */
const struct remedy *remedy_of(const struct finding *finding);

/* The command that lists one cause's findings. Its `findings` object is the cause's name. */
extern const struct remedy_way remedy_details;

/* Appends a way's command line, ready to be pasted into a shell. */
void remedy_add_command(struct buffer *to, const struct remedy_way *way,
                        const struct remedy_objects *objects);
