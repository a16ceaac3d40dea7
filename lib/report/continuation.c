/*
 * A stored line is `cd DIRECTORY && scope-run WORD...` or `poison-check --resume REF`. It names the
 * box only if the job was started with -b.
 */
#include "report/continuation.h"

#include <stdlib.h>

/* Takes a word that buffer_add_shell_word has quoted, and the space after it. */
static struct span take_word(struct span *rest)
{
    struct span word = {rest->data, 0};

    for (bool quoted = false; word.size < rest->size; word.size++) {
        char byte = word.data[word.size];
        if (byte == ' ' && !quoted)
            break;
        if (byte == '\\' && !quoted && word.size + 1 < rest->size)
            word.size++;
        quoted ^= byte == '\'';
    }
    *rest = span_after(*rest, MIN(word.size + 1, rest->size));
    return word;
}

/* Only the words before `--` are the tool's own. */
static bool names_box(struct span arguments)
{
    for (struct span word; arguments.size > 0 && !span_is(word = take_word(&arguments), "--");) {
        word = span_after(word, span_starts(word, SPAN("'")));
        if (span_is(word, "--box") || span_starts(word, SPAN("--box=")) ||
            span_starts(word, SPAN("-b")) || span_starts(word, SPAN("-qb")))
            return true;
    }
    return false;
}

/* After the line's cd, a relative $SAGABOX would name another box. */
static bool is_variable_relative(void)
{
    const char *box = getenv("SAGABOX");

    return box && *box && *box != '/' && !strstr(box, "://");
}

struct span continuation_of(struct journal *journal, const struct finding *finding,
                            struct arena *arena)
{
    struct span line = finding_command(finding), rest = line, tool = take_word(&rest);
    bool needs_box = *journal_box_option(journal);
    struct buffer text = {0};

    if (span_is(tool, "cd")) {
        needs_box |= is_variable_relative();
        take_word(&rest);
        take_word(&rest);
        take_word(&rest);
    }
    if (rest.size == 0 || !needs_box || names_box(rest))
        return arena_copy(arena, line);
    buffer_add(&text, (struct span){line.data, line.size - rest.size});
    buffer_add_text(&text, "-b ");
    buffer_add_shell_word(&text, span_of(journal_box(journal)));
    buffer_printf(&text, " %.*s", SPAN_ARGS(rest));
    return arena_keep(&text, arena);
}
