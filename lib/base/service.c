#include "base/service.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#define VARIABLE "NOTIFY_SOCKET"

static struct sockaddr_un manager = {.sun_family = AF_UNIX};
static size_t name_size;

void service_init(void)
{
    const char *name = getenv(VARIABLE);

    if (!name)
        return;
    if (strlen(name) <= sizeof manager.sun_path) {
        name_size = strlen(name);
        memcpy(manager.sun_path, name, name_size);
    }
    if (name[0] == '@')
        manager.sun_path[0] = '\0'; /* the abstract namespace */
    unsetenv(VARIABLE);
}

void service_ready(void)
{
    static const char ready[] = "READY=1";

    if (name_size == 0)
        return;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, sizeof ready - 1, 0, (const struct sockaddr *)&manager,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + name_size)) < 0)
        error_notice(VARIABLE ": %s", strerror(errno));
    file_close(&fd);
    name_size = 0;
}
