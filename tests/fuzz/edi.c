/* An EDI file. Every splitter gets through it, and so does whatever reads the sets that it finds.
 */
#include "fuzz.h"

#include "expr/expression.h"
#include "format/split.h"
#include "value/utf8.h"

static bool read_set(struct splitting *splitting, const struct record *record, struct error *error)
{
    static const char *const sources[] = {
        "[.ISA.6, .BEG.3.1, .PO1[].2, .UNH.2.1, .UNA.1, .MSH.2, .PID.3[1].4.2, .OBX.5]",
        "[segments($l) for l in loops(., 'PO1', ['PID'])]",
        "x12(segments(.))",
        "edifact(segments(.))",
        "hl7(segments(.))",
        "ack(., 1)"};
    struct message message = {.format = FORMAT_TEXT, .body = body_of(record->bytes)};
    SCOPED_ARENA arena = {0};
    struct value value;

    (void)splitting;
    for (size_t i = 0; i < COUNT_OF(sources) && utf8_valid(record->bytes); i++)
        expression_evaluate(expression_compile(span_of(sources[i]), &arena, error),
                            &(struct evaluation){&arena, .subject = &message}, &value, error);
    return true;
}

static void fuzz(struct span input)
{
    static const char *const ways[] = {"x12", "edifact", "hl7"};
    struct body body = body_of(input);
    SCOPED_ARENA arena = {0};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct split_options options = {0};
        struct option_group groups[8] = {0};
        struct splitting splitting = {&options, .add = read_set, .refuse = read_set};
        struct body_stream stream = stream_of_body(&body);

        split_add_options(&options, groups);
        for (const struct option_group *group = groups; group->rows; group++)
            options_clear(*group);
        options.how = ways[i];
        bool compiled = split_compile(&options, &splitting.splitter, &arena, &error);
        assert(compiled);
        split(&splitting, &stream.stream, &error);
        stream_release(&stream.stream);
    }
}
