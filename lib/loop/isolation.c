#include "loop/isolation.h"

#include "base/memory.h"

int64_t isolation_room(struct isolation *isolation, int64_t max_in_flight, int64_t turn)
{
    int64_t most = isolation->suspects ? isolation->max_in_flight : INT64_MAX;
    int64_t room = (max_in_flight ? MIN(most, max_in_flight) : most) - isolation->in_flight;

    if (room <= 0 && max_in_flight)
        isolation->blocked = turn;
    return isolation->blocked == turn ? 0 : MAX(room, 0);
}

void isolation_count(struct isolation *isolation, int64_t max_in_flight, int64_t count)
{
    isolation->in_flight += count;
    if (!max_in_flight)
        return;
    if (count > 0 && (!isolation->suspects || max_in_flight < isolation->max_in_flight))
        isolation->max_in_flight = max_in_flight;
    isolation->suspects += count;
}
