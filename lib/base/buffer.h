/* Runs of bytes: spans, which borrow them, and buffers, which grow. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A span is bytes that someone else owns. They may hold NULs, and need not end in one. */
struct span {
    const char *data;
    size_t size;
};

#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})

/* Gives the arguments that a "%.*s" needs. */
#define SPAN_ARGS(span) (int)(span).size, (span).data ? (span).data : ""

/* NULL gives the empty span. */
static inline struct span span_of(const char *text)
{
    return (struct span){text, text ? strlen(text) : 0};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Below 0 if `a` sorts first, as unsigned bytes; 0 if they are equal; and else above 0. */
static inline int span_compare(struct span a, struct span b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common > 0 ? memcmp(a.data, b.data, common) : 0;

    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_starts(struct span span, struct span prefix)
{
    return span.size >= prefix.size && span_equal((struct span){span.data, prefix.size}, prefix);
}

static inline struct span span_after(struct span span, size_t count)
{
    return count ? (struct span){span.data + count, span.size - count} : span;
}

/* Removes a prefix from *rest, if it is there. */
static inline bool span_take(struct span *rest, struct span prefix)
{
    bool there = span_starts(*rest, prefix);

    *rest = span_after(*rest, there ? prefix.size : 0);
    return there;
}

static inline bool span_has(struct span span, char byte)
{
    return span.size > 0 && memchr(span.data, byte, span.size);
}

/* Moves the decimal digits that *rest begins with, if any, to the result. */
static inline struct span span_take_digits(struct span *rest)
{
    struct span digits = {rest->data, 0};

    while (digits.size < rest->size && rest->data[digits.size] >= '0' &&
           rest->data[digits.size] <= '9')
        digits.size++;
    *rest = span_after(*rest, digits.size);
    return digits;
}

/* Counts how often a byte is in a span. */
int64_t span_count(struct span span, char byte);

/* Reads a number made of decimal digits alone. False if it is not one, or is too large. */
bool span_to_count(struct span span, int64_t *count);

/* Moves what stands before the first `separator`, or everything, from *rest to the result. */
struct span span_cut(struct span *rest, char separator);

/* Makes a copy that ends in a NUL. The caller frees it. */
char *span_copy(struct span span);

#define PRINTF(text, first) __attribute__((format(printf, text, first)))

/* A buffer owns its bytes. A zeroed one is empty; buffer_release leaves it empty again. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_release(struct buffer *buffer);
/* The type of a local buffer that is released when its block ends. */
#define SCOPED_BUFFER __attribute__((cleanup(buffer_release))) struct buffer

void buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes. The caller writes them, then adds to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->capacity - buffer->size <= extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, struct span bytes)
{
    if (bytes.size > 0)
        memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, span_of(text));
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer->data, buffer->size};
}

void buffer_add_number(struct buffer *buffer, int64_t number);
void buffer_add_hex(struct buffer *buffer, uint64_t number); /* 16 digits */
PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Appends text as one word of a shell command, in quotes if it needs them. */
void buffer_add_shell_word(struct buffer *buffer, struct span word);

/* Forgets the first `count` bytes. */
void buffer_drop(struct buffer *buffer, size_t count);

/* Gives the contents with a NUL after them, valid until the next change. */
char *buffer_text(struct buffer *buffer);
