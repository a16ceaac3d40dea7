/*
 * x12(), edifact() and hl7(). A segment is an array of its tag and its fields. The trailers are
 * written here, with their counts, whether or not they were given.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/limit.h"
#include "expr/encode.h"

struct edi_writer {
    struct edi_marks marks;
    const struct edi_envelope *envelopes;
    struct span end; /* of each segment; empty for the terminator alone */
    bool has_una;
    struct buffer text;
    struct written_envelope {
        bool is_open;
        int64_t count;
        struct span control;
    } open[EDI_ENVELOPES];
    struct arena *arena;
};

static struct value item_at(struct value array, int64_t index, struct arena *arena)
{
    struct value item = {0};

    for (int64_t cursor = 0; index >= 0; index--)
        if (!value_next_item(array, &cursor, &item, arena))
            return (struct value){0};
    return item;
}

static void end_segment(struct edi_writer *writer)
{
    buffer_add(&writer->text,
               writer->end.size ? writer->end : (struct span){&writer->marks.terminator, 1});
}

static void close_from(struct edi_writer *writer, int from)
{
    for (int level = EDI_SET; level >= from; level--) {
        struct written_envelope *open = &writer->open[level];
        if (open->is_open && writer->envelopes[level].trailer) {
            edi_add_trailer(&writer->marks, &writer->envelopes[level],
                            open->count + (level == EDI_SET), open->control, &writer->text);
            end_segment(writer);
        }
        open->is_open = false;
    }
}

static bool add_scalar(struct edi_writer *writer, struct value value, struct error *error)
{
    size_t start = writer->text.size;
    struct span text;

    if (!encode_text(value, writer->arena, &text, error))
        return false;
    if (!edi_add_text(&writer->marks, text, &writer->text))
        return operand_fault(value,
                             "has a delimiter or a control character, which cannot be escaped "
                             "here; replace() can remove it",
                             error);
    char *point = value.kind == VALUE_NUMBER
                      ? memchr(writer->text.data + start, '.', writer->text.size - start)
                      : NULL;
    if (point)
        *point = writer->marks.decimal;
    return true;
}

static bool add_part(struct edi_writer *writer, enum edi_level level, struct value value,
                     struct error *error);

/* Empty parts at the end are left out, with their separators. */
static bool add_parts(struct edi_writer *writer, enum edi_level level, struct value parts,
                      int64_t cursor, struct error *error)
{
    size_t kept = writer->text.size;
    struct value part;

    for (bool first = cursor == 0; value_next_item(parts, &cursor, &part, writer->arena);
         first = false) {
        if (!first && !writer->marks.separators[level])
            return operand_fault(parts, "has parts, for which this document has no separator",
                                 error);
        if (!first)
            buffer_add_byte(&writer->text, writer->marks.separators[level]);
        size_t start = writer->text.size;
        if (!add_part(writer, level + 1, part, error))
            return false;
        kept = writer->text.size > start ? writer->text.size : kept;
    }
    writer->text.size = kept;
    return true;
}

static bool add_part(struct edi_writer *writer, enum edi_level level, struct value value,
                     struct error *error)
{
    struct value repeats = encode_option(value, "repeat", writer->arena);

    if (level == EDI_REPEAT && repeats.kind != VALUE_NULL)
        return add_parts(writer, EDI_REPEAT, repeats, 0, error);
    if (value.kind == VALUE_ARRAY && level < EDI_LEVELS)
        return add_parts(writer, MAX(level, EDI_COMPONENT), value, 0, error);
    return add_scalar(writer, value, error);
}

/*
 * ISA's fields have fixed widths. The 11th may be the repetition separator, and the 16th is the
 * component separator.
 */
static bool add_isa(struct edi_writer *writer, struct value segment, struct error *error)
{
    static const int widths[] = {2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1, 1};
    struct edi_marks plain = writer->marks;

    if (operand_count(segment) != COUNT_OF(widths) + 1)
        return error_set(error, STATUS_ATTENTION, "it needs 16 fields");
    plain.separators[EDI_REPEAT] = plain.separators[EDI_COMPONENT] = '\0';
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        struct value field = item_at(segment, (int64_t)i + 1, writer->arena);
        struct span text;
        if (!encode_text(field, writer->arena, &text, error))
            return false;
        int spare = widths[i] - (int)MIN(text.size, (size_t)INT8_MAX);
        bool zeros = i == 12 || field.kind == VALUE_NUMBER;
        buffer_add_byte(&writer->text, plain.separators[EDI_FIELD]);
        for (; zeros && spare > 0 && widths[i] != 10 && widths[i] != 15; spare--)
            buffer_add_byte(&writer->text, '0');
        if (i == 12 && !span_to_count(text, &(int64_t){0}))
            return operand_fault(field, "is not a control number for ISA13, which is digits",
                                 error);
        /* These two declare delimiters, which may be control characters. */
        if ((i == 10 || i == 15) && text.size == 1 && *text.data > 0 && *text.data < ' ' &&
            !span_has(
                (struct span){(char[]){'\r', '\n', plain.terminator, plain.separators[EDI_FIELD]},
                              4},
                *text.data))
            buffer_add(&writer->text, text);
        else if (spare < 0 || !edi_add_text(&plain, text, &writer->text))
            return operand_fault(
                field,
                arena_printf(writer->arena,
                             "does not fit ISA%02zu, which is %d wide and holds no delimiter",
                             i + 1, widths[i]),
                error);
        buffer_printf(&writer->text, "%*s", spare, "");
    }
    return true;
}

