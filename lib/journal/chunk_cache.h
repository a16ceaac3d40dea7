#pragma once

#include "journal/chunk.h"
