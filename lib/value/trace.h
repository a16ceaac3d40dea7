/*
 * W3C Trace Context. A message's trace is its properties `traceparent` and `tracestate`. Whatever a
 * message causes inherits them unchanged, since sagabox records no spans of its own.
 */
#pragma once

#include "value/message.h"

struct trace_context {
    struct span parent; /* empty if there is no trace, or it is not valid */
    struct span state;  /* may be empty */
};

bool trace_parent_is_valid(struct span text);

/* A message's trace. The result points into the message or the arena. */
struct trace_context trace_of_message(const struct message *message, struct arena *arena);

/* The trace that $TRACEPARENT and $TRACESTATE give. */
struct trace_context trace_of_environment(void);

/* Adds `traceparent` and `tracestate` to a JSON object, each only if the trace has it. */
void trace_add_members(struct buffer *to, struct trace_context trace);

/*
 * Gives `props` with the trace added, unless they have a traceparent already. Either may be empty.
 */
struct span trace_inherit(struct trace_context trace, struct span props, struct arena *arena);
