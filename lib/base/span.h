/* Moved. */
#pragma once
#include "base/buffer.h"
