#include "report/census.h"

#include "journal/tally.h"
#include "repair/finding.h"

const char *stage_name(enum stage stage)
{
    static const char *const names[STAGES] = {"ready", "leased", "retrying", "delayed",
                                              "suspended"};

    return names[stage];
}

static enum stage stage_of(int64_t queue, enum work_status status)
{
    switch (status) {
    case WORK_RUNNING:
    case WORK_LEASED:
        return STAGE_LEASED;
    case WORK_RETRYING:
        return STAGE_RETRYING;
    case WORK_WAITING:
        return STAGE_DELAYED;
    case WORK_PARKED:
        return queue == QUEUE_UNROUTED ? STAGE_READY : STAGE_DELAYED;
    case WORK_SUSPENDED:
        return STAGE_SUSPENDED;
    default:
        return STAGE_READY;
    }
}

static void note_age(struct census *census, int64_t since)
{
    if (since && (!census->oldest || since < census->oldest))
        census->oldest = since;
}

/* Only its owner's token tells whether work that is in flight still is. */
static void count_claimed(struct journal *journal, int64_t queue, enum work_status status,
                          struct census *census)
{
    struct arena arena = {0};
    struct work work = {0};

    for (; work_next_with(journal, queue, status, &work, &arena); arena_reset(&arena)) {
        if (work.flags & WORK_INSTANCE)
            census->instances[state_of_instance(journal, &work)]++;
        else
            census->messages[finding_is_abandoned(journal, &work) ? STAGE_READY : STAGE_LEASED] +=
                work.n;
        note_age(census, work.since);
    }
    arena_release(&arena);
}

static void count_status(struct journal *journal, int64_t queue, enum work_status status,
                         int64_t most, struct census *census)
{
    struct tally tally = tally_work(journal, queue, status, most);
    struct work sample = {.ref = ref_make(queue, 1), .status = status, .flags = WORK_INSTANCE};
    enum state state = state_of_instance(journal, &sample);
    enum stage stage = stage_of(queue, status);
    int64_t ripe = status == WORK_WAITING ? tally.due : 0;

    census->instances[state] += tally.instances;
    census->messages[stage] += tally.messages - ripe;
    census->messages[STAGE_READY] += ripe;
    census->instances_cut[state] |= tally.rows == most && tally.instances > 0;
    census->messages_cut[ripe == tally.messages && ripe ? STAGE_READY : stage] |=
        tally.rows == most && tally.messages > 0;
    if (!work_has_ended(status))
        note_age(census, tally.oldest);
}

struct census census_take(struct journal *journal, int64_t queue, int64_t most)
{
    struct census census = {0};

    journal_begin_reading(journal);
    for (enum work_status status = 0; status <= WORK_TERMINATED; status++) {
        if (stage_of(queue, status) == STAGE_LEASED)
            count_claimed(journal, queue, status, &census);
        else
            count_status(journal, queue, status, most, &census);
    }
    journal_end_reading(journal);
    return census;
}
