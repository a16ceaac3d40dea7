#include "value/percent.h"

#include <ctype.h>

void percent_add(struct buffer *to, struct span text, const char *kept)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (isalnum(byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte))))
            buffer_add_byte(to, (char)byte);
        else
            buffer_printf(to, "%%%02X", byte);
    }
}
