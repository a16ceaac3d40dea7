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
                         const struct tally *tally, struct census *census)
{
    struct work sample = {.ref = ref_make(queue, 1), .status = status, .flags = WORK_INSTANCE};
    int64_t messages = tally->messages[status];
    int64_t ripe = status == WORK_WAITING && messages > 0 ? tally_ripe(journal, queue) : 0;

    census->instances[state_of_instance(journal, &sample)] += tally->instances[status];
    census->messages[stage_of(queue, status)] += messages - ripe;
    census->messages[STAGE_READY] += ripe;
    if (!work_has_ended(status))
        note_age(census, tally_oldest(journal, queue, status));
}

struct census census_take(struct journal *journal, int64_t queue)
{
    struct census census = {0};

    journal_begin_reading(journal);
    struct tally tally = tally_work(journal, queue);
    for (enum work_status status = 0; status <= WORK_TERMINATED; status++) {
        if (tally.instances[status] == 0 && tally.messages[status] == 0)
            continue;
        if (stage_of(queue, status) == STAGE_LEASED)
            count_claimed(journal, queue, status, &census);
        else
            count_status(journal, queue, status, &tally, &census);
    }
    journal_end_reading(journal);
    return census;
}
