/*
 * A ref names a message in a queue: a delivery, or in a flow's queue the instance that the message
 * activated. In queue 0 it is the message itself. The refs of a run of messages are consecutive.
 */
#pragma once

#include <stdint.h>

enum { REF_MESSAGE_BITS = 40 };

#define REF_LAST_MESSAGE ((INT64_C(1) << REF_MESSAGE_BITS) - 1)

static inline int64_t ref_make(int64_t queue, int64_t message)
{
    return queue << REF_MESSAGE_BITS | message;
}

static inline int64_t ref_queue(int64_t ref)
{
    return ref >> REF_MESSAGE_BITS;
}

static inline int64_t ref_message(int64_t ref)
{
    return ref & REF_LAST_MESSAGE;
}
