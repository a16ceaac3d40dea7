#include "script/state.h"

#include "base/pack.h"
#include "base/random.h"
#include "journal/chunk.h"
#include "journal/job.h"

enum { STATE = 'L', ENTRY = 'E' };

static struct span key_of(struct buffer *key, int64_t ref, char kind)
{
    pack_number(key, ref);
    buffer_add_byte(key, kind);
    return buffer_span(key);
}

static struct span entry_key(struct buffer *key, const struct script_entry *entry)
{
    key_of(key, entry->ref, ENTRY);
    pack_number(key, entry->parent);
    buffer_add(key, entry->name);
    return buffer_span(key);
}

static void store(struct journal *journal, struct buffer *key, struct buffer *data)
{
    name_put(journal,
             &(struct name){NAME_SCRIPT_STEP, buffer_span(key), .data = buffer_span(data)});
    buffer_release(key);
    buffer_release(data);
}

/* A state of format 1 ends before these fields. */
static void unpack_run(struct unpacker *from, struct script_state *state)
{
    state->started = unpack_number(from);
    state->refusal = unpack_span(from);
    state->halted = unpack_span(from);
    state->changed = unpack_span(from);
    state->changed_parent = unpack_number(from);
    state->has_secret = unpack_number(from);
    state->recurs = unpack_number(from);
    state->abandoned = unpack_number(from);
}

void script_state_read(struct journal *journal, int64_t ref, struct script_state *state,
                       struct arena *arena)
{
    SCOPED_BUFFER key = {0};
    struct name name;

    *state = (struct script_state){.ref = ref, .counter = UNDO_FIRST_FREE};
    if (name_find(journal, NAME_SCRIPT_STEP, key_of(&key, ref, STATE), &name, arena)) {
        struct unpacker from = {.rest = name.data};
        state->epoch = unpack_number(&from);
        state->counter = unpack_number(&from);
        state->point = unpack_number(&from);
        state->hold = unpack_number(&from);
        state->undone = unpack_number(&from);
        state->undoer = unpack_number(&from);
        state->began = unpack_number(&from);
        state->stuck = unpack_span(&from);
        state->stuck_at = unpack_number(&from);
        state->stuck_undoing = unpack_number(&from);
        state->pid = unpack_number(&from);
        if (from.rest.size > 0)
            unpack_run(&from, state);
        if (from.damaged)
            journal_damaged(journal, "the state of a script");
    }
}

void script_state_write(struct journal *journal, const struct script_state *state)
{
    struct buffer key = {0}, data = {0};

    key_of(&key, state->ref, STATE);
    pack_number(&data, state->epoch);
    pack_number(&data, state->counter);
    pack_number(&data, state->point);
    pack_number(&data, state->hold);
    pack_number(&data, state->undone);
    pack_number(&data, state->undoer);
    pack_number(&data, state->began);
    pack_span(&data, state->stuck);
    pack_number(&data, state->stuck_at);
    pack_number(&data, state->stuck_undoing);
    pack_number(&data, state->pid);
    pack_number(&data, state->started);
    pack_span(&data, state->refusal);
    pack_span(&data, state->halted);
    pack_span(&data, state->changed);
    pack_number(&data, state->changed_parent);
    pack_number(&data, state->has_secret);
    pack_number(&data, state->recurs);
    pack_number(&data, state->abandoned);
    store(journal, &key, &data);
}

void script_state_reset(struct journal *journal, struct script_state *state)
{
    SCOPED_BUFFER prefix = {0};

    pack_number(&prefix, state->ref);
    name_delete_under(journal, NAME_SCRIPT_STEP, buffer_span(&prefix));
    undo_forget(journal, state->ref, true);
    failed_steps_forget(journal, state->ref);
    *state = (struct script_state){state->ref,
                                   random_id(),
                                   state->counter,
                                   .point = state->point,
                                   .pid = state->pid,
                                   .started = journal_time(journal),
                                   .has_secret = state->has_secret,
                                   .recurs = state->recurs};
    script_state_write(journal, state);
}

static void pack_output(struct buffer *to, const struct script_output *output)
{
    pack_span(to, output->bytes);
    pack_number(to, output->message);
}

static void unpack_output(struct unpacker *from, struct script_output *output)
{
    output->bytes = unpack_span(from);
    output->message = unpack_number(from);
}

/* An entry of format 1 ends before these fields, and they are then read from zeros. */
static void unpack_details(struct unpacker *from, struct script_entry *entry)
{
    static const char zeros[12];

    if (from->rest.size == 0)
        from->rest = (struct span){zeros, sizeof zeros};
    entry->directory = (uint64_t)unpack_number(from);
    entry->input.size = unpack_number(from);
    entry->input.digest = unpack_span(from);
    entry->input.to_end = unpack_number(from);
    entry->input.in_place = unpack_number(from);
    entry->appended_at = unpack_number(from) - 1;
    entry->ruling = (enum entry_ruling)unpack_upto(from, RULING_ACCEPT);
    entry->failure = unpack_span(from);
    entry->interrupted = unpack_number(from);
    entry->may_fail = unpack_number(from);
    entry->secret = unpack_number(from);
    entry->output_is_gone = unpack_number(from);
}

