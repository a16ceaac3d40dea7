#include "deliver/gather.h"

#include "base/file.h"
#include "expr/expression.h"
#include "journal/log.h"
#include "loop/verdict.h"
#include "publish/members.h"
#include "value/format.h"
#include "value/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    READ_TIME = 100, /* ms that one turn spends reading members, while other ports wait */
    PAUSE = 2,       /* ms between slices, so that other writers get the lock */
    MOST_REJECTIONS = 256,
};

struct rejection {
    int64_t ref;
    char *reason;
};

bool gather_configure(struct binding *binding, struct arena *arena, struct error *error)
{
    const struct words *sources = &binding->port.requires;

    binding->requires = arena_new(arena, sources->count * sizeof(const struct expression *));
    for (size_t i = 0; i < sources->count; i++)
        if (!(binding->requires[i] = expression_compile(span_of(sources->items[i]), arena, error)))
            return false;
    sources = &binding->port.promotes;
    binding->promotes = arena_new(arena, sources->count * sizeof(const struct expression *));
    for (size_t i = 0; i < sources->count; i++) {
        struct span source = span_of(sources->items[i]);
        span_cut(&source, '=');
        if (!(binding->promotes[i] = expression_compile_stored(source, arena, error)))
            return false;
    }
    return true;
}

/* Stores the message that stands for a batch, and gives its id. */
static int64_t publish_batch(struct journal *journal, const char *port)
{
    struct new_message added = {.message = {.type = SPAN(TYPE_BATCH),
                                            .format = FORMAT_TEXT,
                                            .body = body_of(span_of(port))},
                                .held = true};
    struct parcel *parcel = parcel_new(journal);
    struct error error;

    parcel_use_reserve(parcel);
    if (parcel_add(parcel, &added, &error) && parcel_prepare(parcel, &error))
        parcel_store(parcel);
    else
        journal_fail(journal, &error);
    int64_t id = parcel_id(parcel, 0);
    parcel_free(parcel);
    return id;
}

static void claim(struct delivery *delivery)
{
    struct gathering *gathering = delivery->gathering;

    if (!cutoff_claim(delivery))
        return;
    gathering->step = GATHER_READ;
    gathering->at.ref = gathering->count = 0;
}

void gather_begin(struct delivery *delivery, int64_t cut_off)
{
    struct consumer *consumer = &delivery->consumer;
    struct journal *journal = consumer->loop->journal;
    struct gathering *gathering = delivery->gathering = memory_new(sizeof *gathering);

    *gathering = (struct gathering){
        delivery->binding,
        .batch = {ref_make(consumer->queue, publish_batch(journal, consumer->name)), 1,
                  .flags = WORK_BATCH},
        .cut_off = cut_off, .file = -1, .columns = true};
    work_set(journal, &gathering->batch, WORK_RUNNING, 0);
    work_insert(journal, &gathering->batch);
    consumer->loop->taken++;
    consumer_hold(consumer, &gathering->batch);
    claim(delivery);
}

void gather_dissolve(struct loop *loop, struct work *batch)
{
    log_event(loop->journal, batch->ref, 1, EVENT_WITHDRAWN,
              SPAN("it was never built; any members go into another batch"));
    work_delete(loop->journal, batch);
    members_follow(loop->journal, batch, MEMBERS_FREED);
    loop->is_held_up = true;
}

/* Fails with STATUS_ATTENTION if the member is bad. */
static bool check_member(const struct binding *binding, struct message *member, struct arena *arena,
                         struct error *error)
{
    if (span_is(member->type, TYPE_BATCH))
        return error_set(error, STATUS_ATTENTION, "it is a batch itself; resend its members");
    if (member->body.unchecked && !body_check(&member->body, error))
        return false;
    for (size_t i = 0; i < binding->port.requires.count; i++) {
        const char *source = binding->port.requires.items[i];
        bool holds;
        if (!expression_matches(binding->requires[i], member, arena, &holds, error))
            return error_context(error, "--require '%s'", source);
        if (!holds)
            return error_set(error, STATUS_ATTENTION, "--require '%s': it is not true", source);
    }
    return true;
}

