/*
 * Storing the requests that are ready, in one commit.
 *
 * Whether a key has been used with another body is known only under the write lock. A commit that
 * finds such a key is called off: that request is refused, and the others go into the next one.
 * A put that goes in slices cannot be called off, so one that has keys is never cut.
 */
#include <sha2.h>
#include <unistd.h>

#include "base/limit.h"
#include "base/random.h"
#include "intake/input.h"
#include "journal/put_key.h"
#include "journal/user.h"
#include "serve/server.h"
#include "value/encoding.h"
#include "value/json.h"
#include "value/trace.h"

enum {
    MOST_REQUESTS = 256, /* few enough that their commit is not cut into slices */
    ENOUGH_KEYS = 1000,  /* a commit that has this many takes no further request */
};

#define DIGEST_PROPERTY "request_sha256"
#define STAGE_TIMEOUT (30 * SECOND)

struct request_batch {
    struct server *server;
    struct http_request *requests, **end;
    struct http_request *at; /* the request whose messages a visit has reached */
    bool has_keys;
    bool has_begun;  /* its transaction has begun */
    bool is_checked; /* that transaction holds the whole batch, so a failure stores none of it */
};

void posts_add(struct server *server, struct http_request *request)
{
    server->arrivals++;
    request->next = NULL;
    *server->ready_end = request;
    server->ready_end = &request->next;
}

static struct http_request *take_ready(struct server *server)
{
    struct http_request *request = server->ready;

    if (!(server->ready = request->next))
        server->ready_end = &server->ready;
    request->next = NULL;
    return request;
}

/* A body that is cut into many messages has no one answer, and no one message to compare. */
static bool makes_many(const struct recipe *recipe)
{
    return recipe->splitter || recipe->options.unpack;
}

static bool find_digest(struct http_request *request, struct error *error)
{
    struct body body = request_body(request);
    char hex[SHA256_DIGEST_STRING_LENGTH];
    SCOPED_BUFFER scratch = {0};
    struct span part;
    SHA2_CTX hash;

    SHA256Init(&hash);
    for (int64_t from = 0; from < body.size; from += (int64_t)part.size) {
        if (!body_part(&body, from, &scratch, &part, error))
            return false;
        SHA256Update(&hash, (const uint8_t *)part.data, part.size);
    }
    request->digest = span_of(arena_printf(&request->arena, "\"%s\"", SHA256End(&hash, hex)));
    return true;
}

/* The properties of -p, the caller and the digest. */
static struct span props_of(const struct recipe *recipe, struct http_request *request)
{
    struct buffer props = {0};

    buffer_add(&props, recipe->props.size > 0 ? recipe->props : SPAN("{}"));
    props.size--;
    json_member_text(&props, CALLER_PROPERTY, span_of(request->caller));
    if (request->digest.size > 0)
        json_member_raw(&props, DIGEST_PROPERTY, request->digest);
    buffer_add_byte(&props, '}');
    return arena_keep(&props, &request->arena);
}

/* The caller's name goes before each key. Its colons are escaped, so callers share no keys. */
static struct span key_prefix_of(struct http_request *request)
{
    struct buffer prefix = {0};

    percent_add(&prefix, span_of(request->caller), "=, ");
    buffer_add_byte(&prefix, ':');
    return arena_keep(&prefix, &request->arena);
}

static struct span trace_of(struct http_request *request)
{
    const struct span *values = request->fields.values;
    struct trace_context trace = {values[HEADER_TRACEPARENT], values[HEADER_TRACESTATE]};

    return trace_parent_is_valid(trace.parent)
               ? trace_inherit(trace, (struct span){0}, &request->arena)
               : (struct span){0};
}

/* A request as intake sees it. Its parts point to each other, so it cannot be copied. */
struct request_input {
    struct intake intake;
    struct recipe recipe;
    struct body body;
    struct input input;
};

static bool describe_request(struct server *server, struct http_request *request,
                             struct request_input *to, struct error *error)
{
    struct recipe *recipe = &to->recipe;
    struct input *input = &to->input;

