/*
 * usage: tunnel PROXY HOST PORT
 * ssh's ProxyCommand where curl's proxy variables are set: it joins stdin and stdout to a server.
 * libcurl knows the kinds of proxy, and goes straight to a host that no_proxy lists. PROXY is the
 * name of the variable, since its value may hold a password.
 */
#include "base/file.h"

#include <curl/curl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK = 1 << 16 };

/*
 * Copies from the server to stdout. Gives CURLE_AGAIN once all that has arrived is copied, and
 * CURLE_OK at the end.
 */
static CURLcode pass_down(CURL *handle)
{
    char bytes[BLOCK];
    size_t count;
    CURLcode code;

    while ((code = curl_easy_recv(handle, bytes, sizeof bytes, &count)) == CURLE_OK && count > 0)
        if (!file_write(STDOUT_FILENO, (struct span){bytes, count}))
            break;
    return code;
}

static CURLcode relay(CURL *handle, curl_socket_t server)
{
    SCOPED_BUFFER unsent = {0};
    CURLcode code;

    while ((code = pass_down(handle)) == CURLE_AGAIN) {
        struct pollfd watches[] = {{unsent.size ? -1 : STDIN_FILENO, POLLIN, 0},
                                   {server, unsent.size ? POLLIN | POLLOUT : POLLIN, 0}};
        size_t sent = 0;
        poll(watches, COUNT_OF(watches), -1);
        if (watches[0].revents && file_read_some(STDIN_FILENO, &unsent, BLOCK) <= 0)
            return CURLE_OK;
        code = unsent.size ? curl_easy_send(handle, unsent.data, unsent.size, &sent) : CURLE_OK;
        if (code != CURLE_OK && code != CURLE_AGAIN)
            break;
        buffer_drop(&unsent, sent);
    }
    return code;
}

int main(int argc, char **argv)
{
    CURL *handle = argc == 4 ? curl_easy_init() : NULL;
    curl_socket_t server = CURL_SOCKET_BAD;
    SCOPED_BUFFER url = {0};
    CURLcode code;

    if (!handle)
        return STATUS_USAGE;
    buffer_printf(&url, strchr(argv[2], ':') ? "http://[%s]:%s" : "http://%s:%s", argv[2], argv[3]);
    if ((code = curl_easy_setopt(handle, CURLOPT_URL, buffer_text(&url))) == CURLE_OK &&
        (code = curl_easy_setopt(handle, CURLOPT_PROXY, getenv(argv[1]))) == CURLE_OK &&
        (code = curl_easy_setopt(handle, CURLOPT_HTTPPROXYTUNNEL, 1L)) == CURLE_OK &&
        (code = curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L)) == CURLE_OK &&
        (code = curl_easy_perform(handle)) == CURLE_OK &&
        (code = curl_easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &server)) == CURLE_OK)
        code = relay(handle, server);
    if (code != CURLE_OK)
        fprintf(stderr, "%s: %s\n", argv[1], curl_easy_strerror(code));
    curl_easy_cleanup(handle);
    return code == CURLE_OK ? STATUS_OK : STATUS_LATER;
}
