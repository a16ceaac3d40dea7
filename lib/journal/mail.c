#include "journal/mail.h"

#include "base/clock.h"
#include "base/pack.h"
#include "journal/index.h"
#include "journal/internal.h"
#include "journal/log.h"

#define PARKED_FOR (7 * DAY)

void mail_post(struct journal *journal, const struct mail *mail)
{
    db_insert(journal->db, "mail", "?1, ?2, ?3, ?4, ?5, ?6, ?7", INTEGER(mail->instance),
              INTEGER(mail->ref), INTEGER(mail->at), INTEGER(mail->kind), INTEGER(mail->ticket),
              BYTES(mail->data), INTEGER(LAYOUT_MAIL));
    struct counted row = count_out(journal, mail->instance);
    row.status =
        row.status == WORK_WAITING || row.status == WORK_RETRYING ? WORK_READY : row.status;
    count_in(journal, mail->instance, row);
    db_update(journal->db, "work", "status = ?2, due = 0", "ref = ?1 AND status IN (?3, ?4)",
              INTEGER(mail->instance), INTEGER(WORK_READY), INTEGER(WORK_WAITING),
              INTEGER(WORK_RETRYING));
}

bool mail_next(struct journal *journal, struct mail *mail, struct arena *arena)
{
    struct db_rows *row = db_query(journal->db,
                                   "SELECT ref, at, kind, ticket, data, layout FROM mail "
                                   "WHERE instance = ?1 AND ref > ?2 ORDER BY ref LIMIT 1",
                                   INTEGER(mail->instance), INTEGER(mail->ref));

    if (!row)
        return false;
    mail->ref = db_integer(row);
    mail->at = db_integer(row);
    mail->kind = (enum mail_kind)stored_enum(journal, row, "the kind of some mail", MAIL_KINDS);
    mail->ticket = db_integer(row);
    mail->data = db_copy(row, arena);
    stored_layout(journal, row, "some mail", LAYOUT_MAIL);
    db_done(row);
    return !db_has_failed(journal->db);
}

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

static void hand_over(struct journal *journal, struct work *work, const struct name *wait)
{
    name_delete(journal, wait);
    work->status = WORK_MAILED;
    work_update(journal, work);
    mail_post(journal, &(struct mail){wait->ref, work->ref, work->arrived, MAIL_REPLY, wait->seq,
                                      wait->key});
}

static bool wants(const struct name *wait, const struct work *work)
{
    return work->ref > unpack_number(&(struct unpacker){.rest = wait->data});
}

/* The head of a convoy's line is not offered: it starts an instance of its own. */
static bool is_free(const struct work *work)
{
    return work->status == WORK_PARKED || work->status == WORK_BLOCKED;
}

static void offer(struct journal *journal, struct work *work)
{
    SCOPED_ARENA arena = {0};
    struct name best = {0}, wait;
    /* One that could also start an instance does so, unless another waits for it right now. */
    bool starter = !(work->flags & WORK_REPLY) && work->key.size == 0;

    for (struct unpacker keys = {.rest = work->reply_keys};
         (starter || is_free(work)) && keys.rest.size > 0;) {
        bool found = name_find(journal, NAME_WAIT, unpack_span(&keys), &wait, &arena);
        while (found && !wants(&wait, work))
            found = name_next(journal, &wait, &arena);
        if (found && (!best.ref || wait.ref < best.ref))
            best = wait;
    }
    if (best.ref)
        hand_over(journal, work, &best);
    else if (!starter)
        for_each_key(journal, work, name_put);
}

void reply_enqueue(struct journal *journal, struct work *work)
{
    work->arrived = work->arrived ? work->arrived : MAX(work->due, journal->time);
    if (work->flags & WORK_REPLY) {
        work_set(journal, work, WORK_PARKED, MAX(work->arrived, journal->time) + PARKED_FOR);
        work_insert(journal, work);
    } else {
        work_enqueue(journal, work);
    }
    offer(journal, work);
}

void mail_remove(struct journal *journal, const struct mail *mail, bool taken)
{
    SCOPED_ARENA arena = {0};
    struct work work;

    db_delete(journal->db, "mail", "instance = ?1 AND ref = ?2", INTEGER(mail->instance),
              INTEGER(mail->ref));
    if (mail->kind == MAIL_REPLY && work_find(journal, mail->ref, &work, &arena)) {
        if (taken) {
            struct buffer events = {0};
            event_pack(&events, &(struct event){.kind = EVENT_DELIVERED,
                                                .at = journal->time,
                                                .message = ref_message(mail->instance),
                                                .detail = SPAN("a waiting instance took it")});
            log_add(journal, work.ref, 1, buffer_span(&events));
            buffer_release(&events);
            work_delete(journal, &work);
            pin_add(journal, ref_message(mail->ref), mail->instance);
        } else {
            work.status = work.flags & WORK_REPLY ? WORK_PARKED
                          : work.key.size > 0     ? WORK_BLOCKED
                                                  : WORK_READY;
            work_update(journal, &work);
            offer(journal, &work);
        }
    }
}

void wait_begin(struct journal *journal, const struct wait *wait)
{
    struct name parked = {.space = NAME_PARKED, .key = wait->key, .ref = wait->after};
    struct name entry = {NAME_WAIT, wait->key, wait->instance, wait->ticket, 0, {0}};
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER after = {0};
    struct work work;
    bool found = false;

    while (!found && name_next(journal, &parked, &arena))
        found = work_find(journal, parked.ref, &work, &arena) && is_free(&work);
    if (found) {
        reply_unpark(journal, &work);
        hand_over(journal, &work, &entry);
    } else {
        pack_number(&after, wait->after);
        entry.data = buffer_span(&after);
        name_put(journal, &entry);
    }
}

void wait_end(struct journal *journal, const struct wait *wait)
{
    name_delete(journal,
                &(struct name){NAME_WAIT, wait->key, wait->instance, wait->ticket, 0, {0}});
}

bool delivery_withdraw(struct journal *journal, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    bool found = work_find(journal, ref, &work, &arena);
    bool leaving = found && delivery_is_leaving(&work);

    if (found && !leaving) {
        struct mail mail = {work.waiter, ref, journal->time, MAIL_WITHDRAWN, 0, {0}};
        if (work.flags & (WORK_DOUBT | WORK_ORPHANED)) {
            mail.kind = MAIL_DOUBT;
            mail.data = SPAN("it was withdrawn after an attempt whose outcome is unknown");
        }
        log_event(journal, ref, 1, EVENT_WITHDRAWN, mail.data);
        work_delete(journal, &work);
        mail_post(journal, &mail);
    }
    return !leaving;
}

void wait_end_all(struct journal *journal, int64_t instance)
{
    db_delete(journal->db, "name", "space = ?1 AND ref = ?2", INTEGER(NAME_WAIT),
              INTEGER(instance));
}
