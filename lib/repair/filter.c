#include "repair/filter.h"

#include "base/clock.h"
#include "base/file.h"
#include "expr/expression.h"
#include "expr/xml.h"
#include "format/envelopes.h"
#include "intake/recipe.h"
#include "journal/work.h"
#include "loop/verdict.h"
#include "process/command.h"
#include "publish/settle.h"
#include "value/envelope.h"
#include "value/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum ruling {
    RULING_GOOD,
    RULING_INVALID, /* by the schema or a requirement */
    RULING_BAD,     /* by the test, or for coming too often */
    RULING_LATER,   /* the test cannot tell just now */
    RULING_HALT,    /* the test could not judge any other message either */
};

struct judge {
    const struct filter_options *options;
    const struct expression **requirements;
    const char *schema;
    struct supervisor supervisor;
    struct arena arena;
};

/* Without a journal, this only compiles the options. Call judge_close even if it fails. */
static bool judge_open(struct judge *judge, const struct filter_options *options,
                       struct journal *journal, struct error *error)
{
    const struct words *sources = &options->requirements;

    *judge = (struct judge){options, .schema = options->xsd, .supervisor = {.journal = journal}};
    if (judge->schema && !xml_check_schema(&judge->schema, &judge->arena, error))
        return false;
    judge->requirements = arena_take(&judge->arena, sources->count * sizeof *judge->requirements);
    for (size_t i = 0; i < sources->count; i++)
        if (!(judge->requirements[i] =
                  expression_compile(span_of(sources->items[i]), &judge->arena, error)))
            return error_context(error, "--require");
    return !journal || !options->test ||
           (owner_enrol(journal, error) && signals_catch(ATTEMPT_KILL_DELAY + SECOND, error));
}

static void judge_close(struct judge *judge)
{
    supervisor_release(&judge->supervisor);
    arena_release(&judge->arena);
}

static void note_end(void *context)
{
    *(bool *)context = true;
}

/* False if a signal has asked this process to stop. */
static bool run_test(struct supervisor *supervisor, struct command *command)
{
    bool ended = false;

    command->ended = note_end;
    command->context = &ended;
    command_start(supervisor, command);
    while (!ended)
        supervisor_wait(supervisor, NEVER);
    command->context = NULL;
    return !signals_stop().number;
}

static enum ruling test(struct judge *judge, const struct envelope *envelope, int64_t ref,
                        struct buffer *why)
{
    struct error error;
    int input = command_input(&judge->supervisor, &envelope->message.body, &error);
    struct command command = {.argv = (const char *[]){"/bin/sh", "-c", judge->options->test, NULL},
                              .input = input,
                              .output = OUTPUT_STDERR,
                              .timeout = UNSET};

    if (input < 0 || (envelope->message.was_line &&
                      !command_end_line(input, envelope->message.body.size, &error)))
        command_lack_input(&command, &error);
    command_set_message(&command, &envelope->message, ref);
    if (envelope->attempt > 0)
        command_set_number(&command, "SAGABOX_ATTEMPT", envelope->attempt);
    bool finished = run_test(&judge->supervisor, &command);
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

/* Unless the envelope is good, `why` gets the reason. */
static enum ruling judge_envelope(struct judge *judge, const struct envelope *envelope, int64_t ref,
                                  struct buffer *why, struct arena *arena)
{
    const struct filter_options *options = judge->options;
    struct error error;
    bool holds = false;

    if (options->max_attempts != UNSET && envelope->attempt > options->max_attempts) {
        buffer_printf(why, "poison: attempt %" PRId64 " is past --max-attempts %" PRId64,
                      envelope->attempt, options->max_attempts);
        return RULING_BAD;
    }
    if (judge->schema && !xml_validate(&envelope->message, judge->schema, arena, &error)) {
        buffer_printf(why, "bad message: %s", error.text);
        return RULING_INVALID;
    }
    for (size_t i = 0; i < options->requirements.count; i++) {
        bool evaluated =
            expression_matches(judge->requirements[i], &envelope->message, arena, &holds, &error);
        if (evaluated && holds)
            continue;
        buffer_printf(why, "bad message: --require '%s': %s", options->requirements.items[i],
                      evaluated ? "it does not hold" : error.text);
        return RULING_INVALID;
    }
    return options->test ? test(judge, envelope, ref, why) : RULING_GOOD;
}

enum { MOST_PENDING = 65536, MOST_HELD_BACK = 1024 };

struct held_back {
    struct receipt receipt;
    enum settlement settlement;
    struct span reason;
};

struct filter {
    struct journal *journal;
    struct judge judge;
    enum status status;
    struct buffer good;
    struct held_back *held;
    size_t held_count;
    struct parcel *parcel; /* the bad envelopes that have no receipt */
    struct arena reasons;
};

bool filter_check(const struct filter_options *options, struct error *error)
{
    struct judge judge;
    bool ok = judge_open(&judge, options, NULL, error);

    judge_close(&judge);
    return ok;
}

static void settle(struct filter *filter, const struct held_back *held, struct alerts *alerts)
{
    bool rejects = held->settlement != SETTLE_RELEASE;

    if (receipts_settle(filter->journal, &held->receipt, 1, held->settlement, held->reason,
                        alerts) == 0)
        alerts_add(
            alerts, rejects, "%s: %s: %.*s",
            label_of(filter->journal, &(struct work){.ref = held->receipt.ref}, &filter->reasons),
            rejects ? "suspended" : "given back", SPAN_ARGS(held->reason));
}

static bool commit(struct filter *filter, struct error *error)
{
    struct alerts alerts = {0};

    if (!parcel_prepare(filter->parcel, error))
        return false;
    journal_begin(filter->journal);
    parcel_store(filter->parcel);
    for (size_t i = 0; i < filter->held_count; i++)
        settle(filter, &filter->held[i], &alerts);
    bool ok = journal_commit(filter->journal, error) &&
              parcel_announce(filter->parcel, -1, &alerts.count, error);
    if (ok)
        alerts_tell(&alerts);
    if (alerts.count > 0)
        filter->status = MAX(filter->status, STATUS_ATTENTION);
    alerts_release(&alerts);
    parcel_reset(filter->parcel);
    arena_reset(&filter->reasons);
    filter->held_count = 0;
    return ok;
}

/*
 * The bad envelopes are committed first, since writing the good ones may block, or find that the
 * reader has gone.
 */
static bool flush(struct filter *filter, struct error *error)
{
    bool ok =
        ((filter->held_count == 0 && parcel_count(filter->parcel) == 0) || commit(filter, error)) &&
        (file_write(STDOUT_FILENO, buffer_span(&filter->good)) || error_system(error, "stdout"));

    filter->good.size = 0;
    return ok;
}

/*
 * Stores an envelope that has no receipt as a refused input, since nothing else would bring it
 * back.
 */
static bool keep(struct filter *filter, const struct envelope *envelope, struct span reason,
                 struct error *error)
{
    struct new_message draft = {.message = envelope->message, .refusal = reason};
    struct rereading rereading;
    SCOPED_BUFFER options = {0};

