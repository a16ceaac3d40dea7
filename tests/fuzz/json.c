/* What is valid can be walked and compacted, and the streaming scanner agrees about it. */
#include "fuzz.h"

#include "value/format.h"
#include "value/json.h"

static void walk(struct span json, struct arena *arena)
{
    struct span name, value;
    struct buffer quoted = {0};
    struct error error;

    assert(json_validate(json, &error));
    if (json.data[0] == '"') {
        struct span text = json_unquote(json, arena);
        json_add_string(&quoted, text);
        assert(json_string_is(json, text) && json_string_is(buffer_span(&quoted), text));
        buffer_release(&quoted);
    }
    bool object = json.data[0] == '{';
    for (size_t cursor = 0; (object || json.data[0] == '[') &&
                            json_next(json, &cursor, object ? &name : NULL, &value);) {
        walk(value, arena);
        assert(!object || json_find(json, json_unquote(name, arena), &value));
    }
}

static void fuzz(struct span input)
{
    struct arena arena = {0};
    struct buffer compact = {0};
    struct sniffer sniffer;
    struct error error;

    sniffer_init(&sniffer);
    for (size_t i = 0; i < input.size; i++)
        sniffer_feed(&sniffer, (struct span){input.data + i, 1});
    assert(sniffer_finish(&sniffer) == format_detect(input));
    if (json_validate(input, &error)) {
        assert(sniffer_check(&sniffer, FORMAT_JSON, &error));
        json_add_compact(&compact, input);
        assert(json_validate(buffer_span(&compact), &error));
        walk(json_trim(input), &arena);
    }
    buffer_release(&compact);
    arena_release(&arena);
}
