#include "format/filetype.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "value/glob.h"

uint64_t magic_number(const char *bytes, size_t size)
{
    uint64_t number = 0;

    while (size-- > 0)
        number = number << 8 | (unsigned char)bytes[size];
    return number;
}

static bool has_at(struct span start, size_t offset, struct span magic)
{
    return start.size >= offset && span_starts(span_after(start, offset), magic);
}

/* A text file could begin with cpio's magic, 070701, so the whole header must look right. */
static bool is_text_cpio(struct span start)
{
    enum { SHORTEST_HEADER = 76 };

    if (start.size < SHORTEST_HEADER || !span_starts(start, SPAN("07070")) ||
        !span_has(SPAN("127"), start.data[5]) || !span_has(start, '\0'))
        return false;
    for (size_t i = 0; i < SHORTEST_HEADER; i++)
        if (!isxdigit((unsigned char)start.data[i]))
            return false;
    return true;
}

/* The magic is only two bytes, so the first name must also be as long as its header says. */
static bool is_binary_cpio(struct span start)
{
    enum { NAME_SIZE = 20, NAME = 26 };

    if (start.size <= NAME || !span_starts(start, SPAN("\xC7\x71")))
        return false;
    return strnlen(start.data + NAME, start.size - NAME) + 1 ==
           magic_number(start.data + NAME_SIZE, 2);
}

/* The oldest tars, and those that start with a label, have no magic but their header's checksum. */
static bool has_tar_checksum(struct span start)
{
    enum { HEADER = 512, SUM = 148, SUM_SIZE = 8, OCTAL = 8 };
    char digits[SUM_SIZE + 1] = "";
    long sum = 0;

    if (start.size < HEADER || !span_has((struct span){start.data, HEADER}, '\0'))
        return false;
    for (size_t i = 0; i < HEADER; i++)
        sum += i >= SUM && i < SUM + SUM_SIZE ? ' ' : (unsigned char)start.data[i];
    memcpy(digits, start.data + SUM, SUM_SIZE);
    return strtol(digits, NULL, OCTAL) == sum;
}

enum packing magic_packing(struct span start)
{
    /* A tar is tested first, since it starts with a name, which may look like any other magic. */
    if (has_at(start, 257, SPAN("ustar\0")) || has_at(start, 257, SPAN("ustar  \0")) ||
        has_tar_checksum(start))
        return PACKING_TAR;
    /* A zip that might have been cut into volumes has a mark in front. */
    if (span_starts(start, SPAN("PK\7\10PK")) || span_starts(start, SPAN("PK00PK\3\4")) ||
        span_starts(start, SPAN("PK\3\4")) || span_starts(start, SPAN("PK\5\6")))
        return PACKING_ZIP;
    if (span_starts(start, SPAN("7z\xBC\xAF\x27\x1C")))
        return PACKING_7Z;
    if (is_text_cpio(start) || is_binary_cpio(start))
        return PACKING_CPIO;
    if (span_starts(start, SPAN("\x1F\x8B\x08")))
        return PACKING_GZIP;
    if (span_starts(start, SPAN("BZh")) &&
        (has_at(start, 4, SPAN("1AY&SY")) || has_at(start, 4, SPAN("\x17rE8P\x90"))))
        return PACKING_BZIP2;
    if (span_starts(start, SPAN("\3757zXZ\0")))
        return PACKING_XZ;
    if (span_starts(start, SPAN("\x28\xB5\x2F\xFD")) ||
        span_starts(start, SPAN("\x50\x2A\x4D\x18")))
        return PACKING_ZSTD;
    return PACKING_NONE;
}

const char *names_base(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;

    return slash ? slash + 1 : path;
}

bool names_have_extension(const char *name, const char *extensions)
{
    struct span own = span_of(name ? strrchr(name, '.') : NULL);

    for (struct span rest = span_of(extensions); own.data && rest.size > 0;) {
        struct span extension = span_cut(&rest, ' ');
        if (extension.size == own.size && strncasecmp(extension.data, own.data, own.size) == 0)
            return true;
    }
    return false;
}

bool names_match(const struct words *globs, const char *path)
{
    for (size_t i = 0; i < globs->count; i++)
        if (glob_matches(span_of(globs->items[i]), span_of(path), GLOB_ESCAPES) ||
            glob_matches(span_of(globs->items[i]), span_of(names_base(path)), GLOB_ESCAPES))
            return true;
    return globs->count == 0;
}
