#include "publish/settle.h"

#include "base/pack.h"
#include "journal/chunk.h"
#include "journal/log.h"
#include "journal/mail.h"
#include "journal/owner.h"
#include "journal/queue.h"
#include "publish/answering.h"
#include "publish/members.h"
#include "publish/parcel.h"
#include "value/json.h"
#include "value/trace.h"

#include <inttypes.h>

#define SUSPENDED_NOTICE "sagabox.suspended"
#define EXPIRED_NOTICE "sagabox.expired"

enum { MOST_TOLD = 256 * 1024 };

void alerts_add(struct alerts *alerts, int64_t count, const char *format, ...)
{
    va_list arguments;

    alerts->count += count;
    if (alerts->lines.size > MOST_TOLD) {
        alerts->untold++;
        return;
    }
    va_start(arguments, format);
    buffer_vprintf(&alerts->lines, format, arguments);
    va_end(arguments);
    buffer_add_byte(&alerts->lines, '\0');
}

void alerts_tell(struct alerts *alerts)
{
    for (struct span rest = buffer_span(&alerts->lines); rest.size > 0;)
        error_notice("%s", span_cut(&rest, '\0').data);
    if (alerts->untold > 0)
        error_notice("and %" PRId64 " more", alerts->untold);
    alerts->lines.size = 0;
    alerts->untold = 0;
}

void alerts_release(struct alerts *alerts)
{
    buffer_release(&alerts->lines);
    *alerts = (struct alerts){0};
}

const char *suspend_kind(const struct work *work)
{
    return work->flags & WORK_INSTANCE             ? "instance"
           : ref_queue(work->ref) == QUEUE_REFUSED ? "input"
                                                   : "delivery";
}

static void add_notice(struct journal *journal, struct parcel *parcel, const char *type,
                       const struct work *work, const struct message *about, struct arena *arena)
{
    struct queue queue = {.name = ""};
    SCOPED_BUFFER body = {0};
    struct error error;

    queue_get(journal, ref_queue(work->ref), &queue, arena);
    buffer_add_byte(&body, '{');
    json_member_text(&body, "ref", span_of(label_of(journal, work, arena)));
    json_member_text(&body, "kind", span_of(suspend_kind(work)));
    json_member_text(&body, "in", span_of(queue.name));
    json_member_number(&body, "id", about->id);
    json_member_text(&body, "type", about->type);
    json_member_text(&body, "reason", work->reason);
    json_member_number(&body, "attempts", work->attempts);
    json_member_text(&body, "stderr", work->stderr_tail);
    buffer_add_byte(&body, '}');

    struct new_message added = {
        .message = {.type = span_of(type),
                    .format = FORMAT_JSON,
                    .body = body_of(buffer_span(&body)),
                    .own_props =
                        trace_inherit(trace_of_message(about, arena), (struct span){0}, arena),
                    .cause = work->ref,
                    .hops = HOPS_FROM_NOTICE}};
    if (!parcel_add(parcel, &added, &error))
        journal_fail(journal, &error);
}

static void publish_notices(struct journal *journal, const char *type, const struct work *work,
                            struct arena *arena)
{
    if (routes_for_type(journal, span_of(type), arena).count == 0)
        return;
    const struct message *messages =
        messages_find(journal, ref_message(work->ref), work->n, false, arena);
    struct work one = *work;
    struct error error;

    if (!messages || messages->hops >= HOPS_FROM_NOTICE)
        return;
    struct parcel *parcel = parcel_new(journal);
    parcel_use_reserve(parcel);
    for (int64_t i = 0; i < work->n; i++, one.ref++)
        add_notice(journal, parcel, type, &one, &messages[i], arena);
    if (parcel_prepare(parcel, &error))
        parcel_store(parcel);
    else
        journal_fail(journal, &error);
    parcel_free(parcel);
}

void suspend_announce(struct journal *journal, const struct work *work, struct alerts *alerts)
{
    SCOPED_ARENA arena = {0};
    const char *label = label_of(journal, work, &arena);

    if (ref_queue(work->ref) == QUEUE_REFUSED)
        alerts_add(alerts, work->n, "%.*s; kept as %s", SPAN_ARGS(work->reason), label);
    else if (work->n == 1)
        alerts_add(alerts, 1, "%s: suspended: %.*s", label, SPAN_ARGS(work->reason));
    else
        alerts_add(alerts, work->n, "%s and the next %" PRId64 ": suspended: %.*s", label,
                   work->n - 1, SPAN_ARGS(work->reason));
    publish_notices(journal, SUSPENDED_NOTICE, work, &arena);
    answering_fail(journal, work);
}

