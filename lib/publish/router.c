#include "publish/router.h"

#include "base/memory.h"
#include "base/pack.h"
#include "journal/mail.h"
#include "journal/queue.h"
#include "value/expression.h"

#include <stdlib.h>

enum { MOST_LOOKUPS = 64 };

struct rule {
    struct route route;
    const struct expression *filter;
    const struct expression *key;
};

/* The rules for a type, or for what is addressed to a port; by queue. */
struct lookup {
    struct span type;
    struct span port;
    struct rule *rules;
    size_t count;
};

/* One chunk on its way through the rules. */
struct routing {
    struct router *router;
    const struct chunk *chunk;
    const struct message *messages; /* read once a rule needs them */
    struct arena arena;
    struct buffer *plan;
    struct placing last; /* not yet packed, since the next message may lengthen it */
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

static struct routes routes_for_port(struct router *router, struct span port)
{
    struct routes routes = {0};
    struct settings settings;
    struct queue queue;

    if (queue_find(router->journal, arena_text(&router->routes, port), &queue, &router->routes)) {
        queue_settings(&queue, &settings, &router->routes);
        routes_add(&routes,
                   (struct route){.queue = queue.id, .key = selection_key(&settings.selection)},
                   &router->routes);
    }
    return routes;
}

static const struct lookup *look_up(struct router *router, struct span type, struct span port)
{
    for (size_t i = 0; i < router->lookup_count; i++)
        if (span_equal(router->lookups[i].type, type) && span_equal(router->lookups[i].port, port))
            return &router->lookups[i];
    if (router->lookup_count == MOST_LOOKUPS)
        forget(router);

    struct arena *arena = &router->routes;
    struct routes routes =
        port.size ? routes_for_port(router, port) : routes_for_type(router->journal, type, arena);
    struct lookup *lookup = APPEND(router->lookups, router->lookup_count);
    *lookup = (struct lookup){arena_copy(arena, type), arena_copy(arena, port),
                              arena_take(arena, routes.count * sizeof *lookup->rules), 0};
    for (const struct route *route = routes.items; routes.count > 0; route++, routes.count--)
        if (!router->only || route->queue == router->only)
            lookup->rules[lookup->count++] =
                (struct rule){*route, compile(router, route->filter), compile(router, route->key)};
    return lookup;
}

static bool is_plain(const struct placing *placing)
{
    return !placing->key.size && !placing->reply_keys.size && !placing->fault.size;
}

static void flush(struct routing *routing)
{
    if (routing->last.n > 0)
        placing_pack(routing->plan, &routing->last);
    routing->last.n = 0;
}

static void place(struct routing *routing, const struct placing *placing)
{
    struct placing *last = &routing->last;

    if (!placing->tap)
        memset(&routing->routed[placing->index], true, (size_t)placing->n);
    if (last->n > 0 && is_plain(placing) && placing->queue == last->queue &&
        placing->index == last->index + last->n) {
        last->n += placing->n;
        return;
    }
    flush(routing);
    *last = *placing;
    if (!is_plain(placing))
        flush(routing);
}

/* Whether a rule takes a message. If it faults instead, placing->fault says why. */
static bool apply(struct routing *routing, const struct rule *rule, struct placing *placing,
                  struct span *key)
{
    const struct message *message = &routing->messages[placing->index];
    struct arena *scratch = &routing->router->scratch;
    const char *culprit = rule->route.filter;
    bool matches = true;
    struct error error;

    if (!rule->filter || expression_matches(rule->filter, message, scratch, &matches, &error)) {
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

/* Puts one message through one queue's rules. It gets there once, whichever of them take it. */
static void route_message(struct routing *routing, const struct rule *rules, size_t count,
                          int64_t index)
{
    struct placing placing = {rules->route.queue, index, 1, .tap = rules->route.role == ROUTE_TAP};
    struct buffer reply_key = {0};
    bool delivered = false;

    arena_reset(&routing->router->scratch);
    routing->reply_keys.size = 0;
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        struct span key = {0};
        bool is_reply = rule->route.role == ROUTE_REPLY;
        if ((delivered && !is_reply) || !apply(routing, rule, &placing, &key))
            continue;
        if (is_reply) {
            reply_key.size = 0;
            mail_add_key(&reply_key, placing.queue, rule->route.pattern, span_of(rule->route.key),
                         key);
            pack_span(&routing->reply_keys, buffer_span(&reply_key));
        } else {
            delivered = true;
            placing.key = rule->key ? router_line_key(key, &routing->router->scratch) : key;
        }
    }
    buffer_release(&reply_key);
    placing.reply_keys = buffer_span(&routing->reply_keys);
    placing.reply_only = !delivered && placing.reply_keys.size > 0;
    if (delivered || placing.reply_only)
        placing.fault = (struct span){0};
    if (delivered || !is_plain(&placing))
        place(routing, &placing);
}

static void route_to_queue(struct routing *routing, const struct rule *rules, size_t count)
{
    const struct chunk *chunk = routing->chunk;

    if (count == 1 && !rules->filter && !rules->key) {
        place(routing, &(struct placing){rules->route.queue, 0, chunk->n,
                                         .tap = rules->route.role == ROUTE_TAP});
        return;
    }
    if (!routing->messages)
        routing->messages =
            chunk_messages(routing->router->journal, chunk, 0, chunk->n, true, &routing->arena);
    for (int64_t i = 0; i < chunk->n; i++)
        route_message(routing, rules, count, i);
}

void router_plan(struct router *router, const struct chunk *chunk, struct buffer *plan)
{
    struct routing routing = {.router = router, .chunk = chunk, .plan = plan};
    struct chunk_head head;

    chunk_unpack_head(chunk, &head);
    if (head.held)
        return;
    const struct lookup *lookup = look_up(router, chunk->type, head.port);
    for (size_t start = 0, end = 0; start < lookup->count; start = end) {
        while (end < lookup->count &&
               lookup->rules[end].route.queue == lookup->rules[start].route.queue)
            end++;
        route_to_queue(&routing, &lookup->rules[start], end - start);
    }
    if (!router->only && !type_is_notice(chunk->type))
        for (int64_t i = 0; i < chunk->n; i++)
            if (!routing.routed[i])
                place(&routing, &(struct placing){.queue = QUEUE_UNROUTED, .index = i, .n = 1});
    flush(&routing);
    buffer_release(&routing.reply_keys);
    arena_release(&routing.arena);
}
