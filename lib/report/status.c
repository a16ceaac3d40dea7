#include "report/status.h"

#include "base/clock.h"
#include "publish/settings.h"
#include "repair/finding.h"

enum tone state_tone(enum instance_state state)
{
    static const enum tone tones[STATES] = {TONE_PLAIN, TONE_PLAIN,   TONE_BAD,    TONE_BAD,
                                            TONE_GOOD,  TONE_WARNING, TONE_WARNING};

    return tones[state];
}

bool state_parse(const char *name, enum instance_state *state, struct error *error)
{
    for (*state = 0; *state < STATES; ++*state)
        if (strcmp(name, state_name(*state)) == 0)
            return true;
    return error_set(error, STATUS_USAGE,
                     "--state: '%s' is not running, waiting, interrupted, suspended, completed, "
                     "compensated or terminated",
                     name);
}

struct phrase {
    const char *word;
    const char *meaning;
};

static struct phrase phrase_of_delivery(struct journal *journal, const struct work *work)
{
    static const struct phrase phrases[WORK_STATUSES] = {
        [WORK_READY] = {"ready", NULL},
        [WORK_RETRYING] = {"retrying", NULL},
        [WORK_WAITING] = {"delayed", NULL},
        [WORK_RUNNING] = {"running", "an attempt is under way"},
        [WORK_LEASED] = {"leased", "it was written to a pipe, and is not yet acknowledged"},
        [WORK_BLOCKED] = {"blocked", "an earlier message with its key must go first"},
        [WORK_PARKED] = {"parked", "no instance has asked for this reply yet"},
        [WORK_MAILED] = {"claimed", "an instance will read this reply when it next runs"},
        [WORK_STALLED] = {"stalled", NULL},
        [WORK_GATHERED] = {"gathered", NULL},
    };

    if (finding_is_abandoned(journal, work))
        return (struct phrase){"ready", "the process that was handling it has ended"};
    if (ref_queue(work->ref) == QUEUE_UNROUTED)
        return (struct phrase){"unrouted", "no subscription matches it"};
    if (work->status == WORK_WAITING && work->due <= clock_now())
        return phrases[WORK_READY];
    return phrases[work->status].word ? phrases[work->status] : (struct phrase){"suspended", NULL};
}

const char *status_word(struct journal *journal, const struct work *work)
{
    return work->flags & WORK_INSTANCE ? state_name(state_of_instance(journal, work))
                                       : phrase_of_delivery(journal, work).word;
}

static void add_batch(struct journal *journal, const struct work *member, struct buffer *to)
{
    SCOPED_ARENA arena = {0};
    struct work batch;

    if (work_find(journal, ref_make(ref_queue(member->ref), member->due), &batch, &arena) &&
        work_is_stuck(batch.status))
        buffer_printf(to, "; its batch, %lld, is %s; poison-check%s shows how to repair it",
                      (long long)member->due, status_word(journal, &batch),
                      journal_box_option(journal));
    else
        buffer_printf(to, "; it will be delivered as part of batch %lld", (long long)member->due);
}

/* False if neither the port's --at nor its --window holds this due work back. */
static bool add_calendar(struct journal *journal, const struct queue *queue,
                         const struct work *work, struct buffer *to)
{
    int64_t now = clock_now(), since = MAX(work->since, work->due);
    SCOPED_ARENA arena = {0};
    struct settings settings;
    struct chunk chunk;

    queue_settings(queue, &settings, &arena);
    /* A message that the port adopted counts from when it was stored. */
    if (work->status == WORK_READY && ref_message(work->ref) < queue->start &&
        work->attempts == 0 && chunk_find(journal, ref_message(work->ref), &chunk, &arena))
        since = chunk.at;
    struct port cut = {.at = work->flags & WORK_BATCH ? NULL : settings.port.at};
    int64_t cut_off = cut.at ? MAX(port_first_chance(&cut, since), now) : now;
    int64_t chance = port_first_chance(&(struct port){.window = settings.port.window}, cut_off);
    if (chance <= now)
        return false;
    buffer_printf(to, "; it waits for the %s of %s", chance > cut_off ? "hours" : "cut-off",
                  queue->name);
    if (chance != NEVER) {
        buffer_add_text(to, ", until ");
        clock_add_instant(to, chance);
    }
    return true;
}

static void add_outlook(struct journal *journal, const struct queue *queue, const struct work *work,
                        struct buffer *to)
{
    static const char *const tools[] = {"mbox-sub", "mbox-send", "scope-run", "scope-run"};
    bool timed = work->status == WORK_RETRYING || work->status == WORK_WAITING;
    struct output_table_cell due = cell_age(work->due);

    if (work_is_pending(work->status) && work_expiry(journal, work) <= clock_now()) {
        buffer_add_text(to, "; it has expired, which the next run will record");
    } else if (work_is_stuck(work->status) || work_has_ended(work->status)) {
        buffer_printf(to, "; poison-check%s shows how to repair it", journal_box_option(journal));
    } else if (work->status == WORK_GATHERED) {
        add_batch(journal, work, to);
    } else if (queue->paused) {
        buffer_printf(to, "; %s is paused", queue->name);
    } else if (timed && work->due > clock_now()) {
        if (work->due != NEVER)
            buffer_add_text(to, work->status == WORK_RETRYING ? "; next try " : "; due ");
        cell_add(to, &due);
    } else if (work_is_pending(work->status) && !(work->flags & WORK_INSTANCE) &&
               queue_is_full(journal, queue)) {
        buffer_printf(to, "; it waits because %s has reached its --max-instances", queue->name);
    } else if (queue->outage.since) {
        buffer_printf(to, "; the destination of %s is unavailable", queue->name);
    } else if (timed || work->status == WORK_READY || finding_is_abandoned(journal, work)) {
        if (!add_calendar(journal, queue, work, to))
            buffer_printf(to, "; it continues when %s next runs", tools[queue->kind]);
    }
}

