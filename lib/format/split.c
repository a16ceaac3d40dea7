#include "format/split.h"

#include "base/memory.h"
#include "format/names.h"

extern const struct splitter lines_splitter, json_splitter, csv_splitter, table_splitter,
    xml_splitter;

static bool check_auto_xml(const char *how, struct error *error)
{
    return xml_splitter.check(how, error);
}

/* Those with no `split` pick one of the others for each file. */
static const struct splitter *const splitters[] = {
    &lines_splitter,
    &json_splitter,
    &csv_splitter,
    &table_splitter,
    &xml_splitter,
    &(const struct splitter){"auto", .reads_csv = true},
    &(const struct splitter){"auto,xml:NAME", .reads_csv = true, .check = check_auto_xml},
};

const struct splitter *splitter_named(const char *how, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        if (strncmp(how, splitters[i]->name, strcspn(splitters[i]->name, ":") + 1) == 0)
            return !splitters[i]->check || splitters[i]->check(how, error) ? splitters[i] : NULL;
    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", splitters[i]->name);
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
        if (names_have_extension(reading_file_name(reading), splitters[i]->extensions) &&
            (!splitters[i]->check || strstr(given->name, splitters[i]->name)))
            return splitters[i];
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
    if (!reading->lines.stream && !reading->splitter->reads_mark &&
        !stream_skip_mark(stream, error))
        return false;
    reading->lines.stream = stream;
    return reading->splitter->split(reading, stream, error);
}
