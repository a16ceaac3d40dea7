/*
 * usage: slow-sync MILLISECONDS COUNT_FILE COMMAND [ARG...]
 *
 * Runs a command as if on a slower disk: every sync that it or a descendant makes waits so long
 * first, and adds a byte to the file. The kernel hands the syncs over, so static programs are
 * slowed too, and no other call costs more.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_AT_ONCE = 32 };

struct disk {
    useconds_t delay;
    int count_file;
    int listener;
};

static int listen_for_syncs(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_syncfs, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    /* As with a real disk, a signal does not cut the wait short. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &filter);
}

static void *serve(void *context)
{
    const struct disk *disk = context;

    for (;;) {
        struct seccomp_notif call = {0};
        if (syscall(SYS_ioctl, disk->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue; /* its process was killed */
        if (write(disk->count_file, ".", 1) != 1)
            err(1, "counting a sync");
        usleep(disk->delay);
        struct seccomp_notif_resp go = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        syscall(SYS_ioctl, disk->listener, SECCOMP_IOCTL_NOTIF_SEND, &go);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct disk disk;
    pthread_t thread;
    pid_t child;
    int status;

    if (argc < 4)
        errx(64, "usage: slow-sync MILLISECONDS COUNT_FILE COMMAND [ARG...]");
    disk.delay = (useconds_t)(strtod(argv[1], NULL) * 1000);
    if ((disk.count_file = open(argv[2], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        err(1, "%s", argv[2]);
    if ((disk.listener = listen_for_syncs()) < 0)
        err(1, "seccomp, which needs Linux 5.19");
    for (int i = 0; i < MOST_AT_ONCE; i++)
        if (pthread_create(&thread, NULL, serve, &disk) != 0)
            errx(1, "cannot start a thread");
    if (posix_spawnp(&child, argv[3], NULL, NULL, argv + 3, environ) != 0)
        errx(127, "%s: cannot be started", argv[3]);
    /* The command still needs its syncs while it cleans up. */
    signal(SIGINT, SIG_IGN);
    if (waitpid(child, &status, 0) != child)
        err(1, "%s", argv[3]);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