static bool add_to_array(struct gathering *gathering, const struct message *member,
                         struct arena *arena, struct error *error)
{
    size_t before = gathering->text.size;

    buffer_add_byte(&gathering->text, before == 0 ? '[' : ',');
    if (value_add_json(value_of_message(member), &gathering->text, arena, error))
        return true;
    gathering->text.size = before;
    return error_context(error, "--map");
}

/*
 * A bad member is added to `rejections`, and reading goes on. Any other failure fails the whole
 * batch.
 */
static bool read_member(struct gathering *gathering, struct message *member, int64_t ref,
                        struct error *error)
{
    const struct binding *binding = gathering->binding;
    struct arena *arena = &gathering->arena;

    arena_reset(arena);
    if (!check_member(binding, member, arena, error) ||
        (binding->map && !add_to_array(gathering, member, arena, error))) {
        if (error->status != STATUS_ATTENTION)
            return false;
        *APPEND(gathering->rejections, gathering->rejection_count) =
            (struct rejection){ref, span_copy(span_of(error->text))};
        return true;
    }
    gathering->count++;
    gathering->columns &= member->columns;
    gathering->hops = MAX(gathering->hops, member->hops);
    if (binding->map)
        return limit_check(LIMIT_PARSED, (int64_t)gathering->text.size, error) ||
               error_context(error, "--map, whose array --batch or --through would spare");
    return item_add(&(struct item){.message = member}, FRAMING_LINE, NULL, (struct span){0},
                    &gathering->text, gathering->file, error);
}

/* Reads members for a while, and moves to the next step after the last. */
static bool read_members(struct journal *journal, struct gathering *gathering, struct error *error)
{
    int64_t until = clock_steady() + READ_TIME;
    struct work *work = &gathering->at;
    SCOPED_ARENA arena = {0};

    if (!gathering->binding->map && gathering->file < 0 &&
        (gathering->file = file_temporary(journal_scratch(journal))) < 0)
        return error_system(error, "%s", journal_scratch(journal));
    for (; members_next(journal, gathering->batch.ref, work, &arena); arena_reset(&arena)) {
        struct message *members = work_messages(journal, work, &arena);
        for (int64_t i = 0; members && i < work->n; i++)
            if (!read_member(gathering, &members[i], work->ref + i, error))
                return false;
        /* Setting members aside cuts this row, and its later parts must not be read again. */
        work->ref += work->n - 1;
        if (gathering->rejection_count >= MOST_REJECTIONS || clock_steady() >= until)
            return true;
    }
    gathering->step = GATHER_BUILD;
    return journal_check(journal, error);
}

/* Gives the loop's parcel the body, which the commit of this turn then stores. */
static bool keep_body(struct loop *loop, struct gathering *gathering, struct message body,
                      struct error *error)
{
    struct new_message added = {.message = {.type = SPAN(TYPE_BATCH),
                                            .format = body.format,
                                            .columns = body.columns,
                                            .body = body.body,
                                            .own_props = body.own_props,
                                            .cause = gathering->batch.ref,
                                            .hops = gathering->hops},
                                .held = true};

    if (body.body.size == 0)
        return error_set(error, STATUS_ATTENTION, "the body that was built is empty");
    if (!limit_check(LIMIT_BODY, body.body.size, error) ||
        !journal_check_room_to_drain(loop->journal, body.body.size, error))
        return false;
    gathering->index = parcel_count(loop->parcel);
    gathering->step = GATHER_STORE;
    if (!parcel_add(loop->parcel, &added, error))
        journal_fail(loop->journal, error);
    return true;
}

static bool draw_number(void *context, struct span name, int64_t first, int64_t *number,
                        struct error *error)
{
    struct loop *loop = context;

    return sequence_draw(&loop->sequences, loop->journal, name, first, number, error);
}

/* Gives the batch the properties of --promote. Each expression sees those before it. */
static bool promote(const struct binding *binding, const struct evaluation *evaluation,
                    struct message *batch, struct error *error)
{
    SCOPED_BUFFER props = {0};
    struct value value;

