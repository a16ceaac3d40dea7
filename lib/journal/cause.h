#pragma once

#include "journal/index.h"
