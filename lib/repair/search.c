#include "base/memory.h"
#include "journal/job.h"
#include "repair/cause.h"
#include "value/glob.h"

/*
 * Work whose lease has lapsed stands at the front of the ready work, apart from a few rows that
 * joined later. So the search stops after this many rows that have had no lapse.
 */
enum { MOST_UNTRIED = 16 };

struct search {
    struct journal *journal;
    const struct criteria *criteria;
    bool (*visit)(void *context, const struct finding *finding);
    void *context;
    bool stopped;
    struct chunk_cache chunk_cache;
    struct finding_cause cause;
    struct arena queues;
    struct arena arena;
};

bool criteria_expect(struct criteria *criteria, struct words types, struct words jobs,
                     struct arena *arena, struct error *error)
{
    criteria->expectations =
        arena_take(arena, (types.count + jobs.count) * sizeof *criteria->expectations);
    for (size_t i = 0; i < types.count + jobs.count; i++) {
        bool is_type = i < types.count;
        const char *word = is_type ? types.items[i] : jobs.items[i - types.count],
                   *sign = strrchr(word, '=');
        struct expectation *expectation = &criteria->expectations[criteria->expectation_count++];
        if (!sign || sign == word || !clock_parse_duration(span_of(sign + 1), &expectation->within))
            return error_set(
                error, STATUS_USAGE,
                is_type ? "--expect: '%s' is not a type and a duration, like order=1d"
                        : "--expect-run: '%s' is not a job and a duration, like backup=26h",
                word);
        expectation->kind = is_type ? FINDING_SILENCE : FINDING_OVERDUE;
        expectation->name = arena_text(arena, (struct span){word, (size_t)(sign - word)});
    }
    return true;
}

static bool is_wanted(const struct search *search, const char *name)
{
    return !search->stopped && (!search->criteria->in || strcmp(search->criteria->in, name) == 0);
}

static void offer(struct search *search, const struct finding *finding)
{
    const char *glob = search->criteria->reason, *kind = search->criteria->kind;
    bool matches = !kind || strcmp(kind, finding_kind_name(finding->kind)) == 0;

    matches = matches && (!glob || glob_matches(span_of(glob), finding->reason, GLOB_ESCAPES));
    if (matches && search->criteria->cause) {
        cause_of_finding(finding, &search->cause);
        matches = strcmp(search->cause.name, search->criteria->cause) == 0;
    }
    if (matches && !search->stopped)
        search->stopped = !search->visit(search->context, finding);
}

static void offer_work(struct search *search, struct finding *finding)
{
    if (finding_of_work(&search->chunk_cache, finding, search->criteria->grace, &search->arena) ||
        (search->criteria->max_age != NEVER &&
         finding_of_hang(search->journal, finding, search->criteria->max_age, &search->arena)))
        offer(search, finding);
}

static void offer_doubts(struct search *search, const struct queue *queue, const struct work *work)
{
    struct undo_record record = {.seq = INT64_MAX}, stop;
    bool stopped = doubt_find_stop(search->journal, work, &stop, &search->arena);

    while (doubt_next(search->journal, work->ref, &record, &search->arena)) {
        struct finding finding = {.queue = queue, .work = *work};
        if (stopped && record.seq == stop.seq)
            continue;
        finding_of_doubt(search->journal, &finding, &record, &search->arena);
        offer(search, &finding);
    }
}

/* Offers the failed steps of the completed scripts from the ref `first` to `last`. */
static void offer_failed_steps(struct search *search, const struct queue *queue, int64_t first,
                               int64_t last)
{
    SCOPED_ARENA arena = {0};

    for (struct failed_step step = {.ref = first};
         queue->id == QUEUE_SCRIPTS && !search->stopped &&
         failed_step_next(search->journal, &step, &arena) && step.ref <= last;
         arena_reset(&arena)) {
        struct finding finding = {FINDING_FAILED_STEP, queue, .step = step.scope, .since = step.at,
                                  .reason = step.reason};
        if (work_find(search->journal, step.ref, &finding.work, &arena) &&
            finding.work.status == WORK_COMPLETED)
            offer(search, &finding);
    }
}

/* Offers the paused instances from the ref `first` to `last`. */
static void offer_pauses(struct search *search, const struct queue *queue, int64_t first,
                         int64_t last)
{
    SCOPED_ARENA arena = {0};

    if (queue->kind != QUEUE_FLOW || search->criteria->max_age == NEVER)
        return;
    for (struct pause_note note = {.ref = first - 1};
         !search->stopped && pause_note_next(search->journal, &note) && note.ref <= last;
         arena_reset(&arena)) {
        struct finding finding = {.queue = queue};
        if (work_find(search->journal, note.ref, &finding.work, &arena) &&
            finding_of_pause(search->journal, &finding, &note, search->criteria->max_age, &arena))
            offer(search, &finding);
    }
}

