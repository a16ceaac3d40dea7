#include "expr/template.h"

#include "base/memory.h"
#include "expr/tree.h"

/* Takes the text up to the end or a brace that is not doubled. */
static struct span take_text(struct span source, size_t *at, struct arena *arena)
{
    struct buffer text = {0};

    for (; *at < source.size; ++*at) {
        char byte = source.data[*at];
        if (byte == '{' || byte == '}') {
            if (*at + 1 == source.size || source.data[*at + 1] != byte)
                break;
            ++*at;
        }
        buffer_add_byte(&text, byte);
    }
    return arena_keep(&text, arena);
}

const struct template_piece *template_compile(struct span source, struct arena *arena,
                                              struct error *error)
{
    struct template_piece *first = arena_new(arena, sizeof *first), *piece = first;
    size_t at = 0;

    source = arena_copy(arena, source);
    for (;;) {
        piece->text = take_text(source, &at, arena);
        if (at == source.size)
            return first;
        if (source.data[at++] == '}') {
            error_fill(error, STATUS_MALFORMED, "this '}' closes nothing; write }} for a brace");
            expression_locate(source, at - 1, error);
            return NULL;
        }
        if (!(piece->expression = expression_parse_enclosed(source, &at, true, arena, error)))
            return NULL;
        struct template_piece *next = arena_new(arena, sizeof *next);
        piece->next = next;
        piece = next;
    }
}
