#include "flow/run/job.h"

#include <stdlib.h>

#include "base/file.h"
#include "flow/run/transaction.h"
#include "value/json.h"
#include "value/trace.h"

/*
 * How long all the places for commands may stay taken before a flow that holds none is given an
 * extra one.
 */
#define LONGEST_STARVATION (2 * SECOND)

static void launch(struct job *job)
{
    struct engine *engine = job->thread->instance->engine;
    struct error error;
    int input = job->command->input = command_input(&engine->loop->supervisor, &job->input, &error);

    if (input >= 0 && job->input_is_line && !command_end_line(input, job->input.size, &error))
        file_close(&input);
    if (input < 0)
        command_lack_input(job->command, &error);
    command_start(&engine->loop->supervisor, job->command);
    file_close(&input);
}

static struct worker_pool *pool_of(struct thread *thread)
{
    const struct worker_line *line = thread->statement->worker;

    return line ? program_pool(thread->variables->program, line,
                               &thread->instance->engine->loop->supervisor)
                : NULL;
}

/*
 * Older instances come first in a turn, and would take the room before a suspect could. So once a
 * suspect has found no room, other requests are held back in the next turn too.
 */
static bool pool_has_room(struct worker_pool *pool, int64_t max_in_flight, int64_t turn)
{
    struct isolation *isolation = &pool->isolation;

    return isolation_room(isolation, max_in_flight, turn) > 0 &&
           (max_in_flight || !isolation->blocked || isolation->blocked < turn - 1);
}

static bool has_place(const struct instance *instance)
{
    const struct engine *engine = instance->engine;

    return engine->running < engine->jobs ||
           (instance->consumer->commands == 0 &&
            engine->steady >= engine->filled + LONGEST_STARVATION);
}

static bool needs_place(const struct thread *thread)
{
    return !sql_is_step(thread) || (transaction_is_read(thread) && !thread->instance->transaction);
}

bool job_has_room(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct engine *engine = instance->engine;
    struct worker_pool *pool = pool_of(thread);
    bool room =
        !engine->loop->stopping && !instance->consumer->paused &&
        (pool ? pool_has_room(pool, thread->max_in_flight, engine->turn) &&
                    pool->isolation.in_flight < MAX(worker_window(pool->worker), engine->jobs)
              : !needs_place(thread) || has_place(instance));

    instance->schedule.queued |= !room;
    instance->schedule.wants_command |= !room && !pool;
    return room;
}

void job_count_place(struct instance *instance, int change)
{
    struct engine *engine = instance->engine;

    instance->consumer->commands += change;
    engine->running += change;
    if (change > 0 && engine->running == engine->jobs)
        engine->filled = engine->steady;
}

static void count(struct job *job, int change)
{
    if (change < 0)
        gate_leave(job->gate);
    if (job->pool)
        isolation_count(&job->pool->isolation, job->max_in_flight, change);
    else if (!job->database)
        job_count_place(job->thread->instance, change);
}

void job_end(struct job *job)
{
    job->ended = job->thread->instance->schedule.ready = true;
    job->thread->instance->engine->freed = true;
    count(job, -1);
}

static void command_ended(void *context)
{
    struct job *job = context;
    struct error error;
    struct span bytes;

    job->outcome = job->command->outcome;
    if (job->outcome.kind == OUTCOME_OK && job->command->output == OUTPUT_CAPTURE) {
        if (body_load(&job->outcome.output, &job->arena, &bytes, &error))
            job->output = datum_of_output(bytes);
        else
            journal_fail(job->thread->instance->engine->journal, &error);
    }
    job_end(job);
}

static void answered(void *context, const struct outcome *outcome, bool is_json)
{
    struct job *job = context;
    struct span bytes = {outcome->output.bytes, (size_t)outcome->output.size};

    job->outcome = *outcome;
    if (outcome->kind != OUTCOME_OK) {
        job->outcome.reason = arena_copy(&job->arena, outcome->reason);
        job->outcome.stderr_tail = arena_copy(&job->arena, outcome->stderr_tail);
    } else if (job->thread->statement->variable != NO_VARIABLE && bytes.data) {
        job->output = datum_of_message(bytes, is_json ? FORMAT_JSON : FORMAT_TEXT);
    }
    job_end(job);
}