/* Takes the delimiters from a header that has just been written, as a reader will. */
static bool adopt_marks(struct edi_writer *writer, size_t start, struct error *error)
{
    struct edi_reader reader = {0};
    SCOPED_BUFFER header = {0};

    buffer_add(&header, span_after(buffer_span(&writer->text), start));
    buffer_add_text(&header, "AAAAAAAAA");
    struct span rest = buffer_span(&header);
    bool ok = edi_next(&reader, &rest, true, error) == EDI_SEGMENT &&
              reader.marks.syntax == writer->marks.syntax;
    if (ok)
        writer->marks = reader.marks;
    edi_reader_release(&reader);
    return ok || error_set(error, STATUS_ATTENTION,
                           "its delimiters must be punctuation, and all different");
}

static bool add_fields(struct edi_writer *writer, struct span tag, struct value segment,
                       struct error *error)
{
    bool is_literal = edi_field_is_literal(&writer->marks, tag, 1);
    size_t start = writer->text.size;
    struct value field;
    int64_t cursor = 0;

    value_next_item(segment, &cursor, &field, writer->arena);
    buffer_add(&writer->text, tag);
    for (int i = 0; is_literal && writer->marks.syntax == EDI_HL7 && i < 2; i++) {
        if (!value_next_item(segment, &cursor, &field, writer->arena) || field.kind != VALUE_TEXT ||
            (i == 0 ? field.text.size != 1 : field.text.size < 4 || field.text.size > 5))
            return error_set(error, STATUS_ATTENTION,
                             "its first two fields are the delimiters, as in \"|\", \"^~\\\\&\"");
        buffer_add(&writer->text, field.text);
    }
    if (is_literal && writer->marks.syntax == EDI_HL7 && !adopt_marks(writer, start, error))
        return false;
    bool is_isa = is_literal && writer->marks.syntax == EDI_X12,
         is_unb = span_is(tag, "UNB") && !writer->has_una;
    /* Without UNA, it is UNB's version that says whether there is a repetition separator. */
    if (is_unb && span_is(item_at(item_at(segment, 1, writer->arena), 1, writer->arena).text, "4"))
        writer->marks.separators[EDI_REPEAT] = '*';
    if (!(is_isa ? add_isa(writer, segment, error)
                 : add_parts(writer, EDI_FIELD, segment, cursor, error)))
        return false;
    end_segment(writer);
    return !is_isa || adopt_marks(writer, start, error);
}

static bool add_una(struct edi_writer *writer, struct value segment, struct error *error)
{
    struct span marks = item_at(segment, 1, writer->arena).text;

    close_from(writer, EDI_INTERCHANGE);
    size_t start = writer->text.size;
    if (marks.size != 6)
        return error_set(error, STATUS_ATTENTION,
                         "it has one field, of six characters, as in \":+.? '\"");
    buffer_printf(&writer->text, "UNA%.*s", SPAN_ARGS(marks));
    if (writer->end.size > 0) {
        writer->text.size--;
        end_segment(writer);
    }
    writer->has_una = true;
    return adopt_marks(writer, start, error);
}

static bool open_envelope(struct edi_writer *writer, int level, struct span tag,
                          struct value segment, struct error *error)
{
    const struct edi_envelope *envelope = &writer->envelopes[level];
    struct written_envelope *parent = NULL;

    close_from(writer, level);
    for (int outer = 0; outer < level; outer++) {
        parent = writer->open[outer].is_open ? &writer->open[outer] : parent;
        if (!writer->open[outer].is_open && !writer->envelopes[outer].optional)
            return error_set(error, STATUS_ATTENTION, "it needs %s before it",
                             writer->envelopes[outer].header);
    }
    if (parent)
        parent->count += writer->marks.syntax != EDI_HL7 || parent == &writer->open[level - 1] ||
                         parent->count == 0;
    size_t start = writer->text.size;
    if (!add_fields(writer, tag, segment, error))
        return false;
    struct span written = span_after(buffer_span(&writer->text), start);
    written.size -= MAX(writer->end.size, 1);
    writer->open[level] = (struct written_envelope){true, level == EDI_SET, {0}};
    if (envelope->control)
        writer->open[level].control =
            arena_copy(writer->arena, edi_field(&writer->marks, written, envelope->control));
    return !envelope->control || writer->open[level].control.size > 0 ||
           error_set(error, STATUS_ATTENTION, "its field %" PRId64 " must be a control number",
                     envelope->control);
}

static bool add_segment(struct edi_writer *writer, struct span tag, struct value segment,
                        struct error *error)
{
    bool is_tag = tag.size >= 2 && tag.size <= 3;

