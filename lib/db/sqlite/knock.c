/*
 * A knock is a datagram to an abstract address, which has no file to be left behind, and which only
 * one process can hold. Anyone may knock or hold it, since that can cost nothing but speed.
 */
#include "db/sqlite/committer.h"

#include "base/file.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(const struct db_folder *folder, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "sagabox/%jx/%jx/%u",
             (uintmax_t)folder->status.st_dev, (uintmax_t)folder->status.st_ino,
             (unsigned)geteuid());
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void knock_send(const struct db_folder *folder)
{
    struct sockaddr_un address;
    int fd = open_socket(folder, &address);

    if (fd >= 0)
        sendto(fd, "", 1, 0, (const struct sockaddr *)&address, sizeof address);
    file_close(&fd);
}

int knock_listen(const struct db_folder *folder)
{
    struct sockaddr_un address;
    int fd = open_socket(folder, &address);

    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        file_close(&fd);
    return fd;
}
