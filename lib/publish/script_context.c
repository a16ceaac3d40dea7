#include "publish/script_context.h"

#include "base/memory.h"
#include "base/pack.h"
#include "journal/name.h"
#include "publish/variable.h"

#define VARIABLE "SAGABOX_SCOPE"

bool script_context_read(struct journal *journal, struct script_context *script_context)
{
    int64_t atomic = 0;
    int64_t *const numbers[] = {&script_context->ref,   &script_context->runner,
                                &script_context->scope, &script_context->run,
                                &script_context->key,   &atomic,
                                &script_context->hops};
    bool found = variable_read(journal, VARIABLE, numbers, COUNT_OF(numbers));

    script_context->atomic = atomic;
    return found;
}

void script_context_add_variable(struct journal *journal,
                                 const struct script_context *script_context, struct buffer *to)
{
    const int64_t numbers[] = {script_context->ref, script_context->runner, script_context->scope,
                               script_context->run, script_context->key,    script_context->atomic,
                               script_context->hops};

    variable_add(journal, VARIABLE, numbers, COUNT_OF(numbers), to);
}

int64_t script_context_count_put(struct journal *journal,
                                 const struct script_context *script_context, struct span identity,
                                 int64_t id)
{
    struct buffer key = {0}, data = {0};
    struct arena arena = {0};
    struct name name;

    /* It stands among the script's own names, and is forgotten with them. */
    pack_number(&key, script_context->ref);
    buffer_add_byte(&key, 'P');
    pack_number(&key, script_context->key);
    buffer_add(&key, identity);
    if (!name_find(journal, NAME_SCRIPT_STEP, buffer_span(&key), &name, &arena))
        name.ref = id;

    struct unpacker from = {.rest = name.data};
    int64_t run = unpack_number(&from), seen = unpack_number(&from),
            published = unpack_number(&from);
    seen = run == script_context->run ? seen + 1 : 1;
    pack_number(&data, script_context->run);
    pack_number(&data, seen);
    pack_number(&data, MAX(seen, published));
    name.data = buffer_span(&data);
    name_put(journal, &name);
    buffer_release(&key);
    buffer_release(&data);
    arena_release(&arena);
    return seen <= published ? name.ref : 0;
}
