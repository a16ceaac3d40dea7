/* Look-ups by name. A key may have several entries, which are ordered by ref, then seq. */
#pragma once

#include "journal/journal.h"

enum name_space {
    NAME_PUT_KEY = 1, /* type and key -> each message that had them; data: its digest */
    NAME_SOURCE,      /* a file or row that is in the box, but may still be in its source */
    NAME_WAIT,        /* a correlation key -> an instance that waits on it; seq: its ticket */
    NAME_PARKED,      /* a correlation key -> a reply that nobody has taken */
    NAME_PORT_LINE,   /* a port -> the queue of a flow that declares it; data: the settings */
    NAME_SCRIPT,      /* a script's name -> its instance */
    NAME_SCRIPT_STEP, /* what a script has done, so that it is not done again */
    NAME_REPORTED,    /* what poison-check --new has shown */
    NAME_BLOB,        /* a blob -> the first message whose body it holds */
    NAME_CAUSE,       /* neighbouring refs -> a chunk with a message that one of them published */
    NAME_SENT,        /* an instance's scope -> a delivery that it made, for delivered() */
    NAME_CALLED,      /* a version of a flow that has been called, and so may be waiting */
    NAME_PACE,        /* "rate" or "hold" -> a port; data: what loop/pace.c keeps */
    NAME_PIN,         /* a message -> work that needs it, besides its own */
    NAME_SETTING,     /* what holds for the whole box, such as its retention */
    NAME_UPKEEP,      /* how far purging has come, and what it waits for; no backup has it */
    NAME_HOME,        /* some files -> their queue or script; seq and data: a host that has them */
    NAME_CONFLICT,    /* a digest -> its message, whose key had come before with another body */
};

struct name {
    enum name_space space;
    struct span key;
    int64_t ref;
    int64_t seq;
    int64_t at; /* set by name_put */
    struct span data;
};

/* Moves to the key's first entry after name->ref and name->seq. Its data goes in the arena. */
bool name_next(struct journal *journal, struct name *name, struct arena *arena);

/* The key's first entry. */
bool name_find(struct journal *journal, enum name_space space, struct span key, struct name *name,
               struct arena *arena);

/* Moves to the first entry of the space's next key after name->key. */
bool name_next_key(struct journal *journal, struct name *name, struct arena *arena);

/* Adds an entry, or replaces the one with the same key, ref and seq. */
void name_put(struct journal *journal, const struct name *name);
void name_delete(struct journal *journal, const struct name *name);

/* Deletes the entries of every key that starts with `prefix`. */
void name_delete_under(struct journal *journal, enum name_space space, struct span prefix);
