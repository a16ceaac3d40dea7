/*
 * --split x12, edifact and hl7: a record for each transaction set or message. In X12 and EDIFACT
 * each record gets a copy of its envelopes, with trailers that count only that record, so each is a
 * valid document. A fault inside a set makes that set a bad record. A fault outside any set makes
 * the whole input malformed.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/limit.h"
#include "format/split.h"
#include "value/edi.h"

struct edi_split {
    struct splitting *splitting;
    enum edi_syntax syntax;
    const struct edi_envelope *envelopes;
    struct edi_reader reader;
    int64_t line;
    int64_t segments;   /* how many have been read, to locate a fault in a file that is one line */
    struct buffer text; /* the headers that are open, and the set at hand */
    struct buffer end;  /* how the latest header's segment ended */
    struct open_envelope {
        bool is_open;
        size_t start; /* in `text` */
        int64_t count;
        struct buffer control;
    } open[EDI_ENVELOPES];
    int64_t set_line;
    struct error fault; /* the first fault in the current set, if its status is not 0 */
};

static bool damage(const struct edi_split *split, struct error *error)
{
    return error_context(error, "segment %" PRId64, split->segments) ||
           record_blame(split->line, error);
}

static struct span without_zeros(struct span number)
{
    while (number.size > 0 && number.data[number.size - 1] == ' ')
        number.size--;
    while (number.size > 1 && (*number.data == '0' || *number.data == ' '))
        number = span_after(number, 1);
    return number;
}

static bool check_trailer(const struct edi_split *split, int level, struct error *error)
{
    const struct edi_envelope *envelope = &split->envelopes[level];
    const struct open_envelope *open = &split->open[level];
    struct span said = edi_field(&split->reader.marks, split->reader.segment, 1);
    struct span control = edi_field(&split->reader.marks, split->reader.segment, 2);
    int64_t count;

    if ((said.size > 0 || split->syntax != EDI_HL7) &&
        !(span_to_count(without_zeros(said), &count) && count == open->count))
        return error_set(error, STATUS_MALFORMED, "%s counts '%.*s' %s, where there are %" PRId64,
                         envelope->trailer, SPAN_ARGS(said),
                         level == EDI_SET ? "segments" : "parts", open->count);
    return !envelope->control ||
           span_equal(without_zeros(control), without_zeros(buffer_span(&open->control))) ||
           error_set(error, STATUS_MALFORMED,
                     "%s has the control number '%.*s', but its %s has '%.*s'", envelope->trailer,
                     SPAN_ARGS(control), envelope->header, SPAN_ARGS(open->control));
}

static bool copy_segment(struct edi_split *split, struct error *error)
{
    buffer_add(&split->text, split->reader.segment);
    buffer_add(&split->text, split->reader.end.size || split->syntax == EDI_HL7
                                 ? split->reader.end
                                 : buffer_span(&split->end));
    return limit_check(LIMIT_PARSED, (int64_t)split->text.size, error) ||
           record_blame(split->set_line, error);
}

/* `sets` is 1, or 0 for X12's TA1, which stands in no group. */
static bool publish(struct edi_split *split, size_t start, int64_t sets, struct error *error)
{
    bool is_bare = split->syntax == EDI_HL7;

    for (int level = EDI_GROUP; level >= 0 && !is_bare; level--) {
        if (!split->open[level].is_open)
            continue;
        edi_add_trailer(&split->reader.marks, &split->envelopes[level], sets,
                        buffer_span(&split->open[level].control), &split->text);
        buffer_add(&split->text, buffer_span(&split->end));
    }
    struct record record = {span_after(buffer_span(&split->text), is_bare ? start : 0),
                            .line = split->set_line};
    bool is_bad = split->fault.status;
    if (is_bad)
        *error = split->fault;
    split->fault.status = STATUS_OK;
    split->open[EDI_SET].is_open = false;
    split->text.size = start;
    return (is_bad ? split->splitting->refuse : split->splitting->add)(split->splitting, &record,
                                                                       error);
}

