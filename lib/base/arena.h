/* Many allocations that end together. A zeroed arena is empty. */
#pragma once

#include "base/buffer.h"

struct arena {
    struct arena_block *blocks;
};

/* Not zeroed, and aligned for any type. */
__attribute__((returns_nonnull)) void *arena_take(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_new(struct arena *arena, size_t size); /* zeroed */

/* These copies all have a NUL after their last byte. */
struct span arena_copy(struct arena *arena, struct span bytes);
const char *arena_text(struct arena *arena, struct span bytes);
PRINTF(2, 3) const char *arena_printf(struct arena *arena, const char *format, ...);

/* Ends every allocation. arena_reset keeps a little memory for the next ones. */
void arena_reset(struct arena *arena);
void arena_release(struct arena *arena);
