#include "publish/router.h"

#include "base/pack.h"
#include "expr/equality.h"
#include "journal/log.h"
#include "journal/mail.h"
#include "publish/settings.h"

#include <stdlib.h>

enum { MOST_LOOKUPS = 64, MOST_HELD_BACK = 4096 };

/* One step of a plan: a run of the chunk's messages goes to a queue. */
struct placing {
    int64_t queue;
    int64_t index;
    int64_t n;
    bool tap;
    bool reply_only;
    struct span key;
    struct span reply_keys;
    struct span fault; /* why it is to be suspended there */
};

static void placing_pack(struct buffer *plan, const struct placing *placing)
{
    pack_number(plan, placing->queue);
    pack_number(plan, placing->index);
    pack_number(plan, placing->n);
    pack_number(plan, placing->tap);
    pack_number(plan, placing->reply_only);
    pack_span(plan, placing->key);
    pack_span(plan, placing->reply_keys);
    pack_span(plan, placing->fault);
}

struct route_rule {
    struct route route;
    const struct expression *filter;
    const struct expression *key;
};

/* One queue's rules. */
struct route_target {
    const struct route_rule *rules;
    size_t count;
    struct placing last; /* not yet packed, since the next message may lengthen it */
};

/* The targets for a type, or for what is addressed to a port. */
struct route_lookup {
    struct span type;
    struct span port;
    struct route_target *targets;
    size_t count;
};

/* One chunk on its way through the rules. */
struct routing {
    struct router *router;
    const struct chunk *chunk;
    const struct message *messages; /* read only if a rule needs them */
    struct buffer *plan;
    struct buffer reply_keys;
    bool routed[CHUNK_MOST_MESSAGES];
};

static void forget(struct router *router)
{
    router->lookup_count = 0;
    arena_reset(&router->routes);
}

bool router_refresh(struct router *router)
{
    int64_t generation = routes_generation(router->journal);

    if (generation == router->generation)
        return true;
    forget(router);
    router->generation = generation;
    router->needs_ids = false;
    return false;
}

void router_release(struct router *router)
{
    free(router->lookups);
    arena_release(&router->routes);
    arena_release(&router->scratch);
}

static const struct expression *compile(struct router *router, const char *source)
{
    struct error error;

    if (!source)
        return NULL;
    router->needs_ids |= strstr(source, "@id") || strstr(source, "@input");
    const struct expression *expression =
        expression_compile(span_of(source), &router->routes, &error);
    if (!expression)
        journal_damaged(router->journal, "a stored filter");
    return expression;
}

const char *router_line_source(struct journal *journal, const struct queue *queue, struct span type,
                               struct arena *arena)
{
    struct settings settings;

    queue_settings(queue, &settings, arena);
    const char *source = selection_key(&settings.selection);
    if (!source || queue->kind != QUEUE_FLOW)
        return source;
    struct routes routes = routes_for_type(journal, type, arena);
    for (size_t i = 0; i < routes.count; i++)
        if (routes.items[i].queue == queue->id && routes.items[i].role == ROUTE_DELIVER)
            return routes.items[i].key;
    return source;
}

static struct routes routes_for_port(struct router *router, struct span port, struct span type)
{
    struct arena *arena = &router->routes;
    struct routes routes = {0};
    struct queue queue;

    if (queue_find(router->journal, arena_text(arena, port), &queue, arena))
        routes_add(&routes,
                   (struct route){.queue = queue.id,
                                  .key = router_line_source(router->journal, &queue, type, arena)},
                   arena);
    return routes;
}

static const struct route_lookup *look_up(struct router *router, struct span type, struct span port)
{
    for (size_t i = 0; i < router->lookup_count; i++)
        if (span_equal(router->lookups[i].type, type) && span_equal(router->lookups[i].port, port))
            return &router->lookups[i];
    if (router->lookup_count == MOST_LOOKUPS)
        forget(router);

    struct arena *arena = &router->routes;
    struct routes routes = port.size ? routes_for_port(router, port, type)
                                     : routes_for_type(router->journal, type, arena);
    struct route_rule *rule = arena_take(arena, routes.count * sizeof *rule);
    struct route_lookup *lookup = APPEND(router->lookups, router->lookup_count);
    struct route_target *target = NULL;

    *lookup = (struct route_lookup){arena_copy(arena, type), arena_copy(arena, port),
                                    arena_take(arena, routes.count * sizeof *target), 0};
    for (const struct route *route = routes.items; routes.count > 0; route++, routes.count--) {
        if (router->only && route->queue != router->only)
            continue;
        *rule = (struct route_rule){*route, compile(router, route->filter),
                                    compile(router, route->key)};
        if (!target || target->rules->route.queue != route->queue) {
            target = &lookup->targets[lookup->count++];
            *target = (struct route_target){.rules = rule};
        }
        target->count++;
        rule++;
    }
    return lookup;
}

