#include "format/split.h"

#include <inttypes.h>

#include "base/file.h"
#include "format/filetype.h"

bool record_blame(int64_t line, struct error *error)
{
    return line > 0 && error_context(error, "line %" PRId64, line);
}

bool record_is_not_text(struct error *error)
{
    return error_set(error, STATUS_MALFORMED,
                     "not UTF-8 text; --encoding NAME says what it was saved in, such as "
                     "windows-1252, windows-1250, GB18030 or UTF-16");
}

/*
 * A pipe cannot be read twice. So when it turns out to be malformed, the part of the line that has
 * been read is kept as a refused record.
 */
static bool keep_started_line(struct splitting *splitting, const struct lines *lines,
                              struct error *error)
{
    struct record record = {.bytes = stream_rest(lines->stream),
                            .line = lines->number + !lines->unfinished};
    struct error cause = *error;

    if (splitting->live && error->status == STATUS_MALFORMED && record.bytes.size > 0 &&
        !splitting->refuse(splitting, &record, &cause))
        *error = cause;
    return false;
}

static bool split_lines(struct splitting *splitting, struct stream *stream, struct error *error)
{
    struct lines *lines = &splitting->lines;
    struct record record = {.is_line = !lines->ends_in_nul};

    (void)stream;
    while (lines_next(lines, error)) {
        if (lines->ended)
            return true;
        record.bytes = lines->part;
        record.line = lines->number;
        if (lines->unfinished ? !splitting->write(splitting, lines->part, lines->number, error)
                              : (lines->continued || lines->part.size > 0) &&
                                    !splitting->add(splitting, &record, error))
            return false;
    }
    return keep_started_line(splitting, lines, error);
}

static void read_again(const struct splitting *splitting, struct split_options *options)
{
    (void)splitting;
    options->how = "lines";
}

static const struct splitter lines_splitter = {"lines", .streams = true, .split = split_lines,
                                               .read_again = read_again};

/* These records are usually file names, which may hold any byte but NUL, even at their start. */
static bool split_at_nul(struct splitting *splitting, struct stream *stream, struct error *error)
{
    splitting->lines.ends_in_nul = true;
    return split_lines(splitting, stream, error);
}

static const struct splitter nul_splitter = {"nul", .streams = true, .reads_mark = true,
                                             .split = split_at_nul};

extern const struct option_row csv_option_rows[];
extern const struct splitter json_splitter, csv_splitter, table_splitter, xml_splitter,
    x12_splitter, edifact_splitter, hl7_splitter, fixed_splitter;

static bool check_auto_xml(const struct split_options *options, struct error *error)
{
    return xml_splitter.check(options, error) && csv_splitter.check(options, error);
}

static bool check_auto(const struct split_options *options, struct error *error)
{
    return csv_splitter.check(options, error);
}

/* A splitter with no `split` function picks one of the others for each file. */
static const struct splitter *const splitters[] = {
    &lines_splitter,
    &nul_splitter,
    &json_splitter,
    &csv_splitter,
    &table_splitter,
    &xml_splitter,
    &x12_splitter,
    &edifact_splitter,
    &hl7_splitter,
    &fixed_splitter,
    &(const struct splitter){"auto", .options = csv_option_rows, .check = check_auto},
    &(const struct splitter){"auto,xml:NAME", .options = csv_option_rows, .check = check_auto_xml},
};

void split_add_options(struct split_options *options, struct option_group *groups)
{
    for (size_t i = 0; i < COUNT_OF(splitters); i++) {
        struct option_group *group = groups;
        while (group->rows && group->rows != splitters[i]->options)
            group++;
        if (splitters[i]->options)
            *group = (struct option_group){splitters[i]->options, options};
    }
}

/* Fails with `text`, and the names of the splitters that have these options, or of all. */
static bool list_ways(const char *text, const struct option_row *options, struct error *error)
{
    SCOPED_BUFFER names = {0};

    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        if (!options || splitters[i]->options == options)
            buffer_printf(&names, "%s%s", names.size > 0 ? ", " : "", splitters[i]->name);
    error_fill(error, STATUS_USAGE, "%s %s", text, buffer_text(&names));
    return false;
}

bool split_compile(struct split_options *options, const struct splitter **splitter,
                   struct arena *arena, struct error *error)
{
    const char *how = options->how;

    *splitter = NULL;
    for (size_t i = 0; how && !*splitter && i < COUNT_OF(splitters); i++)
        if (strncmp(how, splitters[i]->name, strcspn(splitters[i]->name, ":") + 1) == 0)
            *splitter = splitters[i];
    if (how && !*splitter)
        return list_ways("the ways are", NULL, error) || error_context(error, "--split %s", how);
    for (size_t i = 0; i < COUNT_OF(splitters); i++) {
        const struct option_row *rows = splitters[i]->options;
        const struct option_row *given =
            rows ? options_given((struct option_group){rows, options}) : NULL;
        if (given && !(*splitter && (*splitter)->options == rows))
            return list_ways("needs one of --split", rows, error) ||
                   error_context(error, "--%s", given->name);
    }
    if (*splitter && (*splitter)->names_file) {
        int size = (int)strcspn(how, ":") + 1;
        options->how =
            arena_printf(arena, "%.*s%s", size, how, file_absolute(NULL, how + size, arena));
    }
    return !*splitter || !(*splitter)->check || (*splitter)->check(options, error);
}

const struct splitter *split_choose(const struct splitter *given, const char *file_name)
{

    if (!given || given->split)
        return given;
    /* A splitter that takes an argument can be picked only if the user gave that argument. */
    for (size_t i = 0; i < COUNT_OF(splitters); i++)
        if (names_have_extension(file_name, splitters[i]->extensions) &&
            (!strchr(splitters[i]->name, ':') || strstr(given->name, splitters[i]->name)))
            return splitters[i];
    return NULL;
}

static bool read_whole(struct splitting *splitting, struct stream *stream, struct error *error)
{
    for (;;) {
        if (!stream_want(stream, STREAM_BLOCK, error))
            return false;
        struct span part = stream_rest(stream);
        stream_take(stream, part.size);
        if (stream->ended)
            return splitting->add(splitting, &(struct record){.bytes = part}, error);
        if (!splitting->write(splitting, part, 0, error))
            return false;
    }
}

bool split(struct splitting *splitting, struct stream *stream, struct error *error)
{

    if (!splitting->splitter)
        return read_whole(splitting, stream, error);
    if (!splitting->lines.stream && !splitting->splitter->reads_mark &&
        !stream_skip_mark(stream, error))
        return false;
    splitting->lines.stream = stream;
    return splitting->splitter->split(splitting, stream, error);
}
