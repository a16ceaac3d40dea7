/* Steps: beginning an attempt, and what its outcome means for the thread. */
#include <inttypes.h>

#include "base/random.h"
#include "flow/run/transaction.h"
#include "sink/sink.h"

static bool is_once(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct engine *engine = thread->instance->engine;
    struct settings settings;
    struct queue port;

    if (statement->kind != STATEMENT_SEND && statement->kind != STATEMENT_ASK)
        return statement->policy.once;
    if (!queue_find(engine->journal, statement->name, &port, &engine->scratch))
        return false;
    queue_settings(&port, &settings, &engine->scratch);
    return settings.policy.once;
}

bool step_may_have_happened(struct thread *thread)
{
    if (!(thread->instance->work.flags & WORK_RESTORED) || !is_once(thread))
        return false;
    thread->account.doubt = true;
    step_doubt(thread, SPAN(WORK_RESTORED_CAUSE));
    fault_suspend(thread, "line %zu: in doubt: " WORK_RESTORED_CAUSE ", and --once forbids another",
                  thread->statement->line);
    return true;
}

int64_t step_key_id(const struct instance *instance, const struct program *program,
                    const struct statement *statement)
{
    for (size_t i = 0; i < instance->aliases.count; i++) {
        const struct key_alias *alias = &instance->aliases.items[i];
        if (alias->id == (int64_t)statement->id &&
            alias->version == ref_make(program->queue, program->version))
            return alias->key_id;
    }
    return (int64_t)statement->id;
}

uint64_t step_key_at(const struct thread *thread, int64_t serial, const struct statement *statement)
{
    uint64_t place = random_derive(thread->seed, (uint64_t)serial);
    int64_t id = step_key_id(thread->instance, thread->variables->program, statement);

    return random_derive(place ^ (uint64_t)thread->instance->work.epoch, (uint64_t)id);
}

uint64_t step_key(const struct thread *thread)
{
    return step_key_at(thread, thread->serial, thread->statement);
}

void step_add_key(const struct instance *instance, uint64_t key, struct buffer *to)
{
    key_add(to, instance->message.nonce, instance->work.ref, (int64_t)key);
}

/* For a step that is labelled after its variable, adds the command, which tells people more. */
static const char *label_of_step(const struct thread *thread)
{
    const struct statement *statement = thread->statement;
    const struct word_piece *command = statement->words ? statement->words->pieces : NULL;

    if (thread->leaving)
        return statement->name;
    if (statement->variable == NO_VARIABLE || !command || command->expression || command->next ||
        span_is(command->text, "sh"))
        return statement->label;
    return arena_printf(&thread->instance->engine->scratch, "%s = %.*s", statement->label,
                        SPAN_ARGS(command->text));
}

static struct policy policy_of(struct thread *thread)
{
    /* In an atomic scope's transaction, the retries and the time-out are the whole scope's. */
    if (thread->leaving || transaction_is_read(thread)) {
        const struct statement *scope =
            thread->frames[atomic_depth(thread->instance) - 1].statement;
        return policy_complete(
            (struct policy){0, scope->policy.retry_delay, UNSET, .timeout = UNSET}, 0);
    }
    return policy_complete(thread->statement->policy,
                           thread_find(thread, FRAME_UNDO) ? UNDO_RETRIES : 0);
}

static void succeed(struct thread *thread, struct datum *output, bool skipped)
{
    struct instance *instance = thread->instance;
    const char *label = thread->leaving ? "sql" : label_of_step(thread);
    struct event *event = skipped ? thread_eventf(thread, EVENT_STEP, "%s (skipped)", label)
                                  : thread_event(thread, EVENT_STEP, span_of(label));

    instance->moved = true;
    if (!instance->atomic)
        event->point = instance_point(instance);
    if (!thread->leaving) {
        step_commit(thread, output);
        return;
    }
    thread->account = (struct account){0};
    thread->skip = false;
    scope_commit(thread);
}

void step_execute(struct thread *thread)
{
    const struct thread *atomic = thread->instance->atomic;
    struct policy policy = policy_of(thread);

    if (thread->skip) {
        succeed(thread, NULL, true);
        return;
    }
    if (step_may_have_happened(thread))
        return;
    if (!job_has_room(thread)) {
        thread->pause = PAUSE_FOR_ROOM;
        return;
    }
    thread->job =
        job_new(thread, &policy, thread->account.attempts + 1 + (atomic ? atomic->restarts : 0));
    if (!thread->job)
        return;
    thread->account.attempts++;
    thread->instance->schedule.has_new_job = true;
    thread->state = THREAD_STEPPING;
}

