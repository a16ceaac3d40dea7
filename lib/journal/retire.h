#pragma once

#include "journal/queue.h"
