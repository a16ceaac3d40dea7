/*
 * An HTTP server that does nothing: it answers each request with 204, on a port of loopback that it
 * prints. A request's body must be one line that ends in a closing brace. GET /count gives the
 * number of requests since it was last asked.
 */
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CLIENTS = 256 };

/* False once the client has gone. */
static int answer(int client)
{
    static long count;
    char request[4096];
    ssize_t size = read(client, request, sizeof request);

    if (size > 0 && strncmp(request, "GET /count", 10) == 0) {
        dprintf(client, "HTTP/1.0 200 OK\r\n\r\n%ld\n", count);
        count = 0;
        return 0;
    }
    if (size > 0 && request[size - 1] == '}') {
        static const char done[] = "HTTP/1.1 204 No Content\r\n\r\n";
        count++;
        return write(client, done, sizeof done - 1) > 0;
    }
    return size > 0;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct pollfd fds[MOST_CLIENTS] = {{socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    nfds_t count = 1;

    if (bind(fds->fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fds->fd, MOST_CLIENTS) != 0 ||
        getsockname(fds->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
    while (poll(fds, count, -1) > 0) {
        for (nfds_t i = count - 1; i > 0; i--)
            if (fds[i].revents && !answer(fds[i].fd)) {
                close(fds[i].fd);
                fds[i] = fds[--count];
            }
        if (fds->revents && count < MOST_CLIENTS)
            fds[count++] = (struct pollfd){accept(fds->fd, NULL, NULL), POLLIN, 0};
    }
    return 1;
}
