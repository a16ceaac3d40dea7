#pragma once

#include "publish/stage.h"
