#include "undo/record.h"

#include "base/pack.h"

static void pack_data(const struct undo_record *record, struct buffer *to)
{
    pack_number(to, record->home);
    pack_span(to, record->doubt);
    buffer_add(to, record->how);
}

/* A damaged record gets a `how` that cannot be read, so that only its own instance stops. */
static void unpack_data(struct unpacker from, struct undo_record *record)
{
    record->home = unpack_number(&from);
    record->doubt = unpack_span(&from);
    record->how = from.damaged ? SPAN("\xFF") : from.rest;
}

void record_insert(struct journal *journal, const struct undo_record *record)
{
    SCOPED_BUFFER data = {0};

    pack_data(record, &data);
    undo_insert(journal, &(struct undo){record->ref, record->parent, record->seq, record->scope,
                                        record->name, buffer_span(&data)});
}

void record_delete(struct journal *journal, const struct undo_record *record)
{
    undo_delete(journal,
                &(struct undo){.ref = record->ref, .parent = record->parent, .seq = record->seq});
}

static void read_record(const struct undo *undo, struct undo_record *record)
{
    *record =
        (struct undo_record){undo->ref, undo->parent, undo->seq, undo->scope, .name = undo->name};
    unpack_data((struct unpacker){.rest = undo->data}, record);
}

static bool previous(struct journal *journal, struct undo undo, struct span name,
                     struct undo_record *record, struct arena *arena)
{
    if (!undo_previous(journal, &undo, name, arena))
        return false;
    read_record(&undo, record);
    return true;
}

bool record_after(struct journal *journal, struct undo_record *record, struct arena *arena)
{
    struct undo undo = {record->ref, record->parent, .seq = record->seq};

    if (!undo_next(journal, &undo, arena))
        return false;
    read_record(&undo, record);
    return true;
}

bool record_find(struct journal *journal, int64_t ref, int64_t parent, int64_t seq,
                 struct undo_record *record, struct arena *arena)
{
    return seq &&
           previous(journal, (struct undo){ref, parent, .seq = seq + 1}, (struct span){0}, record,
                    arena) &&
           record->seq == seq;
}

bool record_next(struct journal *journal, struct unwinding *unwinding, struct undo_record *record,
                 struct arena *arena)
{
    struct undo_record other;
    bool found = false;

    for (size_t i = 0; i < unwinding->scope_count; i++) {
        struct undo from = {unwinding->ref, unwinding->scopes[i], .seq = unwinding->before};
        if (previous(journal, from, unwinding->name, &other, arena) &&
            other.seq > unwinding->hold && (!found || other.seq > record->seq)) {
            *record = other;
            found = true;
        }
    }
    if (!found)
        return false;
    unwinding->before = record->seq;
    /*
     * The point of no return is inside this scope, so the scope's own compensation would undo too
     * much. Its children are unwound instead.
     */
    if (!record_is_spent(record, unwinding->hold))
        record->how = (struct span){0};
    return true;
}

bool record_any(struct journal *journal, struct unwinding unwinding)
{
    SCOPED_ARENA arena = {0};
    struct undo_record record;
    bool any = false;

    for (; !any && record_next(journal, &unwinding, &record, &arena); arena_reset(&arena))
        any = record.how.size > 0 || record_any(journal, unwinding_within(&record, unwinding.hold));
    return any;
}

struct scopes scopes_of(int64_t scope)
{
    struct scopes scopes = {0};

    scopes_add(&scopes, scope);
    return scopes;
}

void scopes_add(struct scopes *scopes, int64_t scope)
{
    *APPEND(scopes->items, scopes->count) = scope;
}

static void add_nested(struct journal *journal, int64_t ref, bool all, struct scopes *scopes)
{
    SCOPED_ARENA arena = {0};

    for (size_t i = 0; i < scopes->count; i++)
        for (struct undo_record record = {.seq = INT64_MAX};
             previous(journal, (struct undo){ref, scopes->items[i], .seq = record.seq},
                      (struct span){0}, &record, &arena);
             arena_reset(&arena))
            if (all || record.how.size == 0)
                scopes_add(scopes, record.scope);
}

void scopes_widen(struct journal *journal, int64_t ref, struct scopes *scopes, bool nested,
                  bool in_doubt)
{
    if (nested)
        add_nested(journal, ref, false, scopes);
    if (in_doubt)
        scopes_add(scopes, UNDO_DOUBT);
}

void record_adopt(struct journal *journal, int64_t ref, int64_t from, int64_t to)
{
    struct undo last = {ref, from, .seq = INT64_MAX};
    SCOPED_ARENA arena = {0};

    for (struct undo_record record; previous(journal, last, (struct span){0}, &record, &arena);
         arena_reset(&arena)) {
        last.seq = record.seq;
        record_delete(journal, &record);
        record.parent = to;
        record_insert(journal, &record);
    }
}

bool doubt_next(struct journal *journal, int64_t ref, struct undo_record *record,
                struct arena *arena)
{
    return previous(journal, (struct undo){ref, UNDO_DOUBT, .seq = record->seq}, (struct span){0},
                    record, arena);
}

void doubt_confirm(struct journal *journal, const struct undo_record *record, struct scopes *open)
{
    struct undo_record confirmed = *record;

    record_delete(journal, record);
    add_nested(journal, record->ref, true, open);
    confirmed.parent = UNDO_OUTSIDE;
    for (size_t i = 0; i < open->count; i++)
        if (open->items[i] == record->home)
            confirmed.parent = record->home;
    confirmed.doubt = (struct span){0};
    if (record->how.size > 0)
        record_insert(journal, &confirmed);
}
