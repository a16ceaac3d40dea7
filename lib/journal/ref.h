#pragma once

#include "journal/journal.h"
