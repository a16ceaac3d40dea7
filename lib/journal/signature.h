#pragma once

#include "journal/log.h"
