#include "repair/finding.h"

#include <inttypes.h>

#include "flow/run/control.h"
#include "journal/job.h"
#include "journal/mail.h"
#include "journal/name.h"
#include "journal/owner.h"
#include "publish/settings.h"
#include "script/script.h"
#include "undo/halt.h"

const struct instance_type *instance_type_of(int64_t ref)
{
    return ref_queue(ref) == QUEUE_SCRIPTS ? &script_instance_type : &flow_instance_type;
}

bool doubt_surrounds(const struct work *delivery)
{
    bool prepared = delivery->state.size > 0 && ref_queue(delivery->ref) >= QUEUE_FIRST_DECLARED &&
                    !(delivery->flags & (WORK_REPLY | WORK_UNMATCHED));

    return prepared || delivery->status == WORK_RUNNING ||
           (delivery->flags & (WORK_DOUBT | WORK_ORPHANED));
}

bool doubt_find_stop(struct journal *journal, const struct work *work, struct undo_record *record,
                     struct arena *arena)
{
    if ((work->status != WORK_SUSPENDED && work->status != WORK_INTERRUPTED) ||
        (work->flags & WORK_SPENT))
        return false;
    for (record->seq = INT64_MAX; doubt_next(journal, work->ref, record, arena);)
        if (instance_type_of(work->ref)->has_stopped_at(journal, work, record))
            return true;
    return false;
}

enum { LAPSES_THAT_MATTER = 2, BACKLOG_SAMPLE = 16 };

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[FINDING_KINDS] = {
        "delivery", "input",    "instance",    "in-doubt", "interrupted", "stalled",
        "unrouted", "orphaned", "lease",       "reply",    "backlog",     "silence",
        "hung",     "outage",   "failed-step", "overdue",  "paused"};

    return names[kind];
}

struct span finding_command(const struct finding *finding)
{
    const struct instance_type *type = instance_type_of(finding->work.ref);
    bool stopped = finding->kind == FINDING_INTERRUPTED || finding->kind == FINDING_INSTANCE;

    return stopped && type->command ? type->command(&finding->work) : (struct span){0};
}

bool finding_is_abandoned(struct journal *journal, const struct work *work)
{
    return (work->status == WORK_RUNNING ||
            (work->status == WORK_LEASED && work->due <= clock_now())) &&
           !owner_lives(journal, work->owner);
}

static bool conclude(struct finding *finding, enum finding_kind kind, struct span reason)
{
    finding->kind = kind;
    finding->reason = reason.size > 0 ? reason : SPAN("no reason was given");
    return true;
}

static bool has_lasted(const struct finding *finding, int64_t duration)
{
    return duration == 0 || clock_now() - finding->since >= duration;
}

/*
 * The step in doubt at which an instance has stopped is part of the instance's finding, and not a
 * finding of its own.
 */
static bool of_instance(struct journal *journal, struct finding *finding, enum finding_kind kind,
                        struct arena *arena)
{
    const struct work *work = &finding->work;
    struct undo_record record;

    conclude(finding, kind, work->reason);
    if (undo_next_in_doubt(journal, work->ref - 1) != work->ref)
        return true;
    finding->doubts = DOUBTS_BEHIND;
    if (!doubt_find_stop(journal, work, &record, arena))
        return true;
    finding->doubts = DOUBTS_HERE;
    finding->step = record.seq;
    if (work->cause != CAUSE_IN_DOUBT)
        finding->reason = span_of(arena_printf(arena, "%.*s; step '%.*s' is in doubt",
                                               SPAN_ARGS(finding->reason), SPAN_ARGS(record.name)));
    return true;
}

static bool of_lease(struct journal *journal, struct finding *finding, int64_t grace,
                     struct arena *arena)
{
    const struct work *work = &finding->work;
    int64_t lapses = work->outage_tries + finding_is_abandoned(journal, work);

    /* `outage_tries` also counts the probes of an unavailable destination. */
    if ((work->flags & (WORK_INSTANCE | WORK_ORPHANED)) || work->cause == CAUSE_UNAVAILABLE ||
        lapses < LAPSES_THAT_MATTER)
        return false;
    finding->since = work->outage_since;
    return has_lasted(finding, grace) &&
           conclude(finding, FINDING_LEASE,
                    span_of(arena_printf(arena,
                                         "its lease has lapsed %" PRId64
                                         " times: it goes down a pipe, and nothing settles it",
                                         lapses)));
}

static bool of_parked(struct chunk_cache *chunk_cache, struct finding *finding, int64_t grace,
                      struct arena *arena)
{
    bool unrouted = finding->queue->id == QUEUE_UNROUTED;

