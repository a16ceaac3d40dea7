#include "journal/put_key.h"

#include "base/pack.h"
#include "base/sha256.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "value/decimal.h"

enum { LONGEST_SPELLING = 200 };

void put_key_add(struct buffer *to, const struct message *message)
{
    pack_span(to, message->type);
    pack_span(to, message->key);
}

/* Gives one spelling for all the keys that == takes as equal, such as 7, 7.0 and 007. */
static struct span spell(struct span key, struct buffer *spelling)
{
    struct numeral numeral;

    spelling->size = 0;
    if (numeral_parse(key, &numeral)) {
        numeral_add_shortest(spelling, &numeral);
        key = buffer_span(spelling);
    }
    if (key.size <= LONGEST_SPELLING)
        return key;
    char digest[SHA256_SIZE];
    sha256_of(key, digest);
    spelling->size = 0;
    buffer_add(spelling, (struct span){digest, sizeof digest});
    return buffer_span(spelling);
}

/* Room in which stored keys are made. Zero it. */
struct key_maker {
    struct buffer spelling;
    struct buffer whole;
    struct arena arena;
};

static void key_maker_release(struct key_maker *maker)
{
    buffer_release(&maker->spelling);
    buffer_release(&maker->whole);
    arena_release(&maker->arena);
}

#define SCOPED_KEY_MAKER __attribute__((cleanup(key_maker_release))) struct key_maker

/* The spelling comes first, so that the same rows serve a search by key among all types. */
static struct span stored_key(struct key_maker *maker, const struct message *message)
{
    struct span spelling = spell(message->key, &maker->spelling);

    maker->whole.size = 0;
    pack_span(&maker->whole, spelling);
    pack_span(&maker->whole, message->type);
    if (!span_equal(spelling, message->key))
        buffer_add(&maker->whole, message->key);
    return arena_copy(&maker->arena, INDEXED(buffer_span(&maker->whole)).span);
}

/* The first message with some key. Its id is 0 if there is none. */
struct key_holder {
    int64_t id;
    char digest[DIGEST_SIZE];
};

static void read_holder(void *holders, size_t index, struct db_rows *row)
{
    struct key_holder *holder = (struct key_holder *)holders + index;

    holder->id = db_integer(row);
    struct span digest = db_span(row);
    if (digest.size == DIGEST_SIZE)
        memcpy(holder->digest, digest.data, DIGEST_SIZE);
}

static void find_holders(struct journal *journal, struct db_key *keys, size_t count,
                         struct key_holder *holders)
{
    const struct db_search search = {
        "SELECT id, digest FROM put_key WHERE key = ?1 ORDER BY id LIMIT 1",
        "SELECT key FROM put_key WHERE key >= ?1 AND key <= ?2 ORDER BY key LIMIT 1", read_holder,
        holders};

    db_search(journal->db, &search, keys, count, DB_ARGUMENTS(NO_ARGUMENTS));
}

static void note_conflict(struct journal *journal, const struct key_holder *holder)
{
    name_put(journal,
             &(struct name){NAME_CONFLICT, {holder->digest, DIGEST_SIZE}, .ref = holder->id});
}

/*
 * Compares an added message with the first that has its key. If there was none, or if the added one
 * conflicts and has a lower id, it becomes *first.
 */
static struct put_key_finding compare(struct journal *journal, struct key_holder *first,
                                      const struct key_holder *added)
{
    struct put_key_finding finding = {PUT_KEY_CONFLICT, first->id};
    struct name other;

    if (!first->id) {
        *first = *added;
        return (struct put_key_finding){PUT_KEY_NEW, 0};
    }
    if (memcmp(first->digest, added->digest, DIGEST_SIZE) == 0)
        return (struct put_key_finding){PUT_KEY_DUPLICATE, first->id};
    SCOPED_ARENA arena = {0};
    if (name_find(journal, NAME_CONFLICT, (struct span){added->digest, DIGEST_SIZE}, &other,
                  &arena))
        return (struct put_key_finding){PUT_KEY_DUPLICATE, other.ref};
    note_conflict(journal, added);
    /* A large put's ids were set aside, so its message may come before one that is stored. */
    if (added->id < first->id) {
        note_conflict(journal, first);
        *first = *added;
    }
    return finding;
}

