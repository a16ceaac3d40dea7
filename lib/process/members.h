/* Adding to a JSON object that has begun, such as a request to a courier or its reply. */
#pragma once

#include "value/json.h"

static inline void members_add_text(struct buffer *members, const char *name, struct span text)
{
    buffer_printf(members, ",\"%s\":", name);
    json_add_string(members, text);
}

static inline void members_add_number(struct buffer *members, const char *name, int64_t number)
{
    buffer_printf(members, ",\"%s\":", name);
    buffer_add_number(members, number);
}
