#include "process/complaint.h"

#include <ctype.h>

#include "base/memory.h"

/* Takes the last line that is not blank. */
static struct span take_last_line(struct span *text)
{
    while (text->size > 0 && isspace((unsigned char)text->data[text->size - 1]))
        text->size--;
    struct span whole = *text;
    while (text->size > 0 && text->data[text->size - 1] != '\n')
        text->size--;
    return span_after(whole, text->size);
}

/* Whether a line only adds to an error that came before it. */
static bool is_sequel(struct span line)
{
    static const char *const starts[] = {
        " ", "\t", "Node.js v", "DETAIL: ", "HINT: ", "CONTEXT: ", "QUERY: ", "LINE "};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (span_starts(line, span_of(starts[i])))
            return true;
    return span_is(line, "}") || span_is(line, "^");
}

struct span complaint_of(struct span stderr_tail)
{
    struct span last = take_last_line(&stderr_tail), line = last;

    while (is_sequel(line))
        line = take_last_line(&stderr_tail);
    return line.size > 0 ? line : last;
}