static void search_status(struct search *search, const struct queue *queue, enum work_status status)
{
    int64_t left = search->criteria->most_of_status;
    struct work work = {0};

    for (int untried = 0; !search->stopped && untried < MOST_UNTRIED &&
                          work_next_with(search->journal, queue->id, status, &work, &search->arena);
         arena_reset(&search->arena)) {
        untried += status == WORK_READY && work.outage_tries == 0;
        /* Replies are in order of arrival, so the rest are younger still. */
        if (status == WORK_PARKED && work.due && search->criteria->grace > 0 &&
            MAX(work.since, work.arrived) > clock_now() - search->criteria->grace)
            break;
        offer_work(search, &(struct finding){.queue = queue, .work = work});
        if (--left == 0)
            break;
    }
}

static void search_queue(struct search *search, const struct queue *queue)
{
    static const enum work_status statuses[] = {WORK_SUSPENDED, WORK_INTERRUPTED, WORK_STALLED,
                                                WORK_RUNNING,   WORK_PARKED,      WORK_LEASED,
                                                WORK_READY};
    struct finding finding = {.queue = queue};
    struct work work;

    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        search_status(search, queue, statuses[i]);
    for (int64_t ref = ref_make(queue->id, 0);
         !search->stopped && ref_queue(ref = undo_next_in_doubt(search->journal, ref)) == queue->id;
         arena_reset(&search->arena))
        if (work_find(search->journal, ref, &work, &search->arena))
            offer_doubts(search, queue, &work);
    offer_failed_steps(search, queue, 0, INT64_MAX);
    offer_pauses(search, queue, ref_make(queue->id, 0), ref_make(queue->id + 1, 0) - 1);
    if (search->criteria->max_age == NEVER)
        return;
    bool is_down =
        finding_of_outage(search->journal, &finding, search->criteria->grace, &search->arena);
    if (is_down)
        offer(search, &finding);
    /*
     * The backlog behind an outage is not reported, since it would be a second alert for one cause.
     */
    if ((!is_down || queue->paused) &&
        finding_of_backlog(search->journal, &finding, search->criteria->max_age, &search->arena))
        offer(search, &finding);
}

static void search_message(struct search *search, const struct queue *queue, int64_t id)
{
    struct finding finding = {.queue = queue};

    arena_reset(&search->arena);
    if (!is_wanted(search, queue->name) ||
        !work_find(search->journal, ref_make(queue->id, id), &finding.work, &search->arena))
        return;
    finding.work.ref = ref_make(queue->id, id);
    finding.work.n = 1;
    offer_work(search, &finding);
    if (finding.work.flags & WORK_INSTANCE)
        offer_doubts(search, queue, &finding.work);
    offer_failed_steps(search, queue, finding.work.ref, finding.work.ref);
    offer_pauses(search, queue, finding.work.ref, finding.work.ref);
}

static void search_ref(struct search *search, int64_t ref)
{
    struct queue queue = {0};

    arena_reset(&search->queues);
    if (ref_queue(ref) == 0)
        while (queue_next(search->journal, &queue, &search->queues))
            search_message(search, &queue, ref);
    else if (queue_get(search->journal, ref_queue(ref), &queue, &search->queues))
        search_message(search, &queue, ref_message(ref));
}

static void search_silences(struct search *search)
{
    for (size_t i = 0; i < search->criteria->expectation_count; i++) {
        const struct expectation *expectation = &search->criteria->expectations[i];
        struct finding finding = {.queue = &(struct queue){.name = expectation->name}};
        if ((expectation->kind == FINDING_SILENCE ? finding_of_silence : finding_of_overdue)(
                search->journal, &finding, expectation->within, &search->arena))
            offer(search, &finding);
    }
}

bool search_findings(struct journal *journal, const struct criteria *criteria,
                     bool (*visit)(void *context, const struct finding *finding), void *context,
                     struct error *error)
{
    struct search search = {journal, criteria, visit, context, .chunk_cache = {.journal = journal}};
    struct queue queue = {0};
    bool known = !criteria->in || queue_find(journal, criteria->in, &queue, &search.queues);

    search.stopped = !known;
    for (size_t i = 0; criteria->refs && i < criteria->refs->count && !search.stopped; i++)
        search_ref(&search, criteria->refs->items[i]);
    for (queue.id = 0; !criteria->refs && queue_next(journal, &queue, &search.queues);
         arena_reset(&search.queues))
        if (is_wanted(&search, queue.name))
            search_queue(&search, &queue);
    search_silences(&search);
    chunk_cache_release(&search.chunk_cache);
    buffer_release(&search.cause.text);
    arena_release(&search.queues);
    arena_release(&search.arena);
    return journal_check(journal, error) &&
           (known || error_set(error, STATUS_MISSING,
                               "%s: no subscription, port or flow has this name; see mbox-ls%s",
                               criteria->in, journal_box_option(journal)));
}
