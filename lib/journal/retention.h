#pragma once

#include "journal/purge.h"
