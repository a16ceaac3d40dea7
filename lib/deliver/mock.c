#include "deliver/mock.h"

#include <stdlib.h>
#include <unistd.h>

/* Gives NULL if the port is not mocked. */
static const char *find_folder(const char *name, struct arena *arena)
{
    const char *mocks = getenv("SAGABOX_MOCKS");

    if (!mocks || !*mocks || access(arena_printf(arena, "%s/%s/mock", mocks, name), F_OK) != 0)
        return NULL;
    return arena_printf(arena, "%s/%s", mocks, name);
}

bool mock_exists(const char *name)
{
    SCOPED_ARENA arena = {0};

    return find_folder(name, &arena) != NULL;
}

void mock_apply(const char *name, struct port *port, struct arena *arena)
{
    const char *folder = find_folder(name, arena);

    if (!folder)
        return;
    port->to = "exec:sh ./mock";
    port->to_directory = folder;
    if (port->backup) {
        port->backup = "exec:sh ./backup";
        port->backup_directory = folder;
    }
}
