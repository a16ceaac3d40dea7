#include "process/helper.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * A shorter secret is not hidden: it would match all over a reason, and the *** would give it away.
 */
enum { SHORTEST_SECRET = 4 };
enum { MOST_AT_ONCE = 256 * 1024 };

struct helper {
    const struct helper_kind *kind;
    const char *place;
    const void *client;
    size_t outstanding;
    bool reserved;
    const char *argv[2];
    struct worker *worker;
    struct arena arena;
    struct helper *next;
};

bool helper_check(const struct helper_kind *kind, struct error *error)
{
    SCOPED_ARENA arena = {0};
    const char *path = helper_locate(kind->program, &arena, error);
    return path && (access(path, X_OK) == 0 ||
                    error_set(error, STATUS_MISSING,
                              "this sagabox was built without %s; install %s, and build it "
                              "again",
                              kind->program, kind->package));
}

struct span secrets_hide(const struct words *secrets, struct span text, struct arena *arena)
{
    struct buffer hidden = {0};
    bool has_some = false;

    for (size_t i = 0; i < secrets->count && text.size > 0; i++)
        has_some |=
            memmem(text.data, text.size, secrets->items[i], strlen(secrets->items[i])) != NULL;
    if (!has_some)
        return text;
    while (text.size > 0) {
        size_t longest = 0;
        for (size_t i = 0; i < secrets->count; i++) {
            if (*secrets->items[i] != *text.data)
                continue;
            struct span secret = span_of(secrets->items[i]);
            if (secret.size >= SHORTEST_SECRET && span_starts(text, secret))
                longest = MAX(longest, secret.size);
        }
        buffer_add(&hidden, longest ? SPAN("***") : (struct span){text.data, 1});
        text = span_after(text, MAX(longest, 1));
    }
    return arena_keep(&hidden, arena);
}

/* An attachment goes a part at a time, so that a large body is never in memory. */
static void send_part(struct call *call)
{
    struct worker *worker = call->helper->worker;
    SCOPED_BUFFER scratch = {0}, key = {0};
    struct error error;
    struct span part = {0};

    if (call->helper->kind->concurrent)
        pack_span(&key, call->key);
    if (call->attachment->size == 0 ||
        body_part(call->attachment, call->attached, &scratch, &part, &error)) {
        part.size = MIN(part.size, MOST_AT_ONCE);
        packet_add(&worker->unsent, PACKET_DATA, buffer_span(&key), part);
        call->attached += (int64_t)part.size;
    } else {
        call->attached = call->attachment->size;
        journal_fail(worker->supervisor->journal, &error);
        command_stop(&worker->command);
    }
}

static void send_attachment(struct worker *worker)
{
    struct call *call = worker->first ? worker->first->context : NULL;

    if (call && call->attachment && call->attached < call->attachment->size)
        send_part(call);
}

static void ask(struct call *call)
{
    struct worker *worker = call->helper->worker;
    SCOPED_BUFFER key = {0};

    call->attached = 0;
    worker_expect(worker, &call->request);
    pack_span(&key, call->key);
    packet_add(&worker->unsent, PACKET_CALL, buffer_span(&key), call->arguments);
    if (call->attachment && call->helper->kind->concurrent)
        send_part(call);
    else if (call->attachment)
        send_attachment(worker);
}

static bool hear_want(const struct worker *worker, struct span key)
{
    const struct request *request = worker->first;

    while (request && !span_equal(request->key, key))
        request = request->next;
    if (request)
        send_part(request->context);
    return request != NULL;
}

void call_fill_file(struct call *call, struct packet packet)
{
    if (packet.kind == PACKET_ITEM
            ? ftruncate(call->file, 0) != 0 || lseek(call->file, 0, SEEK_SET) != 0
            : !call->file_errno && !file_write(call->file, packet.bytes))
        call->file_errno = errno;
}

static void end_call(struct call *call, struct outcome outcome)
{
    struct span output = {outcome.output.bytes, (size_t)outcome.output.size};

    if (outcome.kind == OUTCOME_OK && call->file_errno)
        outcome = (struct outcome){OUTCOME_LATER, .reason = span_of(arena_printf(
                                                      call->arena, "cannot keep what it sent: %s",
                                                      strerror(call->file_errno)))};
    outcome.keyed = call->helper->kind->keyed;
    outcome.output = body_of(output.size > 0 ? arena_copy(call->arena, output) : SPAN(""));
    outcome.props = outcome.props.size > 0 ? arena_copy(call->arena, outcome.props) : SPAN("");
    if (outcome.kind != OUTCOME_OK)
        outcome.reason =
            secrets_hide(&call->secrets, arena_copy(call->arena, outcome.reason), call->arena);
    outcome.doubtful = outcome.kind != OUTCOME_OK && (outcome.doubtful || call->repeated);
    call->outcome = outcome;
    call->helper->outstanding--;
    call->helper->worker->supervisor->answered = true;
    if (call->ended)
        call->ended(call->context);
}

