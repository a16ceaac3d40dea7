/* Allocation that never returns NULL. Running out of memory aborts, which is as safe as a kill. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zeroed. The caller frees it. */
__attribute__((returns_nonnull)) void *memory_new(size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t size);

/* Makes room for item number `count` of an array that only this function has allocated. */
__attribute__((returns_nonnull)) void *memory_grow(void *items, size_t count, size_t size);

/* Adds an unset item to such an array, which starts as NULL, and gives its address. */
#define APPEND(items, count)                                                                       \
    ((items) = memory_grow((items), (count), sizeof *(items)), &(items)[(count)++])
