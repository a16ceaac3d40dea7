/* The second half of routing: a plan becomes work. */
#include "base/memory.h"
#include "base/pack.h"
#include "journal/log.h"
#include "journal/mail.h"
#include "journal/queue.h"
#include "publish/router.h"

void placing_pack(struct buffer *plan, const struct placing *placing)
{
    pack_number(plan, placing->queue);
    pack_number(plan, placing->index);
    pack_number(plan, placing->n);
    pack_number(plan, placing->tap);
    pack_number(plan, placing->reply_only);
    pack_span(plan, placing->key);
    pack_span(plan, placing->reply_keys);
    pack_span(plan, placing->fault);
}

static void placing_unpack(struct unpacker *plan, struct placing *placing)
{
    placing->queue = unpack_number(plan);
    placing->index = unpack_number(plan);
    placing->n = unpack_number(plan);
    placing->tap = unpack_number(plan);
    placing->reply_only = unpack_number(plan);
    placing->key = unpack_span(plan);
    placing->reply_keys = unpack_span(plan);
    placing->fault = unpack_span(plan);
}

static void leave_unrouted(struct journal *journal, int64_t first, int64_t n)
{
    int64_t ref = ref_make(QUEUE_UNROUTED, first), end = ref + n;
    struct arena arena = {0};
    struct work work;

    while (ref < end &&
           (work_find(journal, ref, &work, &arena) ||
            (work_next(journal, QUEUE_UNROUTED, ref, &work, &arena) && (ref = work.ref) < end))) {
        work_narrow(journal, &work, ref, MIN(end, work.ref + work.n) - ref);
        work_delete(journal, &work);
        log_event(journal, work.ref, work.n, EVENT_ADOPTED, (struct span){0});
        ref += work.n;
    }
    arena_release(&arena);
}

static void store(struct journal *journal, const struct placing *placing, struct work *work,
                  const struct placement *placement)
{
    if (placement->late && !placing->tap && placing->queue != QUEUE_UNROUTED)
        leave_unrouted(journal, ref_message(work->ref), work->n);
    if (placing->queue == QUEUE_UNROUTED) {
        work_set(journal, work, WORK_PARKED, 0);
        work_insert(journal, work);
    } else if (placing->fault.size > 0) {
        work->flags = WORK_UNMATCHED;
        work_explain(work, CAUSE_OTHER, placing->fault);
        work_insert(journal, work);
        suspend_work(journal, work, placement->alerts);
    } else if (placing->reply_keys.size > 0) {
        reply_enqueue(journal, work);
    } else {
        work_enqueue(journal, work);
    }
}

void plan_store(struct journal *journal, const struct chunk *chunk, struct span plan,
                const struct placement *placement)
{
    struct chunk_head head;
    struct placing placing;

    chunk_unpack_head(chunk, &head);
    for (struct unpacker from = {.rest = plan}; from.rest.size > 0;) {
        placing_unpack(&from, &placing);
        int64_t end = placing.index + placing.n;
        for (int64_t start = placing.index, stop; start < end; start = stop + 1) {
            for (stop = placement->skip ? start : end; stop < end && !placement->skip[stop];)
                stop++;
            struct work work = {.ref = ref_make(placing.queue, chunk->first + start),
                                .n = stop - start,
                                .due = head.delay ? chunk->at + head.delay : 0,
                                .flags = placing.reply_only ? WORK_REPLY : 0,
                                .arrived = placing.reply_keys.size ? chunk->at + head.delay : 0,
                                .key = placing.key,
                                .reply_keys = placing.reply_keys};
            if (work.n > 0)
                store(journal, &placing, &work, placement);
        }
    }
}
