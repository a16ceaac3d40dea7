#include "flow/language/lex_source.h"

#include "value/utf8.h"

void lex_source_load(struct lex_source *source, struct span saved, struct arena *arena)
{
    size_t from = saved.size - utf8_skip_bom(saved).size, size = 0, count = 1;
    char *text = arena_take(arena, saved.size + 1);

    for (size_t i = from; i < saved.size; i++)
        count += saved.data[i] == '\n';
    struct lex_line *lines = arena_take(arena, count * sizeof *lines), *line = lines;

    *line = (struct lex_line){0, from};
    for (size_t i = from; i < saved.size; i++) {
        if (saved.data[i] == '\r' && (i + 1 == saved.size || saved.data[i + 1] == '\n'))
            continue;
        text[size++] = saved.data[i];
        if (saved.data[i] == '\n')
            *++line = (struct lex_line){size, i + 1};
    }
    text[size] = '\0';
    *source = (struct lex_source){text, size, lines, count};
}

static bool is_utf16(struct span text)
{
    return span_starts(text, SPAN("\xFF\xFE")) || span_starts(text, SPAN("\xFE\xFF")) ||
           (text.size >= 4 && text.data[0] && !text.data[1] && text.data[2] && !text.data[3]);
}

const char *lex_source_defect(const struct lex_source *source, size_t *at)
{
    *at = 0;
    if (is_utf16((struct span){source->text, source->size}))
        return "this file is UTF-16; save it as UTF-8, or convert it: iconv -f UTF-16 -t UTF-8";
    *at = strlen(source->text);
    if (*at < source->size)
        return "a NUL byte cannot stand in a flow; save the file as UTF-8 text";
    *at = strcspn(source->text, "\r");
    if (*at < source->size)
        return "a carriage return stands alone here; save the file with LF or CRLF line ends";
    return NULL;
}

size_t lex_source_line(const struct lex_source *source, size_t at)
{
    size_t low = 0, high = source->line_count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (source->lines[middle].start <= at)
            low = middle;
        else
            high = middle;
    }
    return low + 1;
}

size_t lex_source_saved_offset(const struct lex_source *source, size_t at)
{
    const struct lex_line *line = &source->lines[lex_source_line(source, at) - 1];

    return line->saved_start + (at - line->start);
}
