#include "repair/mask.h"

#include <ctype.h>
#include <strings.h>

enum { SHORTEST_HEX = 6, SHORTEST_RANDOM = 12, LONGEST_CODE = 3 };

/* The lists have a space after each word. */
#define BEFORE_CODE "status errno http curl signal code error "
#define BEFORE_NAME                                                                                \
    "keyerror attribute name named module argument reading property field column relation table "  \
    "constraint function database schema role step scope "
#define IN_DATES                                                                                   \
    "jan feb mar apr may jun jul aug sep oct nov dec january february march april june july "      \
    "august september october november december mon tue wed thu fri sat sun monday tuesday "       \
    "wednesday thursday friday saturday sunday am pm "

static bool is_among(struct span word, const char *list)
{
    for (struct span rest = span_of(list); word.size > 0 && rest.size > 0;) {
        struct span one = span_cut(&rest, ' ');
        if (one.size == word.size && strncasecmp(one.data, word.data, one.size) == 0)
            return true;
    }
    return false;
}

static size_t count_of(struct span word, int (*is)(int))
{
    size_t count = 0;

    for (size_t i = 0; i < word.size; i++)
        count += is((unsigned char)word.data[i]) != 0;
    return count;
}

/* The word that the text starts with, which may be empty. A URL is one word. */
static struct span first_word(struct span text)
{
    struct span word = {text.data, 0}, ends = SPAN("()[]{}<>,;:=\"'`");

    for (; word.size < text.size; word.size++) {
        if (span_starts(span_after(text, word.size), SPAN("://")))
            ends = SPAN("()<>\"'`");
        if ((unsigned char)text.data[word.size] <= ' ' || span_has(ends, text.data[word.size]))
            break;
    }
    while (word.size > 0 && span_has(SPAN(".:,"), word.data[word.size - 1]))
        word.size--;
    return word;
}

/*
 * Whether a word looks like a random id. One such as cus_NffrFeUfNVHib may happen to have no digit,
 * but no ordinary name has so many capitals.
 */
static bool looks_random(struct span word)
{
    size_t capitals = count_of(word, isupper);

    return word.size >= SHORTEST_RANDOM && capitals > 0 && count_of(word, islower) > 0 &&
           (span_has(word, '_') || 3 * capitals > word.size);
}

static bool is_particular(struct span word)
{
    bool is_path = span_has(word, '/') && !is_among(word, "i/o input/output tcp/ip ");

    return count_of(word, isdigit) > 0 || is_path || span_has(word, '@') || looks_random(word) ||
           (word.size >= SHORTEST_HEX && count_of(word, isxdigit) == word.size) ||
           (isupper((unsigned char)word.data[0]) && is_among(word, IN_DATES));
}

/*
 * Whether a number is a status code. After "error" it is one only if a colon or the end of the text
 * follows: in "Error: 250 is over the limit" it is not.
 */
static bool is_code(struct span before, struct span word, struct span after)
{
    return word.size <= LONGEST_CODE && count_of(word, isdigit) == word.size &&
           is_among(before, BEFORE_CODE) &&
           (!is_among(before, "error ") || after.size == 0 || after.data[0] == ':');
}

/* How much of the text's start is in quotes, or in the brackets of PostgreSQL's (key)=(value). */
static size_t enclosed_size(struct span text, int previous)
{
    char opening = text.data[0];
    int closing = opening == '(' ? ')' : opening;

    if (opening == '(' ? previous != '='
                       : !span_has(SPAN("'\"`"), opening) || isalnum((unsigned char)previous))
        return 0;
    /* A quote that a letter follows is an apostrophe, as in 'O'Brien'. */
    for (size_t i = 1; i < text.size; i++)
        if (text.data[i] == closing &&
            (i + 1 == text.size || !isalnum((unsigned char)text.data[i + 1])))
            return i + 1;
    return 0;
}

/*
 * Appends a star, or merges it with the one before, so that a list of any length, or a date in any
 * number of parts, becomes one star.
 */
static void add_star(struct buffer *to, size_t start)
{
    size_t end = to->size;

    while (end > start && span_has(SPAN(" ,"), to->data[end - 1]))
        end--;
    if (end > start && end == to->size && to->data[end - 1] == ':')
        end--;
    if (end > start && to->data[end - 1] == '*')
        to->size = end;
    else
        buffer_add_byte(to, '*');
}

void mask_add(struct buffer *to, struct span text, bool keeps_lines)
{
    struct span before = {0};
    size_t start = to->size;

    for (size_t at = 0, size; at < text.size; at += size) {
        struct span rest = span_after(text, at), word = first_word(rest);
        bool masked = false;

        if ((size = enclosed_size(rest, at > 0 ? text.data[at - 1] : ' ')) > 0) {
            word = (struct span){rest.data, size};
            masked = !is_among(before, BEFORE_NAME) || is_particular(word);
        } else if ((size = word.size) > 0) {
            masked = is_particular(word) && !is_code(before, word, span_after(rest, size)) &&
                     !(keeps_lines && span_is(before, "line"));
        }
        before = size > 0 ? word : before;
        size = size > 0 ? size : 1;
        if (masked)
            add_star(to, start);
        else
            buffer_add(to, (struct span){rest.data, size});
    }
}
