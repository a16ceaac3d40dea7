#include "flow/language/draw_label.h"

#include "value/utf8.h"

/* A line breaks at the first space after WRAP_COLUMN, or else in a word at LAST_COLUMN. */
enum { WRAP_COLUMN = 32, LAST_COLUMN = 60, LONGEST_LABEL = 240 };

static void add_escaped(struct buffer *to, int32_t character)
{
    if (character == '"' || character == '\\')
        buffer_add_byte(to, '\\');
    if (character == '&')
        buffer_add_text(to, "&amp;");
    else
        utf8_add(to, character < 0 ? UTF8_REPLACEMENT : character);
}

void draw_label(struct buffer *to, struct span text)
{
    struct span rest = utf8_prefix(text, LONGEST_LABEL);
    bool cut = rest.size < text.size, space = false, newline = false;

    buffer_add_byte(to, '"');
    for (size_t column = 0; rest.size > 0;) {
        int32_t character = utf8_take(&rest);
        bool continues =
            character == '\\' && (span_starts(rest, SPAN("\n")) || span_starts(rest, SPAN("\r")));

        if (continues || (character >= 0 && character <= ' ') || character == 0x7F) {
            space = true;
            newline |= character == '\n';
            continue;
        }
        if (newline || column >= (space ? WRAP_COLUMN : LAST_COLUMN)) {
            buffer_add_text(to, "\\n");
            column = 0;
        } else if (space) {
            buffer_add_byte(to, ' ');
            column++;
        }
        add_escaped(to, character);
        column++;
        space = newline = false;
    }
    buffer_add_text(to, cut ? "...\"" : "\"");
}
