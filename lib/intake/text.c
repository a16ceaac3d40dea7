/* The stages of --encoding and --split, which take a file or a member for text. */
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "format/decode.h"
#include "format/filetype.h"
#include "intake/reading.h"

/*
 * Fails, with suitable advice, if the input is a workbook or an archive. Those are not text in any
 * encoding, so the usual advice to give --encoding would mislead.
 */
static bool check_not_packed(struct stream *stream, struct error *error)
{
    enum packing packing = magic_packing(stream_rest(stream));

    if (packing == PACKING_ZIP && !stream_want(stream, STREAM_BLOCK, error))
        return false;
    struct span start = stream_rest(stream);
    if (packing == PACKING_ZIP && (memmem(start.data, start.size, "xl/work", strlen("xl/work"))))
        return error_set(error, STATUS_MALFORMED,
                         "it is an Excel workbook; this reads its first sheet, which comes as "
                         "UTF-8: --through 'xlsx2csv /dev/stdin' --split csv");
    if (span_starts(start, SPAN("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1")) ||
        (packing == PACKING_ZIP &&
         memmem(start.data, start.size, "opendocument.", strlen("opendocument."))))
        return error_set(error, STATUS_MALFORMED,
                         "it is an office document, such as an .xls or .ods workbook; save it as "
                         "CSV, or convert it with --through");
    return packing == PACKING_NONE || error_set(error, STATUS_MALFORMED,
                                                "it is an archive, and not text; --unpack reads an "
                                                "archive, but not one inside another archive");
}

static bool read_in(struct reading *reading, struct stream *stream, const char *encoding,
                    struct error *error)
{
    struct decoder decoder;

    if (!encoding)
        return split(&reading->splitting, stream, error);
    bool ok = decoder_open(&decoder, stream, encoding, error) &&
              decoder_mend_declaration(&decoder, error) &&
              split(&reading->splitting, &decoder.stream, error);
    decoder_close(&decoder);
    return ok;
}

/* Whether all of a file is valid in an encoding. It leaves the file at its start. */
static bool is_valid_in(int fd, const char *encoding, bool *valid, struct error *error)
{
    struct file_stream file = stream_of_file(fd);
    struct decoder decoder;
    struct span part;

    *valid = decoder_open(&decoder, &file.stream, encoding, error);
    while (*valid && !decoder.stream.ended)
        *valid = stream_next(&decoder.stream, &part, error);
    decoder_close(&decoder);
    stream_release(&file.stream);
    return (*valid || error->status == STATUS_MALFORMED || error->status == STATUS_USAGE) &&
           stages_rewind(fd, error);
}

/*
 * Reads in the first of the `stated` encodings that the bytes are valid in, or else in that of
 * --encoding. `mark` is the size of a byte order mark to skip.
 */
static bool read_as_stated(struct reading *reading, int fd, const char *const *stated, size_t mark,
                           struct error *error)
{
    struct file_stream file = stream_of_file(fd);
    const char *encoding = reading->recipe->options.encoding;
    bool valid = false;

    for (; *stated && !valid; stated++) {
        if (!is_valid_in(fd, *stated, &valid, error))
            return false;
        encoding = valid ? *stated : encoding;
    }
    bool ok = (lseek(fd, (off_t)mark, SEEK_SET) >= 0 || error_system(error, "seeking")) &&
              read_in(reading, &file.stream, encoding, error);
    stream_release(&file.stream);
    return ok;
}

bool text_read(struct reading *reading, struct stream *stream, int fd, struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    const struct splitter *splitter = reading->splitting.splitter;
    const char *given = recipe->options.encoding, *stated[3] = {0};
    SCOPED_ARENA arena = {0};
    size_t mark = 0;

    if (!given && (!splitter || (recipe->insists && recipe->format == FORMAT_BINARY)))
        return split(&reading->splitting, stream, error);
    if (!stream_want(stream, MAGIC_SIZE, error) || !check_not_packed(stream, error))
        return false;
    const char *declared = decoder_declared(stream_rest(stream), &arena);
    if (declared && (given || (splitter->reads_mark && strcasecmp(declared, "UTF-8") != 0))) {
        /*
         * XML that is valid UTF-8 is read as UTF-8 whatever it declares, just as when it is not
         * split.
         */
        stated[0] = "UTF-8";
        /*
         * Windows programs write ISO-8859-1 when they mean windows-1252, which has the euro sign.
         */
        if (given)
            stated[1] = strcasecmp(declared, "ISO-8859-1") == 0 ? "windows-1252" : declared;
    } else if (given) {
        stated[0] = decoder_marked(stream_rest(stream), &mark);
    }
    if (!stated[0])
        return read_in(reading, stream, given, error);
    int gauge = reading->gauge, own = stages_own_file(reading, stream, fd, error);
    bool ok = own >= 0 && read_as_stated(reading, own, stated, mark, error);
    reading->gauge = gauge;
    file_close(&own);
    return ok;
}