void suspend_work(struct journal *journal, struct work *work, struct alerts *alerts)
{
    work->flags &= ~(unsigned)WORK_EXPIRES; /* From now on, a person decides. */
    work_set(journal, work, WORK_SUSPENDED, 0);
    work_update(journal, work);
    log_event(journal, work->ref, work->n, EVENT_SUSPENDED, work->reason);
    suspend_announce(journal, work, alerts);
}

static void tell_waiter(struct journal *journal, const struct work *work, enum mail_kind kind,
                        struct span data)
{
    if (work->waiter > 0)
        mail_post(journal, &(struct mail){work->waiter, work->ref, journal_time(journal), kind,
                                          .data = data});
}

static void close_delivered(struct journal *journal, struct work *work, struct span detail,
                            enum mail_kind kind, struct span response)
{
    work_delete(journal, work);
    log_event(journal, work->ref, work->n, EVENT_DELIVERED, detail);
    tell_waiter(journal, work, kind, response);
    members_follow(journal, work, MEMBERS_DELIVERED);
}

void settle_delivered(struct journal *journal, struct work *work, struct span detail,
                      struct span response)
{
    close_delivered(journal, work, detail, MAIL_ACK, response);
}

void settle_responded(struct journal *journal, struct work *work, struct span detail,
                      struct span response)
{
    close_delivered(journal, work, detail, MAIL_RESPONSE, response);
}

void settle_refused(struct journal *journal, struct work *work, struct span response)
{
    SCOPED_BUFFER data = {0};

    work_delete(journal, work);
    log_event(journal, work->ref, work->n, EVENT_NACKED, work->reason);
    pack_span(&data, work->reason);
    buffer_add(&data, response);
    tell_waiter(journal, work, MAIL_REFUSAL, buffer_span(&data));
}

void settle_nacked(struct journal *journal, struct work *work)
{
    bool doubt = work->flags & WORK_DOUBT;
    SCOPED_BUFFER why = {0};

    work_delete(journal, work);
    log_event(journal, work->ref, work->n, doubt ? EVENT_IN_DOUBT : EVENT_NACKED, work->reason);
    buffer_add_text(&why, doubt && work->cause != CAUSE_IN_DOUBT ? "in doubt: " : "");
    buffer_add(&why, work->reason);
    tell_waiter(journal, work, doubt ? MAIL_DOUBT : MAIL_NACK, buffer_span(&why));
}

void settle_failed(struct journal *journal, struct work *work, struct alerts *alerts)
{
    if (work->waiter > 0)
        settle_nacked(journal, work);
    else
        suspend_work(journal, work, alerts);
}

/*
 * Whether some attempt may have had an effect. One that found the destination unavailable had none.
 */
static bool has_begun(const struct work *work)
{
    return (work->flags & (WORK_DOUBT | WORK_ORPHANED)) ||
           (work->attempts > 0 &&
            (work->attempts != work->outage_tries || work->cause != CAUSE_UNAVAILABLE));
}

static void suspend_expired(struct journal *journal, struct work *work, struct alerts *alerts)
{
    bool doubt = work->flags & (WORK_DOUBT | WORK_ORPHANED);
    SCOPED_BUFFER reason = {0};

    buffer_printf(&reason, "%sit expired after an attempt%s%.*s", doubt ? "in doubt: " : "",
                  work->reason.size > 0 ? ": " : "", SPAN_ARGS(work->reason));
    work->flags = (work->flags & ~(unsigned)WORK_ORPHANED) | (doubt ? WORK_DOUBT : 0);
    work->max_in_flight = 0;
    work_explain(work, doubt ? CAUSE_IN_DOUBT : CAUSE_OTHER, buffer_span(&reason));
    settle_failed(journal, work, alerts);
}

