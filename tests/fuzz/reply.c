/* A line from a worker answers the request with its key exactly if it is accepted. */
#include "fuzz.h"

/* Nothing but a running worker can reach its parser from outside. */
#include "process/worker.c" // NOLINT(bugprone-suspicious-include)

static void count_answer(void *context, const struct outcome *outcome, bool is_json)
{
    struct span output = {outcome->output.bytes, (size_t)outcome->output.size};
    struct error error;

    assert(!is_json || json_validate(output, &error));
    assert((outcome->kind == OUTCOME_OK) == (outcome->status == 0));
    ++*(int *)context;
}

static void fuzz(struct span input)
{
    int answers = 0;
    struct worker *worker = worker_new(NULL, "worker", NULL, NULL);
    struct request request = {.key = SPAN("k"), .answered = count_answer, .context = &answers};

    worker_ask(worker, &request, SPAN(""));
    bool accepted = answer(worker, input);
    assert(answers == accepted);
    worker_free(worker);
}
