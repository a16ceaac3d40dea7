/* Each file here is a libFuzzer target. Beyond not crashing, each asserts what must hold. */
#pragma once

#include "base/buffer.h"

#include <assert.h>

static void fuzz(struct span input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// NOLINTNEXTLINE(misc-definitions-in-headers)
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct span){(const char *)data, size});
    return 0;
}
