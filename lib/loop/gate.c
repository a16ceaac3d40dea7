#include "loop/gate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/pack.h"
#include "journal/name.h"
#include "loop/loop.h"

/* Even a run without --wait or --follow waits this long for its rate to allow more. */
#define BRIEF_PAUSE (5 * SECOND)

enum { MOST_GONE_IN_TURN = 256 };

struct gate *gate_get(struct loop *loop, int64_t queue, const char *step)
{
    struct gate *gate = loop->gates;

    while (gate && (gate->queue != queue || strcmp(gate->step, step) != 0))
        gate = gate->next;
    if (gate)
        return gate;
    gate = memory_new(sizeof *gate);
    gate->queue = queue;
    gate->step = arena_printf(&gate->arena, "%s", step);
    gate->rate_key = arena_printf(&gate->arena, "rate%s%s", *step ? " " : "", step);
    gate->places_key = arena_printf(&gate->arena, "places %" PRId64 " %s", queue, step);
    gate->next = loop->gates;
    return loop->gates = gate;
}

int64_t gate_rate_room(struct gate *gate, struct consumer *consumer)
{
    struct journal *journal = consumer->loop->journal;
    int64_t next = NEVER;
    int64_t room = pace_room(journal, gate->queue, gate->rate_key, &gate->limits.rate, &next);

    if (room == 0) {
        consumer->due = MIN(consumer->due, next);
        consumer->paced |= next <= journal_time(journal) + BRIEF_PAUSE;
    }
    return room;
}

void gate_spend(struct gate *gate, struct journal *journal, int64_t count)
{
    pace_spend(journal, gate->queue, gate->rate_key, &gate->limits.rate, count);
}

static int64_t held_by_others(const struct gate *gate, struct loop *loop)
{
    struct name share = {NAME_PACE, .key = span_of(gate->places_key)};
    SCOPED_ARENA arena = {0};
    int64_t held = 0;

    while (name_next(loop->journal, &share, &arena)) {
        if (share.ref == owner_id(loop->journal))
            continue;
        enum owner_state state = reap_owner(&loop->reaper, loop->journal, share.ref);
        loop->dying |= state == OWNER_DYING;
        if (state == OWNER_REAPED)
            name_delete(loop->journal, &share);
        else
            held += unpack_number(&(struct unpacker){.rest = share.data});
    }
    return held;
}

int64_t gate_free_places(struct gate *gate, struct consumer *consumer)
{
    if (gate->limits.concurrency == 0)
        return INT64_MAX;
    gate->is_counted = true;
    int64_t places = gate->limits.concurrency - gate->held;
    if (places <= 0)
        return 0;
    places -= held_by_others(gate, consumer->loop);
    consumer->crowded |= places <= 0;
    return MAX(places, 0);
}

void gate_enter(struct gate *gate)
{
    if (gate)
        gate->held++;
}

void gate_leave(struct gate *gate)
{
    if (gate)
        gate->held--;
}

static void store_share(struct gate *gate, struct journal *journal)
{
    struct name share = {NAME_PACE, span_of(gate->places_key), .ref = owner_id(journal)};
    SCOPED_BUFFER data = {0};

    pack_number(&data, gate->held);
    share.data = buffer_span(&data);
    (gate->held > 0 ? name_put : name_delete)(journal, &share);
    gate->stored = gate->held;
}

void gates_store(struct loop *loop)
{
    for (struct gate *gate = loop->gates; gate; gate = gate->next)
        if (gate->held != gate->stored && (gate->is_counted || gate->stored > 0))
            store_share(gate, loop->journal);
}

void gates_release(struct loop *loop)
{
    for (struct gate *gate; (gate = loop->gates); free(gate)) {
        loop->gates = gate->next;
        arena_release(&gate->arena);
    }
}

/* What the keys of all the lines of a consumer's instances begin with. */
static const char *lines_prefix(const struct consumer *consumer, struct arena *arena)
{
    return arena_printf(arena, "line %" PRId64 " ", consumer->queue);
}

