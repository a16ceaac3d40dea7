#include "journal/mail.h"

#include "base/clock.h"
#include "base/pack.h"
#include "journal/foresight.h"
#include "journal/index.h"
#include "journal/internal.h"
#include "journal/log.h"
#include "journal/queue.h"

#include <stdlib.h>

#define PARKED_FOR (7 * DAY)

void mail_add_key(struct buffer *to, int64_t queue, const char *type, struct span expression,
                  struct span value)
{
    pack_number(to, queue);
    pack_span(to, span_of(type));
    pack_span(to, expression);
    buffer_add(to, value);
}

static void for_each_key(struct journal *journal, const struct work *work,
                         void (*change)(struct journal *, const struct name *))
{
    for (struct unpacker keys = {.rest = work->reply_keys}; keys.rest.size > 0;)
        change(journal,
               &(struct name){.space = NAME_PARKED, .key = unpack_span(&keys), .ref = work->ref});
}

void reply_unpark(struct journal *journal, struct work *work)
{
    for_each_key(journal, work, name_delete);
}

int64_t mail_arrival(struct journal *journal, int64_t ref, int64_t at)
{
    SCOPED_ARENA arena = {0};
    struct chunk_head head;
    struct chunk chunk;

    if (at <= journal->time || (chunk_find(journal, ref_message(ref), &chunk, &arena) &&
                                chunk_unpack_head(&chunk, &head) && head.delay > 0))
        return at;
    return journal->time;
}

static struct name entry_of(enum name_space space, const struct wait *wait)
{
    return (struct name){space, wait->key, wait->instance, .seq = wait->ticket};
}

void wait_store(struct journal *journal, const struct wait *wait)
{
    struct name entry = entry_of(NAME_WAIT, wait);
    SCOPED_BUFFER data = {0};

    pack_number(&data, wait->has_declined);
    pack_number(&data, wait->may_decline);
    pack_number(&data, wait->end == NEVER ? 0 : wait->end);
    pack_number(&data, wait->before == NEVER ? 0 : wait->before);
    pack_number(&data, wait->began);
    entry.data = buffer_span(&data);
    name_put(journal, &entry);
}

static int64_t unpack_instant(struct unpacker *from)
{
    int64_t instant = unpack_number(from);

    return instant ? instant : NEVER;
}

static struct wait read_wait(const struct name *entry)
{
    struct unpacker from = {.rest = entry->data};
    struct wait wait = {entry->ref, entry->seq, .key = entry->key};

    wait.has_declined = unpack_number(&from) != 0;
    wait.may_decline = unpack_number(&from) != 0;

    wait.end = unpack_instant(&from);
    wait.before = unpack_instant(&from);
    wait.began = unpack_instant(&from);
    return wait;
}

/* The prefix of the NAME_DECLINED keys of all the replies that a wait has declined. */
static struct span declined_prefix(const struct wait *wait, struct buffer *key)
{
    pack_number(key, wait->instance);
    pack_number(key, wait->ticket);
    return buffer_span(key);
}

static struct name declined_entry(const struct wait *wait, int64_t reply, struct buffer *key)
{
    declined_prefix(wait, key);
    buffer_add(key, wait->key);
    return (struct name){NAME_DECLINED, buffer_span(key), .ref = reply};
}

static void decline(struct journal *journal, const struct mail *mail)
{
    SCOPED_BUFFER key = {0};
    struct wait wait = {mail->instance, mail->ticket, .key = mail->data};
    struct name entry = declined_entry(&wait, mail->ref, &key);

    name_put(journal, &entry);
}

static bool has_declined(struct journal *journal, const struct wait *wait, int64_t reply)
{
    SCOPED_BUFFER key = {0};
    SCOPED_ARENA arena = {0};

    if (!wait->has_declined)
        return false;
    struct name entry = declined_entry(wait, reply - 1, &key);
    entry.seq = INT64_MAX;
    return name_next(journal, &entry, &arena) && entry.ref == reply;
}

