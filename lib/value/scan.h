/*
 * The one JSON validator (RFC 8259, in UTF-8). It takes its input in pieces, cut anywhere, keeps
 * none of it, and owns nothing. A byte order mark is for the caller to skip.
 */
#pragma once

#include "base/error.h"
#include "value/utf8.h"

/* The most that the limit `depth` can be raised to. */
enum { SCAN_DEEPEST = 4096 };

enum scan_result {
    SCAN_MORE,     /* all of the piece was taken, and no value has ended */
    SCAN_DONE,     /* a top-level value has ended; the scanner is ready for another */
    SCAN_BROKEN,   /* `problem` says why. This and the next are final, until scan_init */
    SCAN_TOO_DEEP, /* past the limit `depth` */
};

struct scan {
    int64_t offset;      /* bytes taken since scan_init; after a failure, where the culprit is */
    const char *problem; /* a constant, such as "expected ',' or ']'" */
    int depth_limit;     /* the limit `depth`; add 1 for an envelope around a body */

    /* The rest is the scanner's own. */
    int state;
    int depth;
    int hex_digits;      /* that a \u still lacks */
    bool in_name;        /* the current string is a member's name */
    const char *letters; /* that true, false or null still lacks */
    struct utf8_check utf8;
    bool is_object[SCAN_DEEPEST + 1];
};

/* Cheap enough to call for every value. */
void scan_init(struct scan *scan);

/*
 * Takes space and then at most one value. *used is the count of bytes taken: with SCAN_DONE the
 * value ends just there, and with a failure the culprit is there. A number at the top level ends
 * only at the byte after it, so *used may be 0 with SCAN_DONE.
 */
enum scan_result scan_feed(struct scan *scan, struct span piece, size_t *used);

/*
 * Says that the input has ended. SCAN_DONE if that ends a number, SCAN_MORE if no value was begun,
 * and SCAN_BROKEN if one was cut short.
 */
enum scan_result scan_finish(struct scan *scan);

/*
 * After a failure, fills in why, but not where, and returns false: STATUS_MALFORMED, or
 * STATUS_ATTENTION past the limit.
 */
bool scan_error(const struct scan *scan, struct error *error);

static inline bool scan_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline bool scan_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Without the space at either end. */
static inline struct span scan_trim(struct span text)
{
    while (text.size > 0 && scan_is_space(text.data[0]))
        text = span_after(text, 1);
    while (text.size > 0 && scan_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* The first byte that is a quote, a backslash, a control character or not ASCII; else `end`. */
static inline const char *scan_plain(const char *at, const char *end)
{
    const uint64_t ones = UINT64_MAX / 255;

    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        word = __builtin_bswap64(word);
#endif
        /*
         * A borrow can mark a plain byte too, but only after a byte that is rightly marked, so the
         * first mark is always right.
         */
        uint64_t marks = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                         ((word ^ ones * '\\') - ones);
        if ((marks &= ones * 0x80) != 0)
            return at + __builtin_ctzll(marks) / 8;
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}