    *to = (struct request_input){*server->intake,
                                 *server->intake->recipe,
                                 request_body(request),
                                 {.fd = -1,
                                  .source = BODY_SOURCE,
                                  .timeout = STAGE_TIMEOUT,
                                  .size = -1,
                                  .body = &to->body,
                                  .is_request = true,
                                  .props = trace_of(request)}};
    if (request->body.has_file) {
        input->body = NULL;
        input->fd = request->body.fd;
        input->size = to->body.size;
        if (lseek(input->fd, 0, SEEK_SET) != 0)
            return error_system(error, "%s", request->body.directory);
    }
    /* The digest is of the body as it came, so it is not computed again after --through. */
    if (request->key && !recipe->key_from && makes_many(recipe) && request->digest.size == 0 &&
        !find_digest(request, error))
        return false;
    to->intake.recipe = recipe;
    to->intake.user = user_of_caller(request->caller, &request->arena);
    recipe->props = props_of(recipe, request);
    recipe->options.type = request->type;
    recipe->options.key = request->key;
    if (request->key || recipe->key_from)
        input->key_prefix = key_prefix_of(request);
    if (request->encoding)
        recipe->options.encoding = request->encoding;
    if (request->is_json) {
        recipe->insists = true;
        recipe->format = FORMAT_JSON;
    }
    return true;
}

bool posts_start_through(struct server *server, struct http_request *request,
                         struct command *command, struct error *error)
{
    struct request_input described;

    if (!spill_flush(&request->body, error) ||
        !describe_request(server, request, &described, error))
        return false;
    input_start_through(&described.intake, &described.input, command);
    return true;
}

static bool read_request(struct server *server, struct http_request *request, struct error *error)
{
    struct request_input described;

    if (!describe_request(server, request, &described, error))
        return false;
    if (filters_are_used(server))
        described.recipe.options.through = NULL;
    if (request->fields.asks && !makes_many(&described.recipe)) {
        request->tag = random_id();
        described.input.asker = waiting_asker(request);
    }
    return input_read(&described.intake, &described.input, error);
}

void posts_refuse(struct http_request *request, const struct error *error)
{
    if (error->status == STATUS_MALFORMED)
        request_refuse(request, 400, "%s", error->text);
    else if (limit_is_cause(error))
        request_refuse(request, 413, "%s", error->text);
    else
        request_put_off(request, error);
}

static void gather(struct request_batch *batch)
{
    struct server *server = batch->server;
    struct parcel *parcel = server->intake->parcel;
    bool will_wait = false;
    struct error error;

    for (int i = 0; i < MOST_REQUESTS && server->ready && !intake_is_due(server->intake); i++) {
        struct http_request *request = take_ready(server);
        request->first = parcel_count(parcel);
        if (!server_is_up(server, request))
            continue;
        if (!read_request(server, request, &error)) {
            posts_refuse(request, &error);
            continue;
        }
        request->count = parcel_count(parcel) - request->first;
        request->fresh = request->repeated = request->notices = 0;
        batch->has_keys |= request->key || server->intake->recipe->key_from;
        will_wait |= request->tag != 0;
        *batch->end = request;
        batch->end = &request->next;
        if (batch->has_keys && parcel_count(parcel) >= ENOUGH_KEYS)
            break;
    }
    if (will_wait)
        waiting_prepare(server);
}

static struct http_request *request_of(struct request_batch *batch, const struct stored *stored)
{
    while (stored->index >= batch->at->first + batch->at->count)
        batch->at = batch->at->next;
    return batch->at;
}

static bool is_notice(const struct http_request *request, const struct stored *stored)
{
    return !span_is(stored->type, request->type);
}

static bool count_message(void *context, const struct stored *stored)
{
    struct http_request *request = request_of(context, stored);

    ++*(is_notice(request, stored) ? &request->notices
        : stored->duplicate        ? &request->repeated
                                   : &request->fresh);
    return true;
}

/*
 * parcel_visit skips a message whose key was used with another body, so the counts then fall short.
 * And if only some of the records under one Idempotency-Key are new, the body has grown since the
 * key was first used.
 */
static bool has_conflict(const struct server *server, const struct http_request *request)
{
    return request->fresh + request->repeated + request->notices < request->count ||
           (!server->intake->recipe->key_from && request->fresh > 0 && request->repeated > 0);
}

/* Whether the record that has the first of a request's keys came in another body. */
static bool was_other_body(struct journal *journal, struct http_request *request)
{
    const char *key =
        arena_printf(&request->arena, "%s%s#1", key_prefix_of(request).data, request->key);
    int64_t id = put_key_first(
        journal, &(struct message){.type = span_of(request->type), .key = span_of(key)});
    const struct message *first = id ? messages_find(journal, id, 1, false, &request->arena) : NULL;
    struct span digest;

    return first && !(message_find_prop(first, SPAN(DIGEST_PROPERTY), &request->arena, &digest) &&
                      span_equal(digest, request->digest));
}

