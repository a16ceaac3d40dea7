/*
 * Writes an archive to stdout for process/packer.h. Its one argument is the format's extension.
 * Each member comes as an item packet, with its size, time and name, and then as data packets. A
 * call packet ends the archive. If the input stops short, the archive is left without its end, so
 * that nobody can take it for a whole one.
 */
#include "base/clock.h"
#include "base/file.h"
#include "common/serve.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK = 1 << 16 };

static struct archive *archive;
static struct error error;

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

/*
 * This program writes the output itself, since not all of libarchive's filters pass on why a write
 * failed.
 */
static la_ssize_t write_output(struct archive *from, void *context, const void *bytes, size_t size)
{
    (void)from, (void)context;
    check(file_write(STDOUT_FILENO, (struct span){bytes, size}) || error_system(&error, "writing"));
    return (la_ssize_t)size;
}

static void pack_member(struct archive_entry *entry, struct unpacker item)
{
    int64_t size = unpack_number(&item), time = unpack_number(&item);
    char *name = span_copy(item.rest);

    /*
     * libarchive would mark a name as UTF-8 even if it is not, and no reader could then extract the
     * member.
     */
    check(mbstowcs(NULL, name, 0) != (size_t)-1 ||
          error_set(&error, STATUS_IO, "a member's name is not UTF-8"));
    archive_entry_clear(entry);
    archive_entry_copy_pathname(entry, name);
    free(name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, time / SECOND, 0);
    check_archive(archive_write_header(archive, entry) == ARCHIVE_OK);
    for (struct span part; size > 0; size -= (int64_t)part.size) {
        part = serve_read(SIZE_MAX);
        check_archive(archive_write_data(archive, part.data, part.size) == (la_ssize_t)part.size);
    }
}

int main(int argc, char **argv)
{
    struct archive_entry *entry = archive_entry_new();
    struct packet packet = {.kind = PACKET_DATA};
    char name[32];

    /* In the C locale, which is cron's, names that are not ASCII would not be marked as UTF-8. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGXFSZ, SIG_IGN);
#ifdef M_TRIM_THRESHOLD
    /*
     * zlib's state is freed after each member. Without this, that memory would go back to the
     * kernel every time.
     */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
    check(argc == 2 || error_set(&error, STATUS_USAGE, "usage: pack EXTENSION\n"));
    snprintf(name, sizeof name, "archive%s", argv[1]);
    archive = archive_write_new();
    if (strcmp(argv[1], ".tar.zst") == 0)
        check_archive(archive_write_set_format_pax_restricted(archive) == ARCHIVE_OK &&
                      archive_write_add_filter_zstd(archive) == ARCHIVE_OK);
    else
        check_archive(archive_write_set_format_filter_by_ext(archive, name) == ARCHIVE_OK);
    /* Padding after a zip or a compressed stream would be stray bytes. */
    archive_write_set_bytes_per_block(archive, BLOCK);
    archive_write_set_bytes_in_last_block(archive, 1);
    check_archive(archive_write_open(archive, NULL, NULL, write_output, NULL) == ARCHIVE_OK);
    while (serve_packet(&packet) && packet.kind == PACKET_ITEM)
        pack_member(entry, (struct unpacker){.rest = packet.bytes});
    check(packet.kind == PACKET_CALL || error_set(&error, STATUS_IO, "its members were cut short"));
    check_archive(archive_write_close(archive) == ARCHIVE_OK);
    archive_write_free(archive);
    archive_entry_free(entry);
    return STATUS_OK;
}