static void unpack_entry(struct journal *journal, const struct name *name,
                         struct script_entry *entry)
{
    struct unpacker from = {.rest = name->data};

    entry->at = name->at;
    entry->scope = unpack_number(&from);
    entry->state = (enum entry_state)unpack_upto(&from, ENTRY_COMMITTED);
    entry->owner = unpack_number(&from);
    entry->pid = unpack_number(&from);
    entry->run = unpack_number(&from);
    entry->attempts = unpack_number(&from);
    entry->command = (uint64_t)unpack_number(&from);
    entry->key = (uint64_t)unpack_number(&from);
    entry->doubt = unpack_number(&from);
    entry->once = unpack_number(&from);
    entry->undo_in_doubt = unpack_number(&from);
    entry->undo = unpack_span(&from);
    unpack_output(&from, &entry->output);
    unpack_details(&from, entry);
    if (from.damaged)
        journal_damaged(journal, "a scope of a script");
}

bool entry_find(struct journal *journal, struct script_entry *entry, struct arena *arena)
{
    SCOPED_BUFFER key = {0};
    struct name name;
    bool found = name_find(journal, NAME_SCRIPT_STEP, entry_key(&key, entry), &name, arena);

    if (found)
        unpack_entry(journal, &name, entry);
    return found;
}

static void read_page(struct entry_scan *scan)
{
    SCOPED_BUFFER prefix = {0}, last = {0};

    key_of(&prefix, scan->ref, ENTRY);
    if (scan->parent != ENTRY_ANY_PARENT)
        pack_number(&prefix, scan->parent);
    buffer_add(&last, scan->count > 0 ? scan->page[scan->count - 1].key : buffer_span(&prefix));
    if (!scan->keeps)
        arena_reset(&scan->arena);
    scan->next = 0;
    scan->count = name_read_page(scan->journal, NAME_SCRIPT_STEP, buffer_span(&prefix),
                                 buffer_span(&last), scan->page, &scan->arena);
}

bool entry_scan_next(struct entry_scan *scan, struct script_entry *entry)
{
    if (scan->next == 0 || scan->next == NAME_PAGE)
        read_page(scan);
    if (scan->next == scan->count)
        return false;
    const struct name *name = &scan->page[scan->next++];
    struct unpacker key = {.rest = name->key};

    *entry = (struct script_entry){.ref = unpack_number(&key)};
    key.rest = span_after(key.rest, 1);
    entry->parent = unpack_number(&key);
    entry->name = key.rest;
    unpack_entry(scan->journal, name, entry);
    return true;
}

void entry_scan_release(struct entry_scan *scan)
{
    arena_release(&scan->arena);
}

bool entry_has_children(struct journal *journal, const struct script_entry *entry)
{
    SCOPED_ENTRY_SCAN children = {journal, entry->ref, .parent = entry->scope};

    return entry_scan_next(&children, &(struct script_entry){0});
}

void entry_write(struct journal *journal, const struct script_entry *entry)
{
    struct buffer key = {0}, data = {0};

    entry_key(&key, entry);
    pack_number(&data, entry->scope);
    pack_number(&data, entry->state);
    pack_number(&data, entry->owner);
    pack_number(&data, entry->pid);
    pack_number(&data, entry->run);
    pack_number(&data, entry->attempts);
    pack_number(&data, (int64_t)entry->command);
    pack_number(&data, (int64_t)entry->key);
    pack_number(&data, entry->doubt);
    pack_number(&data, entry->once);
    pack_number(&data, entry->undo_in_doubt);
    pack_span(&data, entry->undo);
    pack_output(&data, &entry->output);
    pack_number(&data, (int64_t)entry->directory);
    pack_number(&data, entry->input.size);
    pack_span(&data, entry->input.digest);
    pack_number(&data, entry->input.to_end);
    pack_number(&data, entry->input.in_place);
    pack_number(&data, entry->appended_at + 1);
    pack_number(&data, entry->ruling);
    pack_span(&data, entry->failure);
    pack_number(&data, entry->interrupted);
    pack_number(&data, entry->may_fail);
    pack_number(&data, entry->secret);
    pack_number(&data, entry->output_is_gone);
    store(journal, &key, &data);
}

void entry_delete(struct journal *journal, const struct script_entry *entry)
{
    SCOPED_BUFFER key = {0};

    name_delete(journal, &(struct name){NAME_SCRIPT_STEP, .key = entry_key(&key, entry)});
}

/*
 * Deletes the record of an entry's doubt. It is deleted under the entry's parent too, since it
 * moves there if a person has said that the step happened.
 */