void thread_stall(struct thread *thread, const struct outcome *outcome)
{
    struct instance *instance = thread->instance;
    struct buffer *text = &instance->engine->bytes;

    text->size = 0;
    outcome_describe(text, outcome);
    work_explain(&instance->work, CAUSE_OTHER, arena_copy(&instance->arena, buffer_span(text)));
    consumer_stall(instance->consumer, outcome, false);
    thread->pause = PAUSE_STALLED;
}

static void follow(struct thread *thread, const struct verdict *verdict,
                   const struct outcome *outcome, struct span why)
{
    struct instance *instance = thread->instance;
    const char *label = label_of_step(thread), *fault = sql_is_step(thread) ? "sql" : "failed";

    if (verdict->kind == VERDICT_AGAIN) {
        thread->max_in_flight = verdict->max_in_flight;
    } else if (verdict->kind == VERDICT_RETRY) {
        thread_retry_after(thread, verdict->delay);
    } else if (verdict->kind == VERDICT_STALL) {
        thread_stall(thread, outcome);
    } else {
        datum_put(&instance->tail,
                  outcome->stderr_tail.size ? datum_of_text(outcome->stderr_tail) : NULL);
        instance->schedule.progressed |= !instance->atomic;
        if (verdict->kind == VERDICT_DOUBT)
            fault_suspend(thread, "%s: in doubt: %.*s, and --once forbids another attempt", label,
                          SPAN_ARGS(why));
        else if (sql_may_have_committed(thread))
            fault_suspend(thread, "%s: in doubt: %.*s; resuming it asks the database again", label,
                          SPAN_ARGS(why));
        else
            fault_raise(thread, outcome->timed_out ? "timeout" : fault, outcome->status, "%s: %.*s",
                        label, SPAN_ARGS(why));
    }
}

static void fail(struct thread *thread, const struct outcome *outcome)
{
    struct instance *instance = thread->instance;
    struct policy policy = policy_of(thread);
    int64_t attempt = thread->account.attempts;
    struct verdict verdict = verdict_of(outcome, &policy, instance->engine->now, &thread->account);
    SCOPED_BUFFER why = {0}, story = {0};

    outcome_describe(&why, outcome);
    buffer_printf(&story, "%s, attempt %" PRId64 ": %s", label_of_step(thread), attempt,
                  buffer_text(&why));
    if (verdict.kind == VERDICT_RETRY) {
        verdict_describe(&story, &verdict, outcome, &policy, &thread->account);
        if (!instance->engine->loop->quiet)
            instance_tell(instance, buffer_span(&story));
    }
    instance->work.attempts = attempt;
    thread_event(thread, outcome_event(outcome), buffer_span(&story));
    if (!thread->account.doubt && outcome->keyed)
        step_forget_doubt(thread);
    else if (outcome->kind == OUTCOME_UNKNOWN || outcome->kind == OUTCOME_STOPPED ||
             outcome->doubtful)
        step_doubt(thread, buffer_span(&why));
    follow(thread, &verdict, outcome, buffer_span(&why));
}

bool step_absorb(struct thread *thread)
{
    struct job *job = thread->job;

    if (!job || !job->ended)
        return false;
    outcome_translate(&job->outcome, thread->statement->policy.unavailable_on,
                      thread->statement->policy.unknown_on);
    thread->job = NULL;
    thread->state = THREAD_READY;
    /*
     * A request is charged for a worker's death only after it has been sent alone. This has it sent
     * again that way.
     */
    if (job->pool && job->outcome.worker_died && !job->outcome.max_in_flight && !job->max_in_flight)
        job->outcome.max_in_flight = 2;
    if (transaction_absorb(job)) {
        job_free(job);
        return true;
    }
    if (job->outcome.kind == OUTCOME_OK) {
        thread->instance->consumer->stalls = 0;
        if (!job->command || send_staged(thread, &job->command->staged))
            succeed(thread, datum_share(job->output), false);
    } else if (job->outcome.kind == OUTCOME_UNTRIED) {
        thread->account.attempts--;
    } else {
        fail(thread, &job->outcome);
        transaction_note_failure(thread);
    }
    job_free(job);
    return true;
}

void step_recover(struct thread *thread)
{
    static const char why[] = "its runner died during the attempt";

    thread->state = THREAD_READY;
    thread->account.doubt = true;
    step_doubt(thread, span_of(why));
    if (thread->statement->policy.once && thread->fault.kind == FAULT_NONE)
        fault_suspend(thread, "%s: in doubt: %s, and --once forbids another",
                      thread->statement->label, why);
}
