#include "base/memory.h"

#include <err.h>
#include <stdlib.h>

static void *checked(void *memory)
{
    if (!memory) {
        warnx("out of memory");
        abort();
    }
    return memory;
}

void *memory_new(size_t size)
{
    return checked(calloc(1, MAX(size, 1)));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, MAX(size, 1)));
}

void *memory_grow(void *items, size_t count, size_t size)
{
    enum { FIRST = 4 };

    /* The room is the next power of two, so it need not be stored. */
    if (count > 0 && (count < FIRST || (count & (count - 1)) != 0))
        return items;
    return checked(reallocarray(items, MAX(count * 2, FIRST), size));
}
