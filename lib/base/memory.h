/* Allocation that never returns NULL. Running out of memory aborts, which is as safe as a kill. */
#pragma once

#include "base/buffer.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* memory_new zeroes the memory. The caller frees it. */
__attribute__((returns_nonnull)) void *memory_new(size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t size);

/* Makes room for item number `count` of an array that only this function has allocated. */
__attribute__((returns_nonnull)) void *memory_grow(void *items, size_t count, size_t size);

/* Adds an unset item to such an array, which starts as NULL, and gives its address. */
#define APPEND(items, count)                                                                       \
    ((items) = memory_grow((items), (count), sizeof *(items)), &(items)[(count)++])

/* An arena holds many allocations that end together. A zeroed arena is empty. */
struct arena {
    struct arena_block *blocks;
};

/* The memory is aligned for any type. Only arena_new zeroes it. */
__attribute__((returns_nonnull)) void *arena_take(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_new(struct arena *arena, size_t size);

/* These copies all have a NUL after their last byte. */
struct span arena_copy(struct arena *arena, struct span bytes);
const char *arena_text(struct arena *arena, struct span bytes);
PRINTF(2, 3) const char *arena_printf(struct arena *arena, const char *format, ...);

/* Moves a buffer's bytes to the arena, and releases the buffer. */
struct span arena_keep(struct buffer *buffer, struct arena *arena);

/* Ends every allocation. arena_reset keeps a little memory for the next ones. */
void arena_reset(struct arena *arena);
void arena_release(struct arena *arena);
/* The type of a local arena that is released when its block ends. */
#define SCOPED_ARENA __attribute__((cleanup(arena_release))) struct arena
