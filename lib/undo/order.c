#include "undo/order.h"

#include "journal/label.h"
#include "journal/log.h"
#include "journal/signature.h"

static bool blame(struct journal *journal, const struct work *work, struct error *error)
{
    struct arena arena = {0};

    error_add_context(error, "%s", label_of(journal, work, &arena));
    arena_release(&arena);
    return false;
}

bool order_check_idle(struct journal *journal, const struct work *work, struct error *error)
{
    if (work->status != WORK_RUNNING)
        return true;
    error_fill(error, STATUS_LATER, "is running; try again when it has stopped");
    return blame(journal, work, error);
}

bool order_check(struct journal *journal, const struct work *work, const struct order *order,
                 int64_t hold, struct error *error)
{
    if (work->status == WORK_TERMINATED)
        error_fill(error, STATUS_ATTENTION, "was terminated, which ends it with no compensation");
    else if (hold && !order->force)
        error_fill(
            error, STATUS_ATTENTION,
            "is past its point of no return, so nothing was undone; --force goes back past it");
    else
        return true;
    return blame(journal, work, error);
}

bool order_lacks_scope(struct journal *journal, const struct work *work, const struct order *order,
                       struct error *error)
{
    error_fill(error, STATUS_MISSING,
               "has no committed scope '%s' that is still to be undone; compensate -n lists them",
               order->scope);
    return blame(journal, work, error);
}

void order_log(struct journal *journal, int64_t ref, const struct order *order)
{
    struct buffer detail = {0};

    signature_add(&detail, NULL);
    buffer_printf(&detail, "%s%s%s%s", order->scope ? ", --scope " : "",
                  order->scope ? order->scope : "", order->in_doubt ? ", --in-doubt" : "",
                  order->force ? ", --force" : "");
    log_event(journal, ref, 1, EVENT_COMPENSATE, buffer_span(&detail));
    buffer_release(&detail);
}

void order_add_plan_line(struct buffer *plan, const char *label, const struct undo_record *record,
                         struct span undo)
{
    error_add_printable(plan, span_of(label));
    buffer_add_byte(plan, '\t');
    error_add_printable(plan, record->name);
    buffer_add_text(plan, record->doubt.size ? " (in doubt)\t" : "\t");
    error_add_printable(plan, undo);
    buffer_add_byte(plan, '\n');
}