static bool is_plain(const struct placing *placing)
{
    return !placing->key.size && !placing->reply_keys.size && !placing->fault.size;
}

static void flush(struct routing *routing, struct placing *last)
{
    if (last->n > 0)
        placing_pack(routing->plan, last);
    last->n = 0;
}

static void place(struct routing *routing, struct placing *last, const struct placing *placing)
{
    if (!placing->tap)
        memset(&routing->routed[placing->index], true, (size_t)placing->n);
    if (last->n > 0 && is_plain(placing) && placing->index == last->index + last->n) {
        last->n += placing->n;
        return;
    }
    flush(routing, last);
    *last = *placing;
    if (!is_plain(placing))
        flush(routing, last);
}

/* Whether a rule takes a message. If it faults instead, placing->fault says why. */
static bool apply(struct routing *routing, const struct route_rule *rule, struct placing *placing,
                  struct span *key)
{
    const struct message *message = &routing->messages[placing->index];
    struct arena *scratch = &routing->router->scratch;
    const char *culprit = rule->route.filter;
    bool matches = true;
    struct error error;

    if (!rule->filter || rule->route.role == ROUTE_REPLY_TAG ||
        expression_matches(rule->filter, message, scratch, &matches, &error)) {
        culprit = rule->route.key;
        if (!matches || !rule->key || expression_key(rule->key, message, scratch, key, &error))
            return matches;
    }
    if (error.status != STATUS_ATTENTION)
        journal_fail(routing->router->journal, &error);
    placing->fault =
        span_of(arena_printf(scratch, "%s '%s': %s", culprit == rule->route.key ? "key" : "filter",
                             culprit, error.text));
    return false;
}

struct span router_line_key(struct span key, struct arena *arena)
{
    char *bytes = arena_take(arena, key.size + 1);

    bytes[0] = '=';
    if (key.size > 0)
        memcpy(bytes + 1, key.data, key.size);
    return (struct span){bytes, key.size + 1};
}

static void add_reply_key(struct routing *routing, const struct route_rule *rule, int64_t index,
                          struct span value)
{
    const struct route *route = &rule->route;
    SCOPED_BUFFER key = {0}, part = {0};

    mail_add_key(&key, route->queue, route->pattern, span_of(route->key), value);
    if (route->role == ROUTE_REPLY_TAG) {
        struct evaluation evaluation = {.arena = &routing->router->scratch,
                                        .subject = &routing->messages[index],
                                        .filter = true};
        equality_add_key(&part, buffer_span(&key), span_of(route->filter),
                         equality_tag(rule->filter, &evaluation));
    }
    pack_span(&routing->reply_keys, buffer_span(part.size > 0 ? &part : &key));
}

/*
 * Puts one message through one queue's rules. The queue gets it once, however many rules take it.
 */
static void route_message(struct routing *routing, struct route_target *target, int64_t index)
{
    const struct route_rule *rules = target->rules;
    struct placing placing = {rules->route.queue, index, 1, .tap = rules->route.role == ROUTE_TAP};
    bool delivered = false;

    arena_reset(&routing->router->scratch);
    routing->reply_keys.size = 0;
    for (const struct route_rule *rule = rules; rule < rules + target->count; rule++) {
        struct span key = {0};
        bool is_reply = rule->route.role == ROUTE_REPLY || rule->route.role == ROUTE_REPLY_TAG;
        if ((delivered && !is_reply) || !apply(routing, rule, &placing, &key))
            continue;
        if (is_reply) {
            add_reply_key(routing, rule, index, key);
        } else {
            delivered = true;
            placing.key = rule->key ? router_line_key(key, &routing->router->scratch) : key;
        }
    }
    placing.reply_keys = buffer_span(&routing->reply_keys);
    placing.reply_only = !delivered && placing.reply_keys.size > 0;
    if (delivered || placing.reply_only)
        placing.fault = (struct span){0};
    if (delivered || !is_plain(&placing))
        place(routing, &target->last, &placing);
}

static bool takes_all(const struct route_target *target)
{
    return target->count == 1 && !target->rules->filter && !target->rules->key;
}

/* Message by message, so that one parse of an XML body serves every queue. */
static void route_each(struct routing *routing, const struct route_lookup *lookup)
{
    const struct chunk *chunk = routing->chunk;
    SCOPED_ARENA arena = {0};

    routing->messages = chunk_messages(routing->router->journal, chunk, 0, chunk->n, true, &arena);
    for (int64_t index = 0; index < chunk->n; index++)
        for (size_t i = 0; i < lookup->count; i++)
            if (!takes_all(&lookup->targets[i]))
                route_message(routing, &lookup->targets[i], index);
    for (size_t i = 0; i < lookup->count; i++)
        flush(routing, &lookup->targets[i].last);
}