void put_keys_use(struct journal *journal, const struct message *messages, size_t n,
                  const char *digests, struct put_key_finding *findings)
{
    SCOPED_KEY_MAKER maker = {0};
    struct db_key *keys = arena_take(&maker.arena, n * sizeof *keys);
    struct key_holder *holders = arena_new(&maker.arena, n * sizeof *holders), *first = holders;
    static const struct db_write insert = DB_INSERT("put_key", "?1, ?2, ?3");
    struct db_inserter inserter = {journal->db, .insert = &insert};
    size_t count = 0;

    for (size_t i = 0; i < n; i++) {
        findings[i] = (struct put_key_finding){PUT_KEY_NEW, 0};
        if (messages[i].key.size > 0)
            keys[count++] = (struct db_key){stored_key(&maker, &messages[i]), .index = i};
    }
    find_holders(journal, keys, count, holders);
    for (const struct db_key *key = keys; key < keys + count; key++) {
        struct span digest = {digests + key->index * DIGEST_SIZE, DIGEST_SIZE};
        struct key_holder added = {.id = messages[key->index].id};
        memcpy(added.digest, digest.data, digest.size);
        first = key->is_repeat ? first : &holders[key->index];
        findings[key->index] = compare(journal, first, &added);
        if (findings[key->index].use != PUT_KEY_DUPLICATE)
            db_inserter_add(&inserter,
                            DB_ARGUMENTS(BYTES(key->bytes), INTEGER(added.id), BYTES(digest)));
    }
    db_inserter_finish(&inserter);
}

int64_t put_key_first(struct journal *journal, const struct message *message)
{
    SCOPED_KEY_MAKER maker = {0};
    struct key_holder first = {0};

    find_holders(journal, &(struct db_key){.bytes = stored_key(&maker, message)}, 1, &first);
    return first.id;
}

/* This jumps from one stored key to the next, since each may have many rows of conflicts. */
int64_t put_key_next(struct journal *journal, struct span key, int64_t after)
{
    SCOPED_KEY_MAKER maker = {0};
    int64_t next = 0;

    pack_span(&maker.whole, spell(key, &maker.spelling));
    for (struct span prefix = buffer_span(&maker.whole), stored = prefix;;) {
        struct db_rows *row = db_query(
            journal->db, "SELECT key, id FROM put_key WHERE key > ?1 ORDER BY key, id LIMIT 1",
            BYTES(stored));
        stored = row ? db_copy(row, &maker.arena) : (struct span){0};
        int64_t id = db_only(row);
        if (!span_starts(stored, prefix))
            return next;
        if (id <= after)
            id = db_only(
                db_query(journal->db,
                         "SELECT id FROM put_key WHERE key = ?1 AND id > ?2 ORDER BY id LIMIT 1",
                         BYTES(stored), INTEGER(after)));
        if (id && (!next || id < next))
            next = id;
    }
}

#define IS_ITS_CONFLICT                                                                            \
    "WHERE space = ?1 AND ref = ?2 AND "                                                           \
    "key = (SELECT digest FROM put_key AS own WHERE own.key = ?3 AND own.id = ?2)"

void put_key_forget(struct journal *journal, const struct message *message)
{
    static const struct db_write forget_conflict = {"name", "DELETE FROM name " IS_ITS_CONFLICT,
                                                    "DELETE FROM name USING", IS_ITS_CONFLICT,
                                                    .reads = "put_key"};
    SCOPED_KEY_MAKER maker = {0};
    struct span key = stored_key(&maker, message);

    db_write(journal->db, &forget_conflict,
             DB_ARGUMENTS(INTEGER(NAME_CONFLICT), INTEGER(message->id), BYTES(key)));
    db_delete(journal->db, "put_key", "key = ?1 AND id = ?2", BYTES(key), INTEGER(message->id));
}

void put_key_migrate(struct journal *journal, const struct message *message)
{
    SCOPED_KEY_MAKER maker = {0};
    SCOPED_BUFFER old = {0};

    put_key_add(&old, message);
    db_send(journal->db,
            "INSERT INTO put_key SELECT ?1, ref, data FROM name WHERE space = ?2 AND key = ?3 AND "
            "ref = ?4",
            BYTES(stored_key(&maker, message)), INTEGER(NAME_PUT_KEY), INDEXED(buffer_span(&old)),
            INTEGER(message->id));
}