/*
 * A wait that has declined replies keeps a bookmark among those that are parked under its key: it
 * has declined all up to there. So it does not go through them all again for each new one.
 */

static int64_t bookmark_of(struct journal *journal, const struct wait *wait)
{
    struct name entry = entry_of(NAME_BOOKMARK, wait);
    SCOPED_ARENA arena = {0};

    entry.seq--;
    if (!wait->has_declined || !name_next(journal, &entry, &arena) || entry.ref != wait->instance ||
        entry.seq != wait->ticket)
        return 0;
    return unpack_number(&(struct unpacker){.rest = entry.data});
}

static void bookmark_set(struct journal *journal, const struct wait *wait, int64_t reply)
{
    struct name entry = entry_of(NAME_BOOKMARK, wait);
    SCOPED_BUFFER data = {0};

    pack_number(&data, reply);
    entry.data = buffer_span(&data);
    name_put(journal, &entry);
}

/*
 * Parks a reply that may be older than some that are parked already. If a wait's bookmark is past
 * the reply, and the wait has not declined it, the bookmark is moved back so that the wait will see
 * it.
 */
static void park_late(struct journal *journal, const struct name *parked)
{
    SCOPED_ARENA arena = {0};

    name_put(journal, parked);
    for (struct name entry = {NAME_BOOKMARK, .key = parked->key};
         name_next(journal, &entry, &arena); arena_reset(&arena)) {
        struct wait wait = {entry.ref, entry.seq, entry.key, .has_declined = true};
        if (unpack_number(&(struct unpacker){.rest = entry.data}) >= parked->ref &&
            !has_declined(journal, &wait, parked->ref))
            bookmark_set(journal, &wait, parked->ref - 1);
    }
}

static void lend(struct journal *journal, struct work *work)
{
    work->flags |= WORK_LENT;
    for_each_key(journal, work, park_late);
}

/*
 * A wait that is sent a sooner reply will give back the reply that it has now. So that reply is
 * marked as lent and parked under its keys again, where other waits can see it.
 */
static void lend_displaced(struct journal *journal, const struct wait *wait)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    for (struct mail mail = {.instance = wait->instance}; mail_next(journal, &mail, &arena);
         arena_reset(&arena)) {
        if (mail.kind != MAIL_REPLY || mail.ticket != wait->ticket ||
            !work_find(journal, mail.ref, &work, &arena) || (work.flags & WORK_LENT))
            continue;
        lend(journal, &work);
        work_update(journal, &work);
    }
}

/*
 * Whether an older reply is parked under the wait's key, which the wait may yet be given instead.
 */
static bool has_older(struct journal *journal, const struct wait *wait, int64_t reply)
{
    struct name parked = {.space = NAME_PARKED, .key = wait->key};
    SCOPED_ARENA arena = {0};

    return name_next(journal, &parked, &arena) && parked.ref < reply;
}

static void hand_over(struct journal *journal, struct work *work, struct wait wait)
{
    struct name entry = entry_of(NAME_WAIT, &wait);

    if (wait.before != NEVER)
        lend_displaced(journal, &wait);
    wait.before = mail_arrival(journal, work->ref, work->arrived);
    if (wait.before > journal->time)
        wait_store(journal, &wait);
    else
        name_delete(journal, &entry);
    if (wait.may_decline || has_older(journal, &wait, work->ref))
        lend(journal, work);
    work->status = WORK_MAILED;
    work_update_claimed(journal, work);
    mail_post(journal, &(struct mail){wait.instance, work->ref, wait.before, MAIL_REPLY,
                                      wait.ticket, .data = wait.key});
}

/* The head of a convoy's line is not among these, since it starts an instance of its own. */
static bool awaits_taker(const struct work *work)
{
    return work->status == WORK_PARKED || work->status == WORK_BLOCKED;
}

/* Whether a wait that looks for a reply may take this one. */
static bool is_free(struct journal *journal, const struct work *work)
{
    return awaits_taker(work) && !work_has_expired(journal, work);
}

