#include "admin/admin.h"
#include "base/random.h"
#include "journal/term.h"
#include "publish/members.h"
#include "publish/router.h"

/* What a whole resend has found so far. */
struct matches {
    const char *name; /* of the queue */
    bool messages;
    bool batches;
    bool resent;
    /* These count the matching messages that the queue has had, but does not get again. */
    int64_t purged, closed, unfinished;
};

/* The messages of one chunk, and what became of each in the queue before. */
struct resending {
    struct journal *journal;
    const struct chunk *chunk;
    struct matches *matches;
    int64_t first; /* the ref of the chunk's first message */
    bool chosen[CHUNK_MOST_MESSAGES];
    bool known[CHUNK_MOST_MESSAGES];
    bool closed[CHUNK_MOST_MESSAGES]; /* its sender was told that it did not, or may not, arrive */
    int64_t substitutes[CHUNK_MOST_MESSAGES];
    struct arena arena;
};

static void read_history(struct resending *resending)
{
    int64_t first = resending->first, n = resending->chunk->n;
    struct log_entry entry = {0};
    struct event event;

    while (log_next_between(resending->journal, first, first + n, &entry, &resending->arena)) {
        while (entry.events.size > 0 && event_unpack(&entry.events, &event)) {
            for (int64_t i = entry.ref - first; i < MIN(entry.ref - first + entry.n, n); i++) {
                resending->known[i] = true;
                resending->closed[i] |= event.kind == EVENT_NACKED ||
                                        event.kind == EVENT_IN_DOUBT ||
                                        event.kind == EVENT_WITHDRAWN;
                if (event.kind == EVENT_REPLACED)
                    resending->substitutes[i] = event.message;
            }
        }
    }
}

/* Leaves out what the queue still has, and what was never meant to get there. */
static void weed(struct resending *resending, bool held)
{
    const struct chunk *chunk = resending->chunk;
    bool refused[CHUNK_MOST_MESSAGES] = {0};
    struct work work;
    /* This is checked under the lock, since a purge may have run since the messages were chosen. */
    bool retained = chunk_has_body(resending->journal, chunk->first);

    read_history(resending);
    work_mark_known(resending->journal, ref_make(QUEUE_REFUSED, chunk->first), chunk->n, refused);
    for (int64_t i = 0; i < chunk->n; i++) {
        if (!resending->chosen[i])
            continue;
        resending->chosen[i] = false;
        if (work_find(resending->journal, resending->first + i, &work, &resending->arena))
            resending->matches->unfinished++;
        else if (resending->closed[i])
            resending->matches->closed++;
        else if (!retained || (resending->substitutes[i] &&
                               !chunk_has_body(resending->journal, resending->substitutes[i])))
            resending->matches->purged += resending->known[i];
        else
            resending->chosen[i] = resending->known[i] || !(refused[i] || held);
    }
}

/*
 * A resent delivery is new work, so it gets a new key. If its body had been replaced, it keeps the
 * corrected body.
 */
static void renew(struct resending *resending, struct span signature)
{
    struct work work;

    for (int64_t i = 0; i < resending->chunk->n; i++) {
        int64_t ref = resending->first + i, n = 1;
        resending->chosen[i] =
            resending->chosen[i] && work_find(resending->journal, ref, &work, &resending->arena);
        if (!resending->chosen[i])
            continue;
        while (ref + n < work.ref + work.n && !resending->substitutes[i] &&
               !resending->substitutes[i + n])
            n++;
        work_narrow(resending->journal, &work, ref, n);
        work.flags &= ~(unsigned)WORK_EXPIRES;
        work.epoch = random_id();
        work.substitute = resending->substitutes[i];
        work_update(resending->journal, &work);
        log_event(resending->journal, ref, n, EVENT_RESENT, signature);
        i += n - 1;
    }
}

static bool resend_chunk(struct change_request *request, struct resending *resending,
                         struct span signature, struct error *error)
{
    struct journal *journal = request->journal;
    struct alerts alerts = {0};
    struct chunk_head head;

