/* The JSON scanner, fed at every split point, and the functions on valid JSON. */
#include "value_check.h"

#include "value/json.h"
#include "value/scan.h"

/* The offsets at which values end, and then where and why the rest is broken. */
static const struct {
    const char *input;
    const char *outcome;
} streams[] = {
    {"", ""},
    {" \r\n\t", ""},
    {"{}[] \"\"\ntrue false null", "2 4 7 12 18 23 "},
    {"0 -0 12 1.5 -1.5e+10 0E0 1e-2", "1 4 7 11 20 24 29 "},
    {"7[8]", "1 4 "},
    {"{ \"a\" : [ 1 , {\"b\":null} ] , \"\" : \"}\" }", "39 "},
    {"\"a long run of plain text \\\" \\\\ \\/ \\b\\f\\n\\r\\t \\u00e9 \x7F\"", "55 "},
    {"\"\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\xF4\x8F\xBF\xBF\"", "15 "},
    {"[1,]", "3: expected a value"},
    {"[,1]", "1: expected a value"},
    {"[1 2]", "3: expected ',' or ']'"},
    {"[1}", "2: expected ',' or ']'"},
    {"{\"a\":1]", "6: expected ',' or '}'"},
    {"{\"a\":1,}", "7: expected a name in double quotes"},
    {"{a:1}", "1: expected a name in double quotes"},
    {"{\"a\" 1}", "5: expected ':'"},
    {"{\"a\":}", "5: expected a value"},
    {"{} }", "2 3: expected a value"},
    {"01", "1: a number with a leading zero"},
    {"[-01]", "3: a number with a leading zero"},
    {"[-]", "2: expected a digit"},
    {"[1.]", "3: expected a digit"},
    {"[1.e1]", "3: expected a digit"},
    {"[1e+]", "4: expected a digit"},
    {"[1e1.5]", "4: expected ',' or ']'"},
    {"[.5]", "1: expected a value"},
    {"[+1]", "1: expected a value"},
    {"2027-01", "4: a '-' after a number"},
    {"[NaN]", "1: expected a value"},
    {"[tru]", "4: expected true, false or null"},
    {"\"some plain text\nmore plain text\"", "16: a control character in a string"},
    {"\"\\x\"", "2: an unknown escape in a string"},
    {"\"\\u12g4\"", "5: expected four hexadecimal digits after \\u"},
    {"\"\xC0\x80\"", "1: not UTF-8"},
    {"\"\xE0\x9F\xBF\"", "2: not UTF-8"},
    {"\"\xED\xA0\x80\"", "2: not UTF-8"},
    {"\"\xF4\x90\x80\x80\"", "2: not UTF-8"},
    {"\"\xC3\"", "2: not UTF-8"},
    {"\"some plain text\xA2 more plain text\"", "16: not UTF-8"},
    {"[1", "2: it ends inside a value"},
    {"1.", "2: it ends inside a value"},
    {"nul", "3: it ends inside a value"},
    {"{\"a", "3: it ends inside a string"},
};

/* Feeds `first` bytes, and then `later` at a time. */
static const char *scan_in_pieces(struct span input, size_t first, size_t later)
{
    const char *outcome = "";
    enum scan_result result = SCAN_MORE;
    struct scan scan;

    scan_init(&scan);
    for (bool ended = false; !ended && result <= SCAN_DONE; first = later) {
        size_t used = 0;
        ended = input.size == 0;
        result = ended ? scan_finish(&scan)
                       : scan_feed(&scan, (struct span){input.data, MIN(first, input.size)}, &used);
        input = span_after(input, used);
        if (result == SCAN_DONE)
            outcome = arena_printf(&arena, "%s%d ", outcome, (int)scan.offset);
    }
    if (result > SCAN_DONE)
        return arena_printf(&arena, "%s%d: %s", outcome, (int)scan.offset, scan.problem);
    return outcome;
}

static void check_stream(const char *input, const char *outcome)
{
    for (size_t cut = 0; cut <= strlen(input); cut++)
        check_text(input, scan_in_pieces(span_of(input), cut, SIZE_MAX), outcome);
    check_text(input, scan_in_pieces(span_of(input), 1, 1), outcome);
}

