/*
 * Debian has SQLite, libarchive and the small libraries only as built for glibc. They run on musl
 * once they are given these few functions of glibc's. Our own code calls none of them.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sysmacros.h>
#include <sys/types.h>
#include <unistd.h>

/* The names are given to the assembler, since most are reserved in C. */
#define GLIBC(type, name, ...)                                                                     \
    type glibc_##name(__VA_ARGS__) __asm__(#name);                                                 \
    __attribute__((visibility("default"))) type glibc_##name(__VA_ARGS__)

/* The checked functions take the room that there is as a last argument, which is ignored here. */
GLIBC(void *, __memcpy_chk, void *to, const void *from, size_t size)
{
    return memcpy(to, from, size);
}

GLIBC(void *, __memset_chk, void *to, int byte, size_t size)
{
    return memset(to, byte, size);
}

GLIBC(char *, __strcat_chk, char *to, const char *from)
{
    memcpy(to + strlen(to), from, strlen(from) + 1);
    return to;
}

GLIBC(ssize_t, __read_chk, int fd, void *to, size_t size)
{
    return read(fd, to, size);
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

GLIBC(int, __vsnprintf_chk, char *to, size_t size, int flag, size_t room, const char *format,
      va_list arguments)
{
    (void)flag, (void)room;
    return vsnprintf(to, size, format, arguments);
}

GLIBC(int, __snprintf_chk, char *to, size_t size, int flag, size_t room, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int written = glibc___vsnprintf_chk(to, size, flag, room, format, arguments);
    va_end(arguments);
    return written;
}

GLIBC(int, __fprintf_chk, FILE *to, int flag, const char *format, ...)
{
    va_list arguments;

    (void)flag;
    va_start(arguments, format);
    int written = vfprintf(to, format, arguments);
    va_end(arguments);
    return written;
}

GLIBC(int, fcntl64, int fd, int command, void *argument)
{
    return fcntl(fd, command, argument);
}

GLIBC(int, __open_2, const char *path, int flags)
{
    return open(path, flags);
}

GLIBC(int, __openat_2, int folder, const char *path, int flags)
{
    return openat(folder, path, flags);
}

GLIBC(void, arc4random_buf, void *to, size_t size)
{
    while (getrandom(to, size, 0) != (ssize_t)size)
        continue;
}

GLIBC(unsigned, gnu_dev_major, dev_t device)
{
    return major(device);
}

GLIBC(unsigned, gnu_dev_minor, dev_t device)
{
    return minor(device);
}

GLIBC(dev_t, gnu_dev_makedev, unsigned high, unsigned low)
{
    return makedev(high, low);
}
