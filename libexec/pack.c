/*
 * Writes an archive to stdout, from the members on stdin, as process/packer.h describes. Its one
 * argument is the format's extension. An input that stops short leaves the archive without its end,
 * so that nobody can take it for a whole one.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "process/packer.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct archive *archive;
static struct error error;
static char block[1 << 16];

static void check(bool ok)
{
    if (ok)
        return;
    fputs(error.text, stderr);
    _exit((int)error.status);
}

static void check_archive(bool ok)
{
    const char *cause = archive_error_string(archive);

    check(ok || error_set(&error, STATUS_IO, "%s", cause ? cause : "libarchive failed"));
}

static void take(void *to, size_t size)
{
    check(fread(to, 1, size, stdin) == size ||
          error_set(&error, STATUS_IO, "its members were cut short"));
}

/* Written here, since libarchive's filters do not all pass on why a write failed. */
static la_ssize_t write_output(struct archive *from, void *context, const void *bytes, size_t size)
{
    (void)from, (void)context;
    check(file_write(STDOUT_FILENO, (struct span){bytes, size}) || error_system(&error, "writing"));
    return (la_ssize_t)size;
}

static void pack_member(struct archive_entry *entry, const struct packer_header *header)
{
    size_t name_size = MIN((size_t)header->name_size, sizeof block - 1);

    take(block, name_size);
    block[name_size] = '\0';
    /* libarchive would mark such a name as UTF-8 all the same, and no reader could get it out. */
    check(mbstowcs(NULL, block, 0) != (size_t)-1 ||
          error_set(&error, STATUS_IO, "a member's name is not UTF-8"));
    archive_entry_clear(entry);
    archive_entry_copy_pathname(entry, block);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, header->size);
    archive_entry_set_mtime(entry, header->time / SECOND, 0);
    check_archive(archive_write_header(archive, entry) == ARCHIVE_OK);
    for (int64_t left = header->size; left > 0;) {
        size_t size = (size_t)MIN(left, (int64_t)sizeof block);
        take(block, size);
        check_archive(archive_write_data(archive, block, size) == (la_ssize_t)size);
        left -= (int64_t)size;
    }
}

int main(int argc, char **argv)
{
    static char input[sizeof block];
    struct archive_entry *entry = archive_entry_new();
    struct packer_header header;
    char name[32];

    /* In the C locale, which is cron's, names that are not ASCII would not be marked as UTF-8. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGXFSZ, SIG_IGN);
    /* zlib's state is freed after each member, and would go back to the kernel every time. */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    setvbuf(stdin, input, _IOFBF, sizeof input);
    check(argc == 2 || error_set(&error, STATUS_USAGE, "usage: pack EXTENSION\n"));
    snprintf(name, sizeof name, "archive%s", argv[1]);
    archive = archive_write_new();
    if (strcmp(argv[1], ".tar.zst") == 0)
        check_archive(archive_write_set_format_pax_restricted(archive) == ARCHIVE_OK &&
                      archive_write_add_filter_zstd(archive) == ARCHIVE_OK);
    else
        check_archive(archive_write_set_format_filter_by_ext(archive, name) == ARCHIVE_OK);
    /* Padding after a zip or a compressed stream would be stray bytes. */
    archive_write_set_bytes_per_block(archive, sizeof block);
    archive_write_set_bytes_in_last_block(archive, 1);
    check_archive(archive_write_open(archive, NULL, NULL, write_output, NULL) == ARCHIVE_OK);
    for (take(&header, sizeof header); header.name_size > 0; take(&header, sizeof header))
        pack_member(entry, &header);
    check_archive(archive_write_close(archive) == ARCHIVE_OK);
    archive_write_free(archive);
    archive_entry_free(entry);
    return STATUS_OK;
}