static void forget_doubt(struct journal *journal, struct script_entry *entry)
{
    struct undo_record record = {entry->ref, UNDO_DOUBT, .seq = entry->doubt};

    if (!entry->doubt)
        return;
    record_delete(journal, &record);
    record.parent = entry->parent;
    record_delete(journal, &record);
    entry->doubt = 0;
}

static int64_t add_record(struct journal *journal, struct script_state *state,
                          const struct script_entry *entry, struct span doubt)
{
    SCOPED_BUFFER how = {0};
    struct undo_record record = {.ref = entry->ref,
                                 .parent = doubt.size && !entry->undo_in_doubt ? UNDO_DOUBT
                                                                               : entry->parent,
                                 .seq = ++state->counter,
                                 .scope = entry->scope,
                                 .name = entry->name,
                                 .home = entry->parent,
                                 .doubt = doubt};

    if (entry->undo.size > 0 || doubt.size > 0) {
        script_undo_pack_head(&how, entry->key, &entry->output);
        buffer_add(&how, entry->undo);
    }
    record.how = buffer_span(&how);
    record_insert(journal, &record);
    return record.seq;
}

void entry_commit(struct journal *journal, struct script_state *state, struct script_entry *entry)
{
    forget_doubt(journal, entry);
    if (entry->undo.size > 0 || entry_has_children(journal, entry))
        add_record(journal, state, entry, (struct span){0});
    entry->state = ENTRY_COMMITTED;
    entry->undo = (struct span){0};
}

void entry_doubt(struct journal *journal, struct script_state *state, struct script_entry *entry,
                 struct span why)
{
    forget_doubt(journal, entry);
    entry->state = ENTRY_DOUBT;
    if (entry->undo.size == 0 && !entry->once)
        return;
    entry->doubt = add_record(journal, state, entry, why);
    entry_log(journal, entry, (struct event){EVENT_IN_DOUBT, .detail = why});
}

void entry_log(struct journal *journal, const struct script_entry *entry, struct event event)
{
    SCOPED_BUFFER events = {0};

    event.at = journal_time(journal);
    event.scope = entry->name;
    event_pack(&events, &event);
    log_add(journal, entry->ref, 1, buffer_span(&events));
}

static void pack_words(struct buffer *to, struct words words)
{
    pack_number(to, (int64_t)words.count);
    for (size_t i = 0; i < words.count; i++)
        pack_span(to, span_of(words.items[i]));
}

static struct words unpack_words(struct unpacker *from, struct arena *arena)
{
    struct words words = {0};

    for (size_t count = unpack_upto(from, from->rest.size); count > 0; count--)
        words_add(&words, arena_text(arena, unpack_span(from)), arena);
    return words;
}

void script_undo_pack_head(struct buffer *to, uint64_t step_key, const struct script_output *output)
{
    pack_number(to, (int64_t)step_key);
    pack_output(to, output);
}

struct span script_undo_pack(const struct script_undo *undoing, struct arena *arena)
{
    SCOPED_BUFFER bytes = {0};

    pack_span(&bytes, span_of(undoing->text));
    pack_span(&bytes, span_of(undoing->directory));
    pack_words(&bytes, undoing->command);
    pack_words(&bytes, undoing->variables);
    pack_number(&bytes, undoing->retry_delay);
    pack_number(&bytes, undoing->secret);
    pack_span(&bytes, span_of(undoing->unavailable_on));
    pack_span(&bytes, span_of(undoing->unknown_on));
    return arena_copy(arena, buffer_span(&bytes));
}

void script_undo_unpack(struct journal *journal, struct span how, struct script_undo *undoing,
                        struct arena *arena)
{
    struct unpacker from = {.rest = how};

    *undoing = (struct script_undo){.step_key = (uint64_t)unpack_number(&from)};
    unpack_output(&from, &undoing->output);
    if (from.rest.size > 0) {
        undoing->text = arena_text(arena, unpack_span(&from));
        undoing->directory = arena_text(arena, unpack_span(&from));
        undoing->command = unpack_words(&from, arena);
        undoing->variables = unpack_words(&from, arena);
        undoing->retry_delay = unpack_number(&from);
    }
    /* An undo of format 1 ends before these. */
    if (from.rest.size > 0) {
        undoing->secret = unpack_number(&from);
        undoing->unavailable_on = arena_text(arena, unpack_span(&from));
        undoing->unknown_on = arena_text(arena, unpack_span(&from));
    }
    if (from.damaged)
        journal_damaged(journal, "the undo of a script's scope");
}

bool output_body(struct journal *journal, const struct script_output *output, struct body *body,
                 struct arena *arena, struct error *error)
{
    const struct message *message =
        output->message ? messages_read(journal, output->message, 1, arena) : NULL;

    if (output->message && !message)
        journal_damaged(journal, "the recorded output of a scope");
    *body = message ? message->body : body_of(output->bytes);
    return journal_check(journal, error);
}
