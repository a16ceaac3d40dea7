/* An envelope that is read, written, read and written again comes out the same both times. */
#include "fuzz.h"

#include "value/envelope.h"

static bool copy(struct span text, struct buffer *to, struct arena *arena)
{
    struct envelope envelope;
    struct error error;

    if (!envelope_parse(text, false, arena, &envelope, &error))
        return false;
    if (envelope.message.type.size == 0)
        envelope.message.type = SPAN("message");
    return envelope_add(&envelope, to, -1, &error);
}

static void fuzz(struct span input)
{
    struct arena arena = {0};
    struct buffer first = {0}, second = {0};
    struct envelope envelope;
    struct error error;
    struct span box;
    int64_t id;

    news_parse(input, &arena, &box, &id);
    envelope_parse(input, true, &arena, &envelope, &error);
    if (copy(input, &first, &arena)) {
        assert(copy(buffer_span(&first), &second, &arena));
        assert(span_equal(buffer_span(&first), buffer_span(&second)));
    }
    buffer_release(&first);
    buffer_release(&second);
    arena_release(&arena);
}
