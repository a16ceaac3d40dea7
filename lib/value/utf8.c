#include "value/utf8.h"

bool utf8_step(struct utf8_check *check, unsigned char byte)
{
    if (check->needed > 0) {
        if (byte < check->lowest || byte > check->highest)
            return false;
        *check = (struct utf8_check){(unsigned char)(check->needed - 1), 0x80, 0xBF};
        return true;
    }
    if (byte < 0x80)
        return true;
    if (byte < 0xC2 || byte > 0xF4)
        return false;
    /* The second byte's range is what rules out overlong forms, surrogates and too large values. */
    check->needed = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3;
    check->lowest = byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80;
    check->highest = byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF;
    return true;
}

static bool all_ascii(const char *eight)
{
    uint64_t word;

    memcpy(&word, eight, sizeof word);
    return (word & UINT64_MAX / 255 * 0x80) == 0;
}

size_t utf8_feed(struct utf8_check *check, struct span piece)
{
    size_t good = 0;

    while (good < piece.size) {
        if (utf8_complete(check) && piece.size - good >= 8 && all_ascii(piece.data + good))
            good += 8;
        else if (utf8_step(check, (unsigned char)piece.data[good]))
            good++;
        else
            break;
    }
    return good;
}

bool utf8_valid(struct span bytes)
{
    struct utf8_check check = {0};

    return utf8_feed(&check, bytes) == bytes.size && utf8_complete(&check);
}

int32_t utf8_take(struct span *text)
{
    struct utf8_check check = {0};
    int32_t character = 0;
    size_t size = 0;

    do {
        if (size == text->size || !utf8_step(&check, (unsigned char)text->data[size])) {
            *text = span_after(*text, 1);
            return -1;
        }
        int mask = size > 0 ? 0x3F : 0x7F >> check.needed;
        character = character << 6 | (text->data[size++] & mask);
    } while (!utf8_complete(&check));
    *text = span_after(*text, size);
    return character;
}

size_t utf8_count(struct span text)
{
    size_t count = 0;

    for (; text.size > 0; count++)
        utf8_take(&text);
    return count;
}

void utf8_add(struct buffer *to, int32_t character)
{
    static const int leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    buffer_add_byte(to, (char)(leads[more] | character >> 6 * more));
    while (more-- > 0)
        buffer_add_byte(to, (char)(0x80 | (character >> 6 * more & 0x3F)));
}

struct span utf8_prefix(struct span text, size_t most)
{
    if (text.size <= most)
        return text;
    text.size = most;
    while (text.size > 0 && most - text.size < 3 && (text.data[text.size] & 0xC0) == 0x80)
        text.size--;
    return text;
}

locale_t utf8_locale(void)
{
    static locale_t locale;
    static bool tried;

    if (!tried)
        locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    tried = true;
    return locale;
}
