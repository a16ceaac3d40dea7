/* What an instance collects as it moves, outside the write lock, for the turn's transaction. */
#pragma once

#include "flow/run/thread.h"
#include "journal/mail.h"

enum change_kind {
    CHANGE_EVENT,
    CHANGE_RECORD,
    CHANGE_UNRECORD,
    CHANGE_STASH,
    CHANGE_END_WAIT,
    CHANGE_TAKE_MAIL,
    CHANGE_RETURN_MAIL,
    CHANGE_RELEASE,
    CHANGE_VOUCH, /* a person says that a send was delivered */
    CHANGE_NOTE_SEND,
    CHANGE_NOTE_CALL,
};

struct stashed {
    int64_t seq;
    struct cell *cell; /* keeps the bytes */
    struct span bytes;
};

struct change {
    enum change_kind kind;
    struct change *next;
    union {
        struct event event; /* its message is as in a `struct send` */
        struct record record;
        struct stashed stash;
        struct wait wait;
        struct mail mail;
        int64_t version; /* as a ref in its flow's queue */
        struct {
            struct send send;
            int64_t scope;
        };
    };
};

/* Adds one, for the caller to fill in. What it points to must last for the turn. */
struct change *change_add(struct instance *instance, enum change_kind kind);

/* In the transaction, after the loop's parcel is stored: makes them in order. */
void changes_apply(struct instance *instance);
void changes_drop(struct instance *instance);
