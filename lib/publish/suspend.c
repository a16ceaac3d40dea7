#include "publish/suspend.h"

#include "journal/chunk.h"
#include "journal/label.h"
#include "journal/log.h"
#include "journal/queue.h"
#include "publish/parcel.h"
#include "value/json.h"

#include <inttypes.h>

#define NOTICE_TYPE "sagabox.suspended"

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

static void add_notice(struct journal *journal, struct parcel *parcel, const struct work *work,
                       const struct message *about, struct arena *arena)
{
    struct queue queue = {.name = ""};
    struct buffer body = {0};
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

    struct draft draft = {.message = {.type = SPAN(NOTICE_TYPE),
                                      .format = FORMAT_JSON,
                                      .body = body_of(buffer_span(&body)),
                                      .cause = work->ref,
                                      .hops = HOPS_FROM_NOTICE}};
    if (!parcel_add(parcel, &draft, &error))
        journal_fail(journal, &error);
    buffer_release(&body);
}

static void publish_notices(struct journal *journal, const struct work *work, struct arena *arena)
{
    const struct message *messages =
        messages_find(journal, ref_message(work->ref), work->n, false, arena);
    struct work one = *work;
    struct error error;

    if (!messages || messages->hops >= HOPS_FROM_NOTICE)
        return;
    struct parcel *parcel = parcel_new(journal);
    parcel_use_reserve(parcel);
    for (int64_t i = 0; i < work->n; i++, one.ref++)
        add_notice(journal, parcel, &one, &messages[i], arena);
    if (parcel_prepare(parcel, &error))
        parcel_store(parcel);
    else
        journal_fail(journal, &error);
    parcel_free(parcel);
}

void suspend_announce(struct journal *journal, const struct work *work, struct alerts *alerts)
{
    struct arena arena = {0};
    const char *label = label_of(journal, work, &arena);

    if (ref_queue(work->ref) == QUEUE_REFUSED)
        alerts_add(alerts, work->n, "%.*s; kept as %s", SPAN_ARGS(work->reason), label);
    else if (work->n == 1)
        alerts_add(alerts, 1, "%s: suspended: %.*s", label, SPAN_ARGS(work->reason));
    else
        alerts_add(alerts, work->n, "%s and the next %" PRId64 ": suspended: %.*s", label,
                   work->n - 1, SPAN_ARGS(work->reason));
    if (routes_for_type(journal, SPAN(NOTICE_TYPE), &arena).count > 0)
        publish_notices(journal, work, &arena);
    arena_release(&arena);
}

void suspend_work(struct journal *journal, struct work *work, struct alerts *alerts)
{
    work_set(journal, work, WORK_SUSPENDED, 0);
    work_update(journal, work);
    log_event(journal, work->ref, work->n, EVENT_SUSPENDED, work->reason);
    suspend_announce(journal, work, alerts);
}
