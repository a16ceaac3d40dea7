#include <endian.h>

#include "base/random.h"
#include "flow/run/execute.h"

/* The sum is taken a word at a time, for speed, since every save of every instance computes it. */
static uint32_t checksum(struct span bytes)
{
    uint64_t sum = bytes.size, word;

    for (; bytes.size >= sizeof word; bytes = span_after(bytes, sizeof word)) {
        memcpy(&word, bytes.data, sizeof word);
        sum = random_derive(sum, le64toh(word));
    }
    return htole32((uint32_t)random_digest(sum, bytes));
}

void seal_add(struct buffer *bytes)
{
    uint32_t sum = checksum(buffer_span(bytes));

    buffer_add(bytes, (struct span){(const char *)&sum, sizeof sum});
}

struct unpacker seal_open(struct span sealed)
{
    if (sealed.size < sizeof(uint32_t))
        return (struct unpacker){.damaged = true};
    struct span bytes = {sealed.data, sealed.size - sizeof(uint32_t)};
    uint32_t sum = checksum(bytes);

    if (memcmp(bytes.data + bytes.size, &sum, sizeof sum) != 0)
        return (struct unpacker){.damaged = true};
    return (struct unpacker){.rest = bytes};
}

/*
 * An instance's saved state. One description serves both to write it and to read it, so that the
 * two cannot differ. Numbers that are usually zero are left out, under a mask.
 */

struct codec {
    struct instance *instance;
    struct buffer *to; /* NULL when reading */
    struct datum_reader reader;
    size_t nesting;
};

enum { DEEPEST = 4096 };

static void damage(struct codec *codec)
{
    codec->reader.from = (struct unpacker){.damaged = true};
}

/*
 * Every save goes through these two many times. Once they are inlined and unrolled, no list of
 * addresses need be made for them.
 */
#define INLINED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

INLINED void code_numbers(struct codec *codec, int64_t *const *numbers, size_t count)
{
    int64_t mask = 0;

    if (!codec->to) {
        mask = unpack_number(&codec->reader.from);
        UNROLLED
        for (size_t i = 0; i < count; i++)
            *numbers[i] = mask >> i & 1 ? unpack_number(&codec->reader.from) : 0;
        return;
    }
    UNROLLED
    for (size_t i = 0; i < count; i++)
        mask |= (int64_t)(*numbers[i] != 0) << i;
    pack_number(codec->to, mask);
    UNROLLED
    for (size_t i = 0; i < count; i++)
        if (*numbers[i])
            pack_number(codec->to, *numbers[i]);
}

INLINED void code_flags(struct codec *codec, bool *const *flags, size_t count)
{
    int64_t mask = codec->to ? 0 : unpack_number(&codec->reader.from);

    UNROLLED
    for (size_t i = 0; i < count; i++) {
        if (codec->to)
            mask |= (int64_t)*flags[i] << i;
        else
            *flags[i] = mask >> i & 1;
    }
    if (codec->to)
        pack_number(codec->to, mask);
}

#define CODE_NUMBERS(codec, ...)                                                                   \
    code_numbers(codec, (int64_t *const[]){__VA_ARGS__},                                           \
                 COUNT_OF(((int64_t *const[]){__VA_ARGS__})))
#define CODE_FLAGS(codec, ...)                                                                     \
    code_flags(codec, (bool *const[]){__VA_ARGS__}, COUNT_OF(((bool *const[]){__VA_ARGS__})))

static size_t code_upto(struct codec *codec, size_t value, size_t most)
{
    if (!codec->to)
        return unpack_upto(&codec->reader.from, most);
    pack_number(codec->to, (int64_t)value);
    return value;
}

static size_t code_count(struct codec *codec, size_t count)
{
    return code_upto(codec, count, codec->reader.from.rest.size);
}

static void code_datum(struct codec *codec, struct datum **datum)
{
    if (codec->to)
        datum_pack(codec->instance, *datum, codec->to);
    else
        *datum = datum_unpack(&codec->reader);
}

static void code_statement(struct codec *codec, const struct variables *variables,
                           const struct statement **statement)
{
    size_t id = code_upto(codec, *statement ? (*statement)->id : 0, SIZE_MAX);

    if (codec->to || id == 0)
        return;
    const struct flow *flow = variables ? variables->program->flow : NULL;
    if (!flow || id >= flow->statement_count || !(*statement = flow->statements[id]))
        damage(codec);
}

static void code_scopes(struct codec *codec, struct scopes *scopes)
{
    size_t count = code_count(codec, scopes->count);

    for (size_t i = 0; i < count; i++) {
        if (!codec->to)
            scopes_add(scopes, 0);
        CODE_NUMBERS(codec, &scopes->items[i]);
    }
}

static void code_frame(struct codec *codec, struct thread_frame *frame,
                       struct variables **variables)
{
    bool has_variables = frame->variables;

