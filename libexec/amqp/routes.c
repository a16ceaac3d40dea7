#include "routes.h"

#include <stdlib.h>

enum { MOST_KEPT = 16 };

struct amqp_route {
    char *address;
    pn_link_t *link;
};

static struct amqp_route *routes;
static size_t count;

/* Channels are numbered from 0 to the broker's maximum, and one is left over for replies. */
static size_t most_routes(void)
{
    return MAX(pn_transport_get_channel_max(pn_connection_transport(broker_connection())), 1);
}

static pn_link_t *look_up(struct span address)
{
    for (size_t i = 0; i < count; i++)
        if (span_is(address, routes[i].address))
            return routes[i].link;
    return NULL;
}

bool routes_have_room(struct span address)
{
    return count < most_routes() || look_up(address);
}

pn_link_t *routes_find(struct span address, int64_t deadline)
{
    pn_link_t *link = look_up(address);

    if (link)
        return link;
    struct amqp_route *route = APPEND(routes, count);
    route->address = span_copy(address);
    return route->link = link_attach(route->address, true, deadline);
}

void routes_prune(void)
{
    size_t kept = 0, most = MIN(MOST_KEPT, most_routes() - 1);

    for (size_t i = 0; i < count; i++) {
        if (link_is_open(routes[i].link) && count - i <= most) {
            routes[kept++] = routes[i];
        } else {
            link_detach(routes[i].link);
            free(routes[i].address);
        }
    }
    count = kept;
}

void routes_forget(void)
{
    while (count > 0)
        free(routes[--count].address);
}
