#include "value/encoding.h"

#include <ctype.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_add(struct buffer *to, struct span bytes)
{
    size_t size = (bytes.size + 2) / 3 * 4;
    char *out = buffer_reserve(to, size);

    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < count ? (unsigned char)bytes.data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    to->size += size;
}

bool base64_decode(struct span text, struct arena *arena, struct span *bytes)
{
    signed char digits[256];
    char *out = arena_take(arena, text.size / 4 * 3 + 3);
    size_t size = 0, count = 0, padding = 0;
    uint32_t group = 0;

    memset(digits, -1, sizeof digits);
    for (signed char i = 0; i < 64; i++)
        digits[(unsigned char)alphabet[i]] = i;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (digits[byte] >= 0 && padding == 0) {
            group = group << 6 | (unsigned char)digits[byte];
            if (count++ % 4 > 0)
                out[size++] = (char)(group >> (4 - count % 4) % 4 * 2);
        } else if (byte == '=') {
            padding++;
        } else if (byte != '\n' && byte != '\r') {
            return false;
        }
    }
    *bytes = (struct span){out, size};
    return padding <= 2 && (count + padding) % 4 == 0;
}

void percent_add(struct buffer *to, struct span text, const char *kept)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (isalnum(byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte))))
            buffer_add_byte(to, (char)byte);
        else
            buffer_printf(to, "%%%02X", byte);
    }
}
