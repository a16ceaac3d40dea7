#include "netrc.h"

#include "base/file.h"
#include "home.h"
#include "value/scan.h"

#include <strings.h>

/* A word may be in double quotes, within which a backslash escapes the next character. */
static const char *next_word(const char **at, struct arena *arena)
{
    struct buffer word = {0};

    *at += strspn(*at, " \t\r\n");
    if (!**at)
        return NULL;
    bool is_quoted = **at == '"';
    for (*at += is_quoted; **at && (is_quoted ? **at != '"' : !scan_is_space(**at)); ++*at) {
        *at += is_quoted && **at == '\\' && (*at)[1];
        buffer_add_byte(&word, **at);
    }
    *at += is_quoted && **at;
    return arena_keep(&word, arena).data;
}

void netrc_find(const char *host, const char **user, const char **password, struct arena *arena)
{
    const char *login = NULL, *secret = NULL;
    SCOPED_BUFFER file = {0};
    bool is_host = false;

    if (!file_load(home_path(".netrc", arena), &file, &(struct error){0}))
        return;
    for (const char *at = buffer_text(&file);;) {
        const char *word = next_word(&at, arena);
        if (!word || strcmp(word, "machine") == 0 || strcmp(word, "default") == 0) {
            if (is_host && (!login || !*user || strcmp(login, *user) == 0)) {
                *user = *user ? *user : login;
                *password = secret;
                return;
            }
            if (!word)
                return;
            const char *machine = *word == 'm' ? next_word(&at, arena) : NULL;
            is_host = !machine || strcasecmp(machine, host) == 0;
            login = secret = NULL;
        } else if (strcmp(word, "login") == 0) {
            login = next_word(&at, arena);
        } else if (strcmp(word, "password") == 0) {
            secret = next_word(&at, arena);
        } else if (*word == '#') {
            at += strcspn(at, "\n");
        } else if (strcmp(word, "macdef") == 0) {
            /* A macro for ftp(1) goes on to the next empty line. */
            const char *end = strstr(at, "\n\n");
            at = end ? end : "";
        }
    }
}
