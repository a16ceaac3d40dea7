#include "source/source.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/pack.h"
#include "base/random.h"
#include "base/tool.h"
#include "journal/name.h"
#include "loop/reap.h"

#include <fcntl.h>
#include <stdlib.h>

#define USUAL_POLL (5 * SECOND)

enum { MOST_COMPLAINTS = 4096 };

void source_call_ended(void *source)
{
    ((struct source *)source)->outstanding--;
}

void source_await(struct source *source)
{
    while (source->outstanding > 0)
        supervisor_wait(&source->supervisor, NEVER);
}

bool source_is_over(struct source *source)
{
    if (signals_stop().number)
        source->deadline = 0;
    return clock_steady() >= source->deadline;
}

void source_rest(struct source *source, int64_t duration)
{
    for (int64_t until = clock_steady() + duration;
         !source_is_over(source) && clock_steady() < until;)
        supervisor_wait(&source->supervisor, MIN(until, source->deadline));
}

bool source_check_call(const struct source *source, const struct call *call, struct error *error)
{
    enum outcome_kind kind = call->outcome.kind;
    bool broken = kind == OUTCOME_STALLED && !call->outcome.short_of_room;

    return kind == OUTCOME_OK || kind == OUTCOME_BAD || kind == OUTCOME_FAILED ||
           error_set(error, broken ? STATUS_IO : STATUS_LATER, "%s: %.*s",
                     source->plan->options.from, SPAN_ARGS(call->outcome.reason));
}

static bool is_news(struct source *source, const char *text)
{
    uint64_t digest = random_digest(0, span_of(text));

    for (size_t i = 0; i < source->complaint_count; i++)
        if (source->complaints[i] == digest)
            return false;
    if (source->complaint_count < MOST_COMPLAINTS)
        *APPEND(source->complaints, source->complaint_count) = digest;
    return true;
}

void source_complain(struct source *source, enum status status, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (is_news(source, buffer_text(&text)))
        error_notice("%s", buffer_text(&text));
    intake_raise(source->intake, status);
    buffer_release(&text);
}

static int64_t holder_of(struct source *source, struct span lease)
{
    struct name name;

    return name_find(source->intake->journal, NAME_SOURCE, lease, &name, &source->arena)
               ? unpack_number(&(struct unpacker){.rest = name.data})
               : 0;
}

bool source_lease(struct source *source, struct span lease, bool *held, struct error *error)
{
    struct journal *journal = source->intake->journal;
    int64_t holder = holder_of(source, lease);
    enum owner_state state = OWNER_REAPED;
    struct buffer owner = {0};

    if ((*held = holder == owner_id(journal)))
        return true;
    if (holder && !reap_and_wait(journal, holder, &state, error))
        return false;
    pack_number(&owner, owner_id(journal));
    journal_begin(journal);
    if ((*held = state == OWNER_REAPED && holder_of(source, lease) == holder))
        name_put(journal, &(struct name){NAME_SOURCE, lease, .data = buffer_span(&owner)});
    buffer_release(&owner);
    return journal_commit(journal, error);
}

/* A follower sits out an outage of its source, and tells of it once. */
static bool poll_source(struct source *source, struct error *error)
{
    const struct source_plan *plan = source->plan;

    for (bool down = false;;) {
        bool ok = plan->query ? source_take_rows(source, error) : source_take_files(source, error);
        parcel_reset(source->intake->parcel);
        arena_reset(&source->arena);
        if (!ok && plan->spool.follow &&
            journal_reconnect(source->intake->journal, source->deadline, error) &&
            owner_enrol(source->intake->journal, error))
            continue;
        if (!ok &&
            (error->status != STATUS_LATER || !journal_check(source->intake->journal, error)))
            return false;
        if (signals_stop().number)
            return true;
        if (!plan->spool.follow)
            return ok;
        if (!ok && !down)
            error_notice("%s; trying again at each poll", error->text);
        down = !ok;
        source_rest(source, plan->options.poll == UNSET ? USUAL_POLL : plan->options.poll);
        if (source_is_over(source))
            return true;
    }
}

bool source_run(struct intake *intake, const struct source_plan *plan, struct error *error)
{
    const char *box = journal_scratch(intake->journal);
    int64_t duration = plan->spool.duration;
    struct source source = {intake, plan, .supervisor.journal = intake->journal,
                            .scratch = file_temporary(box),
                            .deadline = duration == UNSET ? NEVER : clock_steady() + duration};
    bool ok = ((source.scratch >= 0 && fcntl(source.scratch, F_SETFD, 0) == 0) ||
               error_system(error, "%s", box)) &&
              signals_catch(SPOOL_PATIENCE, error) && owner_enrol(intake->journal, error);

    if (ok && plan->spool.follow)
        tool_notify_ready();
    ok = ok && poll_source(&source, error);

    supervisor_release(&source.supervisor);
    source_forget_files(&source);
    file_close(&source.scratch);
    arena_release(&source.arena);
    free(source.complaints);
    return ok;
}