void settle_expired(struct journal *journal, struct work *work, bool quiet, struct alerts *alerts)
{
    SCOPED_ARENA arena = {0};

    if (has_begun(work)) {
        suspend_expired(journal, work, alerts);
    } else {
        reply_unpark(journal, work);
        work_delete(journal, work);
        log_event(journal, work->ref, work->n, EVENT_EXPIRED, (struct span){0});
        if (!quiet && work->n == 1)
            alerts_add(alerts, 0, "%s: expired", label_of(journal, work, &arena));
        else if (!quiet)
            alerts_add(alerts, 0, "%s and the next %" PRId64 ": expired",
                       label_of(journal, work, &arena), work->n - 1);
        work->status = WORK_TERMINATED;
        work->reason = SPAN("it expired");
        publish_notices(journal, EXPIRED_NOTICE, work, &arena);
        answering_fail(journal, work);
    }
    work->reason = (struct span){0};
}

void receipt_add(struct buffer *to, const struct receipt *receipt)
{
    buffer_add_number(to, receipt->ref);
    buffer_add_byte(to, '-');
    buffer_add_number(to, receipt->owner);
    buffer_add_byte(to, '-');
    buffer_add_number(to, receipt->attempt);
}

bool receipt_parse(struct span text, struct receipt *receipt)
{
    return span_to_count(span_cut(&text, '-'), &receipt->ref) &&
           span_to_count(span_cut(&text, '-'), &receipt->owner) &&
           span_to_count(text, &receipt->attempt);
}

static bool find_lease(struct journal *journal, const struct receipt *receipt, struct work *work,
                       struct arena *arena, struct error *error)
{
    const char *cause = "it is settled already";

    if (work_find(journal, receipt->ref, work, arena)) {
        bool same = work->status == WORK_LEASED && work->owner == receipt->owner &&
                    work->attempts == receipt->attempt;
        if (same && (work->due > journal_time(journal) || owner_lives(journal, work->owner)))
            return true;
        cause = same ? "its lease has lapsed, so the message will come again"
                     : "it has been used already, or its lease has lapsed";
    }
    return error_set(error, STATUS_ATTENTION, "%s: the receipt does nothing: %s",
                     label_of(journal, &(struct work){.ref = receipt->ref}, arena), cause);
}

bool receipt_check(struct journal *journal, const struct receipt *receipt, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct work work;
    return find_lease(journal, receipt, &work, &arena, error);
}

/* How many receipts, from the first, are for consecutive messages of the same lease. */
static int64_t count_run(const struct receipt *receipts, size_t count, const struct work *work)
{
    int64_t n = 1;

    while ((size_t)n < count && receipts[n].ref == receipts->ref + n &&
           receipts[n].ref < work->ref + work->n && receipts[n].owner == receipts->owner &&
           receipts[n].attempt == receipts->attempt)
        n++;
    return n;
}

size_t receipts_settle(struct journal *journal, const struct receipt *receipts, size_t count,
                       enum settlement settlement, struct span reason, struct alerts *alerts)
{
    struct alerts rejected = {0}; /* never printed: the caller asked for these rejections */
    SCOPED_ARENA arena = {0};
    struct error error;
    struct work work;
    size_t stale = 0;

    for (size_t i = 0; i < count; arena_reset(&arena)) {
        if (!find_lease(journal, &receipts[i], &work, &arena, &error)) {
            if (!journal_check(journal, &(struct error){0}))
                break;
            alerts_add(alerts, 1, "%s", error.text);
            stale++, i++;
            continue;
        }
        work_narrow(journal, &work, receipts[i].ref, count_run(&receipts[i], count - i, &work));
        i += (size_t)work.n;
        work_explain(&work, settlement == SETTLE_INVALID ? CAUSE_BAD_MESSAGE : CAUSE_OTHER, reason);
        if (settlement == SETTLE_ACK) {
            settle_delivered(journal, &work, SPAN("acknowledged"), (struct span){0});
        } else if (settlement != SETTLE_RELEASE) {
            settle_failed(journal, &work, &rejected);
        } else {
            int64_t lessor = work.owner;
            work_set(journal, &work, WORK_READY, 0);
            work.owner = lessor; /* so that process can tell, and does not lease it again at once */
            work_update(journal, &work);
            log_event(journal, work.ref, work.n, EVENT_RELEASED, (struct span){0});
        }
    }
    alerts_release(&rejected);
    return stale;
}