    frame->kind = (enum thread_frame_kind)code_upto(codec, frame->kind, FRAME_UNDO);
    code_statement(codec, *variables, &frame->statement);
    CODE_FLAGS(codec, &has_variables, &frame->has_children, &frame->catching, &frame->in_doubt);
    CODE_NUMBERS(codec, &frame->scope, &frame->cursor, &frame->deadline, &frame->slack,
                 &frame->serial, &frame->record_parent, &frame->record_scope,
                 (int64_t *)&frame->step_key);
    code_datum(codec, &frame->datum);
    if (frame->kind == FRAME_UNWIND) {
        frame->sequel = (enum sequel)code_upto(codec, frame->sequel, SEQUEL_COMPENSATED);
        code_scopes(codec, &frame->scopes);
    }
    if (has_variables && codec->to)
        variables_pack(codec->instance, frame->variables, codec->to);
    else if (has_variables)
        frame->variables = variables_unpack(&codec->reader);
    if (frame->variables && frame->kind != FRAME_SCOPE)
        *variables = frame->variables;
    if (frame->kind >= FRAME_SCOPE && frame->kind <= FRAME_FORK && !frame->statement)
        damage(codec);
}

static void code_waits(struct codec *codec, struct thread *thread)
{
    size_t wait_keys = code_count(codec, thread->wait.key_count);

    for (size_t i = 0; i < wait_keys; i++) {
        if (!codec->to)
            *APPEND(thread->wait.keys, thread->wait.key_count) = (struct wait_key){0};
        code_statement(codec, thread->variables, &thread->wait.keys[i].receive);
        code_datum(codec, &thread->wait.keys[i].key);
        CODE_NUMBERS(codec, &thread->wait.keys[i].declined);
        if (!thread->wait.keys[i].receive)
            damage(codec);
    }
    size_t sends = code_count(codec, thread->sends.count);
    for (size_t i = 0; i < sends; i++) {
        if (!codec->to)
            *APPEND(thread->sends.items, thread->sends.count) = (struct send){0};
        CODE_NUMBERS(codec, &thread->sends.items[i].queue, &thread->sends.items[i].message);
    }
    if (thread_has_send_out(thread) && sends == 0)
        damage(codec);
}

static void code_thread(struct codec *codec, struct thread *thread)
{
    struct variables *variables = thread->parent ? thread->parent->variables : NULL;
    struct account *account = &thread->account;
    size_t depth = code_count(codec, thread->depth);

    for (size_t i = 0; i < depth && !codec->reader.from.damaged; i++) {
        struct thread_frame *frame =
            codec->to ? &thread->frames[i] : thread_push(thread, FRAME_FLOW, NULL);
        code_frame(codec, frame, &variables);
        if (frame->kind == FRAME_SCOPE && frame->variables)
            codec->instance->atomic = thread;
    }
    thread->variables = variables;
    code_statement(codec, variables, &thread->statement);
    thread->state = (enum thread_state)code_upto(codec, thread->state, THREAD_DONE);
    bool out = thread_has_send_out(thread), withdrawing = thread->sends.state == SEND_WITHDRAWING;
    CODE_FLAGS(codec, &thread->leaving, &thread->returning, &account->doubt, &thread->skip, &out,
               &withdrawing, &thread->fault.asked);
    thread->sends.state = withdrawing ? SEND_WITHDRAWING : out ? SEND_OUT : SEND_HELD;
    CODE_NUMBERS(codec, &thread->serial, &account->attempts, (int64_t *)&thread->last_key,
                 (int64_t *)&thread->seed, &thread->began, &thread->due, &thread->wait.ticket,
                 &account->tries, &account->outage_tries, &account->outage_since, &thread->restarts,
                 &thread->scope_account.tries, &thread->doubt, &thread->scope_account.outage_tries,
                 &thread->scope_account.outage_since);
    code_statement(codec, variables, &thread->wait.timer);
    code_datum(codec, &thread->awaits);
    code_waits(codec, thread);
    thread->fault.kind = (enum fault_kind)code_upto(codec, thread->fault.kind, FAULT_TERMINATE);
    if (thread->fault.kind != FAULT_NONE) {
        code_datum(codec, &thread->fault.value);
        thread->fault.depth = code_upto(codec, thread->fault.depth, thread->depth);
    }
    if (!codec->to)
        thread->wait.registered = true;

    size_t children = code_count(codec, thread->child_count);
    int64_t serial = thread->serial;
    thread->serial = 0; /* thread_new counts it up, and what was read may be too large for that */
    if (++codec->nesting > DEEPEST)
        damage(codec);
    for (size_t i = 0; i < children && !codec->reader.from.damaged; i++)
        code_thread(codec, codec->to ? thread->children[i] : thread_new(codec->instance, thread));
    codec->nesting--;
    thread->serial = serial;
}

static void code_outgoing(struct codec *codec, size_t count)
{
    struct instance *instance = codec->instance;

    count = code_count(codec, count);
    for (size_t i = 0; i < count; i++) {
        if (!codec->to)
            *APPEND(instance->outgoing, instance->outgoing_count) = (struct outgoing){0};
        struct outgoing *item = &instance->outgoing[i];
        item->kind = (enum outgoing_kind)code_upto(codec, item->kind, OUTGOING_REPLY);
        code_datum(codec, &item->to);
        code_datum(codec, &item->type);
        code_datum(codec, &item->body);
        code_datum(codec, &item->with);
    }
}

