#include "ssh.h"

#include "base/file.h"
#include "base/options.h"
#include "base/portable.h"
#include "home.h"
#include "netrc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PASSWORD_VARIABLE "SAGABOX_SSH_PASSWORD"
#define ASKER_VARIABLE "SAGABOX_SSH_ASKER"

enum { LONGEST_COMPLAINT = 600, CANNOT_RUN = 127 };

static const char *decode(struct span text, struct arena *arena)
{
    struct buffer plain = {0};

    for (const char *at = text.data, *end = at + text.size; at < end; at++) {
        bool escaped = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
                       isxdigit((unsigned char)at[2]);
        buffer_add_byte(&plain,
                        (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at));
        at += escaped ? 2 : 0;
    }
    return text.size > 0 ? arena_keep(&plain, arena).data : NULL;
}

struct ssh_login ssh_login_of(const char *origin, struct arena *arena)
{
    /* A user's name is often a mail address, so the host follows the last @. */
    const char *start = strstr(origin, "://") + 3, *at = strrchr(start, '@');
    struct span user = {start, at ? (size_t)(at - start) : 0};
    struct span place = span_of(at ? at + 1 : start);
    struct ssh_login login = {.user = decode(span_cut(&user, ':'), arena)};
    bool bracketed = span_take(&place, SPAN("["));

    login.password = decode(user, arena);
    login.host = decode(span_cut(&place, bracketed ? ']' : ':'), arena);
    login.host = login.host ? login.host : "";
    span_take(&place, SPAN(":"));
    login.port = decode(place, arena);
    if (!login.password)
        netrc_find(login.host, &login.user, &login.password, arena);
    return login;
}

/* ssh splits an option's value into words, and expands each % in a path. */
static const char *path_option(const char *name, const char *path, struct arena *arena)
{
    struct buffer option = {0};

    buffer_printf(&option, "-o%s=\"", name);
    for (; *path; path++) {
        if (strchr("\"\\%", *path))
            buffer_add_byte(&option, *path == '%' ? '%' : '\\');
        buffer_add_byte(&option, *path);
    }
    buffer_add_byte(&option, '"');
    return arena_keep(&option, arena).data;
}

/*
 * ssh ignores HOME. So if HOME is not the account's home, ssh has to be given the paths of its
 * files.
 */
static void add_files(struct words *argv, struct arena *arena)
{
    static const char *const keys[] = {".ssh/id_ed25519", ".ssh/id_ecdsa", ".ssh/id_rsa"};
    const char *key = getenv("SAGABOX_SSH_KEY"), *config = home_path(".ssh/config", arena);
    const char *home = getenv("HOME");

    if (key)
        words_add(argv, path_option("IdentityFile", key, arena), arena);
    if (!home || strcmp(home, home_of_account()) == 0)
        return;
    words_add(argv, arena_printf(arena, "-F%s", access(config, F_OK) == 0 ? config : "none"),
              arena);
    words_add(argv, path_option("UserKnownHostsFile", home_path(".ssh/known_hosts", arena), arena),
              arena);
    for (size_t i = 0; !key && i < COUNT_OF(keys); i++)
        words_add(argv, path_option("IdentityFile", home_path(keys[i], arena), arena), arena);
}

/*
 * ssh gives the ProxyCommand to a shell, so the helper's path is passed in a variable, which needs
 * no quoting.
 */
static void add_proxy(struct words *argv, struct arena *arena)
{
    static const char *const names[] = {"sftp_proxy", "SFTP_PROXY", "all_proxy", "ALL_PROXY"};
    char self[PATH_MAX] = "";

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (span_of(getenv(names[i])).size == 0)
            continue;
        if (readlink("/proc/self/exe", self, sizeof self - 1) > 0)
            setenv("SAGABOX_HELPERS", dirname(self), true);
        setenv("SHELL", "/bin/sh", true);
        words_add(argv,
                  arena_printf(arena, "-oProxyCommand=\"$SAGABOX_HELPERS\"/tunnel %s '%%h' %%p",
                               names[i]),
                  arena);
        return;
    }
}

