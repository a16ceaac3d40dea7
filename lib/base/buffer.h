/* Growing bytes. A zeroed buffer is empty; buffer_release frees it and leaves it empty again. */
#pragma once

#include "base/span.h"

#include <stdarg.h>

#define PRINTF(text, first) __attribute__((format(printf, text, first)))

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_release(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` more bytes. The caller writes them, then adds to `size`. */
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

/* Appends it as one word of a shell command, in quotes if it needs them. */
void buffer_add_shell_word(struct buffer *buffer, struct span word);

/* Forgets the first `count` bytes. */
void buffer_drop(struct buffer *buffer, size_t count);

/* The contents with a NUL after them, valid until the next change. */
char *buffer_text(struct buffer *buffer);
