/*
 * The one way in which an instance waits: for mail. Mail is a reply on a key that it waits on, or
 * the outcome of a delivery whose `waiter` it is. Posting mail makes a waiting instance ready.
 *
 * A reply's work holds its keys in `reply_keys`. It is offered to the oldest instance
 * that waits on one of them, and else stays parked under all of them until one does.
 *
 * A wait may decline a reply, by its `where`. The box remembers each reply that a wait has
 * declined, and so offers every reply to every wait once, in whatever order they are passed round.
 *
 * A reply is only lent to a wait that may decline it, or take another in its place: it stays under
 * its keys, so that the others can wait for that decision before they take a later one.
 *
 * A delayed reply is mailed early, with the time at which it will arrive. Until then the wait goes
 * on, for any reply that arrives sooner.
 */
#pragma once

#include "journal/work.h"

struct mail {
    int64_t instance;
    int64_t ref; /* of the reply's work, or of the delivery */
    int64_t at;
    enum mail_kind kind;
    int64_t ticket; /* which of the instance's waits a reply is for */
    struct span data;
    bool declined; /* for mail_remove: the wait has read this reply, and does not want it */
};

void mail_post(struct journal *journal, const struct mail *mail);

/* Moves to an instance's next mail after mail->ref, which starts at 0. */
bool mail_next(struct journal *journal, struct mail *mail, struct arena *arena);

/* What a runner is about to do with some instances. */
struct mail_outlook {
    const int64_t *instances; /* no two are the same */
    size_t count;
    bool saves;              /* it will save them; else it will load them */
    const struct span *keys; /* on which they will begin to wait */
    size_t key_count;
};

/*
 * In a transaction: reads in one go what the runner will need for those instances, which saves a
 * few queries for each. It changes no result.
 */
void mail_foresee(struct journal *journal, const struct mail_outlook *outlook);

/*
 * When the mail of a ref, dated `at`, arrives. Mail for a message that is not delayed has arrived
 * by now, even if a fast clock gave it a later date.
 */
int64_t mail_arrival(struct journal *journal, int64_t ref, int64_t at);

/*
 * Removes mail that was read. If the mail is a reply, the reply is settled if it is `taken`, and
 * otherwise offered to the waits again. True if the caller must instead route the reply again,
 * because its flow has changed.
 */
bool mail_remove(struct journal *journal, const struct mail *mail, bool taken);

/* Appends the key that joins a route's replies to the waits for them. */
void mail_add_key(struct buffer *to, int64_t queue, const char *type, struct span expression,
                  struct span value);

struct wait {
    int64_t instance;
    int64_t ticket;
    struct span key;
    int64_t end; /* when its time is up, or NEVER */
    bool may_decline;
    bool has_declined;
    int64_t before; /* it takes only what arrives before this, which may be NEVER */
    int64_t began;  /* a migration does not change this */
};

/* Lets a wait be offered replies from now on, but does not yet look at those that are parked. */
void wait_store(struct journal *journal, const struct wait *wait);

/* Begins a wait, or goes on with one that has declined its mail. */
void wait_begin(struct journal *journal, const struct wait *wait);

enum wait_standing {
    WAIT_CLEAR,
    WAIT_CONTESTED, /* such a reply is lent to another wait; this one is woken when that decides */
    WAIT_MAILED,    /* such a reply is now in its mail */
};

/*
 * Looks for a reply that the wait has not seen, and that comes before its `mail` or, if that is
 * NULL, before its time was up.
 */
enum wait_standing wait_look_back(struct journal *journal, const struct wait *wait,
                                  const struct mail *mail);

void wait_end(struct journal *journal, const struct wait *wait);

/*
 * work_enqueue for many works. It sorts and changes the array. The works that are replies are then
 * offered to waits, in the order of their refs. `late` says that the messages were stored earlier,
 * and are only now being routed here.
 */
void work_enqueue_all(struct journal *journal, struct work *works, size_t count, bool late);

/* Offers a reply to the waits again, after it has lost the head of its line to older work. */
void reply_offer_again(struct journal *journal, struct work *work);

/* Takes a reply's work out from under its keys. The caller then updates or deletes it. */
void reply_unpark(struct journal *journal, struct work *work);

static inline bool delivery_is_leaving(const struct work *work)
{
    return work->status == WORK_RUNNING || work->status == WORK_LEASED ||
           work->status == WORK_GATHERED || work->draft.size > 0;
}

/*
 * Withdraws a delivery that an instance awaits, and tells the instance, unless the delivery is
 * being sent at this moment. True if the instance has, or now gets, mail about it.
 */
bool delivery_withdraw(struct journal *journal, int64_t ref);

/* For an instance whose saved state is damaged: the next delivery that it awaits, or 0. */
int64_t work_next_awaited_by(struct journal *journal, int64_t instance, int64_t after);

/* For such an instance too: ends its waits for replies, by looking at every wait in the box. */
void wait_end_all(struct journal *journal, int64_t instance);
