#include "process/courier.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "value/encoding.h"
#include "value/json.h"

#include <stdlib.h>
#include <unistd.h>

/* Anything shorter would be found all over a reason, and so give itself away. */
enum { SHORTEST_SECRET = 4 };

struct courier {
    const struct courier_kind *kind;
    const char *place;
    const void *client;
    size_t outstanding;
    const char *argv[2];
    struct worker *worker;
    struct supervisor *supervisor;
    struct arena arena;
    struct courier *next;
};

bool courier_check(const struct courier_kind *kind, struct error *error)
{
    struct arena arena = {0};
    const char *path = helper_locate(kind->program, &arena, error);
    bool found = path && (access(path, X_OK) == 0 ||
                          error_set(error, STATUS_MISSING,
                                    "this sagabox was built without %s; install %s, and build it "
                                    "again",
                                    kind->program, kind->package));

    arena_release(&arena);
    return found;
}

struct courier *courier_find(struct supervisor *supervisor, const struct courier_kind *kind,
                             const char *place, const void *client, struct error *error)
{
    struct courier *found = NULL;

    for (struct courier *other = supervisor->couriers; other; other = other->next)
        if (other->kind == kind && strcmp(other->place, place) == 0 &&
            (other->outstanding > 0 ? other->client == client : !found))
            found = other;
    if (!found) {
        if (!courier_check(kind, error))
            return NULL;
        found = memory_new(sizeof *found);
        found->kind = kind;
        found->supervisor = supervisor;
        found->place = arena_text(&found->arena, span_of(place));
        found->argv[0] = helper_locate(kind->program, &found->arena, error);
        found->worker = worker_new(supervisor, kind->program, found->argv, NULL);
        found->next = supervisor->couriers;
        supervisor->couriers = found;
    }
    found->client = client;
    return found;
}

static struct span hide_secrets(const struct call *call, struct span text)
{
    struct buffer hidden = {0};

    while (text.size > 0) {
        size_t longest = 0;
        for (size_t i = 0; i < call->secrets.count; i++) {
            struct span secret = span_of(call->secrets.items[i]);
            if (secret.size >= SHORTEST_SECRET && span_starts(text, secret))
                longest = MAX(longest, secret.size);
        }
        buffer_add(&hidden, longest ? SPAN("***") : (struct span){text.data, 1});
        text = span_after(text, MAX(longest, 1));
    }
    return arena_keep(&hidden, call->arena);
}

static void read_reply(struct call *call, const struct outcome *said)
{
    struct outcome *outcome = &call->outcome;
    struct span reply = call->request.reply, value, bytes = {0};

    *outcome = (struct outcome){.kind = said->kind, .keyed = call->courier->kind->keyed};
    if (said->kind != OUTCOME_OK) {
        outcome->reason = hide_secrets(call, said->stderr_tail);
        outcome->timed_out = json_find(reply, SPAN("timed_out"), &value);
        outcome->doubtful = call->repeated || json_find(reply, SPAN("doubtful"), &value);
        if (json_find(reply, SPAN("retry_after"), &value))
            span_to_count(value, &outcome->retry_after);
    } else if (said->output.bytes) {
        bytes =
            arena_copy(call->arena, (struct span){said->output.bytes, (size_t)said->output.size});
    } else if (json_find(reply, SPAN("base64"), &value)) {
        base64_decode(json_unquote(value, call->arena), call->arena, &bytes);
    }
    outcome->output = body_of(bytes.data ? bytes : SPAN(""));
}

static void read_death(struct call *call, const struct outcome *death)
{
    struct outcome *outcome = &call->outcome;

    *outcome = (struct outcome){.kind = death->kind,
                                .short_of_room = death->short_of_room,
                                .keyed = call->courier->kind->keyed,
                                .reason = arena_copy(call->arena, death->reason)};
    /* It is no failure to be counted: the only way on is to ask until there is an answer. */
    if (outcome->keyed && outcome->kind == OUTCOME_UNKNOWN) {
        outcome->kind = OUTCOME_LATER;
        outcome->doubtful = true;
    }
    outcome->doubtful |= call->repeated;
}

static void ask(struct call *call)
{
    worker_ask(call->courier->worker, &call->request, call->members);
    if (call->attachment)
        worker_attach(call->courier->worker, call->attachment);
}

static void answered(void *context, const struct outcome *outcome, bool is_json)
{
    struct call *call = context;
    struct courier *courier = call->courier;

    (void)is_json;
    if (courier->kind->keyed && !call->repeated && outcome->worker_died &&
        outcome->kind == OUTCOME_UNKNOWN) {
        call->repeated = true;
        ask(call);
        return;
    }
    (outcome->worker_died ? read_death : read_reply)(call, outcome);
    courier->outstanding--;
    courier->supervisor->answered = true;
    if (call->ended)
        call->ended(call->context);
}

void courier_call(struct courier *courier, struct call *call)
{
    call->courier = courier;
    call->request = (struct request){call->key, NEVER, answered, .context = call};
    courier->outstanding++;
    ask(call);
}

void couriers_tend(struct supervisor *supervisor)
{
    for (struct courier *courier = supervisor->couriers; courier; courier = courier->next)
        worker_tend(courier->worker);
}

void couriers_dismiss(struct supervisor *supervisor)
{
    for (struct courier *courier = supervisor->couriers; courier; courier = courier->next)
        worker_dismiss(courier->worker);
}

void couriers_release(struct supervisor *supervisor)
{
    for (struct courier *courier; (courier = supervisor->couriers); free(courier)) {
        supervisor->couriers = courier->next;
        worker_free(courier->worker);
        arena_release(&courier->arena);
    }
}

int64_t transfer_timeout(int64_t timeout, int64_t size)
{
    return timeout != UNSET ? timeout : MINUTE + (size >> 20) * SECOND;
}
