/* UTF-8 as RFC 3629 has it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include "base/buffer.h"

#include <locale.h>

#define UTF8_BOM "\xEF\xBB\xBF"
#define UTF8_REPLACEMENT 0xFFFD

/* A check of bytes that come in pieces, cut anywhere. A zeroed one is at the start. */
struct utf8_check {
    unsigned char needed; /* bytes that the current character still lacks */
    unsigned char lowest; /* the range of the next of them */
    unsigned char highest;
};

/* False if the byte cannot come next. */
bool utf8_step(struct utf8_check *check, unsigned char byte);

/* Gives the count of good bytes. If that is less than the piece's size, the check has failed. */
size_t utf8_feed(struct utf8_check *check, struct span piece);

/* Whether the input may end here, which it may not within a character. */
static inline bool utf8_complete(const struct utf8_check *check)
{
    return check->needed == 0;
}

bool utf8_valid(struct span bytes);

/*
 * Takes the first character from a text that is not empty. For a bad byte, it takes that one byte
 * and gives -1.
 */
int32_t utf8_take(struct span *text);

/* Counts the characters of a text, and each bad byte as one. */
size_t utf8_count(struct span text);

void utf8_add(struct buffer *to, int32_t character);

/* The longest start of a text that has at most `most` bytes and cuts no character. */
struct span utf8_prefix(struct span text, size_t most);

/* The locale C.UTF-8, which is loaded at the first call; or NULL if the system has none. */
locale_t utf8_locale(void);

static inline struct span utf8_skip_bom(struct span text)
{
    return span_starts(text, SPAN(UTF8_BOM)) ? span_after(text, sizeof UTF8_BOM - 1) : text;
}