    chunk_unpack_head(resending->chunk, &head);
    journal_begin(journal);
    weed(resending, head.held);
    reroute_chosen(journal, ref_queue(resending->first), resending->chunk, resending->chosen, false,
                   &alerts);
    for (int64_t i = 0; head.held && i < resending->chunk->n; i++)
        if (resending->chosen[i])
            reroute_release(journal, resending->first + i, 0, false);
    renew(resending, signature);
    for (int64_t i = 0; !resending->matches->resent && i < resending->chunk->n; i++) {
        resending->matches->resent = resending->chosen[i];
        if (resending->chosen[i])
            history_add(journal, EVENT_RESENT, resending->matches->name, NULL, request->note);
    }
    /* Only routing can tell which of them the queue takes, so a preview routes and rolls back. */
    if (request->dry)
        journal_rollback(journal);
    bool ok = request->dry ? journal_check(journal, error) : journal_commit(journal, error);
    if (ok && !request->dry && alerts.count > 0) {
        alerts_tell(&alerts);
        request->status = STATUS_ATTENTION;
    }
    for (int64_t i = 0; ok && i < resending->chunk->n; i++)
        if (resending->chosen[i])
            request->done(request->context, &(struct work){.ref = resending->first + i, .n = 1},
                          "resent");
    alerts_release(&alerts);
    return ok;
}

/* A batch is left out, since its port makes a new one of the members that are resent. */
static bool choose(struct chunk_cache *chunk_cache, const struct expression *where,
                   struct resending *resending, struct matches *matches)
{
    bool any = false;

    for (int64_t i = 0; i < chunk_cache->chunk.n; i++, arena_reset(&resending->arena)) {
        resending->chosen[i] = !chunk_is_dropped(&chunk_cache->chunk, i) &&
                               choice_matches(chunk_cache->journal, where,
                                              &chunk_cache->messages[i], &resending->arena);
        if (resending->chosen[i] && span_is(chunk_cache->messages[i].type, TYPE_BATCH)) {
            resending->chosen[i] = false;
            matches->batches = true;
        }
        any |= resending->chosen[i];
    }
    matches->messages |= any;
    return any;
}

static void tell_left_out(const char *name, int64_t count, const char *why)
{
    if (count > 0)
        error_notice("%s: %lld matching %s not resent, since %s", name, (long long)count,
                     count == 1 ? "message is" : "messages are", why);
}

static void tell_matches(const struct matches *matches)
{
    const char *name = matches->name;

    tell_left_out(name, matches->unfinished, "an earlier delivery is still unfinished");
    tell_left_out(name, matches->closed, "the sender was told that the delivery had failed");
    tell_left_out(name, matches->purged, "a purge has deleted the body");
    if (!matches->messages && !matches->batches)
        error_notice("%s: nothing is resent, since no message matches --where; one does not match "
                     "if the expression fails on it, or reads a body that has been purged",
                     name);
    else if (matches->messages && !matches->resent &&
             matches->unfinished + matches->closed + matches->purged == 0)
        error_notice("%s: nothing is resent, since it takes none of the messages that match "
                     "--where",
                     name);
}

bool operate_resend(struct change_request *request, const char *name,
                    const struct expression *where, struct error *error)
{
    struct chunk_cache chunk_cache = {request->journal, .loads = true};
    /*
     * Stop at the messages that exist now, since another run may publish as fast as this resends.
     */
    int64_t end = chunk_next_id(request->journal);
    SCOPED_BUFFER signature = {0};
    SCOPED_ARENA arena = {0};
    struct matches matches = {.name = name};
    struct queue queue;
    bool ok = operate_find(request->journal, name, &queue, &arena, error) &&
              (queue.kind != QUEUE_FLOW ||
               error_set(error, STATUS_USAGE,
                         "%s: is a flow, and resend is for subscriptions and ports; poison-check "
                         "--restart begins an instance anew",
                         name));

    signature_add(&signature, request->note);
    for (int64_t after = 0;
         ok && term_next_message(&chunk_cache, where, after) && chunk_cache.chunk.first < end;
         after = chunk_cache.chunk.first + chunk_cache.chunk.n - 1) {
        struct resending resending = {request->journal, &chunk_cache.chunk, &matches,
                                      .first = ref_make(queue.id, chunk_cache.chunk.first)};
        ok = !choose(&chunk_cache, where, &resending, &matches) ||
             resend_chunk(request, &resending, buffer_span(&signature), error);
        arena_release(&resending.arena);
    }
    chunk_cache_release(&chunk_cache);
    ok = ok && journal_check(request->journal, error);
    if (ok)
        tell_matches(&matches);
    return ok && (matches.messages || !matches.batches ||
                  error_set(error, STATUS_ATTENTION,
                            "%s: --where matches only batches that --gather made, which cannot be "
                            "resent; make it match the messages in them",
                            name));
}
