#include "base/portable.h"

/* This file must not include sys/stat.h, where newer versions of musl define statx a second time.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/stat.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>

bool portable_rename_new(int from_at, const char *from, int to_at, const char *to)
{
    return syscall(SYS_renameat2, from_at, from, to_at, to, RENAME_NOREPLACE) == 0;
}

void portable_refresh(int fd)
{
    struct statx fresh;

    syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &fresh);
}

/* A kernel before 5.8 does not mark a mount's root, but its device differs from its parent's. */
bool portable_is_mount_point(const char *path, const char *parent)
{
    struct statx own, above;

    return syscall(SYS_statx, AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &own) != 0 ||
           syscall(SYS_statx, AT_FDCWD, parent, AT_STATX_DONT_SYNC, 0, &above) != 0 ||
           (own.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT
                ? own.stx_attributes & STATX_ATTR_MOUNT_ROOT
                : own.stx_dev_major != above.stx_dev_major ||
                      own.stx_dev_minor != above.stx_dev_minor);
}

#define NAMED(name) [SIG##name] = #name

const char *portable_signal_name(int number)
{
    static const char names[NSIG][8] = {
        NAMED(ABRT), NAMED(ALRM), NAMED(BUS),    NAMED(CHLD),  NAMED(CONT), NAMED(FPE),
        NAMED(HUP),  NAMED(ILL),  NAMED(INT),    NAMED(KILL),  NAMED(PIPE), NAMED(POLL),
        NAMED(PROF), NAMED(PWR),  NAMED(QUIT),   NAMED(SEGV),  NAMED(STOP), NAMED(SYS),
        NAMED(TERM), NAMED(TRAP), NAMED(TSTP),   NAMED(TTIN),  NAMED(TTOU), NAMED(URG),
        NAMED(USR1), NAMED(USR2), NAMED(VTALRM), NAMED(WINCH), NAMED(XCPU), NAMED(XFSZ)};

    return number > 0 && number < NSIG && names[number][0] ? names[number] : NULL;
}
