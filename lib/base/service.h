/* Moved. */
#pragma once
#include "base/tool.h"
#define service_ready tool_notify_ready
