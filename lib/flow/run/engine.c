#include "flow/run/engine.h"

#include "deliver/delivery.h"

void engine_serve_port(struct engine *engine, int64_t port)
{
    struct queue queue;

    if (engine->sends && !loop_consumer(engine->loop, port) &&
        queue_get(engine->journal, port, &queue, &engine->scratch))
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
