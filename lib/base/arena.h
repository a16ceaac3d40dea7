/* Moved. */
#pragma once
#include "base/memory.h"
