/* A file name's template, a newline and a body. No body takes the name out of its directory. */
#include "fuzz.h"

#include "sink/draft.h"

static void fuzz(struct span input)
{
    struct arena arena = {0};
    struct buffer path = {0};
    struct filename filename;
    struct error error;
    struct span template = span_cut(&input, '\n'), body = arena_copy(&arena, input);
    struct message message = {.format = format_detect(body), .body = body_of(body)};

    if (filename_compile(arena_printf(&arena, "/out/%.*s", SPAN_ARGS(template)), &filename, &arena,
                         &error) &&
        filename_fill(&filename, &message, "usual", &path, &error)) {
        assert(path.size > 0 && path.data[0] != '/' && !span_has(buffer_span(&path), '\0'));
        for (struct span rest = buffer_span(&path); rest.size > 0;)
            assert(!span_is(span_cut(&rest, '/'), ".."));
    }
    buffer_release(&path);
    arena_release(&arena);
}
