/* An instance's saved state, for the flows in $SAGABOX. What can be read can be saved and read. */
#include "fuzz.h"

#include "flow/instance.h"

static bool copy(struct engine *engine, struct span state, struct buffer *to)
{
    struct instance *instance = instance_new(engine, &(struct work){0}, &(struct message){0});
    bool read = state_unpack(instance, state);

    if (read)
        state_pack(instance, false, to);
    instance_free(instance);
    arena_reset(&engine->pending);
    return read;
}

static void fuzz(struct span input)
{
    static struct engine engine;
    struct buffer first = {0}, second = {0};
    struct error error;

    /* The flow is read first, since the first damaged state fails the journal for good. */
    if (!engine.journal) {
        engine.journal = engine.programs.journal = journal_open(NULL, JOURNAL_CREATE, &error);
        assert(engine.journal && program_named(&engine.programs, "states"));
    }
    if (copy(&engine, input, &first))
        assert(copy(&engine, buffer_span(&first), &second));
    buffer_release(&first);
    buffer_release(&second);
}
