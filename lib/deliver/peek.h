/* Showing what a subscription would be given, and changing nothing. */
#pragma once

#include "deliver/declare.h"
#include "sink/sink.h"

/*
 * Writes at most `most` messages, or all if that is UNSET, to stdout: the queue's backlog, or if it
 * is not declared, what it would adopt. Types and a filter that are given narrow the view.
 */
bool peek(struct journal *journal, struct declaration *declaration, enum framing framing,
          int64_t most, struct error *error);
