#pragma once

#include "publish/settle.h"
