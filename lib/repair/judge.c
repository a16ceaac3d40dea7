#include "repair/judge.h"

#include "base/clock.h"
#include "base/file.h"
#include "expr/xml.h"
#include "loop/verdict.h"

#include <inttypes.h>

bool judge_open(struct judge *judge, const struct sieve *sieve, struct journal *journal,
                struct error *error)
{
    const struct words *sources = &sieve->requirements;

    *judge = (struct judge){sieve, .schema = sieve->xsd, .host = {.journal = journal}};
    if (judge->schema && !xml_check_schema(&judge->schema, &judge->arena, error))
        return false;
    judge->requirements = arena_take(&judge->arena, sources->count * sizeof *judge->requirements);
    for (size_t i = 0; i < sources->count; i++)
        if (!(judge->requirements[i] =
                  expression_compile(span_of(sources->items[i]), &judge->arena, error)))
            return error_context(error, "--require");
    return !journal || !sieve->test ||
           (owner_enrol(journal, error) && signals_catch(ATTEMPT_KILL_DELAY + SECOND, error));
}

void judge_close(struct judge *judge)
{
    supervisor_release(&judge->host);
    arena_release(&judge->arena);
}

static void note_end(void *context)
{
    *(bool *)context = true;
}

/* False if a signal has asked this process to stop. */
static bool run(struct supervisor *host, struct command *command)
{
    bool ended = false;

    command->ended = note_end;
    command->context = &ended;
    command_start(host, command);
    while (!ended)
        supervisor_wait(host, NEVER);
    command->context = NULL;
    return !signals_stop().number;
}

static enum ruling test(struct judge *judge, const struct envelope *envelope, int64_t ref,
                        struct buffer *why)
{
    struct error error;
    int input = command_input(&judge->host, &envelope->message.body, &error);
    struct command command = {.argv = (const char *[]){"/bin/sh", "-c", judge->sieve->test, NULL},
                              .input = input,
                              .output = OUTPUT_STDERR,
                              .timeout = UNSET};

    if (input < 0)
        command_lack_input(&command, &error);
    command_set_message(&command, &envelope->message, ref);
    if (envelope->attempt > 0)
        command_set_number(&command, "SAGABOX_ATTEMPT", envelope->attempt);
    bool finished = run(&judge->host, &command);
    enum outcome_kind kind = command.outcome.kind;
    buffer_add_text(why, "--test: ");
    if (finished)
        outcome_describe(why, &command.outcome);
    else
        buffer_add_text(why, "stopped by a signal");
    bool halts = !finished || kind == OUTCOME_STALLED || command.outcome.short_of_room;
    command_release(&command);
    file_close(&input);
    return halts                   ? RULING_HALT
           : kind == OUTCOME_OK    ? RULING_GOOD
           : kind == OUTCOME_LATER ? RULING_LATER
                                   : RULING_BAD;
}

enum ruling judge_envelope(struct judge *judge, const struct envelope *envelope, int64_t ref,
                           struct buffer *why, struct arena *arena)
{
    const struct sieve *sieve = judge->sieve;
    struct error error;
    bool holds = false;

    if (sieve->max_attempts != UNSET && envelope->attempt > sieve->max_attempts) {
        buffer_printf(why, "poison: attempt %" PRId64 " is past --max-attempts %" PRId64,
                      envelope->attempt, sieve->max_attempts);
        return RULING_BAD;
    }
    if (judge->schema && !xml_validate(&envelope->message, judge->schema, arena, &error)) {
        buffer_printf(why, "bad message: %s", error.text);
        return RULING_BAD;
    }
    for (size_t i = 0; i < sieve->requirements.count; i++) {
        bool evaluated =
            expression_matches(judge->requirements[i], &envelope->message, arena, &holds, &error);
        if (evaluated && holds)
            continue;
        buffer_printf(why, "bad message: --require '%s': %s", sieve->requirements.items[i],
                      evaluated ? "it does not hold" : error.text);
        return RULING_BAD;
    }
    return sieve->test ? test(judge, envelope, ref, why) : RULING_GOOD;
}
