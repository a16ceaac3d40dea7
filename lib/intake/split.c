#include "intake/split.h"

#include "base/memory.h"
#include "intake/names.h"

static void read_lines_again(const struct reading *reading, const struct record *record,
                             struct intake_options *options)
{
    (void)reading, (void)record;
    options->split = "lines";
}

/* It is not split again, or an element that is an array would come apart. */
static void read_json_again(const struct reading *reading, const struct record *record,
                            struct intake_options *options)
{
    (void)record;
    options->format = reading->recipe->insists ? options->format : "json";
}

static void read_csv_again(const struct reading *reading, const struct record *record,
                           struct intake_options *options)
{
    (void)record;
    options->split = "csv";
    options->separator = reading->separator;
    options->header_line = 1;
    options->decimal_comma = reading->recipe->options.decimal_comma;
}

static void read_xml_again(const struct reading *reading, const struct record *record,
                           struct intake_options *options)
{
    (void)record;
    options->split = strstr(reading->recipe->options.split, "xml:");
}

/* What is kept of a sound envelope is its message, and of a malformed one its line. */
static void read_envelope_again(const struct reading *reading, const struct record *record,
                                struct intake_options *options)
{
    options->envelopes = !record->envelope;
    if (record->envelope && !reading->recipe->insists)
        options->format = format_name(record->envelope->format);
}

static const struct splitter splitters[] = {
    {"lines", "", .streams = true, .split = split_lines, .read_again = read_lines_again},
    {"json", ".json .jsonl .ndjson", .split = split_json, .read_again = read_json_again},
    {"csv", ".csv .tsv", .split = split_csv, .read_again = read_csv_again},
    {"xml:NAME", ".xml", .reads_mark = true, .split = split_xml, .read_again = read_xml_again,
     .check = split_xml_check},
    {"auto", "", .split = NULL},
    {"auto,xml:NAME", "", .split = NULL, .check = split_xml_check},
};

const struct splitter splitter_of_envelopes = {
    "envelopes", "", .streams = true, .split = split_envelopes, .read_again = read_envelope_again};

const struct splitter *splitter_named(const char *how, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        if (strncmp(how, splitters[i].name, strcspn(splitters[i].name, ":") + 1) == 0)
            return !splitters[i].check || splitters[i].check(how, error) ? &splitters[i] : NULL;
    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", splitters[i].name);
    error_fill(error, STATUS_USAGE, "--split %s: the ways are %s", how, buffer_text(&names));
    buffer_release(&names);
    return NULL;
}

static const struct splitter *choose_splitter(const struct reading *reading)
{
    const struct splitter *given = reading->recipe->splitter;

    if (!given || given->split)
        return given;
    /* One that takes an argument can be picked only if it was given one. */
    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        if (names_have_extension(reading_file_name(reading), splitters[i].extensions) &&
            (!splitters[i].check || strstr(given->name, splitters[i].name)))
            return &splitters[i];
    return NULL;
}

static bool read_whole(struct reading *reading, struct stream *stream, struct error *error)
{
    for (;;) {
        if (!stream_want(stream, STREAM_BLOCK, error))
            return false;
        struct span part = stream_rest(stream);
        stream_take(stream, part.size);
        if (stream->ended)
            return record_add(reading, &(struct record){.bytes = part}, error);
        if (!record_write(reading, part, 0, error))
            return false;
    }
}

bool split(struct reading *reading, struct stream *stream, struct error *error)
{
    reading->splitter = choose_splitter(reading);
    if (!reading->splitter)
        return read_whole(reading, stream, error);
    return (reading->splitter->reads_mark || stream_skip_mark(stream, error)) &&
           reading->splitter->split(reading, stream, error);
}
