#include "journal/term.h"

#include "base/pack.h"
#include "expr/wanted.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "journal/put_key.h"
#include "value/json.h"

#include <stdlib.h>

enum {
    LONGEST_TERM = 200,
    /*
     * Indexing more terms would hold the write lock too long. A chunk that has more is listed under
     * ANY_TERM alone, which every search reads.
     */
    MOST_TERMS = 8 * CHUNK_MOST_MESSAGES,
};

#define ANY_TERM SPAN("*")
#define KEY SPAN("key")

/*
 * The names that sagabox sets itself are not indexed, so that a put which asks for no property does
 * not pay for an index.
 */
static bool is_indexed(struct span name)
{
    static const char *const given[] = {
        "id",     "type",    "time",   "file",           "path",     "member",        "input",
        "record", "records", "caller", "request_sha256", "question", "question_type", "outcome"};

    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (span_is(name, given[i]))
            return false;
    return true;
}

/* Lists of terms are packed as spans. */
static bool add_term(struct buffer *terms, struct span name, struct span text)
{
    if (!is_indexed(name))
        return false;
    SCOPED_BUFFER term = {0};

    buffer_add(&term, name);
    buffer_add_byte(&term, '=');
    wanted_add_value(&term, text);
    pack_span(terms, (struct span){term.data, MIN(term.size, LONGEST_TERM)});
    return true;
}

/*
 * Appends the terms of some properties, and gives their count. If `terms` is NULL, it only counts.
 */
static int64_t add_props(struct buffer *terms, struct span props, struct arena *arena)
{
    struct span name, json;
    int64_t count = 0;

    for (size_t cursor = 0; json_next(props, &cursor, &name, &json);) {
        struct value value = value_of_json(json, arena);
        name = json_unquote(name, arena);
        if (value.kind == VALUE_TEXT || value.kind == VALUE_NUMBER || value.kind == VALUE_BOOL)
            count += terms ? add_term(terms, name, value.text) : is_indexed(name);
    }
    return count;
}

int64_t term_count(struct span props)
{
    SCOPED_ARENA arena = {0};

    return add_props(NULL, props, &arena);
}

static int by_bytes(const void *first, const void *second)
{
    return span_compare(*(const struct span *)first, *(const struct span *)second);
}

/*
 * A key is a term only if journal/put_key.h does not have it. Duplicates count too, since an
 * erasure must find the copies that they have left.
 */
static size_t list_terms(struct journal *journal, const struct chunk *chunk, bool has_own,
                         struct span **terms, struct arena *arena)
{
    SCOPED_BUFFER packed = {0};
    struct chunk_head head;
    size_t kept = 0;

    chunk_unpack_head(chunk, &head);
    size_t count = (size_t)add_props(&packed, head.props, arena);
    const struct message *messages =
        has_own ? chunk_messages(journal, chunk, 0, chunk->n, false, arena) : NULL;
    for (int64_t i = 0; messages && i < chunk->n; i++) {
        if (messages[i].key.size > 0 && (head.held || chunk_is_dropped(chunk, i)))
            count += add_term(&packed, KEY, messages[i].key);
        count += (size_t)add_props(&packed, messages[i].own_props, arena);
    }
    if (count == 0)
        return 0;
    struct unpacker from = {.rest = arena_copy(arena, buffer_span(&packed))};
    struct span *all = *terms = arena_take(arena, count * sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = unpack_span(&from);
    qsort(all, count, sizeof *all, by_bytes);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !span_equal(all[i], all[kept - 1]))
            all[kept++] = all[i];
    if (kept <= MOST_TERMS)
        return kept;
    all[0] = ANY_TERM;
    return 1;
}

