/*
 * --split xml:NAME. Any fault makes the whole input malformed, since a parser cannot find where to
 * go on after one.
 */
#include "expr/xml.h"
#include "format/split.h"

struct xml_split {
    struct splitting *splitting;
    struct stream *stream;
};

static struct span element_name(const char *how)
{
    return span_of(strchr(how, ':') + 1);
}

static bool check_name(const struct split_options *options, struct error *error)
{
    const char *how = options->how;
    struct span name = element_name(how);

    if (name.size == 0 || strpbrk(name.data, ":/<> "))
        return error_set(error, STATUS_USAGE,
                         "--split %s: needs an element's name, with no prefix or path, as in "
                         "xml:Order",
                         how);
    return xml_load(error) || error_context(error, "--split %s", how);
}

static bool read_bytes(void *context, struct span *bytes, struct error *error)
{
    const struct xml_split *split = context;

    return stream_next(split->stream, bytes, error);
}

static bool write_element(void *context, struct span part, int64_t line, bool last,
                          struct error *error)
{
    const struct xml_split *split = context;

    if (!last)
        return split->splitting->write(split->splitting, part, line, error);
    return split->splitting->add(split->splitting, &(struct record){part, line, .is_xml = true},
                                 error);
}

static bool split_xml(struct splitting *splitting, struct stream *stream, struct error *error)
{
    const struct xml_module *xml = xml_load(error);
    struct xml_splitting request = {element_name(splitting->options->how), read_bytes,
                                    write_element, &(struct xml_split){splitting, stream}};

    /* The parser tells the encoding from the first part that it reads. */
    return xml && stream_want(stream, STREAM_BLOCK, error) && xml->split(&request, error);
}

static void read_again(const struct splitting *splitting, struct split_options *options)
{
    options->how = strstr(splitting->options->how, "xml:");
}

const struct splitter xml_splitter = {"xml:NAME",         ".xml",
                                      .reads_mark = true, .check = check_name,
                                      .split = split_xml, .read_again = read_again};
