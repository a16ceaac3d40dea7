/* Acked sends are released one at a time, each once the one before it is delivered. */
#include "flow/run/execute.h"

static const char *port_name(struct thread *thread)
{
    struct engine *engine = thread->instance->engine;
    struct queue port = {.name = "?"};

    queue_get(engine->journal, thread->sends->queue, &port, &engine->scratch);
    return port.name;
}

static void delivered(struct thread *thread, struct cell *response)
{
    thread_event(thread, EVENT_DELIVERED, span_of(port_name(thread)))->message =
        thread->sends->message;
    thread->out = thread->withdrawing = thread->skip = thread->account.doubt = false;
    memmove(thread->sends, thread->sends + 1, --thread->send_count * sizeof *thread->sends);
    if (thread->statement->kind != STATEMENT_SCOPE)
        step_commit(thread, response);
    else
        cell_drop(response);
}

bool sends_release(struct thread *thread)
{
    if (thread->out)
        return false;
    if (thread->send_count == 0) {
        scope_finish(thread);
    } else if (thread->skip) {
        change_add(thread->instance, CHANGE_VOUCH)->send = *thread->sends;
        delivered(thread, NULL);
    } else {
        const char *story =
            arena_printf(&thread->instance->engine->scratch, "delivery to %s", port_name(thread));
        cell_put(&thread->awaits, cell_of_text(span_of(story)));
        change_add(thread->instance, CHANGE_RELEASE)->send = *thread->sends;
        thread->out = true;
    }
    return true;
}

static void fail(struct thread *thread, const struct mail *mail)
{
    const char *port = port_name(thread);
    bool doubt = mail->kind == MAIL_DOUBT || thread->account.doubt;
    bool wanted = !thread->withdrawing;
    const char *preface = span_starts(mail->data, SPAN("in doubt")) ? "" : "in doubt: ";
    enum event_kind event = mail->kind == MAIL_WITHDRAWN ? EVENT_WITHDRAWN
                            : mail->kind == MAIL_DOUBT   ? EVENT_UNKNOWN
                                                         : EVENT_NACKED;

    thread->out = thread->withdrawing = false;
    thread->account.doubt = doubt;
    thread_eventf(thread, event, "%s%s%.*s", port, mail->data.size ? ": " : "",
                  SPAN_ARGS(mail->data))
        ->message = thread->sends->message;
    if (mail->kind == MAIL_DOUBT)
        step_doubt(thread, mail->data);
    /* Whatever else was under way must not go on to undo things as if this had not been sent. */
    if (mail->kind == MAIL_DOUBT && !(thread->instance->work.flags & WORK_COMPENSATE))
        fault_suspend(thread, "delivery to %s: %s%.*s", port, preface, SPAN_ARGS(mail->data));
    else if (wanted)
        fault_raise(thread, "delivery", 0, "%s: %.*s", port, SPAN_ARGS(mail->data));
}

bool sends_absorb(struct thread *thread)
{
    struct mail *mail = mail_expected(thread);

    if (!mail || (!thread->withdrawing && mail->at > deadline_of(thread, true)))
        return false;
    cell_put(&thread->awaits, NULL);
    deadline_allow(thread, mail->at);
    if (mail->kind == MAIL_ACK) {
        thread->instance->progressed = true;
        delivered(thread,
                  thread->statement->kind == STATEMENT_ASK ? cell_of_output(mail->data) : NULL);
    } else {
        fail(thread, mail);
    }
    mail_settle(thread->instance, mail, true);
    return true;
}