static bool hear_packet(struct worker *worker, struct packet packet)
{
    struct request *request = worker->first;
    struct outcome outcome;

    if (packet.kind == PACKET_WANT)
        return hear_want(worker, packet.bytes);
    if (packet.kind == PACKET_REPLY)
        request = worker_take_request(worker, packet_read_reply(packet, &outcome));
    struct call *call = request ? request->context : NULL;
    if (call && packet.kind == PACKET_REPLY)
        end_call(call, outcome);
    else if (call && call->heard)
        call->heard(call, packet);
    else
        return false;
    return true;
}

static void hear(void *context, struct span bytes)
{
    struct worker *worker = context;
    struct packet packet;

    buffer_add(&worker->unread, bytes);
    for (bytes = buffer_span(&worker->unread); !worker->garbled && packet_take(&bytes, &packet);)
        worker->garbled = !hear_packet(worker, packet);
    buffer_drop(&worker->unread, worker->unread.size - bytes.size);
    if (worker->garbled) {
        command_condemn(&worker->command, OUTCOME_UNKNOWN, "it sent what no call has asked for");
        command_stop(&worker->command);
    }
}

/*
 * Ends a call whose helper has died. A keyed call can safely be repeated, so the death is not
 * counted as a failure. The call is sent again straight away, and if the helper dies a second time
 * it is OUTCOME_LATER.
 */
static void note_death(void *context, const struct outcome *death, bool is_json)
{
    struct call *call = context;
    bool asks_again = call->helper->kind->keyed && death->kind == OUTCOME_UNKNOWN;

    (void)is_json;
    if (asks_again && !call->repeated) {
        call->repeated = true;
        ask(call);
        return;
    }
    end_call(call, (struct outcome){asks_again ? OUTCOME_LATER : death->kind,
                                    .short_of_room = death->short_of_room,
                                    .max_in_flight =
                                        call->helper->kind->concurrent ? death->max_in_flight : 0,
                                    .reason = death->reason});
}

struct helper *helper_find(struct supervisor *supervisor, const struct helper_kind *kind,
                           const char *place, const void *client, struct error *error)
{
    struct helper *found = NULL;

    for (struct helper *other = supervisor->helpers; other; other = other->next)
        if (other->kind == kind && !other->reserved && strcmp(other->place, place) == 0 &&
            (other->outstanding > 0 ? other->client == client : !found))
            found = other;
    if (!found) {
        if (!helper_check(kind, error))
            return NULL;
        found = memory_new(sizeof *found);
        found->kind = kind;
        found->place = arena_text(&found->arena, span_of(place));
        found->argv[0] = helper_locate(kind->program, &found->arena, error);
        found->worker = worker_new(supervisor, kind->program, found->argv, NULL);
        found->worker->hear = hear;
        found->worker->refill = kind->concurrent ? NULL : send_attachment;
        found->next = supervisor->helpers;
        supervisor->helpers = found;
    }
    found->client = client;
    return found;
}

void helper_reserve(struct helper *helper)
{
    helper->reserved = true;
}

void helper_unreserve(struct helper *helper, struct span arguments)
{
    SCOPED_BUFFER key = {0};

    helper->reserved = false;
    if (!helper->worker->running)
        return;
    pack_span(&key, SPAN(""));
    packet_add(&helper->worker->unsent, PACKET_CALL, buffer_span(&key), arguments);
    worker_send(helper->worker);
}

void helper_call(struct helper *helper, struct call *call)
{
    call->helper = helper;
    call->request = (struct request){.key = call->key, .answered = note_death, .context = call};
    helper->outstanding++;
    ask(call);
}

void helpers_send(struct supervisor *supervisor)
{
    for (struct helper *helper = supervisor->helpers; helper; helper = helper->next)
        worker_send(helper->worker);
}

void helpers_dismiss(struct supervisor *supervisor)
{
    for (struct helper *helper = supervisor->helpers; helper; helper = helper->next)
        worker_dismiss(helper->worker);
}

void helpers_release(struct supervisor *supervisor)
{
    for (struct helper *helper; (helper = supervisor->helpers); free(helper)) {
        supervisor->helpers = helper->next;
        worker_free(helper->worker);
        arena_release(&helper->arena);
    }
}

int64_t transfer_timeout(int64_t timeout, int64_t size)
{
    return timeout != UNSET ? timeout : MINUTE + (size >> 20) * SECOND;
}