    buffer_add_byte(&props, '{');
    for (size_t i = 0; i < binding->port.promotes.count; i++) {
        struct span source = span_of(binding->port.promotes.items[i]);
        struct span name = span_cut(&source, '=');
        if (!expression_evaluate(binding->promotes[i], evaluation, &value, error))
            return error_context(error, "--promote %.*s", SPAN_ARGS(name));
        if (value.kind == VALUE_NULL)
            continue;
        json_member_named(&props, name);
        if (!value_add_json(value, &props, evaluation->arena, error))
            return error_context(error, "--promote %.*s", SPAN_ARGS(name));
        batch->own_props = span_of(arena_printf(evaluation->arena, "%s}", buffer_text(&props)));
    }
    return true;
}

/*
 * Works out the batch's properties, and keeps them with its body, which is `body` unless the port
 * has a map. Numbers that were drawn are stored in the same commit, or else given back.
 */
static bool finish_batch(struct loop *loop, struct gathering *gathering, struct message body,
                         struct error *error)
{
    const struct binding *binding = gathering->binding;
    struct arena *arena = &gathering->arena;
    struct message *batch = work_messages(loop->journal, &gathering->batch, arena);
    struct evaluation evaluation = {
        .arena = arena, .subject = batch, .sequence = draw_number, .context = loop};
    size_t drawn = loop->sequences.count;
    struct value value;

    if (!batch)
        return journal_check(loop->journal, error);
    batch->body = body_of(binding->map ? buffer_span(&gathering->text) : SPAN("null"));
    batch->format = FORMAT_JSON;
    batch->columns = gathering->columns;
    bool ok = promote(binding, &evaluation, batch, error);
    if (ok && binding->map)
        ok = (expression_evaluate(binding->map, &evaluation, &value, error) &&
              value_to_message(value, arena, &body, error)) ||
             error_context(error, "--map");
    body.own_props = batch->own_props;
    if (ok && !(ok = keep_body(loop, gathering, body, error)) && binding->map)
        ok = error_context(error, "--map");
    if (!ok)
        sequences_give_back(&loop->sequences, loop->journal, drawn);
    return ok;
}

static bool keep_bytes(struct loop *loop, struct gathering *gathering, struct body bytes,
                       struct error *error)
{
    struct message body = {.body = bytes};

    return body_detect(&body.body, &body.format, error) &&
           finish_batch(loop, gathering, body, error);
}

static void start_through(struct delivery *delivery, struct gathering *gathering)
{
    const struct port *port = &gathering->binding->port;
    const char *argv[] = {"/bin/sh", "-c", port->through, NULL};

    lseek(gathering->file, 0, SEEK_SET);
    gathering->command = (struct command){argv,
                                          port->through_directory,
                                          gathering->file,
                                          .output = OUTPUT_CAPTURE,
                                          .output_limit = LIMIT_BODY,
                                          .timeout = delivery->consumer.policy.timeout};
    command_set_number(&gathering->command, "SAGABOX_ID", ref_message(gathering->batch.ref));
    command_start(&delivery->consumer.loop->supervisor, &gathering->command);
    gathering->command.argv = NULL;
}

static bool end_through(struct loop *loop, struct gathering *gathering, struct error *error)
{
    const struct outcome *outcome = &gathering->command.outcome;
    SCOPED_BUFFER text = {0};

    if (outcome->kind == OUTCOME_OK)
        return keep_bytes(loop, gathering, outcome->output, error);
    outcome_describe(&text, outcome);
    return error_set(error, STATUS_ATTENTION, "--through: %s", buffer_text(&text));
}

static bool build(struct delivery *delivery, struct gathering *gathering, struct error *error)
{
    struct loop *loop = delivery->consumer.loop;

    if (gathering->binding->map) {
        buffer_add_byte(&gathering->text, ']');
        return finish_batch(loop, gathering, (struct message){0}, error);
    }
    if (gathering->command.supervisor)
        return gathering->command.pid || end_through(loop, gathering, error);
    if (!file_write(gathering->file, buffer_span(&gathering->text)))
        return error_system(error, "%s", journal_scratch(loop->journal));
    if (!gathering->binding->port.through)
        return keep_bytes(loop, gathering,
                          body_of_file(gathering->file, 0, lseek(gathering->file, 0, SEEK_CUR)),
                          error);
    start_through(delivery, gathering);
    return true;
}

