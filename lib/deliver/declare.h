/* Declaring subscriptions and ports. */
#pragma once

#include "journal/queue.h"

/* Checks the expressions and destinations that are given, touching nothing. */
bool declare_check(const struct settings *settings, struct error *error);
