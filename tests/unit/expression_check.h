/* The messages that the tests of expressions are about, and one way to run a table on them. */
#pragma once

#include "value_check.h"

#include "expr/expression.h"
#include "value/utf8.h"

static const char *const bodies[][2] = {
    {"order", UTF8_BOM "{\"id\": 123456789012345678901234567890, \"total\": 19.90, \"note\": null,"
                       " \"name\": \"Zo\\u00eb\", \"paid\": true, \"Unit Price\": 5, \"items\": ["
                       "{\"sku\": \"a\", \"qty\": 2, \"tags\": [1, 2]},"
                       "{\"sku\": \"b\", \"qty\": \"3\", \"tags\": [3], \"gift\": true}]}\n"},
    {"row", "{\"QTY\":\"10\",\"Stock\":\"9\",\"stock\":\"8\",\"GRÖSSE\":\"007\",\"left\":\"n/a\"}"},
    {"out", "42\n"},
    {"xml", "<a><b>1</b></a>"},
    {"bytes", "\xFF\xFE"},
};

static inline bool find_variable(void *context, struct span name, size_t offset, size_t *slot,
                                 struct error *error)
{
    (void)context;
    for (*slot = 0; *slot < COUNT_OF(bodies); ++*slot)
        if (span_is(name, bodies[*slot][0]))
            return true;
    return error_set(error, STATUS_MALFORMED, "no variable at %zu", offset);
}

static inline bool get_variable(void *context, size_t slot, struct value *value,
                                struct error *error)
{
    struct message *message = arena_new(&arena, sizeof *message);

    (void)context, (void)error;
    *message = message_of(span_of(bodies[slot][1]));
    message->columns = strcmp(bodies[slot][0], "row") == 0;
    if (slot == 0) {
        message->id = 17;
        message->time = 1500;
        message->type = SPAN("order");
        message->record = 3;
        message->shared_props = SPAN("{\"file\":\"a.csv\",\"id\":\"mine\",\"odd name\":1}");
        message->own_props = SPAN("{\"odd name\":2}");
    }
    *value = value_of_message(message);
    return true;
}

static inline bool was_delivered(void *context, struct span port)
{
    (void)context;
    return span_is(port, "mail");
}

static const struct expression_syntax syntax = {true, true, .variable = find_variable};

/* Evaluates all of a text, with $order as the message at hand. */
static inline bool evaluate(const char *source, bool filter, struct value *value,
                            struct error *error)
{
    size_t offset = 0;
    const struct expression *expression =
        expression_parse(span_of(source), &offset, &syntax, &arena, error);

    if (!expression || !get_variable(NULL, 0, value, error))
        return false;
    check_text(source, source + offset, "");
    struct evaluation evaluation = {&arena, value->message, filter, .variable = get_variable,
                                    .delivered = was_delivered};
    return expression_evaluate(expression, &evaluation, value, error);
}

/* The result as JSON, or the failure. */
static inline const char *result_of(const char *source, bool filter)
{
    struct buffer json = {0};
    struct value value;
    struct error error;
    bool ok =
        evaluate(source, filter, &value, &error) && value_add_json(value, &json, &arena, &error);
    const char *result = ok ? arena_text(&arena, buffer_span(&json)) : failure(&error);

    buffer_release(&json);
    return result;
}

static inline void check_table(const char *const (*rows)[2], size_t count, bool filter)
{
    for (size_t i = 0; i < count; i++)
        check_text(rows[i][0], result_of(rows[i][0], filter), rows[i][1]);
}
