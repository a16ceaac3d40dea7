/* A flow is either refused with a reason, or can be drawn. */
#include "fuzz.h"

#include "flow/language/syntax.h"

static void fuzz(struct span input)
{
    struct arena arena = {0};
    struct buffer text = {0};
    const struct flow *flow = flow_parse("a.flow", input, &arena, &text);

    if (flow)
        flow_draw(flow, input, NULL, &text);
    assert(text.size > 0);
    buffer_release(&text);
    arena_release(&arena);
}
