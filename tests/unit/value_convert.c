/* What a value becomes as a key, an argument, a message, or the items of a loop. */
#include "expression_check.h"

static const char *const keys[][2] = {
    {"42.0", "42"},
    {"\"007\"", "007"},
    {"$out", "42"},
    {"[-0.0, 1e3, 0.50, -12.5e-3, true]", "[\"0\",\"1000\",\"0.5\",\"-0.0125\",\"true\"]"},
    {"[42, [\"a\\\",\\\"b\"]]", "[\"42\",[\"a\\\",\\\"b\"]]"},
    {".id", "123456789012345678901234567890"},
    {"12.50e999999999", "1.25e1000000000"},
    {".missing", "1: the key is missing or null"},
    {"[1, [null]]", "1: the key is missing or null"},
    {"{a: 1}", "1: {\"a\":1} cannot be a key; use a field, or an array of fields"},
};

static const char *const texts[][2] = {
    {"$out", "42"},
    {".items[0].tags", "[1,2]"},
    {".total", "19.90"},
    {"null", "1: the value is missing or null; // gives a default"},
};

static const char *const messages[][2] = {
    {"$out", "text 42\n"},    {"\"a\"", "text a"},
    {"\"<a/>\"", "xml <a/>"}, {".items[0].tags", "json [1,2]"},
    {".total", "json 19.90"}, {"null", "1: the value is missing or null; // gives a default"},
};

static const char *const items[][2] = {
    {".items[].sku", "a;b;"},
    {"[[1, 2], \"x\"]", "[1,2];x;"},
    {"[]", ""},
    {"null", ""},
    {"5", "5;"},
};

typedef bool conversion(struct value value, struct arena *to, struct span *text,
                        struct error *error);

static bool show_message(struct value value, struct arena *to, struct span *text,
                         struct error *error)
{
    struct message message;

    if (!value_to_message(value, to, &message, error) || !body_load(&message.body, to, text, error))
        return false;
    *text = span_of(arena_printf(to, "%s %.*s", format_name(message.format), SPAN_ARGS(*text)));
    return true;
}

static bool show_items(struct value value, struct arena *to, struct span *text, struct error *error)
{
    struct value item;

    (void)error;
    *text = SPAN("");
    for (int64_t cursor = 0; value_next_item(value, &cursor, &item, to);)
        *text = span_of(arena_printf(to, "%s%.*s;", text->data, SPAN_ARGS(item.text)));
    return true;
}

static void check_conversion(conversion *convert, const char *const (*rows)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct value value;
        struct error error;
        struct span text;
        if (!evaluate(rows[i][0], false, &value, &error) || !convert(value, &arena, &text, &error))
            text = span_of(failure(&error));
        check_span(rows[i][0], text, span_of(rows[i][1]));
    }
}

static void check_on_one_message(void)
{
    struct message message = message_of(SPAN("abc\n"));
    struct span key = {0};
    struct error error;
    bool matches = false;

    CHECK(expression_matches(expression_compile(SPAN(". == 'abc'"), &arena, &error), &message,
                             &arena, &matches, &error) &&
          matches);
    CHECK(expression_key(expression_compile(SPAN("sha256(.)"), &arena, &error), &message, &arena,
                         &key, &error));
    check_span("every byte is hashed", key,
               SPAN("edeaaff3f1774ad2888673770c6d64097e391bc362d7d6fb34982ddf0efd18cb"));
    CHECK(!expression_key(expression_compile(SPAN(".id"), &arena, &error), &message, &arena, &key,
                          &error));
    check_text("no key", failure(&error), "1: .id: the key is missing or null");
}

int main(void)
{
    check_conversion(value_to_key, keys, COUNT_OF(keys));
    check_conversion(value_to_text, texts, COUNT_OF(texts));
    check_conversion(show_message, messages, COUNT_OF(messages));
    check_conversion(show_items, items, COUNT_OF(items));
    check_on_one_message();
    return check_finish();
}