static bool heads_line(const struct work *work)
{
    return work->key.size > 0 && work_is_pending(work->status);
}

/*
 * An instance that began on an older version, or that has called the flow, may stand in no line or
 * in another line. It would wait for ever if the head of a line always started a new instance, so
 * it may take that head as a reply.
 */
static bool is_outside_convoy(struct journal *journal, int64_t instance, int64_t flow)
{
    SCOPED_ARENA arena = {0};
    struct version newest;
    struct work work;

    return ref_queue(instance) != flow ||
           (work_find(journal, instance, &work, &arena) && work.version &&
            version_get(journal, flow, 0, &newest, &arena) && work.version < newest.number);
}

static bool is_older(const struct wait *a, const struct wait *b)
{
    return a->instance == b->instance ? a->ticket < b->ticket : a->instance < b->instance;
}

/*
 * Replaces *best, if an older wait on this key wants the reply. A wait whose time was up before the
 * reply arrived is passed over: it would only give the reply back, after later replies had been
 * taken. Its instance is woken instead, to look for itself, since the clock that dated the reply
 * may have been fast.
 *
 * A reply that is given back after its expiry goes only to a wait that began before that expiry.
 */
static void find_taker(struct journal *journal, struct span key, const struct work *work,
                       struct wait *best)
{
    int64_t arrival = mail_arrival(journal, work->ref, work->arrived);
    bool has_expired = work_has_expired(journal, work);
    SCOPED_ARENA arena = {0};

    for (struct name entry = {NAME_WAIT, .key = key}; name_next(journal, &entry, &arena);
         arena_reset(&arena)) {
        struct wait wait = read_wait(&entry);
        if (arrival >= wait.before || has_declined(journal, &wait, work->ref) ||
            (has_expired && wait.began >= work_expiry(journal, work)) ||
            (heads_line(work) && !is_outside_convoy(journal, wait.instance, ref_queue(work->ref))))
            continue;
        if (arrival <= wait.end) {
            *best = !best->instance || is_older(&wait, best) ? wait : *best;
            return;
        }
        if (wait.end < journal->time)
            work_wake(journal, wait.instance);
    }
}

/*
 * Hands a reply to the oldest wait that wants it, or else parks it. True if a wait took the reply
 * from the head of its line.
 */
static bool offer(struct journal *journal, struct work *work, bool late)
{
    struct wait best = {0};
    /* A message that could also start an instance does so, unless a wait wants it right now. */
    bool starter = !(work->flags & WORK_REPLY) && work->key.size == 0;
    bool is_head = heads_line(work);

    for (struct unpacker keys = {.rest = work->reply_keys};
         (starter || is_head || awaits_taker(work)) && keys.rest.size > 0;)
        find_taker(journal, unpack_span(&keys), work, &best);
    if (best.instance && is_head) {
        /*
         * This unblocks the next in line. The work keeps its key, in case the wait gives it back.
         */
        struct work head = *work;
        work_leave_line(journal, &head);
    }
    if (best.instance)
        hand_over(journal, work, best);
    else if (!starter || work_has_expired(journal, work))
        for_each_key(journal, work, late ? park_late : name_put);
    return best.instance && is_head;
}

/* The entries that are read ahead when many replies are offered at once. */
struct offer_foresight {
    struct foresight waits;
    struct foresight parked;
};

static void foresee_offers(struct journal *journal, const struct work *works, size_t count,
                           struct offer_foresight *foresight)
{
    SCOPED_ARENA arena = {0};
    struct span *keys = NULL;
    int64_t *instances = NULL;
    size_t key_count = 0, awaited = 0;

    for (const struct work *work = works; work < works + count; work++)
        for (struct unpacker from = {.rest = work->reply_keys}; from.rest.size > 0;)
            *APPEND(keys, key_count) = unpack_span(&from);
    foresight_begin(journal, &foresight->waits, NAME_WAIT, keys, key_count);
    for (size_t i = 0; i < key_count; i++) {
        struct name wait = {NAME_WAIT, .key = keys[i]};
        if (foresight_next(journal, &wait, &arena) != FORESIGHT_FOUND)
            continue;
        keys[awaited] = keys[i];
        *APPEND(instances, awaited) = wait.ref;
    }
    foresight_begin(journal, &foresight->parked, NAME_PARKED, keys, awaited);
    count_foresee(journal, instances, awaited);
    free(keys);
    free(instances);
}