static void code_questions(struct codec *codec, struct instance_questions *questions)
{
    size_t count = code_count(codec, questions->count);

    for (size_t i = 0; i < count; i++) {
        if (!codec->to)
            *APPEND(questions->ids, questions->count) = 0;
        CODE_NUMBERS(codec, &questions->ids[i]);
    }
    CODE_NUMBERS(codec, &questions->request);
}

static void code_aliases(struct codec *codec, struct key_aliases *aliases)
{
    size_t count = code_count(codec, aliases->count);

    for (size_t i = 0; i < count; i++) {
        if (!codec->to)
            *APPEND(aliases->items, aliases->count) = (struct key_alias){0};
        struct key_alias *alias = &aliases->items[i];
        CODE_NUMBERS(codec, &alias->version, &alias->id, &alias->key_id);
    }
}

/*
 * A packed visit begins with one number: the difference from the previous id, shifted above these
 * bits. Most visits need nothing more.
 */
enum { VISIT_REACHED = 1, VISIT_ENTERED = 2, VISIT_HAS_COUNTS = 4, VISIT_BITS = 3 };

static void code_counts(struct codec *codec, struct visit *visit, size_t head)
{
    if (head & VISIT_HAS_COUNTS)
        CODE_NUMBERS(codec, &visit->reached, &visit->entered, &visit->failed);
}

static void code_visits(struct codec *codec, struct visits *visits)
{
    size_t count = code_count(codec, visits->count), id = 0;

    for (struct visit *visit = visits->items; codec->to && visit < visits->items + count; visit++) {
        size_t head =
            visit->reached > 1 || visit->entered > 1 || visit->failed
                ? VISIT_HAS_COUNTS
                : (size_t)(visit->reached * VISIT_REACHED + visit->entered * VISIT_ENTERED);
        pack_number(codec->to, (int64_t)((visit->id - id) << VISIT_BITS | head));
        code_counts(codec, visit, head);
        id = visit->id;
    }
    for (size_t i = 0; !codec->to && i < count && !codec->reader.from.damaged; i++) {
        size_t head = unpack_upto(&codec->reader.from, INT32_MAX);
        struct visit *visit = visits_at(visits, id += head >> VISIT_BITS);
        visit->reached = (head & VISIT_REACHED) != 0;
        visit->entered = (head & VISIT_ENTERED) != 0;
        code_counts(codec, visit, head);
    }
    visits->last_failed = code_upto(codec, visits->last_failed, INT32_MAX);
}

static void code_instance(struct codec *codec, bool resident)
{
    struct instance *instance = codec->instance;
    bool started = instance->root, asked = instance->questions.count > 0;
    bool has_visits = instance->visits.count > 0;

    CODE_FLAGS(codec, &started, &instance->moved, &instance->rested, &instance->completed, &asked,
               &instance->has_migrated, &has_visits);
    if (has_visits)
        code_visits(codec, &instance->visits);
    if (instance->has_migrated)
        code_aliases(codec, &instance->aliases);
    if (asked)
        code_questions(codec, &instance->questions);
    code_datum(codec, &instance->only);
    code_scopes(codec, &instance->remains);
    code_datum(codec, &instance->tail);
    if (started && !codec->to)
        instance->root = thread_new(instance, NULL);
    if (started)
        code_thread(codec, instance->root);
    /*
     * What a running atomic scope has collected is not stored, since the scope starts again if its
     * runner dies. The exception is a scope whose transaction is being committed.
     */
    bool kept = !resident ||
                (instance->atomic && instance->atomic->leaving && sql_is_step(instance->atomic));
    code_outgoing(codec, kept ? instance->outgoing_count : 0);
    /*
     * The counter comes last, since packing a large value stashes it, which advances the counter.
     */
    CODE_NUMBERS(codec, &instance->counter, &instance->point, &instance->hold,
                 &instance->stash.first_free);
    /*
     * A state of format 1 does not say which stashed values its records name, so all of them are
     * kept.
     */
    if (!codec->to && instance->stash.first_free == 0)
        instance->stash.first_free = instance->counter + 1;
}

void state_pack(struct instance *instance, bool resident, struct buffer *to)
{
    to->size = instance->stash.count = 0;
    code_instance(&(struct codec){.instance = instance, .to = to}, resident);
    seal_add(to);
}

const char *state_unpack(struct instance *instance, struct span state)
{
    struct codec codec = {.instance = instance, .reader = {instance, .from = seal_open(state)}};

    code_instance(&codec, false);
    if (codec.reader.from.damaged || codec.reader.from.rest.size > 0)
        return "its saved state is damaged";
    return codec.reader.loss;
}

const char *state_load(struct instance *instance, struct span state)
{
    struct datum_reader reader = {instance, .loss = state_unpack(instance, state)};

    mail_load(instance);
    if (!reader.loss)
        waits_revive(instance);
    for (size_t i = 0; i < instance->mail.count; i++)
        if (instance->mail.items[i].kind == MAIL_REPLY)
            datum_check_body(&reader, ref_message(instance->mail.items[i].ref));
    return reader.loss;
}