/*
 * Each entry in a line carries the gate's limits, since the run that later wakes the instance may
 * never have read the step. Versions of a flow with different limits get separate lines, so that
 * the strictest does not hold up the others.
 */
void gate_join_line(struct gate *gate, struct consumer *consumer, const struct work *instance)
{
    SCOPED_BUFFER key = {0}, data = {0};
    SCOPED_ARENA arena = {0};

    pack_number(&data, gate->queue);
    pack_span(&data, span_of(gate->step));
    pack_number(&data, gate->limits.rate.count);
    pack_number(&data, gate->limits.rate.period);
    pack_number(&data, gate->limits.concurrency);
    buffer_add_text(&key, lines_prefix(consumer, &arena));
    buffer_add(&key, buffer_span(&data));
    name_put(consumer->loop->journal,
             &(struct name){NAME_PACE, buffer_span(&key), work_rank(instance), instance->ref,
                            .data = buffer_span(&data)});
    consumer->has_lines = true;
}

/* Moves `entry` to the head of the consumer's next line. Zero it before the first call. */
static bool next_line(struct consumer *consumer, struct name *entry, struct arena *arena)
{
    struct span prefix = span_of(lines_prefix(consumer, arena));

    if (entry->key.size == 0)
        *entry = (struct name){NAME_PACE, .key = prefix};
    return name_next_key(consumer->loop->journal, entry, arena) && span_starts(entry->key, prefix);
}

bool gate_has_lines(struct consumer *consumer)
{
    SCOPED_ARENA arena = {0};

    return next_line(consumer, &(struct name){0}, &arena);
}

static struct gate *gate_of_entry(struct loop *loop, const struct name *entry, struct arena *arena)
{
    struct unpacker from = {.rest = entry->data};
    int64_t queue = unpack_number(&from);
    struct gate *gate = gate_get(loop, queue, arena_text(arena, unpack_span(&from)));

    gate->limits.rate.count = unpack_number(&from);
    gate->limits.rate.period = unpack_number(&from);
    gate->limits.concurrency = unpack_number(&from);
    if (from.damaged)
        journal_damaged(loop->journal, "the line of a step");
    return gate;
}

/* False if the instance has moved since it joined the line, as after a time-out. */
static bool still_waits(struct journal *journal, const struct name *entry)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    return work_find(journal, entry->seq, &work, &arena) && work.since == entry->at &&
           (work.status == WORK_WAITING || work.status == WORK_RETRYING);
}

/*
 * Wakes instances from the head of one line. A woken instance may not use the room, so the next
 * turn looks at the line again. Entries whose instance no longer waits are removed first, even if
 * there is no room. Otherwise a run would wait for room that no instance wants.
 */
static void call_line(struct consumer *consumer, struct name entry, int64_t most,
                      struct arena *arena)
{
    struct loop *loop = consumer->loop;
    struct gate *gate = gate_of_entry(loop, &entry, arena);
    int64_t room = 1;

    if (still_waits(loop->journal, &entry)) {
        int64_t places = gate_free_places(gate, consumer), starts = gate_rate_room(gate, consumer);
        room = MIN(MIN(places, starts), most);
    }
    for (int gone = 0; room > 0 && gone < MOST_GONE_IN_TURN;) {
        bool waits = still_waits(loop->journal, &entry);
        if (waits && gone > 0)
            break;
        room -= waits;
        gone += !waits;
        name_delete(loop->journal, &entry);
        work_wake(loop->journal, entry.seq);
        loop->is_held_up = true;
        if (!name_next(loop->journal, &entry, arena))
            break;
    }
}

void gate_call_lines(struct consumer *consumer, int64_t most)
{
    SCOPED_ARENA arena = {0};

    consumer->has_lines = false;
    for (struct name entry = {0}; next_line(consumer, &entry, &arena);) {
        consumer->has_lines = true;
        call_line(consumer, entry, most, &arena);
    }
}
