/*
 * Messages are stored in chunks: runs with consecutive ids that share a type and a source. A lone
 * message is a run of one. A chunk never changes, until it is purged.
 */
#pragma once

#include "journal/format.h"
#include "journal/journal.h"
#include "value/message.h"

enum {
    CHUNK_MOST_MESSAGES = 1024,
    CHUNK_MOST_LOADED = 1 << 20, /* bytes of bodies that are read before they are asked for */
    CHUNK_PURGED = -1,
};

struct chunk {
    int64_t first;
    int64_t n;
    int64_t at;
    struct span type;
    int64_t input;
    int64_t records;
    int64_t blob;        /* holds the bodies from byte `place`, unless it is 0 */
    int64_t place;       /* CHUNK_PURGED once the bodies are gone */
    struct span dropped; /* a bit for each duplicate, whose id is not used; or empty */
    struct span head;
    struct span entries;
    struct span bodies;
    struct span checksums; /* one for each body; empty until it is stored, and once it is purged */
};

void chunk_pack_checksum(struct buffer *checksums, uint32_t checksum);

/* What the messages of a chunk share. */
struct chunk_head {
    uint64_t nonce;
    struct span props;
    int64_t record; /* the first message's, or 0 */
    int64_t hops;
    bool columns;
    int64_t delay;
    int64_t priority;
    int64_t expires;  /* how long its messages may wait once they are due; or 0 */
    struct span port; /* the queue that it is addressed to, or empty */
    bool held;        /* its publisher sees to its deliveries: it is not routed */
    struct span user; /* who put it, as journal/user.h has it; or empty */
};

void chunk_pack_head(struct buffer *to, const struct chunk_head *head);
bool chunk_unpack_head(const struct chunk *chunk, struct chunk_head *head); /* false if damaged */

/*
 * An entry is stored as its difference from the one before, which this holds. Zero it before a
 * chunk's first entry.
 */
struct chunk_entry {
    uint64_t size;
    uint64_t line;
    uint64_t step;
    unsigned flags;
};

void chunk_pack_entry(struct buffer *entries, struct chunk_entry *last,
                      const struct message *message, int64_t size);

/* The id that the next message will get. */
int64_t chunk_next_id(struct journal *journal);
void chunk_insert(struct journal *journal, const struct chunk *chunk);

/* The chunk that holds a message, or the first after it. All but `bodies` goes in the arena. */
bool chunk_find(struct journal *journal, int64_t id, struct chunk *chunk, struct arena *arena);

static inline bool chunk_is_dropped(const struct chunk *chunk, int64_t index)
{
    return (size_t)index / 8 < chunk->dropped.size &&
           (chunk->dropped.data[index / 8] >> index % 8 & 1);
}

static inline bool chunk_is_purged(const struct chunk *chunk)
{
    return chunk->place == CHUNK_PURGED;
}

/* Whether a message is stored, and its body not purged. */
bool chunk_has_body(struct journal *journal, int64_t id);

/* Whether one stored message arrived after another. A delayed one arrives when it is due. */
bool message_came_after(struct journal *journal, int64_t id, int64_t other);

/*
 * Whether a message's body was purged. Reading it then fails with STATUS_MISSING, but the journal
 * does not fail.
 */
bool message_is_purged(const struct message *message);

/* All of a chunk's bodies as one, not yet read. */
struct body chunk_bodies(struct journal *journal, const struct chunk *chunk);

/*
 * `n` of a chunk's messages, from `index`. They point into the chunk and the arena. With `load`,
 * bodies that are small are read now, together; any others are read when they are asked for, as is
 * one that is lost or damaged, which fails then.
 */
struct message *chunk_messages(struct journal *journal, const struct chunk *chunk, int64_t index,
                               int64_t n, bool load, struct arena *arena);

/* Where a message's entry and body begin in its chunk. Zeroed, it is at the first. */
struct chunk_cursor {
    int64_t index;
    size_t offset;
    int64_t body;
    struct chunk_entry last;
    bool damaged;
};

/* Moves the cursor to the message `index`. Moving forward decodes only the entries in between. */
void chunk_seek(const struct chunk *chunk, struct chunk_cursor *cursor, int64_t index);
struct message *chunk_messages_at(struct journal *journal, const struct chunk *chunk,
                                  struct chunk_cursor start, int64_t n, bool load,
                                  struct arena *arena);

/* `n` stored messages of one chunk, loaded, with all they point to in the arena; or NULL. */
struct message *messages_read(struct journal *journal, int64_t first, int64_t n,
                              struct arena *arena);

/* The same, with `load` as for chunk_messages. */
struct message *messages_find(struct journal *journal, int64_t first, int64_t n, bool load,
                              struct arena *arena);

/*
 * For code that copies many bodies: whether this message must be left out, because its body is lost
 * or has changed. If so, a notice goes to stderr. If not, the body need not be checked again.
 */
bool message_leave_out(struct message *message);

/* Whether the file that holds a body is missing or cut short. If so, the error names it. */
bool message_is_lost(struct journal *journal, int64_t id, struct error *error);

/*
 * Blobs hold bodies outside the write lock, so that a large put delays nobody. A blob is part of
 * the box once a chunk names it. Until then it belongs to this process, and is removed once the
 * process has ended.
 */
int64_t blob_create(struct journal *journal, struct error *error); /* 0 on failure */
bool blob_write(struct journal *journal, int64_t blob, int64_t offset, struct span bytes,
                struct error *error);
bool blob_sync(struct journal *journal, int64_t blob, int64_t size, struct error *error);
void blob_discard(struct journal *journal, int64_t blob); /* it stays if a commit kept it */
struct body blob_body(struct journal *journal, int64_t blob, int64_t offset, int64_t size);

/* Call it in the transaction that stores the blob's chunks, of which `first` is the first. */
void blob_keep(struct journal *journal, int64_t blob, int64_t first);

/*
 * Keeps the chunk that was last read, so that going through its messages one by one is cheap. Zero
 * it, and name the journal.
 */
struct chunk_cache {
    struct journal *journal;
    bool loads; /* most bodies will be read, so read them together */
    struct chunk chunk;
    const struct message *messages;
    struct arena arena;
};

/* A stored message, or NULL. It is valid until one of another chunk is asked for. */
const struct message *chunk_cache_get(struct chunk_cache *chunk_cache, int64_t id);

/* The same for the first message whose id is above `after`. */
const struct message *chunk_cache_next(struct chunk_cache *chunk_cache, int64_t after);

void chunk_cache_release(struct chunk_cache *chunk_cache);

/*
 * An unused blob is one that no chunk names: a purge has done with it, or a restore has yet to use
 * it. The box lists these, so that a crash leaves none behind. They are removed only while no
 * process is copying the box, since the copy's snapshot may be older than the purge and still need
 * them.
 */

/* In a transaction: lists a blob as unused. It is not removed while `owner` (if not 0) lives. */
void blob_mark_unused(struct journal *journal, int64_t blob, int64_t owner);

/* In a transaction: this process's unused blob is now kept for the chunk `first`. */
void blob_adopt(struct journal *journal, int64_t blob, int64_t first);

/*
 * blobs_hold keeps any blob from being removed, until this process calls blobs_unhold or closes the
 * journal.
 */
bool blobs_hold(struct journal *journal, struct error *error);
bool blobs_unhold(struct journal *journal, struct error *error);

/* Removes a few unused blobs, in transactions of its own. True if it did, so there may be more. */
bool blobs_remove_unused(struct journal *journal);