/* Ends the set at hand, if there is one, though its trailer has not come. */
static bool cut_set(struct edi_split *split, struct error *error)
{
    const struct edi_envelope *set = &split->envelopes[EDI_SET];

    if (!split->open[EDI_SET].is_open)
        return true;
    if (set->trailer && !split->fault.status)
        error_fill(&split->fault, STATUS_MALFORMED, "%s has no %s", set->header, set->trailer);
    return publish(split, split->open[EDI_SET].start, 1, error);
}

/* Fails if an envelope at this level or deeper is open, as it is in a file that was cut short. */
static bool check_closed(struct edi_split *split, int from, struct error *error)
{
    if (from == EDI_SET)
        return true;
    for (int level = EDI_GROUP; level >= from; level--) {
        if (split->open[level].is_open)
            return error_set(error, STATUS_MALFORMED, "%s has no %s",
                             split->envelopes[level].header, split->envelopes[level].trailer) ||
                   damage(split, error);
    }
    return true;
}

static bool open_envelope(struct edi_split *split, int level, struct error *error)
{
    const struct edi_envelope *envelope = &split->envelopes[level];
    struct open_envelope *open = &split->open[level], *parent = NULL;

    if (!cut_set(split, error) || !check_closed(split, level, error))
        return false;
    for (int outer = 0; outer < level; outer++) {
        parent = split->open[outer].is_open ? &split->open[outer] : parent;
        if (!split->open[outer].is_open && !split->envelopes[outer].optional)
            return error_set(error, STATUS_MALFORMED, "%s stands outside any %s", envelope->header,
                             split->envelopes[outer].header) ||
                   damage(split, error);
    }
    /* HL7's FTS counts batches, even where messages stand in none. */
    if (parent)
        parent->count += split->syntax != EDI_HL7 || parent == open - 1 || parent->count == 0;
    open->is_open = true;
    open->start = level == EDI_INTERCHANGE ? 0 : split->text.size;
    open->count = level == EDI_SET;
    open->control.size = split->end.size = 0;
    if (envelope->control)
        buffer_add(&open->control,
                   edi_field(&split->reader.marks, split->reader.segment, envelope->control));
    buffer_add(&split->end, split->reader.end);
    split->set_line = split->line;
    return copy_segment(split, error);
}

static bool close_envelope(struct edi_split *split, int level, struct error *error)
{
    struct open_envelope *open = &split->open[level];

    if (!open->is_open)
        return error_set(error, STATUS_MALFORMED, "%s has no %s before it",
                         split->envelopes[level].trailer, split->envelopes[level].header) ||
               damage(split, error);
    if (level == EDI_SET) {
        open->count++;
        if (!split->fault.status)
            check_trailer(split, level, &split->fault);
        return copy_segment(split, error) && publish(split, open->start, 1, error);
    }
    if (!cut_set(split, error) || !check_closed(split, level + 1, error))
        return false;
    open->is_open = false;
    split->text.size = open->start;
    return check_trailer(split, level, error) || damage(split, error);
}

/* An EDIFACT tag may have components after it, which number nested repetitions. */
static bool is_tag(struct span tag, const struct edi_marks *marks)
{
    size_t size = 0;

    while (size < tag.size &&
           (isupper((unsigned char)tag.data[size]) || isdigit((unsigned char)tag.data[size])))
        size++;
    return size >= 2 && size <= 3 &&
           (size == tag.size ||
            (marks->syntax == EDI_EDIFACT && tag.data[size] == marks->separators[EDI_COMPONENT]));
}

