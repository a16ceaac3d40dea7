/*
 * --split json. In JSON Lines a broken line is one bad record. In any other JSON there is no
 * telling where the next record starts, so a fault makes the whole input malformed.
 */
#include "format/split.h"
#include "value/format.h"
#include "value/scan.h"

enum { SAMPLED_LINES = 10 };

struct json_split {
    struct splitting *splitting;
    struct stream *stream;
    int64_t line;
    bool by_line; /* it is JSON Lines */
    struct scan scan;
};

static struct span take(struct json_split *split, size_t size)
{
    struct span bytes = {stream_rest(split->stream).data, size};

    split->line += span_count(bytes, '\n');
    stream_take(split->stream, size);
    return bytes;
}

static size_t count_space(struct span bytes)
{
    size_t size = 0;

    while (size < bytes.size && scan_is_space(bytes.data[size]))
        size++;
    return size;
}

/* Goes to the next token, and leaves at least a window's worth to look at, or all there is. */
static bool skip_space(struct json_split *split, struct error *error)
{
    struct stream *stream = split->stream;

    for (;;) {
        take(split, count_space(stream_rest(stream)));
        if (stream->ended || stream_rest(stream).size >= STREAM_WINDOW)
            return true;
        if (!stream_want(stream, 2 * STREAM_WINDOW, error))
            return false;
    }
}

static bool comes_next(const struct json_split *split, char byte)
{
    return span_starts(stream_rest(split->stream), (struct span){&byte, 1});
}

/* Scans `bytes`, which must reach the end of what the stream has read so far. */
static enum scan_result scan_on(struct json_split *split, struct span bytes, size_t *used)
{
    enum scan_result result = scan_feed(&split->scan, bytes, used);

    return result == SCAN_MORE && split->stream->ended ? scan_finish(&split->scan) : result;
}

/* Whether the scan broke, at the start of `culprit`, because this is no UTF-8 text at all. */
static bool is_other_encoding(const struct scan *scan, struct span culprit)
{
    return (scan->problem && strstr(scan->problem, "UTF-8")) ||
           (culprit.size > 0 && utf8_take(&culprit) <= 0);
}

static void explain_scan(const struct scan *scan, struct error *error)
{
    scan_error(scan, error);
    if (error->status == STATUS_MALFORMED)
        error_add_context(error, "not JSON");
}

static bool fail_here(const struct json_split *split, const char *cause, struct error *error)
{
    error_fill(error, STATUS_MALFORMED, "%s", cause);
    return record_blame(split->line, error);
}

static bool add_value(struct json_split *split, size_t size, int64_t line, struct error *error)
{
    struct record record = {
        .bytes = take(split, size), .line = line, .is_line = split->by_line, .is_json = true};

    return split->splitting->add(split->splitting, &record, error);
}

static bool read_value(struct json_split *split, struct error *error)
{
    int64_t line = split->line;
    enum scan_result result;
    size_t used;

    scan_init(&split->scan);
    while ((result = scan_on(split, stream_rest(split->stream), &used)) == SCAN_MORE) {
        if (split->stream->ended)
            return fail_here(split, "it is cut short: the array is not closed", error);
        if (!split->splitting->write(split->splitting, take(split, used), line, error) ||
            !stream_fill(split->stream, error))
            return false;
    }
    if (result == SCAN_DONE)
        return add_value(split, used, line, error);
    take(split, used);
    if (is_other_encoding(&split->scan, stream_rest(split->stream)))
        record_is_not_text(error);
    else
        explain_scan(&split->scan, error);
    return record_blame(split->line, error);
}

