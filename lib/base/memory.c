#include "base/memory.h"

#include <err.h>
#include <stdalign.h>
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

    /* The capacity is always the next power of two, so it need not be stored. */
    if (count > 0 && (count < FIRST || (count & (count - 1)) != 0))
        return items;
    return checked(reallocarray(items, MAX(count * 2, FIRST), size));
}

enum { SMALLEST_BLOCK = 640, LARGEST_KEPT = 64 * 1024 };

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
};

void *arena_take(struct arena *arena, size_t size)
{
    struct arena_block *block = arena->blocks;

    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!block || block->size - block->used < size) {
        size_t usual = block ? MIN(block->size * 2, LARGEST_KEPT) : SMALLEST_BLOCK;
        block = memory_resize(NULL, sizeof *block + MAX(size, usual));
        block->next = arena->blocks;
        block->used = 0;
        block->size = MAX(size, usual);
        arena->blocks = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void *arena_new(struct arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

struct span arena_copy(struct arena *arena, struct span bytes)
{
    char *copy = arena_take(arena, bytes.size + 1);

    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return (struct span){copy, bytes.size};
}

const char *arena_text(struct arena *arena, struct span bytes)
{
    return arena_copy(arena, bytes).data;
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_keep(&text, arena).data;
}

struct span arena_keep(struct buffer *buffer, struct arena *arena)
{
    struct span kept = arena_copy(arena, buffer_span(buffer));

    buffer_release(buffer);
    return kept;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;

    if (!kept || kept->size > LARGEST_KEPT) {
        arena_release(arena);
        return;
    }
    arena->blocks = kept->next;
    arena_release(arena);
    kept->next = NULL;
    kept->used = 0;
    arena->blocks = kept;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}
