/* Regular expressions and globs: on ASCII as the C library has them, and on characters beyond it.
 */
#include "expression_check.h"

#include "expr/regex.h"
#include "value/glob.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>

static const char *const on_characters[][2] = {
    {"['б' ~ '[а-я]', 'é' ~ '?\?', 'é' ~ '?', 'É' ~ '[[:upper:]]', '€' ~ '[!é]']",
     "[true,false,true,true,true]"},
    {"[matches('José', '^[A-Za-zÀ-ÿ]+$'), matches('é', '^..$'), matches('हिंदी', '^[[:alpha:]]+$')]",
     "[true,false,true]"},
    {"[matches('٣', '[[:digit:]]'), matches('€', '[[:punct:]]'), matches('\\u00a0', '\\s')]",
     "[false,true,false]"},
    {"[matches('हिंदी', '\\<हिंदी\\>'), matches('हिंदी', 'द\\\\b'), matches('हिंदी', 'ह\\B')]",
     "[true,false,true]"},
    {"[matches('5 m²', '\\<m\\>'), matches('é m', '\\<m\\>'), matches('ém²', '\\<m\\>')]",
     "[true,true,false]"},
    {"[matches('a\\n', 'a$'), matches('a\\nb', '^b'), matches('a\\nb', '^a.b$')]",
     "[false,false,true]"},
    {"[matches('s', '[\\\\\\\\s]'), matches(env('NOT_UTF8'), '^a.b$'), env('NOT_UTF8') ~ 'a?b']",
     "[true,true,true]"},
    {"matches('', '[^\\s]')",
     "1: matches('', '[^\\s]'): in brackets, a POSIX regular expression has no \\s; write "
     "[:space:] "
     "or [:alnum:]_ there, or double the backslash if it stands for itself"},
};

static const char *const texts[] = {"",    "a",  "b",   "ab", "aab", "ba b", "a-b", "abab", "n",
                                    "a]b", "\\", "a.b", "[a", "A_1", "a)",   "{",   "^a$",  "-"};

static size_t draw(size_t count)
{
    static uint64_t state;

    state = state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(state >> 33) % count;
}

static const char *random_pattern(const char *const *pieces, size_t count)
{
    const char *pattern = "";

    for (size_t left = 1 + draw(5); left > 0; left--)
        pattern = arena_printf(&arena, "%s%s", pattern, pieces[draw(count)]);
    return pattern;
}

static void check_like_regexec(void)
{
    static const char *const pieces[] = {
        "a",    "b",    ".",     "*",     "+",     "?",     "|",       "(",           ")",
        "^",    "$",    "{2}",   "{1,}",  "{,1}",  "{2,1}", "{",       "}",           "[ab]",
        "\\.",  "\\n",  "\\w",   "\\W",   "\\S",   "\\<",   "\\>",     "\\b",         "[]a]",
        "[\\]", "[a-]", "[^]a]", "[b-a]", "(a|b)", "(a*)",  "[[.-.]]", "[[:upper:]]", "[[:no:]]"};

    for (int i = 0; i < 4000; i++) {
        const char *pattern = random_pattern(pieces, COUNT_OF(pieces));
        struct error error = {0};
        regex_t regex;
        bool found, ours = regex_search(span_of(pattern), SPAN(""), false, &found, &error);
        if (strstr(error.text, "no repetition follows another"))
            continue;
        bool theirs = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) == 0;
        check_text(pattern, ours ? "valid" : "invalid", theirs ? "valid" : "invalid");
        for (size_t j = 0; ours && theirs && j < COUNT_OF(texts); j++) {
            CHECK(regex_search(span_of(pattern), span_of(texts[j]), false, &found, &error));
            check_text(pattern, found ? texts[j] : "none",
                       regexec(&regex, texts[j], 0, NULL, 0) == 0 ? texts[j] : "none");
        }
        if (theirs)
            regfree(&regex);
    }
}

static void check_like_fnmatch(void)
{
    static const char *const pieces[] = {"a",     "b",     "*",           "*",    "?",    "\\a",
                                         "\\[",   "[ab]",  "[!a]",        "[^b]", "[]a]", "[a-]",
                                         "[a-z]", "[\\]]", "[[:upper:]]", "]",    "["};

    for (int i = 0; i < 4000; i++) {
        const char *pattern = random_pattern(pieces, COUNT_OF(pieces));
        bool escapes = i % 2;
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            bool ours = glob_matches(span_of(pattern), span_of(texts[j]),
                                     escapes ? GLOB_ESCAPES : GLOB_NO_ESCAPES);
            bool theirs = fnmatch(pattern, texts[j], escapes ? 0 : FNM_NOESCAPE) == 0;
            check_text(pattern, ours ? texts[j] : "none", theirs ? texts[j] : "none");
        }
    }
}

/* The text is many a's and then `end`. */
static void check_long(const char *pattern, size_t count, const char *end, const char *wanted)
{
    SCOPED_BUFFER text = {0};
    struct error error;
    bool found;

    while (text.size < count)
        buffer_add_byte(&text, 'a');
    buffer_add_text(&text, end);
    bool ok = regex_search(span_of(pattern), buffer_span(&text), false, &found, &error);
    check_text(pattern, !ok ? error.text : found ? "true" : "false", wanted);
}

/* Our patterns follow glibc's, from which those of other C libraries differ. */
#ifdef __GLIBC__
#define IS_GLIBC true
#else
#define IS_GLIBC false
#endif

int main(void)
{
    setenv("NOT_UTF8",
           "a\xE4"
           "b",
           1);
    check_table(on_characters, COUNT_OF(on_characters), false);
    if (IS_GLIBC) {
        check_like_regexec();
        check_like_fnmatch();
    }
    check_long("[a-z]+@[a-z]+", 400000, "@", "false");
    check_long("[a-z]+@[a-z]+$", 400000, " a@b", "true");
    check_long("^([a-z]+ ?)*$", 1000, "!", "false");
    check_long("^(a|aa){2,}\\b$", 1000, "!", "false");
    check_long("^(a|aa){2,}\\b²$", 1000, "²", "true");
    check_long("^(a|aa){2,}\\B²", 1000, "²", "false");
    check_long("^(a|b)*$", 400000, "", "true");
    check_long("a+.{0,99}[0-9]", 200000, "",
               "the regular expression takes too much work on a text of 200000 bytes; begin it "
               "with ^, or give it fewer repetitions and alternatives");
    return check_finish();
}
