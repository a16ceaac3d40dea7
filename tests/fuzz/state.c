/* An instance's saved state, for the flows in $SAGABOX. What can be read can be saved and read. */
#include "fuzz.h"

#include "base/memory.h"
#include "flow/run/instance.h"

/* The box has none of the values that a state refers to, which is no fault of the state. */
static bool copy(struct engine *engine, struct span state, struct buffer *to)
{
    struct instance *instance = instance_new(engine, &(struct work){0}, &(struct message){0});
    const char *damage = state_unpack(instance, state);
    bool read = !damage || strstr(damage, "is lost");

    if (read)
        state_pack(instance, false, to);
    instance_free(instance);
    arena_reset(&engine->pending);
    return read;
}

static void fuzz(struct span input)
{
    static struct engine engine;
    struct buffer sealed = {0}, first = {0}, second = {0};
    struct error error;

    if (!engine.journal) {
        engine.journal = engine.programs.journal = journal_open(NULL, JOURNAL_CREATE, &error);
        assert(engine.journal && program_named(&engine.programs, "states"));
    }
    /* No mutation would get past the checksum that a seed ends in. */
    buffer_add(&sealed, (struct span){input.data, input.size - MIN(input.size, sizeof(uint32_t))});
    seal_add(&sealed);
    if (copy(&engine, buffer_span(&sealed), &first))
        assert(copy(&engine, buffer_span(&first), &second));
    buffer_release(&sealed);
    buffer_release(&first);
    buffer_release(&second);
}