/* Compares digests, since a repeat that lacks its last records would pass as all duplicates. */
static bool check_digests(void *context)
{
    struct request_batch *batch = context;
    bool ok = true;

    batch->has_begun = true;
    for (struct http_request *request = batch->requests; request; request = request->next) {
        request->is_refused =
            request->digest.size > 0 && was_other_body(batch->server->intake->journal, request);
        ok &= !request->is_refused;
    }
    return ok;
}

static bool check_keys(void *context)
{
    struct request_batch *batch = context;
    struct journal *journal = batch->server->intake->journal;
    struct error error;
    bool ok = true;

    batch->is_checked = true;
    if (!batch->has_keys)
        return true;
    batch->at = batch->requests;
    parcel_visit(batch->server->intake->parcel, count_message, batch);
    /* After a failure every message seems to be in conflict, and the commit must report it. */
    if (!journal_check(journal, &error)) {
        journal_fail(journal, &error);
        return true;
    }
    for (struct http_request *request = batch->requests; request; request = request->next) {
        request->is_refused = has_conflict(batch->server, request);
        ok &= !request->is_refused;
    }
    return ok;
}

/* Refuses the requests in conflict. The others go back to the head of the queue, in order. */
static void refuse_conflicts(struct request_batch *batch)
{
    struct server *server = batch->server;
    struct http_request **link = &batch->requests;

    while (*link) {
        struct http_request *request = *link;
        if (request->is_refused) {
            *link = request->next;
            request_refuse(request, 422, "This key has been used with another body.");
        } else {
            link = &request->next;
        }
    }
    if (!server->ready && batch->requests)
        server->ready_end = link;
    *link = server->ready;
    server->ready = batch->requests;
}

static bool add_news(void *context, const struct stored *stored)
{
    struct request_batch *batch = context;
    struct http_request *request = request_of(batch, stored);
    struct buffer *news = &request->body.tail;

    count_message(batch, stored);
    if (is_notice(request, stored))
        return true;
    request->question = stored->id;
    /* Unlike a tool's news, it does not name the box, which is a path or a database's address. */
    buffer_add_byte(news, '{');
    json_member_number(news, "id", stored->id);
    json_member_text(news, "type", stored->type);
    if (stored->duplicate)
        json_member_raw(news, "duplicate", SPAN("true"));
    buffer_add_text(news, "}\n");
    if (news->size > BODY_IN_MEMORY)
        request->is_garbled |= !request_add(request, (struct span){0}, &(struct error){0});
    return true;
}

static void acknowledge(struct request_batch *batch)
{
    struct server *server = batch->server;
    bool is_many = makes_many(server->intake->recipe);

    for (struct http_request *request = batch->requests; request; request = request->next) {
        request_begin_response(request);
        request->fresh = request->repeated = request->notices = 0;
    }
    batch->at = batch->requests;
    parcel_visit(server->intake->parcel, add_news, batch);
    for (struct http_request *request = batch->requests, *next; request; request = next) {
        next = request->next;
        /* The messages are stored, so the status stands even if the disk has no room for news. */
        if (request->is_garbled || !request_add(request, (struct span){0}, &(struct error){0}))
            request_begin_response(request);
        if (request->tag)
            waiting_join(server, request);
        else
            request_respond(request, 202, is_many ? "application/x-ndjson" : "application/json");
    }
}

static void report_failure(struct request_batch *batch, const struct error *error)
{
    struct server *server = batch->server;

    server_note_failure(server, error);
    bool is_in_doubt = batch->has_begun && (!batch->is_checked || server->outage.status ||
                                            error->status != STATUS_LATER);
    for (struct http_request *request = batch->requests, *next; request; request = next) {
        next = request->next;
        if (is_in_doubt)
            request_refuse(request, 500,
                           "The box failed, and the request may or may not have been stored. It is "
                           "safe to send it again with the same Idempotency-Key.");
        else
            request_put_off(request, error);
    }
}

bool posts_commit(struct server *server)
{
    struct request_batch batch = {server, .end = &batch.requests};
    struct publication publication = {server->intake->parcel, .store = check_digests,
                                      .check = check_keys, .context = &batch};
    struct error error;

    if (!server->ready)
        return false;
    gather(&batch);
    publication.is_whole = batch.has_keys;
    bool commits = batch.requests != NULL;
    if (commits && !loop_publish(server->intake->loop, &publication, &error))
        report_failure(&batch, &error);
    else if (publication.called_off)
        refuse_conflicts(&batch);
    else if (commits)
        acknowledge(&batch);
    parcel_reset(publication.parcel);
    return commits;
}