void router_plan(struct router *router, const struct chunk *chunk, struct buffer *plan)
{
    struct routing routing = {.router = router, .chunk = chunk, .plan = plan};
    struct placing last = {0};
    struct chunk_head head;
    bool selective = false;

    chunk_unpack_head(chunk, &head);
    if (head.held)
        return;
    const struct route_lookup *lookup = look_up(router, chunk->type, head.port);
    for (size_t i = 0; i < lookup->count; i++) {
        const struct route *route = &lookup->targets[i].rules->route;
        if (takes_all(&lookup->targets[i]))
            place(&routing, &last,
                  &(struct placing){route->queue, 0, chunk->n, .tap = route->role == ROUTE_TAP});
        else
            selective = true;
    }
    flush(&routing, &last);
    if (selective)
        route_each(&routing, lookup);
    if (!router->only && !type_is_notice(chunk->type))
        for (int64_t i = 0; i < chunk->n; i++)
            if (!routing.routed[i])
                place(&routing, &last, &(struct placing){QUEUE_UNROUTED, i, .n = 1});
    flush(&routing, &last);
    buffer_release(&routing.reply_keys);
}

static void placing_unpack(struct unpacker *plan, struct placing *placing)
{
    placing->queue = unpack_number(plan);
    placing->index = unpack_number(plan);
    placing->n = unpack_number(plan);
    placing->tap = unpack_number(plan);
    placing->reply_only = unpack_number(plan);
    placing->key = unpack_span(plan);
    placing->reply_keys = unpack_span(plan);
    placing->fault = unpack_span(plan);
}

static void leave_unrouted(struct journal *journal, int64_t first, int64_t n)
{
    int64_t ref = ref_make(QUEUE_UNROUTED, first), end = ref + n;
    SCOPED_ARENA arena = {0};
    struct work work;

    while (ref < end &&
           (work_find(journal, ref, &work, &arena) ||
            (work_next(journal, QUEUE_UNROUTED, ref, &work, &arena) && (ref = work.ref) < end))) {
        work_narrow(journal, &work, ref, MIN(end, work.ref + work.n) - ref);
        work_delete(journal, &work);
        log_event(journal, work.ref, work.n, EVENT_ADOPTED, (struct span){0});
        ref += work.n;
    }
}

/* New work with keys is held back, so that the lines and waits of all of it are found at once. */
struct held_work {
    struct work *works;
    size_t count;
    bool late; /* these are no new messages */
};

static void enqueue_held_back(struct journal *journal, struct held_work *held)
{
    if (held->count > 0)
        work_enqueue_all(journal, held->works, held->count, held->late);
    held->count = 0;
}

static void store(struct journal *journal, const struct placing *placing, struct work *work,
                  const struct placement *placement, struct held_work *held)
{
    /*
     * A fault publishes a notice, which may join the line of the held work, so enqueue that first.
     */
    if (held->count == MOST_HELD_BACK || placing->fault.size > 0)
        enqueue_held_back(journal, held);
    if (placement->kind != PLACE_NEW && !placing->tap && placing->queue != QUEUE_UNROUTED)
        leave_unrouted(journal, ref_message(work->ref), work->n);
    if (placing->queue == QUEUE_UNROUTED) {
        work_set(journal, work, WORK_PARKED, 0);
        work_insert(journal, work);
    } else if (placing->fault.size > 0) {
        work->flags = WORK_UNMATCHED;
        work_explain(work, CAUSE_OTHER, placing->fault);
        work_insert(journal, work);
        suspend_work(journal, work, placement->alerts);
    } else if (work->key.size > 0 || work->reply_keys.size > 0) {
        if (placement->kind == PLACE_REPLIES && work->key.size == 0)
            work->flags |= WORK_REPLY;
        *APPEND(held->works, held->count) = *work;
    } else {
        work_enqueue(journal, work);
    }
}

void plan_store(struct journal *journal, const struct chunk *chunk, struct span plan,
                const struct placement *placement)
{
    struct chunk_head head;
    struct placing placing;
    struct held_work held = {.late = placement->kind != PLACE_NEW};

    chunk_unpack_head(chunk, &head);
    for (struct unpacker from = {.rest = plan}; from.rest.size > 0;) {
        placing_unpack(&from, &placing);
        int64_t end = placing.index + placing.n;
        for (int64_t start = placing.index, stop; start < end; start = stop + 1) {
            for (stop = placement->skip ? start : end; stop < end && !placement->skip[stop];)
                stop++;
            struct work work = {.ref = ref_make(placing.queue, chunk->first + start),
                                .n = stop - start,
                                .due = head.delay ? chunk->at + head.delay : 0,
                                .flags = (placing.reply_only ? WORK_REPLY : 0) |
                                         (head.expires ? WORK_EXPIRES : 0),
                                .priority = head.priority,
                                .arrived = placing.reply_keys.size ? chunk->at + head.delay : 0,
                                .key = placing.key,
                                .reply_keys = placing.reply_keys};
            if (work.n > 0)
                store(journal, &placing, &work, placement, &held);
        }
    }
    enqueue_held_back(journal, &held);
    free(held.works);
}