static void offer_all(struct journal *journal, struct work *works, size_t count, bool late)
{
    struct offer_foresight foresight;
    SCOPED_ARENA arena = {0};
    bool lines_have_moved = false;

    foresee_offers(journal, works, count, &foresight);
    for (struct work *work = works; work < works + count; work++) {
        if (work->reply_keys.size == 0)
            continue;
        /* A blocked reply may have become the head of its line since it was stored. */
        if (lines_have_moved && work->status == WORK_BLOCKED)
            work_find(journal, work->ref, work, &arena);
        lines_have_moved |= offer(journal, work, late);
    }
    foresight_end(journal, &foresight.parked);
    foresight_end(journal, &foresight.waits);
}

void work_enqueue_all(struct journal *journal, struct work *works, size_t count, bool late)
{
    bool has_replies = false;

    lines_admit(journal, works, count);
    for (struct work *work = works; work < works + count; work++) {
        if (late)
            expiry_review(journal, work);
        if (work->reply_keys.size == 0)
            continue;
        has_replies = true;
        work->arrived = work->arrived ? work->arrived : MAX(work->due, journal->time);
        if (work->flags & WORK_REPLY)
            work_set(
                journal, work, WORK_PARKED,
                MIN(MAX(work->arrived, journal->time) + PARKED_FOR, work_expiry(journal, work)));
    }
    work_insert_untried(journal, works, count);
    if (has_replies)
        offer_all(journal, works, count, late);
}

void reply_offer_again(struct journal *journal, struct work *work)
{
    reply_unpark(journal, work);
    offer(journal, work, true);
}

static void take_reply(struct journal *journal, struct work *work, int64_t instance)
{
    int64_t home = ref_queue(instance);
    SCOPED_BUFFER events = {0};

    event_pack(&events, &(struct event){.kind = EVENT_DELIVERED,
                                        .at = journal->time,
                                        .message = ref_message(instance),
                                        .queue = home == ref_queue(work->ref) ? 0 : home,
                                        .detail = SPAN("a waiting instance took it")});
    log_add(journal, work->ref, 1, buffer_span(&events));
    work_delete(journal, work);
    pin_add(journal, ref_message(work->ref), instance);
}

/* Wakes the instances that have waited for what becomes of a lent reply. */
static void end_contests(struct journal *journal, int64_t reply)
{
    SCOPED_BUFFER key = {0};
    SCOPED_ARENA arena = {0};

    pack_number(&key, reply);
    for (struct name entry = {NAME_CONTEST, .key = buffer_span(&key)};
         name_next(journal, &entry, &arena);) {
        name_delete(journal, &entry);
        work_wake(journal, entry.ref);
    }
}

bool mail_remove(struct journal *journal, const struct mail *mail, bool taken)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    mailbox_delete(journal, mail);
    if (mail->kind != MAIL_REPLY || !mailbox_find_reply(journal, mail->ref, &work, &arena))
        return false;
    bool unmatched = !taken && (work.flags & WORK_UNMATCHED);
    bool was_lent = work.flags & WORK_LENT;
    if (was_lent)
        reply_unpark(journal, &work);
    work.flags &= ~(unsigned)WORK_LENT;
    if (mail->declined)
        decline(journal, mail);
    if (taken) {
        take_reply(journal, &work, mail->instance);
    } else if (!unmatched) {
        /*
         * The instance of the reply's convoy may have ended meanwhile, and then the reply is the
         * head of its line.
         */
        work.status = work.flags & WORK_REPLY ? WORK_PARKED : work.due ? WORK_WAITING : WORK_READY;
        work_join_line(journal, &work, work.key);
        offer(journal, &work, true);
    }
    if (was_lent && !(work.flags & WORK_LENT))
        end_contests(journal, work.ref);
    return unmatched;
}

