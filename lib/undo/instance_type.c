#include "undo/instance_type.h"

#include "journal/owner.h"
#include "journal/queue.h"
#include "loop/reap.h"

enum instance_state state_of_instance(struct journal *journal, const struct work *work)
{
    switch (work->status) {
    case WORK_RUNNING:
        return owner_lives(journal, work->owner) ? STATE_RUNNING : STATE_INTERRUPTED;
    case WORK_READY:
        return work->flags & WORK_ORPHANED ? STATE_INTERRUPTED : STATE_RUNNING;
    case WORK_STALLED:
    case WORK_INTERRUPTED:
        return STATE_INTERRUPTED;
    case WORK_SUSPENDED:
        return STATE_SUSPENDED;
    case WORK_COMPLETED:
        return STATE_COMPLETED;
    case WORK_COMPENSATED:
        return STATE_COMPENSATED;
    case WORK_TERMINATED:
        return STATE_TERMINATED;
    default:
        return STATE_WAITING;
    }
}

const char *state_name(enum instance_state state)
{
    static const char *const names[STATES] = {
        "running", "waiting", "interrupted", "suspended", "completed", "compensated", "terminated"};

    return names[state];
}

enum event_kind instance_end_event(enum work_status status)
{
    static const enum event_kind events[] = {[WORK_SUSPENDED] = EVENT_SUSPENDED,
                                             [WORK_INTERRUPTED] = EVENT_INTERRUPTED,
                                             [WORK_COMPLETED] = EVENT_COMPLETED,
                                             [WORK_COMPENSATED] = EVENT_COMPENSATED,
                                             [WORK_TERMINATED] = EVENT_TERMINATED};

    return events[status];
}

bool work_refuse(struct journal *journal, const struct work *work, struct error *error,
                 enum status status, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    SCOPED_ARENA arena = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    error_fill(error, status, "%s: %s", label_of(journal, work, &arena), buffer_text(&text));
    return false;
}

bool instance_find(struct journal *journal, int64_t ref, struct work *work, struct arena *arena,
                   struct error *error)
{
    bool found = work_find(journal, ref, work, arena);
    struct work named = {.ref = ref};
    struct queue queue;

    if (found && (work->flags & WORK_INSTANCE))
        return true;
    /* The flag makes the error name the ref as the person did, like order/17. */
    if (queue_get(journal, ref_queue(ref), &queue, arena) && queue.kind == QUEUE_FLOW)
        named.flags = WORK_INSTANCE;
    if (!journal_check(journal, error))
        return false;
    if (found && named.flags && !(work->flags & WORK_REPLY))
        return work_refuse(journal, &named, error, STATUS_MISSING,
                           "has not begun; mbox-trace%s %s says where its message is",
                           journal_box_option(journal),
                           label_of(journal, &(struct work){.ref = ref}, arena));
    return work_refuse(journal, &named, error, STATUS_MISSING,
                       "is no instance; mbox-ls%s instances lists them",
                       journal_box_option(journal));
}

bool instance_refuse(struct journal *journal, const struct work *work, struct error *error)
{
    return work_refuse(journal, work, error,
                       work->status == WORK_RUNNING ? STATUS_LATER : STATUS_ATTENTION,
                       "is %s, and this action does not apply to an instance in that state",
                       state_name(state_of_instance(journal, work)));
}

bool instance_check_idle(struct journal *journal, const struct work *work, struct error *error)
{
    return work->status != WORK_RUNNING || work_refuse(journal, work, error, STATUS_LATER,
                                                       "is running; try again when it has stopped");
}

bool work_reap(struct journal *journal, int64_t ref, struct error *error)
{
    SCOPED_ARENA arena = {0};
    enum owner_state state;
    struct work work;
    bool running = work_find(journal, ref, &work, &arena) && work.status == WORK_RUNNING;

    return !running || reap_and_wait(journal, work.owner, &state, error);
}

bool order_check(struct journal *journal, const struct work *work, const struct order *order,
                 int64_t hold, struct error *error)
{
    if (work->status == WORK_TERMINATED)
        return work_refuse(journal, work, error, STATUS_ATTENTION,
                           "was terminated, which ends it with no compensation");
    return !hold || order->force ||
           work_refuse(journal, work, error, STATUS_ATTENTION,
                       "is past its point of no return, so nothing was undone; --force goes back "
                       "past it");
}

bool order_lacks_scope(struct journal *journal, const struct work *work, const struct order *order,
                       struct error *error)
{
    return work_refuse(journal, work, error, STATUS_MISSING,
                       "has no committed scope '%s' that is still to be undone; compensate -n "
                       "lists them",
                       order->scope);
}

void order_log(struct journal *journal, int64_t ref, const struct order *order)
{
    SCOPED_BUFFER detail = {0};

    signature_add(&detail, NULL);
    if (order->scope)
        buffer_printf(&detail, ", --scope %s", order->scope);
    buffer_add_text(&detail, order->in_doubt ? ", --in-doubt" : "");
    buffer_add_text(&detail, order->force ? ", --force" : "");
    log_event(journal, ref, 1, EVENT_COMPENSATE, buffer_span(&detail));
}

bool order_plan(struct journal *journal, struct unwinding unwinding,
                struct undo_describer describer, struct buffer *plan, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct undo_record record;
    bool ok = true;

    for (; ok && record_next(journal, &unwinding, &record, &arena); arena_reset(&arena)) {
        struct span text = {0};

        if (record.how.size == 0)
            ok = order_plan(journal, unwinding_within(&record, unwinding.hold), describer, plan,
                            error);
        else if (!describer.describe(describer.context, &record, &text, error))
            ok = error_context(error, "%s", describer.label);
        if (!text.data)
            continue;
        error_add_printable(plan, span_of(describer.label));
        buffer_add_byte(plan, '\t');
        error_add_printable(plan, record.name);
        buffer_add_text(plan, record.doubt.size ? " (in doubt)\t" : "\t");
        error_add_printable(plan, text);
        buffer_add_byte(plan, '\n');
    }
    return ok;
}