static bool expand(struct thread *thread, const struct word *word, struct buffer *to)
{
    to->size = 0;
    for (const struct word_piece *piece = word->pieces; piece; piece = piece->next) {
        struct span text = piece->text;
        if (piece->expression && !thread_text(thread, piece->expression, &text))
            return false;
        buffer_add(to, text);
    }
    return true;
}

static bool find_input(struct thread *thread, struct value *input)
{
    if (thread->statement->value)
        return thread_evaluate(thread, thread->statement->value, NULL, input);
    struct error error;
    return thread_accept(thread, thread_read(thread, thread->variables->input, input, &error),
                         &error);
}

static bool prepare_request(struct job *job, int64_t attempt, const struct thread_frame *undo)
{
    struct thread *thread = job->thread;
    struct engine *engine = thread->instance->engine;
    struct buffer *line = &engine->bytes, *text = &engine->more_bytes;
    struct value input;
    struct error error;

    line->size = 0;
    json_member_raw(line, "args", SPAN("["));
    for (const struct word *word = thread->statement->words; word; word = word->next) {
        if (!expand(thread, word, text))
            return false;
        json_element(line);
        json_add_string(line, buffer_span(text));
    }
    buffer_add_byte(line, ']');
    json_member(line, "body");
    if (!find_input(thread, &input) ||
        !thread_accept(thread, value_add_json(input, line, &engine->scratch, &error), &error))
        return false;
    json_member_number(line, "attempt", attempt);
    trace_add_members(line, trace_of_message(&thread->instance->message, &engine->scratch));
    if (undo) {
        json_member_raw(line, "step_key", SPAN("\""));
        step_add_key(thread->instance, undo->step_key, line);
        buffer_add_byte(line, '"');
        if (undo->in_doubt)
            json_member_raw(line, "in_doubt", SPAN("true"));
    }
    size_t size = line->size;
    step_add_key(thread->instance, step_key(thread), line);
    struct span both = arena_copy(&job->arena, buffer_span(line));
    job->members = (struct span){both.data, size};
    job->request = (struct request){.key = span_after(both, size),
                                    .timeout = job->timeout,
                                    .answered = answered,
                                    .context = job};
    return true;
}

static void set_key(struct job *job, const char *name, uint64_t key)
{
    struct buffer *text = &job->thread->instance->engine->more_bytes;

    text->size = 0;
    step_add_key(job->thread->instance, key, text);
    command_set(job->command, name, buffer_span(text));
}

static bool prepare_input(struct job *job)
{
    struct thread *thread = job->thread;
    struct message message = {0};
    struct value input;
    struct error error;

    if (!find_input(thread, &input))
        return false;
    job->input_datum = datum_of_value(input);
    input = datum_value(thread->instance, job->input_datum);
    if (!thread_accept(thread, value_to_message(input, &job->arena, &message, &error), &error))
        return false;
    job->input = message.body;
    job->input_is_line = message.was_line;
    return true;
}

static bool prepare_command(struct job *job, const struct policy *policy, int64_t attempt,
                            const struct thread_frame *undo)
{
    struct thread *thread = job->thread;
    struct instance *instance = thread->instance;
    struct buffer *text = &instance->engine->more_bytes;
    struct command *command = job->command = arena_take(&job->arena, sizeof *command);
    struct words argv = {0};

    *command = (struct command){
        .directory = thread->variables->program->directory,
        .output = thread->statement->variable == NO_VARIABLE ? OUTPUT_STDERR : OUTPUT_CAPTURE,
        .output_limit = LIMIT_PARSED,
        .timeout = policy->timeout,
        .once = policy->once,
        .stages = true,
        .ended = command_ended,
        .context = job};
    for (const struct word *word = thread->statement->words; word; word = word->next) {
        if (!expand(thread, word, text))
            return false;
        if (span_has(buffer_span(text), '\0'))
            command_condemn(command, OUTCOME_BAD, "an argument has a NUL, which cannot be passed");
        words_add(&argv, arena_text(&job->arena, buffer_span(text)), &job->arena);
    }
    words_add(&argv, NULL, &job->arena);
    command->argv = argv.items;
    command_set_message(command, &instance->message, instance->work.ref);
    command->hops = instance_hops(instance);
    command_set_number(command, "SAGABOX_ATTEMPT", attempt);
    set_key(job, "SAGABOX_KEY", step_key(thread));
    if (undo)
        set_key(job, "SAGABOX_STEP_KEY", undo->step_key);
    if (undo && undo->in_doubt)
        command_set(command, "SAGABOX_IN_DOUBT", SPAN("1"));
    return prepare_input(job);
}