    for (size_t i = 0; is_tag && i < tag.size; i++)
        is_tag = isupper((unsigned char)tag.data[i]) || isdigit((unsigned char)tag.data[i]);
    if (!is_tag)
        return error_set(error, STATUS_ATTENTION, "a tag is two or three capitals or digits");
    if (writer->marks.syntax == EDI_EDIFACT && span_is(tag, "UNA"))
        return add_una(writer, segment, error);
    for (int level = 0; level < EDI_ENVELOPES; level++) {
        if (span_is(tag, writer->envelopes[level].header))
            return open_envelope(writer, level, tag, segment, error);
        if (writer->envelopes[level].trailer && span_is(tag, writer->envelopes[level].trailer)) {
            close_from(writer, level);
            return true;
        }
    }
    writer->open[EDI_SET].count++;
    if (!writer->open[EDI_SET].is_open &&
        !(span_is(tag, "TA1") && writer->open[EDI_INTERCHANGE].is_open &&
          !writer->open[EDI_GROUP].is_open))
        return error_set(error, STATUS_ATTENTION, "it needs %s before it",
                         writer->envelopes[EDI_SET].header);
    return add_fields(writer, tag, segment, error);
}

/*
 * Arrays of segments may be nested, and null is skipped. That is how an expression writes loops and
 * optional segments.
 */
static bool add_segments(struct edi_writer *writer, struct value list, struct error *error)
{
    struct value item = item_at(list, 0, writer->arena);

    if (list.kind != VALUE_ARRAY)
        return list.kind == VALUE_NULL ||
               operand_fault(list, "is not a segment, such as [\"CTT\", 1]", error);
    if (item.kind == VALUE_TEXT)
        return (add_segment(writer, item.text, list, error) &&
                limit_check(LIMIT_PARSED, (int64_t)writer->text.size, error)) ||
               error_context(error, "%.*s", (int)MIN(item.text.size, 20), item.text.data);
    for (int64_t cursor = 0; value_next_item(list, &cursor, &item, writer->arena);)
        if (!add_segments(writer, item, error))
            return false;
    return true;
}

bool edi_encode(struct edi_marks marks, struct span end, struct value segments, struct arena *arena,
                struct value *result, struct error *error)
{
    struct edi_writer writer = {marks, edi_envelopes((enum edi_syntax)marks.syntax), end,
                                .arena = arena};
    bool ok = add_segments(&writer, segments, error);

    close_from(&writer, EDI_INTERCHANGE);
    ok = ok &&
         (writer.text.size > 0 || error_set(error, STATUS_ATTENTION, "there are no segments")) &&
         operand_of_buffer(VALUE_TEXT, &writer.text, arena, result, error);
    buffer_release(&writer.text);
    return ok;
}

static bool encode(enum edi_syntax syntax, const struct function_call *call, struct value *result,
                   struct error *error)
{
    struct value separator = encode_option(call->arguments[1], "separator", call->arena);
    struct value end = encode_option(call->arguments[1], "terminator", call->arena);
    struct edi_marks marks = edi_usual_marks(syntax);

    if (!encode_check_options(call->arguments[1],
                              syntax == EDI_X12 ? "separator terminator " : "terminator ",
                              call->arena, error))
        return false;
    if (separator.kind != VALUE_NULL && separator.text.size != 1)
        return operand_fault(separator, "is not one character", error);
    if (separator.text.size > 0)
        marks.separators[EDI_FIELD] = *separator.text.data;
    if (end.kind == VALUE_NULL)
        return edi_encode(marks, syntax == EDI_HL7 ? SPAN("\r") : SPAN(""), call->arguments[0],
                          call->arena, result, error);
    bool by_line = span_is(end.text, "\n") || span_is(end.text, "\r\n") || span_is(end.text, "\r");
    struct span after = span_after(end.text, end.text.size > 0);
    if (!by_line && (syntax == EDI_HL7 || end.text.size == 0 ||
                     !(after.size == 0 || span_is(after, "\n") || span_is(after, "\r\n"))))
        return operand_fault(end,
                             syntax == EDI_HL7
                                 ? "is not a line end"
                                 : "is not one character, with or without a line end after it",
                             error);
    marks.terminator = (char)(by_line ? '\n' : *end.text.data);
    if (syntax == EDI_EDIFACT && marks.terminator != '\'' &&
        !span_starts(call->arguments[0].text, SPAN("[[\"UNA\"")))
        return operand_fault(
            end, "is not EDIFACT's usual terminator, so the first segment must be UNA", error);
    return edi_encode(marks, end.text, call->arguments[0], call->arena, result, error);
}

bool function_x12(const struct function_call *call, struct value *result, struct error *error)
{
    return encode(EDI_X12, call, result, error);
}

bool function_edifact(const struct function_call *call, struct value *result, struct error *error)
{
    return encode(EDI_EDIFACT, call, result, error);
}

bool function_hl7(const struct function_call *call, struct value *result, struct error *error)
{
    return encode(EDI_HL7, call, result, error);
}
