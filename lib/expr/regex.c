/*
 * PCRE2 has two matchers, and each is slow where the other is quick. The backtracking one is tried
 * first. If it takes more steps than one pass over the text could need, the one-pass matcher takes
 * over. Both limits count work and not time, so a message fares the same on every host.
 */
#include "expr/regex.h"

#include "base/memory.h"
#include "value/utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

enum {
    FEWEST_STEPS = 100 * 1000,
    MOST_STEPS = 100 * 1000 * 1000,
    MOST_HEAP_KIB = 32 * 1024,
    MOST_STATES = 16 * 1024,
    MOST_STATE_PAIRS = 1000 * 1000 * 1000,
    INTS_FOR_A_STATE = 6,
};

struct regex {
    char *pattern;
    struct regex_spelling spelling;
    pcre2_code *backtracking;
    pcre2_code *one_pass; /* NULL until it is needed */
};

/* PCRE2's own limit starts anew at each place in the text, so the steps are counted here. */
struct regex_budget {
    int64_t left;
    int64_t step; /* allows for the characters that an x{M} reads before it fails */
    int64_t position;
};

static int spend(pcre2_callout_block *block, void *context)
{
    struct regex_budget *budget = context;
    int64_t position = (int64_t)block->current_position;

    budget->left -= budget->step + MAX(position - budget->position, 0);
    budget->position = position;
    return budget->left < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

static pcre2_code *compile(struct span spelled, uint32_t options, struct error *error)
{
    PCRE2_UCHAR why[120];
    PCRE2_SIZE offset;
    int code;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)spelled.data, spelled.size,
                      options | PCRE2_UTF | PCRE2_UCP | PCRE2_DOTALL, &code, &offset, NULL);

    if (!compiled) {
        pcre2_get_error_message(code, why, sizeof why);
        error_fill(error, STATUS_ATTENTION, "%s", (const char *)why);
    }
    return compiled;
}

static void regex_release(struct regex *regex)
{
    free(regex->pattern);
    buffer_release(&regex->spelling.text);
    pcre2_code_free(regex->backtracking);
    pcre2_code_free(regex->one_pass);
    *regex = (struct regex){0};
}

/* Compiling costs far more than matching, so the latest patterns are kept. */
static struct regex *regex_of(struct span pattern, bool spells_out_edges, struct error *error)
{
    static struct regex cache[32];
    static size_t turn;

    for (size_t i = 0; i < COUNT_OF(cache); i++)
        if (cache[i].pattern && span_is(pattern, cache[i].pattern) &&
            cache[i].spelling.spells_out_edges == spells_out_edges)
            return &cache[i];
    struct regex *regex = &cache[turn++ % COUNT_OF(cache)];
    regex_release(regex);
    regex->spelling.spells_out_edges = spells_out_edges;
    if (!regex_respell(pattern, &regex->spelling, error))
        return NULL;
    regex->backtracking = compile(buffer_span(&regex->spelling.text), PCRE2_AUTO_CALLOUT, error);
    if (!regex->backtracking)
        return NULL;
    regex->pattern = span_copy(pattern);
    return regex;
}

/* This and the next give PCRE2's result, which is not negative for a match. */
static int match_backtracking(const struct regex *regex, struct span text, pcre2_match_data *data)
{
    static pcre2_match_context *context;
    int64_t size = (int64_t)text.size;
    struct regex_budget budget = {.left = FEWEST_STEPS + 2 * size +
                                          MIN(4 * regex->spelling.parts * size, MOST_STEPS),
                                  .step = 1 + regex->spelling.longest_count / 8};

    if (!context && !(context = pcre2_match_context_create(NULL)))
        abort();
    pcre2_set_heap_limit(context, MOST_HEAP_KIB);
    pcre2_set_callout(context, spend, &budget);
    return pcre2_match(regex->backtracking, (PCRE2_SPTR)text.data, text.size, 0, PCRE2_NO_UTF_CHECK,
                       data, context);
}

/*
 * At each character, this matcher compares its states in pairs. So its work is limited by giving it
 * room for fewer states on a longer text.
 */
static int match_in_one_pass(struct regex *regex, struct span text, pcre2_match_data *data)
{
    SCOPED_ARENA arena = {0};
    size_t states = MOST_STATES;

    if (!regex->one_pass)
        regex->one_pass =
            compile(span_of(arena_printf(&arena, ".*%s", buffer_text(&regex->spelling.text))),
                    PCRE2_ANCHORED | PCRE2_NO_AUTO_POSSESS, &(struct error){0});
    while ((uint64_t)states * states * text.size > MOST_STATE_PAIRS)
        states = states * 7 / 8;
    size_t room = states * INTS_FOR_A_STATE;
    return pcre2_dfa_match(regex->one_pass, (PCRE2_SPTR)text.data, text.size, 0,
                           PCRE2_NO_UTF_CHECK | PCRE2_DFA_SHORTEST, data, NULL,
                           arena_take(&arena, room * sizeof(int)), room);
}

/* PCRE2 must be given valid UTF-8, which an environment variable need not be. */
static struct span made_valid(struct span text, struct buffer *copy)
{
    if (utf8_valid(text))
        return text.size > 0 ? text : SPAN("");
    while (text.size > 0) {
        int32_t character = utf8_take(&text);
        utf8_add(copy, character < 0 ? UTF8_REPLACEMENT : character);
    }
    return buffer_span(copy);
}

/* PCRE2's \w lacks the vowel signs of Indian scripts and has the ² of m², and changed in 10.43. */
static bool has_disputed_letter(struct span text, pcre2_match_data *data)
{
    static pcre2_code *disputed;

    if (!disputed)
        disputed = compile(span_of(regex_disputed_letter), 0, &(struct error){0});
    return pcre2_match(disputed, (PCRE2_SPTR)text.data, text.size, 0, PCRE2_NO_UTF_CHECK, data,
                       NULL) >= 0;
}

bool regex_search(struct span pattern, struct span text, bool lenient, bool *matches,
                  struct error *error)
{
    static pcre2_match_data *data;
    struct regex *regex = regex_of(pattern, false, error);
    SCOPED_BUFFER copy = {0};

    if (!regex)
        return false;
    if (regex->spelling.perl_class && !lenient)
        return error_set(error, STATUS_ATTENTION,
                         "in brackets, a POSIX regular expression has no \\%c; write [:space:] or "
                         "[:alnum:]_ there, or double the backslash if it stands for itself",
                         regex->spelling.perl_class);
    if (!data && !(data = pcre2_match_data_create(1, NULL)))
        abort();
    text = made_valid(text, &copy);
    if (regex->spelling.has_edges && has_disputed_letter(text, data) &&
        !(regex = regex_of(pattern, true, error)))
        return false;
    int result = match_backtracking(regex, text, data);
    if (result < PCRE2_ERROR_NOMATCH)
        result = match_in_one_pass(regex, text, data);
    *matches = result >= 0;
    return result >= PCRE2_ERROR_NOMATCH ||
           error_set(error, STATUS_ATTENTION,
                     "the regular expression takes too much work on a text of %zu bytes; begin it "
                     "with ^, or give it fewer repetitions and alternatives",
                     text.size);
}