static struct words command_of(const struct ssh_login *login, struct arena *arena)
{
    static const char *const always[] = {"ssh",
                                         "-Taxs",
                                         "-oStrictHostKeyChecking=yes",
                                         "-oUpdateHostKeys=no",
                                         "-oNumberOfPasswordPrompts=1",
                                         "-oClearAllForwardings=yes",
                                         "-oPermitLocalCommand=no",
                                         "-oRemoteCommand=none",
                                         "-oControlMaster=no",
                                         "-oConnectTimeout=10",
                                         "-oLogLevel=ERROR"};
    struct words argv = {0};

    for (size_t i = 0; i < COUNT_OF(always); i++)
        words_add(&argv, always[i], arena);
    words_add(&argv, login->password ? "-oBatchMode=no" : "-oBatchMode=yes", arena);
    add_files(&argv, arena);
    add_proxy(&argv, arena);
    if (login->user)
        words_add(&argv, arena_printf(arena, "-l%s", login->user), arena);
    if (login->port)
        words_add(&argv, arena_printf(arena, "-p%s", login->port), arena);
    words_add(&argv, "--", arena);
    words_add(&argv, login->host, arena);
    words_add(&argv, "sftp", arena);
    words_add(&argv, NULL, arena);
    return argv;
}

static _Noreturn void become_ssh(const struct ssh_login *login, int socket, int complaints)
{
    struct arena arena = {0};
    struct words argv = command_of(login, &arena);

    /* What a killed helper had queued must not reach the server while its successor is at work. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("SSH_ASKPASS", arena_printf(&arena, "/proc/%d/exe", (int)getppid()), true);
    setenv("SSH_ASKPASS_REQUIRE", "force", true);
    setenv(ASKER_VARIABLE, arena_printf(&arena, "%d", login->password ? (int)getpid() : 0), true);
    setenv(PASSWORD_VARIABLE, login->password ? login->password : "", true);
    if (dup2(socket, STDIN_FILENO) >= 0 && dup2(socket, STDOUT_FILENO) >= 0 &&
        dup2(complaints, STDERR_FILENO) >= 0)
        execvp(argv.items[0], (char *const *)argv.items);
    dprintf(complaints, "cannot run ssh: %s; install openssh-client\n", strerror(errno));
    _exit(CANNOT_RUN);
}

bool ssh_start(struct ssh *ssh, const struct ssh_login *login)
{
    int ends[2] = {-1, -1};

    *ssh = (struct ssh){-1, -1, memfd_create("ssh", MFD_CLOEXEC)};
    if (ssh->complaints >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
        fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && (ssh->pid = fork()) == 0)
        become_ssh(login, ends[1], ssh->complaints);
    file_close(&ends[1]);
    ssh->socket = ends[0];
    if (ssh->pid < 0) {
        file_close(&ssh->socket);
        file_close(&ssh->complaints);
    }
    return ssh->pid > 0;
}

/*
 * The cause of ssh's failure is in the last line of its stderr, unless that line only sums up the
 * one before.
 */
static const char *last_lines(int fd, struct arena *arena)
{
    char text[LONGEST_COMPLAINT + 1] = "";
    const char *last = "", *before = "";
    char *rest = NULL;

    if (pread(fd, text, LONGEST_COMPLAINT, MAX(lseek(fd, 0, SEEK_END) - LONGEST_COMPLAINT, 0)) < 0)
        return "";
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        before = last;
        last = line;
    }
    if (strcmp(last, "Host key verification failed.") == 0)
        return arena_printf(arena,
                            "its host key is not the one in %s, or is not there; check it, and add "
                            "it with ssh",
                            home_path(".ssh/known_hosts", arena));
    return arena_printf(arena, "%s%s%s", before, *before ? " " : "", last);
}

const char *ssh_stop(struct ssh *ssh, struct arena *arena)
{
    kill(ssh->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(ssh->pid, NULL, 0));
    const char *complaint = last_lines(ssh->complaints, arena);
    file_close(&ssh->socket);
    file_close(&ssh->complaints);
    ssh->pid = -1;
    return complaint;
}

/*
 * The password is for this server only, so it is not given to a jump host, nor as a key's
 * passphrase.
 */
void ssh_answer_prompt(int argc, char **argv)
{
    const char *asker = getenv(ASKER_VARIABLE), *password = getenv(PASSWORD_VARIABLE);

    if (argc < 2)
        return;
    bool answers = asker && password && strtol(asker, NULL, 10) == getppid() &&
                   !span_starts(span_of(argv[1]), SPAN("Enter passphrase for"));
    exit(answers && puts(password) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