static bool read_elements(struct json_split *split, struct error *error)
{
    take(split, 1);
    if (!skip_space(split, error))
        return false;
    for (bool more = !comes_next(split, ']'); more;) {
        if (!read_value(split, error) || !skip_space(split, error))
            return false;
        more = comes_next(split, ',');
        take(split, more);
        if (!skip_space(split, error))
            return false;
    }
    if (stream_rest(split->stream).size == 0)
        return fail_here(split, "it is cut short: the array is not closed", error);
    if (!comes_next(split, ']'))
        return fail_here(split, "not JSON: expected ',' or ']'", error);
    take(split, 1);
    return skip_space(split, error) &&
           (stream_rest(split->stream).size == 0 ||
            fail_here(split, "there are stray bytes after the array", error));
}

static bool ends_line(struct span rest)
{
    size_t space = count_space(rest);

    return space == rest.size || span_has((struct span){rest.data, space}, '\n');
}

/* Reads the values of a line, and of the lines that they run on into. */
static bool read_values(struct json_split *split, struct error *error)
{
    int64_t line;

    do {
        if (!read_value(split, error))
            return false;
        line = split->line;
        if (!skip_space(split, error))
            return false;
    } while (split->line == line && stream_rest(split->stream).size > 0);
    return true;
}

/*
 * Like read_values, but it scans the line before it takes any of it, so that a broken line is
 * refused as a whole.
 */
static bool read_line(struct json_split *split, struct error *error)
{
    struct span window = stream_rest(split->stream), rest = window;
    enum scan_result result;
    size_t used, values = 0;

    scan_init(&split->scan);
    do {
        result = scan_on(split, rest, &used);
        rest = span_after(rest, used);
        values++;
    } while (result == SCAN_DONE && !ends_line(rest));
    if (result == SCAN_DONE && values == 1)
        return add_value(split, used, split->line, error);

    struct span after = window, line = span_cut(&after, '\n');
    bool cut = line.size == window.size && (rest.size == 0 || !split->stream->ended);
    if (result != SCAN_BROKEN || cut || is_other_encoding(&split->scan, rest))
        return read_values(split, error);
    if (window.size - rest.size > line.size)
        error_fill(error, STATUS_MALFORMED, "not JSON: the line ends inside a value");
    else
        explain_scan(&split->scan, error);
    struct record record = {.bytes = take(split, line.size), .line = split->line, .is_line = true};
    record.bytes.size -= line.data[line.size - 1] == '\r';
    return split->splitting->refuse(split->splitting, &record, error);
}

/* A file is taken as JSON Lines if at least half of its first lines are values with no indent. */
static bool is_by_line(struct span window)
{
    int lines = 0, values = 0;
    struct error ignored;

    while (window.size > 0 && lines < SAMPLED_LINES) {
        struct span line = span_cut(&window, '\n');
        size_t indent = count_space(line);
        lines += indent < line.size;
        values += indent == 0 && format_check(line, FORMAT_JSON, &ignored);
    }
    return 2 * values >= lines;
}

/* An array that another container follows is one record among others. */
static bool is_lone_array(struct json_split *split)
{
    struct span window = stream_rest(split->stream);
    size_t used;

    scan_init(&split->scan);
    if (!comes_next(split, '[') || scan_feed(&split->scan, window, &used) != SCAN_DONE)
        return comes_next(split, '[');
    window = span_after(window, used);
    window = span_after(window, count_space(window));
    return !span_starts(window, SPAN("[")) && !span_starts(window, SPAN("{"));
}

static bool split_json(struct splitting *splitting, struct stream *stream, struct error *error)
{
    struct json_split split = {.splitting = splitting, .stream = stream, .line = 1};

    if (!skip_space(&split, error))
        return false;
    if (is_lone_array(&split))
        return read_elements(&split, error);
    split.by_line = is_by_line(stream_rest(stream));
    while (stream_rest(stream).size > 0)
        if (!(split.by_line ? read_line : read_values)(&split, error) || !skip_space(&split, error))
            return false;
    return true;
}

/* A refused record is not split again, or an element that is an array would come apart. */
const struct splitter json_splitter = {"json", ".json .jsonl .ndjson", .record_format = "json",
                                       .split = split_json};
