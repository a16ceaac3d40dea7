/* The retention of a box, and the automatic purge that keeps to it. */
#include "journal/purge.h"

#include "base/pack.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "journal/owner.h"
#include "journal/scrub.h"

#include <inttypes.h>
#include <stdlib.h>

#define RETENTION_KEY SPAN("retention")

struct retention retention_get(struct journal *journal)
{
    struct retention retention = USUAL_RETENTION;
    SCOPED_ARENA arena = {0};
    struct name name;

    if (name_find(journal, NAME_SETTING, RETENTION_KEY, &name, &arena)) {
        struct unpacker from = {.rest = name.data};
        retention.bodies = unpack_number(&from);
        retention.trail = unpack_number(&from);
        if (from.damaged)
            journal_damaged(journal, "the retention");
    }
    return retention;
}

void retention_set(struct journal *journal, struct retention retention)
{
    SCOPED_BUFFER data = {0};

    pack_number(&data, retention.bodies);
    pack_number(&data, retention.trail);
    name_put(journal, &(struct name){NAME_SETTING, RETENTION_KEY, .data = buffer_span(&data)});
}

const char *retention_period(int64_t duration, struct arena *arena)
{
    static const struct {
        int64_t length;
        const char *name;
    } units[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "m"}, {SECOND, "s"}, {1, "ms"}};
    size_t i = 0;

    if (duration == NEVER)
        return "forever";
    while (duration % units[i].length != 0)
        i++;
    return arena_printf(arena, "%" PRId64 "%s", duration / units[i].length, units[i].name);
}

struct purge retention_purge(struct journal *journal, struct retention retention)
{
    int64_t now = clock_now();

    return (struct purge){journal, now - retention.bodies,
                          .trail = now - MAX(retention.trail, retention.bodies)};
}

enum { BETWEEN_STEPS = 3 * PURGE_STEP, ROUNDS_IN_RETENTION = 16 };

#define ROUND_KEY SPAN("round")
#define MOST_DRIFT HOUR
#define LONGEST_SILENCE (14 * DAY)
#define PROBATION (7 * DAY) /* time enough for someone to set the clock right */

struct purge_round {
    int64_t cursor; /* 0 between rounds */
    int64_t due;
    bool wary; /* the clock has jumped, and nothing is purged until `due` */
    /* The last step's time by both clocks, and where the steady one was read; or 0. */
    int64_t time, steady, realm;
};

static struct purge_round read_round(struct journal *journal)
{
    SCOPED_ARENA arena = {0};
    struct purge_round round;
    struct name name;

    name_find(journal, NAME_UPKEEP, ROUND_KEY, &name, &arena);
    struct unpacker from = {.rest = name.data};
    round.cursor = unpack_number(&from);
    round.due = unpack_number(&from);
    round.wary = unpack_number(&from);
    round.time = unpack_number(&from);
    round.steady = unpack_number(&from);
    round.realm = unpack_number(&from);
    return round;
}

static void write_round(struct journal *journal, const struct purge_round *round)
{
    const int64_t numbers[] = {round->cursor, round->due,     round->wary,
                               clock_now(),   clock_steady(), (int64_t)owner_realm()};
    SCOPED_BUFFER data = {0};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        pack_number(&data, numbers[i]);
    name_put(journal, &(struct name){NAME_UPKEEP, ROUND_KEY, .data = buffer_span(&data)});
}

/*
 * Whether the clock has jumped since the last step. Within one boot, the steady clock shows that.
 * After a reboot, only the length of the gap tells a jump from a time in which nothing ran. So a
 * long gap counts as a jump, which at worst delays purging by one PROBATION.
 */
static bool has_jumped(const struct purge_round *round)
{
    int64_t passed = clock_now() - round->time;

    if (round->time == 0)
        return false;
    if (round->realm == (int64_t)owner_realm() &&
        llabs(passed - (clock_steady() - round->steady)) > MOST_DRIFT)
        return true;
    return passed < -MOST_DRIFT || (passed > LONGEST_SILENCE && !round->wary);
}

