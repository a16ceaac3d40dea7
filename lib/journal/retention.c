#include "journal/retention.h"

#include "base/memory.h"
#include "base/pack.h"
#include "journal/name.h"

#define KEY SPAN("retention")

struct retention retention_get(struct journal *journal)
{
    struct retention retention = USUAL_RETENTION;
    struct arena arena = {0};
    struct name name;

    if (name_find(journal, NAME_SETTING, KEY, &name, &arena)) {
        struct unpacker from = {.rest = name.data};
        retention.bodies = unpack_number(&from);
        retention.trail = unpack_number(&from);
        if (from.damaged)
            journal_damaged(journal, "the retention");
    }
    arena_release(&arena);
    return retention;
}

void retention_set(struct journal *journal, struct retention retention)
{
    struct buffer data = {0};

    pack_number(&data, retention.bodies);
    pack_number(&data, retention.trail);
    name_put(journal, &(struct name){NAME_SETTING, KEY, .data = buffer_span(&data)});
    buffer_release(&data);
}

struct purge retention_purge(struct journal *journal, struct retention retention)
{
    int64_t now = clock_now();

    return (struct purge){journal, now - retention.bodies,
                          .trail = now - MAX(retention.trail, retention.bodies)};
}
