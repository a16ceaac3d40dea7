/* What an action does before it takes the lock: it stops orphans, and fills the parcel. */
#include "repair/mend.h"

#include "intake/again.h"
#include "journal/label.h"
#include "loop/reap.h"
#include "value/format.h"

bool mend_republishes(const struct work *work)
{
    return ref_queue(work->ref) < QUEUE_SCRIPTS || (work->flags & (WORK_UNMATCHED | WORK_REPLY));
}

static bool reap(struct mending *mending, struct work *work, struct error *error)
{
    struct arena arena = {0};
    enum owner_state state;
    struct work reaped;

    if (!reap_and_wait(mending->journal, work->owner, &state, error))
        return false;
    if (work_find(mending->journal, work->ref, &reaped, &arena) && reaped.status != WORK_RUNNING) {
        work->status = reaped.status;
        work->since = reaped.since;
    }
    arena_release(&arena);
    return true;
}

/* It has no key, since with the original's it could only be a conflict. */
static bool add_corrected(struct mending *mending, const struct work *work,
                          const struct message *original, struct error *error)
{
    struct draft draft = {.message = *original, .held = ref_queue(work->ref) >= QUEUE_SCRIPTS};
    struct buffer props = {0};
    struct chunk_head head;

    chunk_unpack_head(&mending->chunk_cache.chunk, &head);
    message_add_props(original, &props);
    draft.port = head.port;
    draft.message.key = draft.message.shared_props = (struct span){0};
    draft.message.own_props = buffer_span(&props);
    draft.message.record = draft.message.line = 0;
    draft.message.body = mending->replacement;
    bool ok = body_detect(&draft.message.body, &draft.message.format, error);
    draft.message.columns &= draft.message.format == FORMAT_JSON;
    ok = ok && parcel_add(mending->parcel, &draft, error);
    buffer_release(&props);
    return ok;
}

bool mend_prepare(struct mending *mending, struct target *target, struct error *error)
{
    struct work *work = &target->finding.work;
    bool replaces = mending->repair->action == ACTION_REPLACE;
    bool rereads = ref_queue(work->ref) == QUEUE_REFUSED && !(work->flags & WORK_CONFLICT) &&
                   (replaces || mending->repair->action == ACTION_RESUME);
    struct arena arena = {0};

    if (work->status == WORK_RUNNING && !reap(mending, work, error))
        return false;
    if (!replaces && !rereads)
        return true;
    const struct message *message = chunk_cache_get(&mending->chunk_cache, ref_message(work->ref));
    if (!message) {
        journal_damaged(mending->journal, "the message of some work");
        return journal_check(mending->journal, error);
    }
    target->index = parcel_count(mending->parcel);
    bool ok = rereads ? intake_again(mending->journal, mending->parcel, message, work->state,
                                     replaces ? &mending->replacement : &message->body,
                                     mending->repair->trusted, error)
                      : add_corrected(mending, work, message, error);
    parcel_end_input(mending->parcel);
    target->count = parcel_count(mending->parcel) - target->index;
    if (!ok)
        error_add_context(error, "%s: %s", label_of(mending->journal, work, &arena),
                          replaces ? "not replaced" : "refused again");
    arena_release(&arena);
    return ok;
}
