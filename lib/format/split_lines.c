/* --split lines */
#include "format/split.h"

#include "format/lines.h"

/* A pipe cannot be read twice, so the start of the line that its damage is in is kept as well. */
static bool keep_started_line(struct reading *reading, const struct lines *lines,
                              struct error *error)
{
    struct record record = {.bytes = stream_rest(lines->stream),
                            .line = lines->number + !lines->unfinished};
    struct error cause = *error;

    if (reading->live && error->status == STATUS_MALFORMED && record.bytes.size > 0 &&
        !record_refuse(reading, &record, &cause))
        *error = cause;
    return false;
}

static bool split_lines(struct reading *reading, struct stream *stream, struct error *error)
{
    struct lines *lines = &reading->lines;
    struct record record = {0};

    (void)stream;
    while (lines_next(lines, error)) {
        if (lines->ended)
            return true;
        record.bytes = lines->part;
        record.line = lines->number;
        if (lines->unfinished ? !record_write(reading, lines->part, lines->number, error)
                              : (lines->continued || lines->part.size > 0) &&
                                    !record_add(reading, &record, error))
            return false;
    }
    return keep_started_line(reading, lines, error);
}

static void read_again(const struct reading *reading, const struct record *record,
                       struct intake_options *options)
{
    (void)reading, (void)record;
    options->split = "lines";
}

const struct splitter lines_splitter = {"lines", .streams = true, .split = split_lines,
                                        .read_again = read_again};
