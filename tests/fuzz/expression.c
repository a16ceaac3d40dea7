/* An expression, a newline and a body. A result is valid JSON. */
#include "fuzz.h"

#include "expr/expression.h"
#include "value/json.h"

static void fuzz(struct span input)
{
    struct arena arena = {0};
    struct buffer json = {0};
    struct error error;
    struct value value;
    struct span key;
    const struct expression *expression =
        expression_compile(span_cut(&input, '\n'), &arena, &error);
    struct span body = arena_copy(&arena, input);
    struct message message = {.type = SPAN("order"),
                              .format = format_detect(body),
                              .columns = body.size % 2,
                              .body = body_of(body),
                              .own_props = SPAN("{\"file\":\"a.csv\"}")};
    struct evaluation evaluation = {.arena = &arena, .subject = &message};

    if (expression && expression_evaluate(expression, &evaluation, &value, &error)) {
        value_to_key(value, &arena, &key, &error);
        if (value_add_json(value, &json, &arena, &error))
            assert(json_validate(buffer_span(&json), &error) || error.status == STATUS_ATTENTION);
    }
    buffer_release(&json);
    arena_release(&arena);
}
