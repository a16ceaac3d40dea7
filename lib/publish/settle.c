#include "publish/settle.h"

#include "journal/log.h"
#include "journal/mail.h"

static void tell_waiter(struct journal *journal, const struct work *work, enum mail_kind kind,
                        struct span data)
{
    if (work->waiter > 0)
        mail_post(journal,
                  &(struct mail){work->waiter, work->ref, journal_time(journal), kind, 0, data});
}

void settle_delivered(struct journal *journal, struct work *work, struct span detail,
                      struct span response)
{
    work_delete(journal, work);
    log_event(journal, work->ref, work->n, EVENT_DELIVERED, detail);
    tell_waiter(journal, work, MAIL_ACK, response);
}

void settle_nacked(struct journal *journal, struct work *work)
{
    bool doubt = work->flags & WORK_DOUBT;
    struct buffer why = {0};

    work_delete(journal, work);
    log_event(journal, work->ref, work->n, doubt ? EVENT_IN_DOUBT : EVENT_NACKED, work->reason);
    buffer_add_text(&why, doubt && work->cause != CAUSE_IN_DOUBT ? "in doubt: " : "");
    buffer_add(&why, work->reason);
    tell_waiter(journal, work, doubt ? MAIL_DOUBT : MAIL_NACK, buffer_span(&why));
    buffer_release(&why);
}

void settle_failed(struct journal *journal, struct work *work, struct alerts *alerts)
{
    if (work->waiter > 0)
        settle_nacked(journal, work);
    else
        suspend_work(journal, work, alerts);
}
