/* A layout, a form feed and a file. The file is read by the layout, and each record written again.
 */
#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "expr/expression.h"
#include "format/split.h"
#include "value/json.h"

extern const struct splitter fixed_splitter;

static bool write_again(struct splitting *splitting, const struct record *record,
                        struct error *error)
{
    struct message message = {.format = FORMAT_JSON, .body = body_of(record->bytes)};
    SCOPED_ARENA arena = {0};
    const char *source =
        arena_printf(&arena, "fixed([., .], '%s')", strchr(splitting->options->how, ':') + 1);

    if (!record->is_json)
        return true;
    assert(json_validate(record->bytes, error));
    expression_evaluate(expression_compile(span_of(source), &arena, error),
                        &(struct evaluation){&arena, .subject = &message}, &(struct value){0},
                        error);
    return true;
}

static void fuzz(struct span input)
{
    int fd = memfd_create("layout", 0);
    bool written = file_write(fd, span_cut(&input, '\f'));
    struct body body = body_of(input);
    struct body_stream stream = stream_of_body(&body);
    char how[64];

    assert(written);
    snprintf(how, sizeof how, "fixed:/proc/self/fd/%d", fd);
    split(&(struct splitting){&(struct split_options){.how = how}, &fixed_splitter,
                              .add = write_again, .refuse = write_again},
          &stream.stream, &(struct error){0});
    stream_release(&stream.stream);
    close(fd);
}
