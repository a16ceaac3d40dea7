/* Finding the instances that still need a port or a flow, which is about to be dropped. */
#include "flow/run/control.h"

static bool program_uses(const struct program *program, const struct queue *queue)
{
    for (const struct port_line *line = program->flow->ports; line; line = line->next)
        if (strcmp(line->name, queue->name) == 0)
            return true;
    return program->queue == queue->id;
}

/* The flows that it has called count too. */
static bool instance_uses(struct engine *engine, const struct work *work, const struct queue *queue)
{
    struct instance *instance =
        instance_new(engine, work, &(struct message){.id = ref_message(work->ref)});
    bool readable = !state_unpack(instance, work->state), uses = false;

    EACH_THREAD (thread, readable ? instance->root : NULL)
        for (size_t i = 0; i < thread->depth; i++)
            uses |= thread->frames[i].variables &&
                    program_uses(thread->frames[i].variables->program, queue);
    instance_free(instance);
    return uses;
}

static int64_t find_in_flow(struct engine *engine, int64_t flow, const struct queue *queue)
{
    for (enum work_status status = 0; status < WORK_STATUSES; status++)
        for (struct work work = {0};
             !work_has_ended(status) &&
             work_next_with(engine->journal, flow, status, &work, &engine->scratch);
             arena_reset(&engine->scratch))
            if ((work.flags & WORK_INSTANCE) && instance_uses(engine, &work, queue))
                return work.ref;
    return 0;
}

int64_t flow_find_user(struct journal *journal, const struct queue *queue)
{
    struct engine engine = {.journal = journal, .programs = {.journal = journal}};
    SCOPED_ARENA arena = {0};
    int64_t user = 0;

    for (struct queue flow = {0}; !user && queue_next(journal, &flow, &arena);)
        if (flow.kind == QUEUE_FLOW && flow.id != queue->id)
            user = find_in_flow(&engine, flow.id, queue);
    engine_release(&engine);
    return user;
}
