#include "publish/answering.h"

#include "base/limit.h"
#include "journal/queue.h"
#include "publish/settle.h"
#include "value/json.h"
#include "value/trace.h"
#include "value/utf8.h"

static void copy_prop(struct buffer *to, const char *name, const struct message *question,
                      const char *source, struct arena *arena)
{
    struct span json;

    if (message_find_prop(question, span_of(source), arena, &json))
        json_member_raw(to, name, json);
}

/*
 * Of two properties with one name the last counts. The flow's own come first, so that they cannot
 * override those that are added here.
 */
static void add_props(struct buffer *to, const struct message *question, const char *outcome,
                      struct span given, struct arena *arena)
{
    struct span name, value;

    buffer_add_byte(to, '{');
    for (size_t cursor = 0; json_next(given, &cursor, &name, &value);) {
        json_member_named(to, json_unquote(name, arena));
        buffer_add(to, value);
    }
    json_member_number(to, "question", question->id);
    json_member_text(to, "question_type", question->type);
    json_member_text(to, "outcome", span_of(outcome));
    copy_prop(to, "reply_to", question, "reply_to", arena);
    copy_prop(to, "correlation_id", question,
              message_find_prop(question, SPAN("correlation_id"), arena, &value) ? "correlation_id"
                                                                                 : "message_id",
              arena);
    buffer_add_byte(to, '}');
}

static bool add_answer(struct parcel *parcel, const struct message *question, const char *outcome,
                       const struct message *content, struct error *error)
{
    SCOPED_BUFFER props = {0};
    SCOPED_ARENA arena = {0};
    struct span port;

    add_props(&props, question, outcome, content->own_props, &arena);
    /* An answer's hops start again, so that the limit on hops never leaves a caller unanswered. */
    struct new_message added = {
        .message = {.type = SPAN(TYPE_ANSWER),
                    .format = content->format,
                    .columns = content->columns,
                    .body = content->body,
                    .own_props = trace_inherit(trace_of_message(question, &arena),
                                               buffer_span(&props), &arena),
                    .cause = content->cause,
                    .hops = question->hops & HOPS_FROM_NOTICE,
                    .question = question->id}};
    if (message_find_prop(question, SPAN("reply_port"), &arena, &port) && port.data[0] == '"')
        added.port = json_unquote(port, &arena);
    return parcel_add(parcel, &added, error);
}

bool answering_reply(struct parcel *parcel, const struct message *question,
                     const struct message *reply, struct error *error)
{
    return add_answer(parcel, question, "replied", reply, error);
}

static bool is_flow(struct journal *journal, int64_t id)
{
    SCOPED_ARENA arena = {0};
    struct queue queue;

    return queue_get(journal, id, &queue, &arena) && queue.kind == QUEUE_FLOW;
}

static void find_flows(struct closing *closing, struct span type)
{
    if (span_equal(closing->type, type))
        return;
    arena_reset(&closing->arena);
    struct routes routes = routes_for_type(closing->journal, type, &closing->arena);
    closing->type = arena_copy(&closing->arena, type);
    closing->flows = arena_take(&closing->arena, routes.count * sizeof *closing->flows);
    closing->flow_count = 0;
    for (size_t i = 0; i < routes.count; i++)
        if ((i == 0 || routes.items[i].queue != routes.items[i - 1].queue) &&
            is_flow(closing->journal, routes.items[i].queue))
            closing->flows[closing->flow_count++] = routes.items[i].queue;
}

static const char *outcome_of(enum work_status status)
{
    return status == WORK_COMPLETED     ? "completed"
           : status == WORK_SUSPENDED   ? "suspended"
           : status == WORK_COMPENSATED ? "compensated"
                                        : "terminated";
}

/*
 * Looks at the other flows that have the question. False if one of them may yet reply. If *last has
 * completed and one of the others has failed, that one replaces *last.
 */
static bool others_have_stopped(struct closing *closing, int64_t question, struct work *last,
                                bool *alone, struct arena *arena)
{
    int64_t own = ref_queue(last->ref);
    struct work other;

    for (size_t i = 0; i < closing->flow_count; i++) {
        int64_t ref = ref_make(closing->flows[i], question);
        if (closing->flows[i] == own)
            continue;
        *alone = false;
        if (!work_find(closing->journal, ref, &other, arena) || other.status == WORK_PARKED)
            continue;
        if (other.status != WORK_SUSPENDED && !work_has_ended(other.status))
            return false;
        other.ref = ref;
        if (last->status == WORK_COMPLETED && other.status != WORK_COMPLETED)
            *last = other;
    }
    return true;
}

void closing_add(struct closing *closing, const struct work *work, const struct message *question)
{
    SCOPED_ARENA arena = {0};
    struct work last = *work;
    struct error error;
    bool alone = true;

    find_flows(closing, question->type);
    if (!others_have_stopped(closing, question->id, &last, &alone, &arena))
        return;
    /* The usual case, a lone flow that has completed, needs no query. */
    if (!alone || last.status != WORK_COMPLETED) {
        enum answer_state state =
            answer_find(closing->journal, question->id, (struct span){0}, &arena).state;
        if (state == ANSWER_GIVEN || state == ANSWER_EMPTY)
            return;
    }
    if (!closing->parcel) {
        closing->parcel = parcel_new(closing->journal);
        parcel_use_reserve(closing->parcel);
    }
    const char *outcome = outcome_of(last.status);
    struct span reason = last.status == WORK_COMPLETED ? SPAN("")
                         : last.reason.size > 0        ? last.reason
                                                       : span_of(outcome);
    /* Cut the reason to the limit `body`, since a longer one would fail the commit. */
    reason.size = MIN(reason.size, (size_t)limit_of(LIMIT_BODY));
    struct message content = {.format = FORMAT_TEXT, .body = body_of(reason), .cause = last.ref};
    if (!utf8_valid(reason))
        content.format = FORMAT_BINARY;
    if (!add_answer(closing->parcel, question, outcome, &content, &error))
        journal_fail(closing->journal, &error);
}

void closing_store(struct closing *closing)
{
    struct error error;

    if (closing->parcel) {
        if (journal_check(closing->journal, &error) && parcel_prepare(closing->parcel, &error))
            parcel_store(closing->parcel);
        else
            journal_fail(closing->journal, &error);
        parcel_free(closing->parcel);
    }
    arena_release(&closing->arena);
    *closing = (struct closing){.journal = closing->journal};
}

void answering_fail(struct journal *journal, const struct work *work)
{
    struct closing closing = {.journal = journal};
    struct work one = *work;
    SCOPED_ARENA arena = {0};

    if (ref_queue(work->ref) != QUEUE_UNROUTED && !is_flow(journal, ref_queue(work->ref)))
        return;
    const struct message *messages =
        messages_find(journal, ref_message(work->ref), work->n, false, &arena);
    for (int64_t i = 0; messages && i < work->n; i++, one.ref++)
        if (messages[i].asker.size > 0)
            closing_add(&closing, &one, &messages[i]);
    closing_store(&closing);
}

bool answering_is_expected(struct journal *journal, int64_t question)
{
    struct closing closing = {.journal = journal};
    SCOPED_ARENA arena = {0};
    const struct message *message = messages_find(journal, question, 1, false, &arena);
    bool known = false;

    if (message)
        find_flows(&closing, message->type);
    for (size_t i = 0; !known && i < closing.flow_count; i++)
        work_mark_known(journal, ref_make(closing.flows[i], question), 1, &known);
    closing_store(&closing);
    return known;
}