    rereading_unpack(&rereading, (struct span){0}, &filter->reasons);
    rereading.record = true;
    rereading_pack(&rereading, &options);
    draft.refusal_options = buffer_span(&options);
    if (draft.message.type.size == 0)
        draft.message.type = SPAN("message");
    return parcel_add(filter->parcel, &draft, error);
}

static bool read_receipt(const struct filter *filter, const struct envelope *envelope,
                         struct receipt *receipt, struct error *error)
{
    const char *box = journal_box(filter->journal);

    if (envelope->receipt.size == 0)
        return true;
    if (envelope->box.size > 0 && !span_is(envelope->box, box))
        return error_set(error, STATUS_MALFORMED, "stdin: an envelope is from the box %.*s, not %s",
                         SPAN_ARGS(envelope->box), box);
    return receipt_parse(envelope->receipt, receipt) ||
           error_set(error, STATUS_MALFORMED, "stdin: '%.*s' is not a receipt that mbox-sub gave",
                     SPAN_ARGS(envelope->receipt));
}

static bool take(struct filter *filter, const struct envelope *envelope, struct span text,
                 const struct receipt *receipt, struct arena *arena, struct error *error)
{
    SCOPED_BUFFER why = {0};
    enum ruling ruling = judge_envelope(&filter->judge, envelope, receipt->ref, &why, arena);
    bool ok = true;

    if (ruling == RULING_GOOD) {
        json_add_compact(&filter->good, text);
        buffer_add_byte(&filter->good, '\n');
    } else if (receipt->ref) {
        *APPEND(filter->held, filter->held_count) =
            (struct held_back){*receipt,
                               ruling == RULING_INVALID ? SETTLE_INVALID
                               : ruling == RULING_BAD   ? SETTLE_REJECT
                                                        : SETTLE_RELEASE,
                               arena_copy(&filter->reasons, buffer_span(&why))};
    } else {
        ok = keep(filter, envelope, buffer_span(&why), error);
    }
    if (ok && (ruling == RULING_HALT || filter->good.size >= MOST_PENDING ||
               filter->held_count + (size_t)parcel_count(filter->parcel) >= MOST_HELD_BACK))
        ok = flush(filter, error);
    if (ok && ruling == RULING_HALT)
        ok = error_set(error, STATUS_ATTENTION,
                       "%s; the unread messages will be delivered again when their leases end",
                       buffer_text(&why));
    return ok;
}

static bool read_all(struct filter *filter, struct error *error)
{
    enum envelopes_result result;
    struct envelopes envelopes;
    SCOPED_ARENA arena = {0};
    bool ok = true;

    envelopes_open(&envelopes, STDIN_FILENO);
    do {
        struct receipt receipt = {0};
        struct envelope envelope;
        struct span text;
        arena_reset(&arena);
        result = envelopes_next(&envelopes, false, &envelope, &text, &arena, error);
        if (result == ENVELOPES_ONE && read_receipt(filter, &envelope, &receipt, error)) {
            ok = take(filter, &envelope, text, &receipt, &arena, error);
        } else if (result == ENVELOPES_ONE || result == ENVELOPES_BAD) {
            error_notice("%s", error->text);
            filter->status = MAX(filter->status, error->status);
        } else {
            ok = flush(filter, error) && result != ENVELOPES_FAILED;
        }
    } while (ok && result != ENVELOPES_END);
    envelopes_close(&envelopes);
    return ok;
}

bool filter_run(struct journal *journal, const struct filter_options *options, enum status *status,
                struct error *error)
{
    struct filter filter = {journal, .parcel = parcel_new(journal)};
    bool ok = judge_open(&filter.judge, options, journal, error) && read_all(&filter, error);

    *status = filter.status;
    judge_close(&filter.judge);
    parcel_free(filter.parcel);
    free(filter.held);
    buffer_release(&filter.good);
    arena_release(&filter.reasons);
    return ok;
}
