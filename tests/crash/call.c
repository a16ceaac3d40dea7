#include "call.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

enum object { NOTHING, DESCRIPTOR, PATH, PATH_AT };

static const struct row {
    const char *name;
    unsigned number;
    enum call_kind kind;
    enum object object;
    /* If there is a test, only where this argument passes it. */
    unsigned short test, argument;
    unsigned value;
} rows[] = {
#define ROW(call, ...)                                                                             \
    {                                                                                              \
        .name = #call, SYS_##call, __VA_ARGS__                                                     \
    }
    ROW(write, CALL_GROWS, DESCRIPTOR),
    ROW(writev, CALL_GROWS, DESCRIPTOR),
    ROW(pwrite64, CALL_GROWS, DESCRIPTOR),
    ROW(openat, CALL_GROWS, PATH_AT, BPF_JSET, 2, O_CREAT),
    ROW(mkdir, CALL_GROWS, PATH),
    ROW(mkdirat, CALL_GROWS, PATH_AT),
    ROW(rename, CALL_GROWS, PATH),
    ROW(renameat, CALL_GROWS, PATH_AT),
    ROW(renameat2, CALL_GROWS, PATH_AT),
    ROW(linkat, CALL_GROWS, PATH_AT),
    ROW(ftruncate, CALL_SHRINKS, DESCRIPTOR),
    ROW(unlink, CALL_SHRINKS, PATH),
    ROW(unlinkat, CALL_SHRINKS, PATH_AT),
    ROW(rmdir, CALL_SHRINKS, PATH),
    ROW(fsync, CALL_SYNCS, DESCRIPTOR),
    ROW(fdatasync, CALL_SYNCS, DESCRIPTOR),
    ROW(flock, CALL_LOCKS, DESCRIPTOR),
    ROW(fcntl, CALL_LOCKS, DESCRIPTOR, BPF_JEQ, 1, F_SETLK),
    ROW(fcntl, CALL_LOCKS, DESCRIPTOR, BPF_JEQ, 1, F_OFD_SETLK),
    ROW(vfork, CALL_SPAWNS, NOTHING),
    ROW(clone, CALL_SPAWNS, NOTHING),
    ROW(clone3, CALL_SPAWNS, NOTHING),
    ROW(execve, CALL_SPAWNS, NOTHING),
    ROW(connect, CALL_SENDS, DESCRIPTOR),
    ROW(sendto, CALL_SENDS, DESCRIPTOR),
    ROW(sendmsg, CALL_SENDS, DESCRIPTOR),
    ROW(recvfrom, CALL_RECEIVES, DESCRIPTOR),
};

bool calls_trap(void)
{
    struct sock_filter code[5 * COUNT_OF(rows) + 1], *next = code;

    for (unsigned i = 0; i < COUNT_OF(rows); i++) {
        const struct row *row = &rows[i];
        unsigned argument = (unsigned)offsetof(struct seccomp_data, args) + 8U * row->argument;
        *next++ = (struct sock_filter){BPF_LD | BPF_ABS, .k = offsetof(struct seccomp_data, nr)};
        *next++ = (struct sock_filter){BPF_JMP | BPF_JEQ, 0, row->test ? 3 : 1, row->number};
        if (row->test) {
            *next++ = (struct sock_filter){BPF_LD | BPF_ABS, .k = argument};
            *next++ = (struct sock_filter){BPF_JMP | row->test, 0, 1, row->value};
        }
        *next++ = (struct sock_filter){BPF_RET, .k = SECCOMP_RET_TRACE | i};
    }
    *next++ = (struct sock_filter){BPF_RET, .k = SECCOMP_RET_ALLOW};
    struct sock_fprog program = {(unsigned short)(next - code), code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void find_descriptor(struct call *call, int fd)
{
    if (fd == AT_FDCWD)
        snprintf(call->link, sizeof call->link, "/proc/%d/cwd", call->pid);
    else
        snprintf(call->link, sizeof call->link, "/proc/%d/fd/%d", call->pid, fd);
    ssize_t size = readlink(call->link, call->path, sizeof call->path - 1);
    call->path[MAX(size, 0)] = '\0';
}

static void find_path(struct call *call, int at, uint64_t address)
{
    char name[PATH_MAX / 2] = "", memory[32];

    snprintf(memory, sizeof memory, "/proc/%d/mem", call->pid);
    int fd = open(memory, O_RDONLY);
    if (fd >= 0 && pread(fd, name, sizeof name - 1, (off_t)address) > 0 && name[0] != '/')
        find_descriptor(call, at);
    size_t size = strlen(call->path);
    snprintf(call->path + size, sizeof call->path - size, "%s%s", size ? "/" : "", name);
    if (fd >= 0)
        close(fd);
}

bool call_read(pid_t pid, struct call *call)
{
    struct __ptrace_syscall_info info;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) <= 0 ||
        info.op != PTRACE_SYSCALL_INFO_SECCOMP)
        return false;
    const struct row *row = &rows[info.seccomp.ret_data];
    *call = (struct call){pid, row->name, .kind = row->kind};
    memcpy(call->arguments, info.seccomp.args, sizeof call->arguments);
    if (row->object == DESCRIPTOR)
        find_descriptor(call, (int)call->arguments[0]);
    else if (row->object == PATH)
        find_path(call, AT_FDCWD, call->arguments[0]);
    else if (row->object == PATH_AT)
        find_path(call, (int)call->arguments[0], call->arguments[1]);
    if (row->number == SYS_openat && access(call->path, F_OK) == 0)
        call->kind = CALL_SHRINKS; /* it needs no room */
    return true;
}

void call_replace(const struct call *call, int number)
{
    ptrace(PTRACE_POKEUSER, call->pid, offsetof(struct user_regs_struct, orig_rax), -1L);
    ptrace(PTRACE_POKEUSER, call->pid, offsetof(struct user_regs_struct, rax), -(long)number);
}

void call_hang_up(const struct call *call)
{
    int process = (int)syscall(SYS_pidfd_open, call->pid, 0);
    int connection = (int)syscall(SYS_pidfd_getfd, process, (int)call->arguments[0], 0);

    shutdown(connection, SHUT_RDWR);
    file_close(&connection);
    file_close(&process);
}
