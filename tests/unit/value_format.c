/* The format sniffer, fed at every split point. Files that are named must be valid JSON. */
#include "value_check.h"

#include "base/file.h"
#include "value/format.h"

#define TOO_DEEP "1: past the limit 'depth' of 256 levels; --limit depth=N raises it"
#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

static const struct row {
    struct span body;
    enum format found;
    enum format insisted;
    const char *verdict;
} rows[] = {
    {BYTES(""), FORMAT_TEXT, FORMAT_JSON, "65: not JSON: there is no value, at byte 1"},
    {BYTES(" {\"a\":\"\xC3\xA9\"}\n"), FORMAT_JSON, FORMAT_TEXT, "ok"},
    {BYTES(UTF8_BOM "[]"), FORMAT_JSON, FORMAT_JSON, "ok"},
    {BYTES(UTF8_BOM "[x"), FORMAT_TEXT, FORMAT_JSON, "65: not JSON: expected a value, at byte 5"},
    {BYTES(UTF8_BOM), FORMAT_TEXT, FORMAT_TEXT, "ok"},
    {BYTES("\xEF\xBB[]"), FORMAT_BINARY, FORMAT_JSON, "65: not JSON: expected a value, at byte 1"},
    {BYTES("\xEF\xBB\x80"), FORMAT_TEXT, FORMAT_TEXT, "ok"},
    {BYTES("\xEF\xBB"), FORMAT_BINARY, FORMAT_TEXT, "65: not text: not UTF-8, at byte 3"},
    {BYTES("42"), FORMAT_TEXT, FORMAT_JSON, "ok"},
    {BYTES("\"a\"\n"), FORMAT_TEXT, FORMAT_JSON, "ok"},
    {BYTES("{}\n{}"), FORMAT_TEXT, FORMAT_JSON, "65: not JSON: more follows the value, at byte 4"},
    {BYTES("[\"\xC3\xA9\" \xC3\xA9"), FORMAT_TEXT, FORMAT_TEXT, "ok"},
    {BYTES("[\"\xC3"), FORMAT_BINARY, FORMAT_BINARY, "ok"},
    {BYTES("[\"\xC3(\"]"), FORMAT_BINARY, FORMAT_TEXT, "65: not text: not UTF-8, at byte 4"},
    {BYTES("plain text\0 and more"), FORMAT_BINARY, FORMAT_TEXT, "65: not text: a NUL, at byte 11"},
    {BYTES("{}\0"), FORMAT_BINARY, FORMAT_BINARY, "ok"},
    {BYTES("<a/>"), FORMAT_XML, FORMAT_XML, "ok"},
    {BYTES(UTF8_BOM "<?xml version='1.0'?>\n<!-- <b> --><n:a x = \"/>\" y='\"'>"
                    "<\xC3\xA9/>&amp; > <![CDATA[</a>]]]><?p <?></n:a\n><!---->\n"),
     FORMAT_XML, FORMAT_XML, "ok"},
    {BYTES("<!DOCTYPE a SYSTEM 'a>' [<!-- it's ] --><!ENTITY b \"]>\">]><a/>"), FORMAT_XML,
     FORMAT_XML, "ok"},
    {BYTES("<a>\xE9</a>"), FORMAT_BINARY, FORMAT_XML, "65: not XML: not UTF-8, at byte 5"},
    {BYTES("<a>"), FORMAT_TEXT, FORMAT_XML, "65: not XML: it ends inside an element, at byte 4"},
    {BYTES("<a/><a/>"), FORMAT_TEXT, FORMAT_XML, "65: not XML: a second root element, at byte 6"},
    {BYTES("<a/>b"), FORMAT_TEXT, FORMAT_XML,
     "65: not XML: text outside the root element, at byte 5"},
    {BYTES("<a><b></a></b>"), FORMAT_TEXT, FORMAT_XML,
     "65: not XML: an end tag that does not match its start tag, at byte 10"},
    {BYTES("</a>"), FORMAT_TEXT, FORMAT_XML,
     "65: not XML: an end tag with no start tag, at byte 2"},
    {BYTES("<a b=c/>"), FORMAT_TEXT, FORMAT_XML,
     "65: not XML: expected an attribute's value in quotes, at byte 6"},
    {BYTES("<3"), FORMAT_TEXT, FORMAT_XML, "65: not XML: expected a name after '<', at byte 2"},
    {BYTES("<?a?>"), FORMAT_TEXT, FORMAT_XML, "65: not XML: there is no root element, at byte 6"},
};

/* Feeds `first` bytes, and then `later` at a time. */
static void check_pieces(const struct row *row, size_t first, size_t later)
{
    const char *name = arena_text(&arena, row->body);
    struct sniffer sniffer;
    struct error error;

    sniffer_init(&sniffer);
    for (struct span rest = row->body; rest.size > 0; first = later) {
        struct span piece = {rest.data, MIN(first, rest.size)};
        sniffer_feed(&sniffer, piece);
        rest = span_after(rest, piece.size);
    }
    check_text(name, format_name(sniffer_finish(&sniffer)), format_name(row->found));
    check_text(name, sniffer_check(&sniffer, row->insisted, &error) ? "ok" : failure(&error),
               row->verdict);
    CHECK(sniffer_check_depth(&sniffer, &error) == (strcmp(row->verdict, TOO_DEEP) != 0));
}

static void check_row(struct row row)
{
    for (size_t cut = 0; cut <= row.body.size; cut++)
        check_pieces(&row, cut, SIZE_MAX);
    check_pieces(&row, 1, 1);
}

static void check_depth(const char *open, const char *close, enum format format)
{
    check_row((struct row){span_of(nested(open, "", close, 256)), format, format, "ok"});
    check_row((struct row){span_of(nested(open, "", close, 257)), FORMAT_TEXT, format, TOO_DEEP});
}

static void check_json_file(const char *path)
{
    struct buffer body = {0};
    struct error error;

    check_text(path, file_load(path, &body, &error) ? "read" : error.text, "read");
    check_row(
        (struct row){buffer_span(&body), format_detect(buffer_span(&body)), FORMAT_JSON, "ok"});
    buffer_release(&body);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_row(rows[i]);
    check_depth("[", "]", FORMAT_JSON);
    check_depth("<a>", "</a>", FORMAT_XML);
    for (int i = 1; i < argc; i++)
        check_json_file(argv[i]);
    return check_finish();
}
