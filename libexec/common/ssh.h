/*
 * Reaches a server's SFTP subsystem through ssh(1), as sftp(1) does. So ssh checks the host's key,
 * logs in, and reads the user's configuration. It never prompts, and never trusts a new host.
 */
#pragma once

#include "base/memory.h"

#include <sys/types.h>

/* Those that are not known are NULL. */
struct ssh_login {
    const char *user, *password, *host, *port;
};

/* Reads sftp://[USER[:PASSWORD]@]HOST[:PORT], and completes it from ~/.netrc. */
struct ssh_login ssh_login_of(const char *origin, struct arena *arena);

struct ssh {
    pid_t pid;
    int socket;     /* its stdin and stdout; it does not block */
    int complaints; /* a file that is its stderr */
};

/*
 * Gives false, with errno, if no process can be made. If the process cannot run ssh, it says so on
 * its stderr and ends.
 */
bool ssh_start(struct ssh *ssh, const struct ssh_login *login);

/* Ends the process, and gives the end of its stderr, which may be empty. */
const char *ssh_stop(struct ssh *ssh, struct arena *arena);

/*
 * ssh runs this same program to ask for the password. If that is why the program is running, this
 * answers and exits.
 */
void ssh_answer_prompt(int argc, char **argv);