int64_t term_index(struct journal *journal, const struct chunk *chunk, bool has_own)
{
    SCOPED_ARENA arena = {0};
    struct span *terms = NULL;
    size_t count = list_terms(journal, chunk, has_own, &terms, &arena);

    /* Unlike name_put, plain inserts go to a server as one statement. */
    for (size_t i = 0; i < count; i++)
        db_insert(journal->db, "name", "?1, ?2, ?3, 0, 0, NULL, ?4", INTEGER(NAME_TERM),
                  BYTES(terms[i]), INTEGER(chunk->first), INTEGER(LAYOUT_NAME));
    return (int64_t)count;
}

void term_forget(struct journal *journal, const struct chunk *chunk)
{
    SCOPED_ARENA arena = {0};
    struct span *terms = NULL;
    size_t count = list_terms(journal, chunk, true, &terms, &arena);

    for (size_t i = 0; i < count; i++)
        name_delete(journal, &(struct name){NAME_TERM, terms[i], .ref = chunk->first});
}

/* What a search wants is packed as pairs of a name and a text. */
static bool add_wanted(struct buffer *wanted, struct span name, struct span text)
{
    if (!is_indexed(name))
        return false;
    pack_span(wanted, name);
    pack_span(wanted, text);
    return true;
}

bool term_narrows(const struct expression *filter)
{
    SCOPED_BUFFER wanted = {0};

    return filter && wanted_list(filter, add_wanted, &wanted);
}

/* The lower of two ids, either of which may be 0 for none. */
static int64_t earlier_of(int64_t id, int64_t other)
{
    return !id || (other && other < id) ? other : id;
}

/* The first id after `after` from which a chunk may have something that is wanted, or 0. */
static int64_t next_with_terms(struct journal *journal, struct span wanted, int64_t after)
{
    SCOPED_BUFFER terms = {0};
    SCOPED_ARENA arena = {0};
    int64_t first = 0;

    pack_span(&terms, ANY_TERM);
    for (struct unpacker from = {.rest = wanted}; from.rest.size > 0;) {
        struct span name = unpack_span(&from), text = unpack_span(&from);
        add_term(&terms, name, text);
        if (span_equal(name, KEY))
            first = earlier_of(first, put_key_next(journal, text, after));
    }
    for (struct unpacker from = {.rest = buffer_span(&terms)}; from.rest.size > 0;) {
        struct name entry = {NAME_TERM, unpack_span(&from), .ref = after};
        if (name_next(journal, &entry, &arena))
            first = earlier_of(first, entry.ref);
    }
    return first;
}

/* The id from which a search goes on after the chunk that holds `after`, or 0 at its end. */
static int64_t next_id(struct journal *journal, const struct expression *filter, int64_t after)
{
    SCOPED_BUFFER wanted = {0};

    return filter && wanted_list(filter, add_wanted, &wanted)
               ? next_with_terms(journal, buffer_span(&wanted), after)
               : after + 1;
}

/* If a purge has just taken the chunk that the index named, these give the one after it. */

bool term_next_chunk(struct journal *journal, const struct expression *filter, int64_t after,
                     struct chunk *chunk, struct arena *arena)
{
    int64_t id = next_id(journal, filter, after);

    return id && chunk_find(journal, id, chunk, arena);
}

bool term_next_with_key(struct journal *journal, struct span key, int64_t after,
                        struct chunk *chunk, struct arena *arena)
{
    SCOPED_BUFFER wanted = {0};

    add_wanted(&wanted, KEY, key);
    int64_t id = next_with_terms(journal, buffer_span(&wanted), after);
    return id && chunk_find(journal, id, chunk, arena);
}

const struct message *term_next_message(struct chunk_cache *chunk_cache,
                                        const struct expression *filter, int64_t after)
{
    const struct chunk *chunk = &chunk_cache->chunk;

    while (chunk_cache->messages && after >= chunk->first && after + 1 < chunk->first + chunk->n) {
        const struct message *message = chunk_cache_get(chunk_cache, ++after);
        if (message)
            return message;
    }
    int64_t id = next_id(chunk_cache->journal, filter, after);
    return id ? chunk_cache_next(chunk_cache, id - 1) : NULL;
}