void gather_prepare(struct delivery *delivery)
{
    struct gathering *gathering = delivery->gathering;
    struct loop *loop = delivery->consumer.loop;
    bool ok = true;

    if (gathering->step == GATHER_READ)
        ok = read_members(loop->journal, gathering, &gathering->fault);
    if (ok && gathering->step == GATHER_BUILD && gathering->count > 0 &&
        (!loop->stopping || gathering->command.supervisor))
        ok = build(delivery, gathering, &gathering->fault);
    if (!ok)
        gathering->step = GATHER_FAULT;
}

static void forget_rejections(struct gathering *gathering)
{
    while (gathering->rejection_count > 0)
        free(gathering->rejections[--gathering->rejection_count].reason);
    free(gathering->rejections);
    gathering->rejections = NULL;
}

static void set_aside(struct loop *loop, struct gathering *gathering)
{
    SCOPED_ARENA arena = {0};
    struct work member;

    for (size_t i = 0; i < gathering->rejection_count; i++, arena_reset(&arena)) {
        const struct rejection *rejection = &gathering->rejections[i];
        if (!work_find(loop->journal, rejection->ref, &member, &arena))
            continue;
        work_narrow(loop->journal, &member, rejection->ref, 1);
        work_explain(&member, CAUSE_BAD_MESSAGE,
                     span_of(arena_printf(&arena, "bad message: %s", rejection->reason)));
        settle_failed(loop->journal, &member, &loop->alerts);
    }
    forget_rejections(gathering);
}

/* Whoever takes the batch next delivers it; or, if it has no body, gathers its members anew. */
static void batch_put_back(struct journal *journal, struct work *batch)
{
    work_set(journal, batch, WORK_READY, 0);
    work_update(journal, batch);
}

void gather_save(struct delivery *delivery)
{
    struct gathering *gathering = delivery->gathering;
    struct loop *loop = delivery->consumer.loop;
    struct work batch = gathering->batch;

    set_aside(loop, gathering);
    if (gathering->step == GATHER_STORE) {
        batch.substitute = parcel_id(loop->parcel, gathering->index);
        batch_put_back(loop->journal, &batch);
        members_follow(loop->journal, &batch, MEMBERS_JOINED);
    } else if (loop->stopping && !gathering->command.pid) {
        batch_put_back(loop->journal, &batch);
    } else if (gathering->step == GATHER_FAULT) {
        work_explain(&batch, CAUSE_OTHER,
                     span_of(arena_printf(&gathering->arena, "a batch of %" PRId64 " is held: %s",
                                          gathering->count, gathering->fault.text)));
        batch.stderr_tail = gathering->command.outcome.stderr_tail;
        suspend_work(loop->journal, &batch, &loop->alerts);
    } else if (gathering->step == GATHER_BUILD && gathering->count == 0) {
        gather_dissolve(loop, &batch);
    } else {
        if (gathering->step == GATHER_CLAIM)
            claim(delivery);
        gathering->resume_at = gathering->step == GATHER_CLAIM ? clock_steady() + PAUSE : 0;
        return;
    }
    consumer_let_go(&delivery->consumer, &gathering->batch);
    gather_release(delivery);
}

int64_t gather_deadline(const struct gathering *gathering)
{
    return !gathering || gathering->command.pid ? NEVER : gathering->resume_at;
}

void gather_release(struct delivery *delivery)
{
    struct gathering *gathering = delivery->gathering;

    if (gathering->command.supervisor)
        command_release(&gathering->command);
    forget_rejections(gathering);
    buffer_release(&gathering->text);
    file_close(&gathering->file);
    arena_release(&gathering->arena);
    free(gathering);
    delivery->gathering = NULL;
}
