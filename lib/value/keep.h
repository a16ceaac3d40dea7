/* Moved. */
#pragma once
#include "base/memory.h"
#define keep_in_arena arena_keep