    if (!unrouted)
        finding->since = MAX(finding->since, finding->work.arrived);
    if (!has_lasted(finding, grace))
        return false;
    const struct message *message = chunk_cache_get(chunk_cache, ref_message(finding->work.ref));
    return conclude(finding, unrouted ? FINDING_UNROUTED : FINDING_REPLY,
                    span_of(arena_printf(arena, "%s (type %.*s)",
                                         unrouted ? "unrouted: no subscription matches"
                                                  : "no instance has claimed this reply",
                                         SPAN_ARGS(message ? message->type : SPAN("?")))));
}

static bool of_running(struct journal *journal, struct finding *finding, int64_t grace)
{
    if (!finding_is_abandoned(journal, &finding->work))
        return false;
    if (!instance_type_of(finding->work.ref)->message_driven)
        return conclude(finding, FINDING_INTERRUPTED, SPAN("the process that ran it is gone"));
    return has_lasted(finding, grace) &&
           conclude(finding, FINDING_ORPHANED,
                    SPAN("orphaned: the process that ran it is gone, and none has taken over"));
}

bool finding_of_work(struct chunk_cache *chunk_cache, struct finding *finding, int64_t grace,
                     struct arena *arena)
{
    const struct work *work = &finding->work;

    finding->since = work->since;
    switch (work->status) {
    case WORK_SUSPENDED:
        if (work->flags & WORK_INSTANCE)
            return of_instance(chunk_cache->journal, finding, FINDING_INSTANCE, arena);
        return conclude(finding,
                        finding->queue->id == QUEUE_REFUSED ? FINDING_INPUT : FINDING_DELIVERY,
                        work->reason);
    case WORK_STALLED:
        return conclude(finding, FINDING_STALLED, work->reason);
    case WORK_INTERRUPTED:
        return of_instance(chunk_cache->journal, finding, FINDING_INTERRUPTED, arena);
    case WORK_PARKED:
        return of_parked(chunk_cache, finding, grace, arena);
    case WORK_RUNNING:
        return of_running(chunk_cache->journal, finding, grace);
    case WORK_READY:
    case WORK_LEASED:
        return of_lease(chunk_cache->journal, finding, grace, arena);
    default:
        return false;
    }
}

void finding_of_doubt(struct journal *journal, struct finding *finding,
                      const struct undo_record *record, struct arena *arena)
{
    int64_t since = log_last_time(journal, finding->work.ref, EVENT_IN_DOUBT);

    finding->since = since ? since : finding->work.since;
    finding->step = record->seq;
    conclude(finding, FINDING_DOUBT,
             span_of(arena_printf(arena, "step '%.*s' is in doubt: %.*s", SPAN_ARGS(record->name),
                                  SPAN_ARGS(record->doubt))));
}

/* Returns the time since which this work could have been done. */
static int64_t due_since(struct journal *journal, const struct work *work, struct arena *arena)
{
    struct mail mail = {.instance = work->ref};

    if (work->status == WORK_RETRYING && work->outage_since)
        return work->outage_since;
    if ((work->flags & WORK_INSTANCE) && work->status == WORK_READY &&
        mail_next(journal, &mail, arena))
        return MAX(work->since, mail.at);
    return MAX(work->since, work->due);
}

static struct span describe_age(const char *text, int64_t age, const char *cause,
                                struct arena *arena)
{
    struct buffer reason = {0};

    buffer_add_text(&reason, text);
    clock_add_duration(&reason, age);
    buffer_add_text(&reason, cause);
    return arena_keep(&reason, arena);
}

/* The oldest work comes first, so a few rows are enough, however long the backlog is. */
bool finding_of_backlog(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena)
{
    static const enum work_status statuses[] = {WORK_READY, WORK_RETRYING, WORK_WAITING};
    const struct queue *queue = finding->queue;
    struct settings settings;

    queue_settings(queue, &settings, arena);
    finding->work = (struct work){.n = 1};
    finding->since = NEVER;
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        struct work work = {0};
        for (int left = BACKLOG_SAMPLE;
             left > 0 && work_next_with(journal, queue->id, statuses[i], &work, arena); left--) {
            /* Ready work is ordered separately for each priority, so each is sampled. */
            bool skips = left == 1 && statuses[i] == WORK_READY;
            int64_t since = port_first_chance(&settings.port, due_since(journal, &work, arena));
            finding->since = MIN(finding->since, since);
            left += skips ? BACKLOG_SAMPLE : 0;
            work.ref = skips ? INT64_MAX : work.ref;
        }
    }
    finding->is_full = queue_is_full(journal, queue);
    const char *cause = queue->paused            ? "; it is paused"
                        : queue->outage.since    ? "; its destination is unavailable"
                        : finding->is_full       ? "; it has its --max-instances"
                        : settings.throttle.rate ? "; it has a --rate"
                                                 : "";
    return finding->since <= clock_now() - age &&
           conclude(finding, FINDING_BACKLOG,
                    describe_age("backlog: work has been due for over ", age, cause, arena));
}

