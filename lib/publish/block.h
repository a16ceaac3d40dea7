/* The inside of a parcel: blocks of messages, each of which will be a chunk. */
#pragma once

#include "base/spill.h"
#include "journal/put_key.h"
#include "journal/unfinished.h"
#include "publish/router.h"
#include "publish/stage.h"

struct parcel_block {
    struct chunk chunk;    /* `first` is an index in the parcel, and `place` one in its bodies */
    int64_t size;          /* of its bodies */
    int64_t input;         /* above 0, an id; below, the input began at index -1 - input */
    int64_t part;          /* its index in the parcel's `records` */
    struct span digests;   /* of the messages, if they have keys */
    struct span checksums; /* its chunk gets them as it is stored */
    struct span refusal;
    struct span refusal_options;
    int layout; /* the layout that its record was packed in */
};

/* The block that is being added to. */
struct growing_block {
    int64_t n;
    int64_t place;
    bool keyed;
    int64_t records;
    struct chunk_head head;
    struct span type;
    struct span refusal;
    struct span refusal_options;
    struct arena arena;
    struct buffer entries;
    struct chunk_entry last;
    struct buffer digests;
    struct buffer checksums;
};

/* How far a parcel has been filled. */
struct fill {
    int64_t count;
    int64_t size;
    int64_t blocks; /* bytes of their records */
};

struct parcel {
    struct journal *journal;
    uint64_t nonce;
    struct script_context script_context; /* if it skips repeats */
    bool may_use_reserve;
    bool room_checked;
    bool has_causes; /* else its chunks need not be gone through for the index of causes */

    int64_t count;
    int64_t keyed;   /* about how many of its messages have digests */
    int64_t terms;   /* about how many rows the index of journal/term.h will get */
    bool has_terms;  /* some message has a term of its own, if none is a duplicate */
    int64_t indexed; /* rows added to that index, since a slice last zeroed this */
    struct growing_block open;
    struct spill blocks;
    int64_t input;
    struct fill input_start;
    int64_t *records;
    size_t part_count;

    /* The bodies stand end to end: `filed` bytes in the blob, then the tail. */
    int64_t blob;
    bool blob_kept; /* a stored chunk names it */
    int64_t filed;
    struct buffer tail;
    int64_t size; /* of the bodies that have been added; a streamed one may follow */

    struct checksum *streamed; /* the checksum of a body's filed part, until it is added */

    struct router router;
    struct spill plans;   /* a record for each block */
    struct spill results; /* a record for each stored block: its duplicates and conflicts */
    struct alerts alerts;
    int64_t first;
    struct buffer scratch;

    /* These are used only if the parcel is stored in slices. */
    struct unfinished unfinished;
    bool is_planned; /* `plans` is still valid, from `plan_offset` on */
    int64_t plan_offset;
};

/* The size of the body that has been written and not yet added. */
int64_t parcel_written_size(const struct parcel *parcel);
uint32_t parcel_written_checksum(struct parcel *parcel); /* once for each body */
bool parcel_file_tail(struct parcel *parcel, struct error *error);

bool parcel_sync_bodies(struct parcel *parcel, struct error *error); /* all of them, in its blob */

/* Stores the next block of a parcel that goes in slices. Gives the size of the block's plan. */
int64_t parcel_store_block(struct parcel *parcel, struct parcel_block *block);

/* These two are parcel_add, without the limits. */
bool parcel_copy_body(struct parcel *parcel, const struct body *body, struct error *error);
bool parcel_add_entry(struct parcel *parcel, const struct new_message *added, struct error *error);

/* A message's hops as they are stored. A delay starts the count again. */
int64_t new_message_hops(const struct new_message *added);

bool parcel_seal_block(struct parcel *parcel, struct error *error);
void block_pack(struct buffer *to, const struct parcel_block *block);
bool block_unpack(struct span record, struct parcel_block *block);

/* Reads the sealed block at *offset, with its bodies or blob. It is valid until the next call. */
bool parcel_read_block(struct parcel *parcel, int64_t *offset, struct parcel_block *block,
                       struct error *error);