void wait_begin(struct journal *journal, const struct wait *wait)
{
    int64_t bookmark = bookmark_of(journal, wait), soonest = wait->before;
    struct name parked = {.space = NAME_PARKED, .key = wait->key, .ref = bookmark};
    struct work work, best = {0};
    SCOPED_ARENA arena = {0};
    bool unbroken = true;

    while (soonest > journal->time && name_next(journal, &parked, &arena)) {
        if (has_declined(journal, wait, parked.ref)) {
            bookmark = unbroken ? parked.ref : bookmark;
            continue;
        }
        unbroken = false;
        if (!work_find(journal, parked.ref, &work, &arena) || !is_free(journal, &work))
            continue;
        int64_t arrival = mail_arrival(journal, work.ref, work.arrived);
        if (arrival < soonest && arrival <= wait->end) {
            soonest = arrival;
            best = work;
        }
    }
    if (bookmark)
        bookmark_set(journal, wait, bookmark);
    if (best.ref) {
        reply_unpark(journal, &best);
        hand_over(journal, &best, *wait);
    } else {
        wait_store(journal, wait);
    }
}

enum wait_standing wait_look_back(struct journal *journal, const struct wait *wait,
                                  const struct mail *mail)
{
    struct name parked = {NAME_PARKED, wait->key, .ref = bookmark_of(journal, wait)};
    SCOPED_BUFFER key = {0};
    SCOPED_ARENA arena = {0};
    struct work work;

    for (; name_next(journal, &parked, &arena) && (!mail || parked.ref < mail->ref);
         arena_reset(&arena)) {
        if (!work_find(journal, parked.ref, &work, &arena) ||
            work.arrived > (mail ? mail->at : wait->end) || has_declined(journal, wait, work.ref))
            continue;
        if (is_free(journal, &work)) {
            reply_unpark(journal, &work);
            lend_displaced(journal, wait);
            hand_over(journal, &work, *wait);
            return WAIT_MAILED;
        }
        if (work.flags & WORK_LENT) {
            pack_number(&key, work.ref);
            name_put(journal,
                     &(struct name){NAME_CONTEST, buffer_span(&key), .ref = wait->instance});
            return WAIT_CONTESTED;
        }
    }
    return WAIT_CLEAR;
}

void wait_end(struct journal *journal, const struct wait *wait)
{
    struct name entry = entry_of(NAME_WAIT, wait), bookmark = entry_of(NAME_BOOKMARK, wait);
    SCOPED_BUFFER prefix = {0};

    name_delete(journal, &entry);
    if (!wait->has_declined)
        return;
    name_delete(journal, &bookmark);
    name_delete_under(journal, NAME_DECLINED, declined_prefix(wait, &prefix));
}

bool delivery_withdraw(struct journal *journal, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    bool found = work_find(journal, ref, &work, &arena);
    bool leaving = found && delivery_is_leaving(&work);

    if (found && !leaving) {
        struct mail mail = {work.waiter, ref, journal->time, .kind = MAIL_WITHDRAWN};
        if (work.flags & (WORK_DOUBT | WORK_ORPHANED)) {
            mail.kind = MAIL_DOUBT;
            mail.data =
                SPAN("in doubt: it was withdrawn after an attempt whose outcome is unknown");
        }
        log_event(journal, ref, 1, EVENT_WITHDRAWN, mail.data);
        work_delete(journal, &work);
        mail_post(journal, &mail);
    }
    return !leaving;
}

void wait_end_all(struct journal *journal, int64_t instance)
{
    SCOPED_BUFFER prefix = {0};

    db_delete(journal->db, "name", "space IN (?1, ?2) AND ref = ?3", INTEGER(NAME_WAIT),
              INTEGER(NAME_BOOKMARK), INTEGER(instance));
    pack_number(&prefix, instance);
    name_delete_under(journal, NAME_DECLINED, buffer_span(&prefix));
}
