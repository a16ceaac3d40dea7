/* Filling a parcel. */
#include "publish/run.h"

#include "base/limit.h"
#include "base/memory.h"
#include "base/random.h"
#include "journal/queue.h"

#include <stdlib.h>

struct parcel *parcel_new(struct journal *journal)
{
    struct parcel *parcel = memory_new(sizeof *parcel);

    parcel->journal = parcel->router.journal = journal;
    parcel->nonce = (uint64_t)random_id();
    parcel->runs.directory = parcel->plans.directory = parcel->results.directory =
        journal_scratch(journal);
    return parcel;
}

void parcel_use_reserve(struct parcel *parcel)
{
    parcel->may_use_reserve = true;
}

void parcel_skip_repeats(struct parcel *parcel)
{
    if (!script_context_read(parcel->journal, &parcel->script_context) ||
        parcel->script_context.atomic)
        parcel->script_context.ref = 0;
}

static void truncate_to(struct parcel *parcel, struct fill fill)
{
    parcel->count = fill.count;
    parcel->size = fill.size;
    parcel->filed = MIN(parcel->filed, fill.size);
    parcel->tail.size = (size_t)(fill.size - parcel->filed);
    parcel->open.n = 0;
    spill_truncate(&parcel->runs, fill.runs);
}

void parcel_reset(struct parcel *parcel)
{
    if (parcel->blob)
        blob_discard(parcel->journal, parcel->blob);
    parcel->blob = parcel->input = 0;
    parcel->part_count = 0;
    parcel->room_checked = parcel->has_causes = false;
    parcel->input_start = (struct fill){0};
    truncate_to(parcel, parcel->input_start);
    spill_truncate(&parcel->plans, 0);
    spill_truncate(&parcel->results, 0);
    alerts_release(&parcel->alerts);
}

void parcel_free(struct parcel *parcel)
{
    if (!parcel)
        return;
    parcel_reset(parcel);
    arena_release(&parcel->open.arena);
    buffer_release(&parcel->open.entries);
    buffer_release(&parcel->open.digests);
    spill_release(&parcel->runs);
    spill_release(&parcel->plans);
    spill_release(&parcel->results);
    buffer_release(&parcel->tail);
    buffer_release(&parcel->scratch);
    router_release(&parcel->router);
    free(parcel->records);
    free(parcel);
}

int64_t parcel_count(const struct parcel *parcel)
{
    return parcel->count;
}

int64_t parcel_size(const struct parcel *parcel)
{
    return parcel->size;
}

bool parcel_check_hops(int64_t hops, struct error *error)
{
    return limit_check(LIMIT_HOPS, hops % HOPS_FROM_NOTICE, error);
}

static bool admit(struct parcel *parcel, const struct draft *draft, struct error *error)
{
    if (!parcel->room_checked && !parcel->may_use_reserve &&
        !journal_check_room(parcel->journal, 0, error))
        return false;
    parcel->room_checked = true;
    return parcel_check_hops(draft_hops(draft), error);
}

static bool is_wanted(struct parcel *parcel, const struct draft *draft)
{
    struct arena arena = {0};
    bool wanted = routes_for_type(parcel->journal, draft->message.type, &arena).count > 0;

    arena_release(&arena);
    return wanted;
}

bool parcel_add(struct parcel *parcel, const struct draft *draft, struct error *error)
{
    if (draft->optional && !is_wanted(parcel, draft))
        return true;
    return admit(parcel, draft, error) &&
           limit_check(LIMIT_BODY, draft->message.body.size, error) &&
           parcel_copy_body(parcel, &draft->message.body, error) &&
           parcel_add_entry(parcel, draft, error);
}

bool parcel_add_written(struct parcel *parcel, const struct draft *draft, struct error *error)
{
    return admit(parcel, draft, error) && parcel_add_entry(parcel, draft, error);
}

/* A failure here comes out at the commit. */
static void end_run(struct parcel *parcel)
{
    struct error error;

    if (!parcel_seal_run(parcel, &error))
        journal_fail(parcel->journal, &error);
}

void parcel_count_records(struct parcel *parcel, int64_t records)
{
    end_run(parcel);
    *APPEND(parcel->records, parcel->part_count) = records;
}

void parcel_end_input(struct parcel *parcel)
{
    parcel_count_records(parcel, 0);
    parcel->input = 0;
}

void parcel_begin_input(struct parcel *parcel, int64_t input)
{
    parcel_end_input(parcel);
    parcel->input = input ? input : -1 - parcel->count;
    parcel->input_start = (struct fill){parcel->count, parcel->size, spill_size(&parcel->runs)};
}

void parcel_roll_back_input(struct parcel *parcel)
{
    truncate_to(parcel, parcel->input_start);
}