/* Scanning a word at a time must notice each byte that matters, in each place of a word. */
static void check_every_byte_in_every_place(void)
{
    for (int byte = 0; byte < 256; byte++) {
        for (int place = 0; place < 19; place++) {
            char text[] = "!#[]!#[] !#[]!#[]~~";
            text[place] = (char)byte;
            bool plain = byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
            CHECK(scan_plain(text, text + 19) == text + (plain ? 19 : place));
        }
    }
}

static const char *validate(const char *text)
{
    struct error error;

    return json_validate(span_of(text), &error) ? "valid" : failure(&error);
}

static void check_validation(void)
{
    check_text("space", validate(" 1\n"), "valid");
    check_text("nothing", validate(" "), "65: not JSON: there is no value, at byte 2");
    check_text("two", validate("1 2"), "65: not JSON: more follows the value, at byte 3");
    check_text("mark", validate(UTF8_BOM "1"), "65: not JSON: a byte order mark, at byte 1");
    check_text("deep", validate(nested("[", "", "]", 257)),
               "1: past the limit 'depth' of 256 levels; --limit depth=N raises it");
}

static void check_strings(void)
{
    struct span raw = SPAN("a\"\\/\b\f\n\r\t\0\x1F\xC3\xA9\xF0\x9F\x98\x80");
    struct buffer json = {0};

    json_add_string(&json, raw);
    check_text("quote", buffer_text(&json),
               "\"a\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\xC3\xA9\xF0\x9F\x98\x80\"");
    check_span("unquote", json_unquote(buffer_span(&json), &arena), raw);
    json.size = 0;
    json_add_string(&json, SPAN("\xFF-\xC3"));
    check_text("bad bytes", buffer_text(&json), "\"\xEF\xBF\xBD-\xEF\xBF\xBD\"");
    check_span("pairs", json_unquote(SPAN("\"\\ud83d\\ude00\\ud83d\\u0041\\ude00\\/\""), &arena),
               SPAN("\xF0\x9F\x98\x80\xEF\xBF\xBD\x41\xEF\xBF\xBD/"));
    buffer_release(&json);
}

static void check_compaction(void)
{
    struct span json = SPAN(" { \"a b\" :\n[ 19.90 , \"\\\" \\\\\" , 1E+2 ]\r\n} ");

    for (size_t cut = 0; cut <= json.size; cut++) {
        struct json_compactor compactor = {0};
        struct buffer compact = {0};
        json_add_compact_piece(&compactor, &compact, (struct span){json.data, cut});
        json_add_compact_piece(&compactor, &compact, span_after(json, cut));
        check_text("compact", buffer_text(&compact), "{\"a b\":[19.90,\"\\\" \\\\\",1E+2]}");
        buffer_release(&compact);
    }
}

static void check_finding(void)
{
    static const char *const members[][2] = {
        {"a", "2"},
        {"ab", "{\"c\": [\"]}\\\"\"]}"},
        {"\xC3\xA9", "\"x\\\\\""},
        {"", "null"},
        {"c", NULL},
        {"abc", NULL},
    };
    struct span object = SPAN(UTF8_BOM " { \"a\" : 1 , \"ab\":{\"c\": [\"]}\\\"\"]},"
                                       "\"\\u00e9\":\"x\\\\\",\"\":null,\"a\":2 }");

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        struct span value = {0};
        CHECK(json_find(object, span_of(members[i][0]), &value) == (members[i][1] != NULL));
        check_span(members[i][0], value, span_of(members[i][1]));
    }
    CHECK(!json_find((struct span){0}, SPAN("a"), &object));
    CHECK(!json_find(SPAN("{ }"), SPAN("a"), &object));
}

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        check_stream(streams[i].input, streams[i].outcome);
    check_stream(nested("[", "", "]", 256), "512 ");
    check_stream(nested("[", "", "]", 257), "256: nested too deeply");
    check_every_byte_in_every_place();
    check_validation();
    check_strings();
    check_compaction();
    check_finding();
    return check_finish();
}
