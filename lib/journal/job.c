#include "journal/job.h"

#include "journal/name.h"

/* Failed steps share a key, and so can be gone through in the order of their refs. */
#define FAILED_KEY SPAN("failed")

bool job_success_find(struct journal *journal, struct span name, struct job_success *success,
                      struct arena *arena)
{
    struct name found;
    bool exists = name_find(journal, NAME_SUCCESS, name, &found, arena);

    *success = (struct job_success){name, exists ? found.ref : 0, found.seq};
    return exists;
}

bool job_success_next(struct journal *journal, struct job_success *success, struct arena *arena)
{
    struct name found = {NAME_SUCCESS, .key = success->name};
    bool exists = name_next_key(journal, &found, arena);

    *success = (struct job_success){found.key, found.ref, found.seq};
    return exists;
}

void job_success_set(struct journal *journal, const struct job_success *success)
{
    SCOPED_ARENA arena = {0};
    struct name last;

    if (name_find(journal, NAME_SUCCESS, success->name, &last, &arena))
        name_delete(journal, &last);
    name_put(journal,
             &(struct name){NAME_SUCCESS, success->name, success->ref, .seq = success->started});
}

static struct name name_of_step(const struct failed_step *step)
{
    return (struct name){NAME_FAILED_STEP, FAILED_KEY, step->ref, step->scope,
                         .data = step->reason};
}

void failed_step_add(struct journal *journal, const struct failed_step *step)
{
    struct name name = name_of_step(step);

    name_put(journal, &name);
}

void failed_step_delete(struct journal *journal, const struct failed_step *step)
{
    struct name name = name_of_step(step);

    name_delete(journal, &name);
}

bool failed_step_next(struct journal *journal, struct failed_step *step, struct arena *arena)
{
    struct name name = name_of_step(step);
    bool found = name_next(journal, &name, arena);

    *step = (struct failed_step){name.ref, name.seq, name.at, name.data};
    return found;
}

bool failed_steps_exist(struct journal *journal, int64_t ref)
{
    struct failed_step step = {.ref = ref};
    SCOPED_ARENA arena = {0};

    return failed_step_next(journal, &step, &arena) && step.ref == ref;
}

void failed_steps_forget(struct journal *journal, int64_t ref)
{
    SCOPED_ARENA arena = {0};

    for (struct failed_step step = {.ref = ref};
         failed_step_next(journal, &step, &arena) && step.ref == ref; arena_reset(&arena))
        failed_step_delete(journal, &step);
}