struct job *job_new(struct thread *thread, const struct policy *policy, int64_t attempt)
{
    const struct thread_frame *undo = thread_find(thread, FRAME_UNDO);
    struct job *job = memory_new(sizeof *job);

    job->thread = thread;
    job->pool = pool_of(thread);
    job->max_in_flight = thread->max_in_flight;
    job->timeout = policy->timeout;
    thread->instance->schedule.job_count++;
    bool ok = sql_is_step(thread) ? sql_prepare(job)
              : job->pool         ? prepare_request(job, attempt, undo)
                                  : prepare_command(job, policy, attempt, undo);
    count(job, 1);
    if (ok)
        return job;
    job_free(job);
    return NULL;
}

/* A gate is named by the step's label, and not by its line, so that a flow's versions share it. */
struct gate *job_gate(struct thread *thread)
{
    const struct statement *step = thread->statement;
    struct engine *engine = thread->instance->engine;
    size_t namesakes = 0;

    if (!statement_is_throttled(step))
        return NULL;
    const struct program *program = thread->variables->program;
    for (size_t id = 0; id < step->id; id++) {
        const struct statement *other = program->flow->statements[id];
        namesakes +=
            other && statement_is_throttled(other) && strcmp(other->label, step->label) == 0;
    }
    struct gate *gate = gate_get(engine->loop, program->queue,
                                 arena_printf(&engine->scratch, "%zu %s", namesakes, step->label));
    gate->limits.concurrency = MAX(step->throttle.concurrency, 0);
    rate_parse(step->throttle.rate, &gate->limits.rate, &(struct error){0});
    return gate;
}

bool job_pass_gate(struct job *job)
{
    struct consumer *consumer = job->thread->instance->consumer;
    struct gate *gate = job_gate(job->thread);

    if (!gate)
        return true;
    if (gate_free_places(gate, consumer) == 0 || gate_rate_room(gate, consumer) == 0)
        return false;
    gate_spend(gate, consumer->loop->journal, 1);
    gate_enter(job->gate = gate);
    return true;
}

void job_start(struct job *job)
{
    job->started = true;
    if (job->pool) {
        worker_ask(job->pool->worker, &job->request, job->members);
        return;
    }
    job->began = clock_steady();
    if (job->database) {
        sql_start(job);
    } else if (job->thread->instance->engine->loop->stopping) {
        job->outcome.kind = OUTCOME_UNTRIED;
        job_end(job);
    } else {
        launch(job);
    }
}

void job_withdraw(struct job *job)
{
    struct thread *thread = job->thread;

    job_free(job);
    thread->job = NULL;
    thread->account.attempts--;
    thread->state = THREAD_READY;
}

int64_t job_began(const struct job *job)
{
    int64_t began = job->pool ? job->request.began : job->began;

    return began ? began : NEVER;
}

void job_stop(struct job *job, bool urgent)
{
    if (job->ended || job->database)
        return;
    if (job->pool)
        worker_hurry(job->pool->worker, &job->request,
                     clock_steady() + (urgent ? 0 : ATTEMPT_KILL_DELAY));
    else
        command_stop(job->command);
}

void job_free(struct job *job)
{
    job->thread->instance->schedule.job_count--;
    if (!job->ended)
        count(job, -1);
    if (job->command)
        command_release(job->command);
    datum_drop(job->input_datum);
    datum_drop(job->output);
    arena_release(&job->arena);
    free(job);
}