bool finding_of_hang(struct journal *journal, struct finding *finding, int64_t age,
                     struct arena *arena)
{
    finding->since = finding->work.since;
    return finding->work.status == WORK_RUNNING && has_lasted(finding, age) &&
           owner_lives(journal, finding->work.owner) &&
           conclude(finding, FINDING_HUNG,
                    describe_age("hung: it has been running for over ", age, "", arena));
}

bool finding_of_pause(struct journal *journal, struct finding *finding,
                      const struct pause_note *note, int64_t age, struct arena *arena)
{
    struct work *work = &finding->work;

    /* An instance that is stuck is listed as stuck, and not also as paused. */
    if (work_has_ended(work->status) || work_is_stuck(work->status) ||
        !halt_is_asked(journal, work))
        return false;
    *work = (struct work){work->ref, 1, work->status, .flags = WORK_INSTANCE};
    finding->since = note->at;
    finding->purpose = note->purpose;
    if (note->purpose == PAUSE_TO_STAY)
        return has_lasted(finding, age) &&
               conclude(finding, FINDING_PAUSED,
                        describe_age("a person paused it over ", age, " ago", arena));
    return !owner_lives(journal, note->owner) &&
           conclude(finding, FINDING_PAUSED,
                    note->purpose == PAUSE_TO_TERMINATE
                        ? SPAN("mbox-ctl terminate paused it, and did not finish")
                        : SPAN("compensate paused it, and did not finish"));
}

/* An instance's row only says which step it will retry, so the cause is read from its trail. */
static struct span cause_of_outage(struct journal *journal, const struct work *work,
                                   struct arena *arena)
{
    SCOPED_ARENA entries = {0};
    SCOPED_BUFFER cause = {0};
    struct event event;

    if (!(work->flags & WORK_INSTANCE))
        return work->reason;
    for (struct log_entry entry = {0}; log_next(journal, work->ref, &entry, &entries);
         arena_reset(&entries))
        while (entry.events.size > 0 && event_unpack(&entry.events, &event))
            if (event.kind == EVENT_UNAVAILABLE) {
                cause.size = 0;
                buffer_add(&cause, event.detail);
            }
    return arena_copy(arena, buffer_span(&cause));
}

bool finding_of_outage(struct journal *journal, struct finding *finding, int64_t grace,
                       struct arena *arena)
{
    const struct queue *queue = finding->queue;
    struct work work = {0}, latest = {0};

    finding->since = queue->outage.since ? queue->outage.since : NEVER;
    for (int left = BACKLOG_SAMPLE;
         left > 0 && work_next_with(journal, queue->id, WORK_RETRYING, &work, arena); left--) {
        if (!work.outage_since)
            continue;
        if (work.flags & WORK_INSTANCE)
            finding->since = MIN(finding->since, work.outage_since);
        if (work.since >= latest.since)
            latest = work;
    }
    if (!latest.ref || finding->since == NEVER || !has_lasted(finding, grace))
        return false;
    struct span cause = cause_of_outage(journal, &latest, arena);
    finding->work = (struct work){.n = 1, .stderr_tail = latest.stderr_tail};
    return conclude(finding, FINDING_OUTAGE, cause);
}

bool finding_of_silence(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena)
{
    finding->work = (struct work){.n = 1};
    finding->since = tally_last_of_type(journal, span_of(finding->queue->name));
    if (finding->since == 0)
        return conclude(finding, FINDING_SILENCE, SPAN("silent: no message of this type has come"));
    return has_lasted(finding, age) &&
           conclude(finding, FINDING_SILENCE,
                    describe_age("silent: no message of this type for over ", age, "", arena));
}

/* A job that does not recur has only one run, and no record of successes, so that run is read. */
static int64_t last_success(struct journal *journal, struct span job, struct arena *arena)
{
    struct job_success success;
    struct name name;
    struct work work;

    if (job_success_find(journal, job, &success, arena))
        return success.started;
    if (!name_find(journal, NAME_SCRIPT, job, &name, arena) ||
        !work_find(journal, name.ref, &work, arena) || work.status != WORK_COMPLETED)
        return 0;
    return name.at;
}

bool finding_of_overdue(struct journal *journal, struct finding *finding, int64_t age,
                        struct arena *arena)
{
    finding->work = (struct work){.n = 1};
    finding->since = last_success(journal, span_of(finding->queue->name), arena);
    if (finding->since == 0)
        return conclude(finding, FINDING_OVERDUE,
                        SPAN("overdue: no run of this job has completed"));
    return has_lasted(finding, age) &&
           conclude(finding, FINDING_OVERDUE,
                    describe_age("overdue: its last run that completed began over ", age, " ago",
                                 arena));
}
