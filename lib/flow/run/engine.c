/* What the runners of one process share, and the ports that they see to. */
#include "flow/run/runner.h"

#include "deliver/affinity.h"
#include "deliver/delivery.h"

#include <sched.h>

static int64_t count_cpus(void)
{
    cpu_set_t set;

    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

void engine_init(struct engine *engine, struct loop *loop, bool sends)
{
    *engine = (struct engine){.journal = loop->journal,
                              .loop = loop,
                              .closing = {.journal = loop->journal},
                              .programs = {.journal = loop->journal},
                              .jobs = loop->mode.jobs > 0 ? loop->mode.jobs : count_cpus(),
                              .sends = sends};
}

void engine_serve_port(struct engine *engine, int64_t port)
{
    struct queue queue;

    if (engine->sends && !loop_consumer(engine->loop, port) &&
        queue_get(engine->journal, port, &queue, &engine->scratch) && !queue_is_dropped(&queue))
        delivery_add(engine->loop, &queue, &(struct delivery_options){.jobs = 1, .most = UNSET})
            ->only_awaited = true;
}

void engine_release(struct engine *engine)
{
    programs_release(&engine->programs);
    arena_release(&engine->scratch);
    arena_release(&engine->pending);
    buffer_release(&engine->bytes);
    buffer_release(&engine->more_bytes);
}

void runner_find_ports(struct engine *engine)
{
    SCOPED_ARENA arena = {0};

    for (struct queue queue = {0}; queue_next(engine->journal, &queue, &arena); arena_reset(&arena))
        /* An instance on another host may come to wait for a port that only this one can serve. */
        if (queue.kind == QUEUE_PORT && (work_is_awaited(engine->journal, queue.id) ||
                                         affinity_is_limited(engine->journal, &queue)))
            engine_serve_port(engine, queue.id);
}
