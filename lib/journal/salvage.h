#pragma once

#include "journal/mail.h"
#include "journal/undo.h"
