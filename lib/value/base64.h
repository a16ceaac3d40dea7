/* Moved. */
#pragma once
#include "value/encoding.h"
