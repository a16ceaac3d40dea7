#include "write.h"

/* Line ends and tabs are escaped where a parser would otherwise change them. */
static const char *const in_text[256] = {
    ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['\r'] = "&#13;"};
static const char *const in_value[256] = {
    ['<'] = "&lt;", ['"'] = "&quot;", ['\r'] = "&#13;", ['\n'] = "&#10;", ['\t'] = "&#9;"};

static void add_escaped(struct buffer *to, struct span text, const char *const *escapes)
{
    size_t plain = 0;

    for (size_t i = 0; i < text.size; i++) {
        const char *escape = escapes[(unsigned char)text.data[i]];
        if (!escape)
            continue;
        buffer_add(to, (struct span){text.data + plain, i - plain});
        buffer_add_text(to, escape);
        plain = i + 1;
    }
    buffer_add(to, span_after(text, plain));
}

void write_name(struct buffer *to, const xmlChar *prefix, const xmlChar *name)
{
    if (prefix) {
        buffer_add(to, write_span(prefix));
        buffer_add_byte(to, ':');
    }
    buffer_add(to, write_span(name));
}

void write_text(struct buffer *to, struct span text)
{
    add_escaped(to, text, in_text);
}

void write_attribute(struct buffer *to, const xmlChar *prefix, const xmlChar *name,
                     struct span value)
{
    buffer_add_byte(to, ' ');
    write_name(to, prefix, name);
    buffer_add(to, SPAN("=\""));
    add_escaped(to, value, in_value);
    buffer_add_byte(to, '"');
}

void write_namespace(struct buffer *to, const xmlChar *prefix, const xmlChar *space)
{
    const xmlChar *xmlns = (const xmlChar *)"xmlns";

    write_attribute(to, prefix ? xmlns : NULL, prefix ? prefix : xmlns, write_span(space));
}
