#include "journal/pin.h"

/* Of a fixed width, so that keys sort as ids do. */
static struct span key_of(int64_t message, struct arena *arena)
{
    return span_of(arena_printf(arena, "%011llx", (unsigned long long)message));
}

void pin_add(struct journal *journal, int64_t message, int64_t ref)
{
    struct arena arena = {0};

    name_put(journal, &(struct name){NAME_PIN, key_of(message, &arena), .ref = ref});
    arena_release(&arena);
}

bool pin_next(struct journal *journal, int64_t first, int64_t end, struct name *pin,
              struct arena *arena)
{
    struct span limit = key_of(end, arena);

    if (!pin->space)
        *pin = (struct name){NAME_PIN, .key = key_of(first - 1, arena)};
    else if (name_next(journal, pin, arena))
        return true;
    return name_next_key(journal, pin, arena) && pin->key.size == limit.size &&
           memcmp(pin->key.data, limit.data, limit.size) < 0;
}
