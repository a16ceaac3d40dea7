#include "publish/members.h"

#include "journal/log.h"
#include "publish/slice.h"

#include <inttypes.h>

bool members_next(struct journal *journal, int64_t batch, struct work *member, struct arena *arena)
{
    member->due = ref_message(batch);
    member->ref = MAX(member->ref, 1);
    return work_next_with(journal, ref_queue(batch), WORK_GATHERED, member, arena) &&
           member->due == ref_message(batch);
}

void members_follow(struct journal *journal, const struct work *work, enum member_fate fate)
{
    int64_t queue = ref_queue(work->ref);

    if (work->flags & WORK_BATCH)
        slices_begin(journal,
                     &(struct unfinished){.kind = UNFINISHED_MEMBERS,
                                          .end = fate,
                                          .first = ref_message(work->ref),
                                          .queues = &queue,
                                          .queue_count = 1},
                     NULL);
}

static void follow(struct journal *journal, int64_t batch, struct work *member,
                   enum member_fate fate, struct arena *arena)
{
    const char *where = arena_printf(arena, "in batch %" PRId64, ref_message(batch));

    /*
     * Link the member's trail to the batch. A batch that was never built has no other link from its
     * members, and its own trail may quote them.
     */
    if (fate == MEMBERS_FREED || fate == MEMBERS_DISCARDED)
        log_link(journal, member->ref, member->n, EVENT_RELEASED, batch,
                 SPAN("its batch has ended without being delivered"));
    if (fate == MEMBERS_JOINED) {
        log_members(journal, batch, member->ref, member->n);
    } else if (fate == MEMBERS_FREED) {
        /* The member keeps its `since`, so it is still due at the same cut-off. */
        member->status = WORK_READY;
        member->due = 0;
        work_update(journal, member);
    } else if (fate == MEMBERS_DELIVERED) {
        settle_delivered(journal, member, span_of(where), (struct span){0});
    } else {
        member->flags |= fate == MEMBERS_IN_DOUBT ? WORK_DOUBT : 0;
        work_explain(member, CAUSE_OTHER,
                     span_of(arena_printf(arena, "it was %s, which was discarded", where)));
        settle_nacked(journal, member);
    }
}

bool members_slice(struct journal *journal, struct unfinished *change, struct slice *slice)
{
    int64_t batch = ref_make(*change->queues, change->first);
    SCOPED_ARENA arena = {0};

    if (change->end < 0 || change->end >= MEMBER_FATES)
        journal_damaged(journal, "the record of an unfinished change");
    for (struct work member = {.ref = change->next}; members_next(journal, batch, &member, &arena);
         arena_reset(&arena)) {
        change->next = member.ref;
        follow(journal, batch, &member, (enum member_fate)change->end, &arena);
        slice->rows--;
        if (slice_is_spent(slice))
            return false;
    }
    return true;
}