static bool take_segment(struct edi_split *split, struct error *error)
{
    const struct edi_reader *reader = &split->reader;
    struct span tag = reader->tag;
    size_t start = split->text.size;

    if (reader->marks.syntax != (char)split->syntax)
        return error_set(error, STATUS_MALFORMED, "it is %s, not %s",
                         edi_syntax_name((enum edi_syntax)reader->marks.syntax),
                         edi_syntax_name(split->syntax)) ||
               damage(split, error);
    for (int level = 0; level < EDI_ENVELOPES && tag.size >= 2; level++) {
        const struct edi_envelope *envelope = &split->envelopes[level];
        if (*tag.data == *envelope->header && span_is(tag, envelope->header))
            return open_envelope(split, level, error);
        if (envelope->trailer && *tag.data == *envelope->trailer && span_is(tag, envelope->trailer))
            return close_envelope(split, level, error);
    }
    if (split->open[EDI_SET].is_open) {
        split->open[EDI_SET].count++;
        if (!split->fault.status && !is_tag(tag, &reader->marks))
            error_fill(&split->fault, STATUS_MALFORMED,
                       "its segment %" PRId64 " does not begin with a tag",
                       split->open[EDI_SET].count);
        return copy_segment(split, error);
    }
    split->set_line = split->line;
    if (start == 0 && span_is(tag, "UNA"))
        return copy_segment(split, error);
    if (split->syntax == EDI_X12 && span_is(tag, "TA1") && !split->open[EDI_GROUP].is_open)
        return copy_segment(split, error) && publish(split, start, 0, error);
    return error_set(error, STATUS_MALFORMED, "it stands outside any %s",
                     split->envelopes[EDI_SET].header) ||
           damage(split, error);
}

static bool read_segments(struct edi_split *split, struct stream *stream, struct error *error)
{
    for (;;) {
        struct span before = stream_rest(stream), rest = before;
        enum edi_result result = edi_next(&split->reader, &rest, stream->ended, error);
        struct span taken = {before.data, before.size - rest.size};
        int64_t own = result == EDI_SEGMENT ? span_count(split->reader.end, '\n') : 0;

        split->line += span_count(taken, '\n') - own;
        split->segments += result == EDI_SEGMENT || result == EDI_BAD;
        stream_take(stream, taken.size);
        if (result == EDI_END)
            return cut_set(split, error) && check_closed(split, 0, error) &&
                   (split->text.size == 0 ||
                    error_set(error, STATUS_MALFORMED, "UNA has no UNB after it"));
        if (result == EDI_BAD)
            return damage(split, error);
        if (result == EDI_SEGMENT && !take_segment(split, error))
            return false;
        /* Doubling how much is read keeps the search for the end of a long segment linear. */
        if (result == EDI_MORE && !((limit_check(LIMIT_PARSED, (int64_t)rest.size, error) ||
                                     record_blame(split->line, error)) &&
                                    stream_want(stream, 2 * rest.size + 1, error)))
            return false;
        split->line += own;
    }
}

extern const struct splitter x12_splitter, edifact_splitter;

static bool split_edi(struct splitting *splitting, struct stream *stream, struct error *error)
{
    enum edi_syntax syntax = splitting->splitter == &x12_splitter       ? EDI_X12
                             : splitting->splitter == &edifact_splitter ? EDI_EDIFACT
                                                                        : EDI_HL7;
    struct edi_split split = {splitting, syntax, edi_envelopes(syntax), .line = 1};
    bool ok = read_segments(&split, stream, error);

    edi_reader_release(&split.reader);
    buffer_release(&split.text);
    buffer_release(&split.end);
    for (int level = 0; level < EDI_ENVELOPES; level++)
        buffer_release(&split.open[level].control);
    return ok;
}

static void read_again(const struct splitting *splitting, struct split_options *options)
{
    options->how = splitting->splitter->name;
}

const struct splitter x12_splitter = {"x12", .split = split_edi, .read_again = read_again};
const struct splitter edifact_splitter = {"edifact", .split = split_edi, .read_again = read_again};
const struct splitter hl7_splitter = {"hl7", .split = split_edi, .read_again = read_again};