void status_describe(struct journal *journal, const struct queue *queue, const struct work *work,
                     struct buffer *to)
{
    struct span meaning =
        span_of(work->flags & WORK_INSTANCE ? NULL : phrase_of_delivery(journal, work).meaning);

    if (meaning.size == 0 && work->status != WORK_READY && work->status != WORK_RUNNING)
        meaning = work->reason;
    buffer_add_text(to, status_word(journal, work));
    if (meaning.size > 0)
        buffer_printf(to, ": %.*s", SPAN_ARGS(meaning));
    add_outlook(journal, queue, work, to);
}

const char *queue_status(struct journal *journal, const struct queue *queue)
{
    return queue->paused                   ? "paused"
           : queue->outage.since           ? "unavailable"
           : queue_is_full(journal, queue) ? "full"
                                           : NULL;
}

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
    case WORK_GATHERED:
        return STAGE_DELAYED;
    case WORK_PARKED:
        return queue == QUEUE_UNROUTED ? STAGE_READY : STAGE_DELAYED;
    case WORK_SUSPENDED:
        return STAGE_SUSPENDED;
    default:
        return STAGE_READY;
    }
}

static void note_age(struct queue_counts *counts, int64_t since)
{
    if (since && (!counts->oldest || since < counts->oldest))
        counts->oldest = since;
}

/* Work that is recorded as in flight may have lost its owner. Only the owner's token tells. */
static void count_claimed(struct journal *journal, int64_t queue, enum work_status status,
                          struct queue_counts *counts)
{
    SCOPED_ARENA arena = {0};
    struct work work = {0};

    for (; work_next_with(journal, queue, status, &work, &arena); arena_reset(&arena)) {
        if (work.flags & WORK_INSTANCE)
            counts->instances[state_of_instance(journal, &work)]++;
        else
            counts->messages[finding_is_abandoned(journal, &work) ? STAGE_READY : STAGE_LEASED] +=
                work.n;
        note_age(counts, work.since);
    }
}

static void count_status(struct journal *journal, int64_t queue, enum work_status status,
                         const struct tally *tally, struct queue_counts *counts)
{
    struct work sample = {.ref = ref_make(queue, 1), .status = status, .flags = WORK_INSTANCE};
    int64_t messages = tally->messages[status];
    int64_t ripe = status == WORK_WAITING && messages > 0 ? tally_ripe(journal, queue) : 0;

    counts->instances[state_of_instance(journal, &sample)] += tally->instances[status];
    counts->messages[stage_of(queue, status)] += messages - ripe;
    counts->messages[STAGE_READY] += ripe;
    if (!work_has_ended(status))
        note_age(counts, tally_oldest(journal, queue, status));
}

struct queue_counts queue_counts_of(struct journal *journal, int64_t queue)
{
    struct queue_counts counts = {0};

    journal_begin_reading(journal);
    struct tally tally = tally_work(journal, queue);
    for (enum work_status status = 0; status < WORK_STATUSES; status++) {
        if (tally.instances[status] == 0 && tally.messages[status] == 0)
            continue;
        if (stage_of(queue, status) == STAGE_LEASED)
            count_claimed(journal, queue, status, &counts);
        else
            count_status(journal, queue, status, &tally, &counts);
    }
    journal_end_reading(journal);
    return counts;
}

struct overview overview_of(const struct queue_counts *counts)
{
    struct overview all = {0};
    int64_t *const by_stage[STAGES] = {&all.ready, &all.active, &all.waiting, &all.waiting,
                                       &all.stuck};
    int64_t *const by_state[STATE_COMPLETED] = {&all.active, &all.waiting, &all.stuck, &all.stuck};

    for (enum stage stage = 0; stage < STAGES; stage++)
        *by_stage[stage] += counts->messages[stage];
    for (enum instance_state state = 0; state < STATE_COMPLETED; state++)
        *by_state[state] += counts->instances[state];
    return all;
}

struct overview overview_of_work(struct journal *journal, const struct work *work)
{
    bool is_ripe = work->status == WORK_WAITING && work->due <= clock_now();
    struct queue_counts counts = {0};

    if (work->flags & WORK_INSTANCE)
        counts.instances[state_of_instance(journal, work)] = 1;
    else if (is_ripe || finding_is_abandoned(journal, work))
        counts.messages[STAGE_READY] = work->n;
    else
        counts.messages[stage_of(ref_queue(work->ref), work->status)] = work->n;
    return overview_of(&counts);
}

void overview_add(struct overview *sum, struct overview more)
{
    sum->ready += more.ready;
    sum->active += more.active;
    sum->waiting += more.waiting;
    sum->stuck += more.stuck;
}
