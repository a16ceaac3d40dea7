#include "base/buffer.h"

#include "base/memory.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

int64_t span_count(struct span span, char byte)
{
    int64_t count = 0;

    for (const char *at; span.size > 0 && (at = memchr(span.data, byte, span.size)); count++)
        span = span_after(span, (size_t)(at - span.data) + 1);
    return count;
}

bool span_to_count(struct span span, int64_t *count)
{
    int64_t total = 0;

    for (size_t i = 0; i < span.size; i++) {
        int digit = span.data[i] - '0';
        if (digit < 0 || digit > 9 || total > (INT64_MAX - digit) / 10)
            return false;
        total = total * 10 + digit;
    }
    *count = total;
    return span.size > 0;
}

struct span span_cut(struct span *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct span head = {rest->data, found ? (size_t)(found - rest->data) : rest->size};

    *rest = span_after(*rest, head.size + (found != NULL));
    return head;
}

char *span_copy(struct span span)
{
    char *copy = memory_resize(NULL, span.size + 1);

    if (span.size > 0)
        memcpy(copy, span.data, span.size);
    copy[span.size] = '\0';
    return copy;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->capacity = MAX(buffer->capacity + buffer->capacity / 2, buffer->size + extra + 96);
    buffer->data = memory_resize(buffer->data, buffer->capacity);
}

void buffer_add_number(struct buffer *buffer, int64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        digits[--start] = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (number < 0)
        digits[--start] = '-';
    buffer_add(buffer, (struct span){digits + start, sizeof digits - start});
}

void buffer_add_hex(struct buffer *buffer, uint64_t number)
{
    char *digits = buffer_reserve(buffer, 16);

    for (int i = 0; i < 16; i++)
        digits[i] = "0123456789abcdef"[number >> (60 - 4 * i) & 15];
    buffer->size += 16;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    char *end = buffer_reserve(buffer, 64);
    size_t room = buffer->capacity - buffer->size;

    va_copy(again, arguments);
    int size = vsnprintf(end, room, format, arguments);
    assert(size >= 0);
    if ((size_t)size >= room)
        vsnprintf(buffer_reserve(buffer, (size_t)size), (size_t)size + 1, format, again);
    va_end(again);
    buffer->size += (size_t)size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_add_shell_word(struct buffer *buffer, struct span word)
{
    bool plain = word.size > 0;

    for (size_t i = 0; i < word.size; i++)
        plain &= isalnum((unsigned char)word.data[i]) || span_has(SPAN("%+,-./:=@_"), word.data[i]);
    buffer_add_text(buffer, plain ? "" : "'");
    for (size_t i = 0; i < word.size; i++)
        buffer_add(buffer, word.data[i] == '\'' ? SPAN("'\\''") : (struct span){word.data + i, 1});
    buffer_add_text(buffer, plain ? "" : "'");
}

void buffer_drop(struct buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (count > 0)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}
