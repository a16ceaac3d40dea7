#include "watchdog.h"

#include "base/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

/* A helper starts with three descriptors, and a library opens few. */
enum { FIRST_FD = STDERR_FILENO + 1, LAST_FD = 31, GRACE_SECONDS = 5 };

static void hang_up(int number)
{
    int kept = errno;

    (void)number;
    for (int fd = FIRST_FD; fd <= LAST_FD; fd++)
        shutdown(fd, SHUT_RDWR);
    errno = kept;
}

void watchdog_expect(int64_t timeout)
{
    static bool installed, running;
    bool runs = timeout < INT32_MAX;

    if (!installed)
        installed = sigaction(SIGALRM, &(struct sigaction){.sa_handler = hang_up}, NULL) == 0;
    if (runs || running)
        alarm(runs ? (unsigned)(timeout / SECOND) + GRACE_SECONDS : 0);
    running = runs;
}

void watchdog_keep_alive(void)
{
    for (int fd = FIRST_FD; fd <= LAST_FD; fd++) {
        if (setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){30}, sizeof(int)) != 0)
            continue;
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){MINUTE}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    }
}
