#include "intake/ask.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "journal/queue.h"
#include "publish/answering.h"

static bool is_out_of_time(const struct asking *asking)
{
    return signals_stop().number || clock_steady() >= asking->deadline;
}

static struct answer await_answer(struct asking *asking, int64_t id, struct arena *arena,
                                  struct error *error)
{
    struct journal *journal = asking->intake->journal;
    struct answer answer = answer_find(journal, id, (struct span){0}, arena);
    struct events events = {0};

    if (answer.state != ANSWER_PENDING)
        return answer;
    if (!answering_is_expected(journal, id) && journal_check(journal, error))
        error_notice("message %" PRId64 ": no flow takes it yet; waiting for one", id);
    struct watch bell = {.fd = journal_watch(journal, error)};
    if (bell.fd < 0) {
        journal_fail(journal, error);
        return answer;
    }
    events_add(&events, &bell);
    for (;;) {
        /*
         * The bell (journal_watch) stays readable until this process commits. So the answer is read
         * in a transaction, though that changes nothing.
         */
        journal_begin(journal);
        arena_reset(arena);
        answer = answer_find(journal, id, (struct span){0}, arena);
        if (!journal_commit(journal, error) || answer.state != ANSWER_PENDING ||
            is_out_of_time(asking))
            break;
        events_wait(&events, asking->deadline == NEVER ? NEVER : asking->deadline - clock_steady());
    }
    events_remove(&events, &bell);
    events_release(&events);
    return answer;
}

static bool print(const struct asking *asking, const struct answer *answer, struct error *error)
{
    const struct message *message = answer->state == ANSWER_GIVEN ? answer->message : NULL;
    bool needs_newline = asking->several;
    SCOPED_BUFFER scratch = {0};
    struct span last;

    if (message && message->body.size > 0) {
        if (!body_write(&message->body, STDOUT_FILENO, "stdout", error) ||
            !body_part(&message->body, message->body.size - 1, &scratch, &last, error))
            return false;
        needs_newline =
            last.data[0] != '\n' && (asking->several || message->format != FORMAT_BINARY);
    }
    return !needs_newline || file_write(STDOUT_FILENO, SPAN("\n")) || error_system(error, "stdout");
}

/* Fails with the reason why a question that is no longer pending has nothing to print. */
static bool check_answer(struct journal *journal, const struct answer *answer, struct arena *arena,
                         struct error *error)
{
    struct span reason;
    struct work work;

    switch (answer->state) {
    case ANSWER_UNASKED:
        return error_set(error, STATUS_ATTENTION,
                         "message %" PRId64 ": it was first put without --ask, so it has no answer",
                         answer->question);
    case ANSWER_PURGED:
        return error_set(error, STATUS_MISSING,
                         "message %" PRId64 ": its answer has been purged; mbox-ctl retain says "
                         "how long bodies are kept",
                         answer->question);
    case ANSWER_FAILED:
        if (!work_find(journal, answer->message->cause, &work, arena))
            work = (struct work){0};
        work.ref = answer->message->cause;
        return body_load(&answer->message->body, arena, &reason, error) &&
               error_set(
                   error, STATUS_ATTENTION, "%s: %s%.*s", label_of(journal, &work, arena),
                   span_starts(reason, SPAN("failed: ")) ? "" : "failed: ", SPAN_ARGS(reason));
    default:
        return true;
    }
}

/*
 * Waits for one answer and prints it. Returns false if the later answers can no longer be printed
 * in their right places.
 */
static bool tell_answer(struct asking *asking, int64_t id, struct error *error)
{
    struct journal *journal = asking->intake->journal;
    SCOPED_ARENA arena = {0};
    struct answer answer = await_answer(asking, id, &arena, error);

    if (!journal_check(journal, error))
        return false;
    if (answer.state == ANSWER_PENDING)
        return error_set(error, STATUS_LATER,
                         "message %" PRId64 ": it is in the box, but has no answer yet%s", id,
                         asking->intake->recipe->options.key ? "; ask again with the same -k" : "");
    if (!check_answer(journal, &answer, &arena, error))
        intake_complain(asking->intake, error);
    return print(asking, &answer, error);
}

static bool add_question(void *context, const struct stored *stored)
{
    if (!type_is_notice(stored->type))
        ranges_add(context, stored->id);
    return true;
}

static void published(struct loop *loop, struct parcel *parcel)
{
    struct asking *asking = loop->context;
    int64_t timeout = asking->intake->recipe->options.timeout;
    struct ranges questions = {0};
    struct error error;

    asking->deadline = timeout > 0 ? clock_steady() + timeout : NEVER;
    parcel_visit(parcel, add_question, &questions);
    for (size_t i = 0; i < questions.count; i++)
        for (int64_t id = questions.items[i].first;
             id < questions.items[i].end && !asking->has_given_up; id++)
            if ((asking->has_given_up = !tell_answer(asking, id, &error)))
                intake_complain(asking->intake, &error);
    free(questions.items);
}

void asking_join(struct asking *asking)
{
    struct loop *loop = asking->intake->loop;

    asking->intake->asker = SPAN("mbox-put");
    loop->prints_news = false;
    loop->published = published;
    loop->context = asking;
}