static bool is_believed(const struct purge_round *round)
{
    return !has_jumped(round) && !(round->wary && clock_now() < round->due);
}

bool purge_believes_clock(struct journal *journal)
{
    struct purge_round round = read_round(journal);

    return is_believed(&round);
}

void auto_purge_renew(struct journal *journal, bool vouch)
{
    if (clock_shift() == 0 && (vouch || purge_believes_clock(journal)))
        write_round(journal, &(struct purge_round){0});
}

static bool is_due(const struct purge_round *round)
{
    return clock_now() >= round->due || clock_now() < round->time - MOST_DRIFT;
}

/* In a transaction. True if that was the end of the round. */
static bool step(struct journal *journal, struct purge_round *round, struct purge *purge)
{
    struct retention retention = retention_get(journal);
    int64_t end = clock_steady() + PURGE_STEP;
    SCOPED_ARENA arena = {0};
    struct chunk chunk;

    *purge = retention_purge(journal, retention);
    purge->cursor = round->cursor;
    do {
        arena_reset(&arena);
        if (purge_next(purge, &chunk, &arena))
            purge_chunk(purge, &chunk, PURGE_ALL);
    } while (!purge->ended && clock_steady() < end);
    *round = (struct purge_round){.cursor = purge->ended ? 0 : purge->cursor};
    if (purge->ended)
        round->due = clock_now() + MAX(MIN(retention.bodies / ROUNDS_IN_RETENTION, DAY), SECOND);
    return purge->ended;
}

static void take_turn(struct auto_purge *auto_purge, struct journal *journal,
                      struct purge_round *round)
{
    struct purge purge = {0};
    struct error error;

    journal_begin(journal);
    *round = read_round(journal); /* another process may have been first */
    if (is_due(round)) {
        if (has_jumped(round))
            *round = (struct purge_round){.due = clock_now() + PROBATION, .wary = true};
        else
            auto_purge->shrinking = step(journal, round, &purge);
        write_round(journal, round);
    }
    if (!journal_commit(journal, &error))
        return;
    auto_purge->has_purged |=
        purge.totals.bodies + purge.totals.messages + purge.totals.instances > 0;
    if (auto_purge->shrinking)
        purge_sources(&purge);
    else if (purge.totals.bodies > 0)
        blobs_remove_unused(journal);
}

bool purge_free_space(struct journal *journal)
{
    return blobs_remove_unused(journal) || scrub_next(journal) || db_shrink(journal->db);
}

void journal_overwrite_deleted(struct journal *journal)
{
    if (!db_is_shared(journal->db))
        db_only(db_query(journal->db, "PRAGMA secure_delete = ON", NO_ARGUMENTS));
}

void journal_empty_log(struct journal *journal)
{
    db_empty_log(journal->db);
}

void journal_empty_log_later(struct journal *journal)
{
    journal->has_dropped_secret = true;
}

void auto_purge_step(struct auto_purge *auto_purge, struct journal *journal)
{
    if (clock_shift() != 0)
        *auto_purge = (struct auto_purge){NEVER, .wake = NEVER};
    if (clock_steady() < auto_purge->look)
        return;
    struct purge_round round = read_round(journal);
    struct error error;

    if (!auto_purge->shrinking && is_due(&round)) {
        journal_work_alone(journal);
        take_turn(auto_purge, journal, &round);
    }
    if (auto_purge->shrinking)
        auto_purge->shrinking = purge_free_space(journal);
    if (auto_purge->has_purged && !auto_purge->shrinking && !round.cursor) {
        journal_empty_log(journal);
        auto_purge->has_purged = false;
    }
    auto_purge->busy = (auto_purge->shrinking || round.cursor) && journal_check(journal, &error);
    auto_purge->look = clock_steady() + (auto_purge->busy ? BETWEEN_STEPS : SECOND);
    auto_purge->wake = auto_purge->look + (auto_purge->busy ? 0 : MAX(round.due - clock_now(), 0));
}
