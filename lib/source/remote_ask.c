/* Asking a remote spool for one thing at a time. */
#include "source/remote.h"

#include "intake/input.h"

#include <unistd.h>

enum source_answer source_ask(struct source *source, struct remote_errand errand,
                              struct span *output, struct error *error)
{
    struct call call = {.key = SPAN("only"),
                        .arena = &source->arena,
                        .ended = source_call_ended,
                        .context = source};

    errand.timeout = errand.timeout ? errand.timeout : transfer_timeout(UNSET, 0);
    if (!remote_call(&source->supervisor, source->plan->options.from, &errand, &call, error))
        return ANSWER_NONE;
    source->outstanding++;
    source_await(source);
    if (!source_check_call(source, &call, error))
        return ANSWER_NONE;
    if (output)
        *output = (struct span){call.outcome.output.bytes, (size_t)call.outcome.output.size};
    if (call.outcome.kind == OUTCOME_OK)
        return remote_answered(&call, REMOTE_MISSING)  ? ANSWER_MISSING
               : remote_answered(&call, REMOTE_EXISTS) ? ANSWER_EXISTS
                                                       : ANSWER_DONE;
    error_fill(error, STATUS_IO, "%.*s", SPAN_ARGS(call.outcome.reason));
    return ANSWER_REFUSED;
}

enum source_answer source_stamp(struct source *source, struct sighting *file, struct error *error)
{
    struct span stamp;
    enum source_answer answer =
        source_ask(source, (struct remote_errand){REMOTE_STAMP, .name = file->name}, &stamp, error);

    if (answer == ANSWER_DONE && span_to_count(span_cut(&stamp, ' '), &file->modified))
        span_to_count(stamp, &file->size);
    return answer;
}

/* The stamp comes after the copy, so that it vouches for all of that. */
enum source_answer source_read(struct source *source, struct sighting *file, const char *path,
                               struct error *error)
{
    struct remote_errand get = {REMOTE_GET, path, .fd = source->scratch,
                                .timeout = transfer_timeout(UNSET, file->size)};
    struct input input = {file->name, source->scratch, .consumed = true};
    struct sighting before = *file, now = {.name = path};
    enum source_answer answer = ANSWER_NONE;

    if (journal_check_room(source->intake->journal, file->size, error) &&
        (answer = source_ask(source, get, NULL, error)) == ANSWER_DONE)
        answer = source_stamp(source, &now, error);
    if (answer == ANSWER_REFUSED)
        source_complain(source, STATUS_IO, "%s: %s", file->name, error->text);
    if (answer != ANSWER_DONE)
        return answer;
    file->modified = now.modified;
    file->size = now.size;
    if (!sightings_agree(&before, &now))
        return ANSWER_REFUSED;
    lseek(source->scratch, 0, SEEK_SET);
    if (input_examine(&input, error) && input_read(source->intake, &input, error))
        return ANSWER_DONE;
    source_complain(source, error->status, "%s", error->text);
    return ANSWER_REFUSED;
}
