/* The commands of steps that are recorded, and wait in line for room to run. */
#include "flow/run/job.h"

#include "base/file.h"

void launch_add(struct job *job)
{
    struct engine *engine = job->thread->instance->engine;

    job->link = engine->line ? engine->line_end : &engine->line;
    *job->link = job;
    engine->line_end = &job->behind;
}

void launch_remove(struct job *job)
{
    if (!job->link)
        return;
    *job->link = job->behind;
    if (job->behind)
        job->behind->link = job->link;
    else
        job->thread->instance->engine->line_end = job->link;
    job->link = NULL;
}

static void run(struct job *job)
{
    struct engine *engine = job->thread->instance->engine;
    struct error error;
    int input = job->command->input = command_input(&engine->loop->supervisor, &job->input, &error);

    job->started = true;
    engine->launched++;
    if (input < 0)
        command_lack_input(job->command, &error);
    command_start(&engine->loop->supervisor, job->command);
    file_close(&input);
}

bool launch_due(struct engine *engine)
{
    for (struct job *job; (job = engine->line);) {
        if (!engine->loop->stopping && engine->launched >= engine->jobs)
            return true;
        launch_remove(job);
        if (!engine->loop->stopping) {
            run(job);
            continue;
        }
        job->outcome.kind = OUTCOME_UNTRIED;
        job_end(job);
    }
    return false;
}
