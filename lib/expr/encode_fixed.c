/* fixed(): writes records by a layout, and adds their headers, trailers and padding. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/limit.h"
#include "expr/encode.h"
#include "value/layout.h"
#include "value/utf8.h"

struct fixed_writer {
    const struct layout *layout;
    struct layout_tally tally;
    size_t depth;                             /* how many groups are open */
    struct value headers[LAYOUT_MOST_GROUPS]; /* what each was written from */
    struct buffer text;
    struct arena *arena;
};

bool encode_check_layout(const char *path, struct error *error)
{
    return layout_load(path, error);
}

static bool add_number(struct fixed_writer *writer, const struct layout_field *field,
                       int64_t number)
{
    size_t start = writer->text.size;

    buffer_printf(&writer->text, "%0*" PRId64, (int)field->width, number);
    return writer->text.size - start == field->width;
}

static bool add_value(struct fixed_writer *writer, const struct layout_field *field,
                      struct value value, struct error *error)
{
    struct numeral numeral;
    struct span text;
    int64_t number;

    if (value.kind == VALUE_NULL && field->type == LAYOUT_NUMBER && field->name)
        return error_set(
            error, STATUS_ATTENTION,
            "it is missing; if this field is optional, give it a default in the layout");
    if (value.kind != VALUE_NULL && field->type == LAYOUT_NUMBER) {
        if (!operand_to_numeral(value, &numeral, error))
            return false;
        numeral.exponent += field->places;
        return (numeral_to_integer(&numeral, &number) && add_number(writer, field, number)) ||
               operand_fault(value,
                             arena_printf(writer->arena,
                                          "does not fit in %zu digits, of which %d are decimals",
                                          field->width, field->places),
                             error);
    }
    if (!encode_text(value, writer->arena, &text, error))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (field->type == LAYOUT_DIGITS && (byte < '0' || byte > '9'))
            return operand_fault(value, "is not digits", error);
        if (byte < ' ' || byte == 0x7F || (byte > 0x7F && !writer->layout->allows_utf8))
            return operand_fault(
                value,
                byte > 0x7F ? "is not ASCII, and the layout does not say 'characters utf-8'"
                            : "has a control character",
                error);
    }
    size_t size = utf8_count(text);
    if (size > field->width)
        return operand_fault(value,
                             arena_printf(writer->arena,
                                          "is longer than %zu characters; substr() can cut it",
                                          field->width),
                             error);
    if (field->type == LAYOUT_TEXT)
        buffer_add(&writer->text, text);
    memset(buffer_reserve(&writer->text, field->width - size),
           field->type >= LAYOUT_DIGITS && (size > 0 || !field->name) ? '0' : ' ',
           field->width - size);
    writer->text.size += field->width - size;
    if (field->type != LAYOUT_TEXT)
        buffer_add(&writer->text, text);
    return true;
}

/* A trailer takes the fields that it does not compute from its header's object. */
static bool add_record(struct fixed_writer *writer, const struct layout_record *record,
                       struct value object, struct error *error)
{
    bool is_trailer = record->role == LAYOUT_TRAILER;
    size_t start = writer->text.size;

    if (is_trailer)
        layout_tally_add(&writer->tally, record, SPAN(""), true);
    for (const struct layout_field *field = record->fields;
         field < record->fields + record->field_count; field++) {
        struct value value = field->name && !field->identifies
                                 ? encode_option(object, field->name, writer->arena)
                                 : (struct value){0};
        if (value.kind == VALUE_NULL && field->constant)
            value = value_of_text(span_of(field->constant));
        if (field->total ? !add_number(writer, field, layout_tally_get(&writer->tally, field)) &&
                               !error_set(error, STATUS_ATTENTION,
                                          "the total does not fit in %zu digits", field->width)
                         : !add_value(writer, field, value, error))
            return error_context(error, "%s.%s", record->name, field->name ? field->name : "-");
    }
    if (!is_trailer &&
        !layout_tally_add(&writer->tally, record, span_after(buffer_span(&writer->text), start),
                          !writer->layout->allows_utf8))
        return error_set(error, STATUS_ATTENTION, "a total is past 18 digits");
    buffer_add_text(&writer->text, writer->layout->line_end);
    return limit_check(LIMIT_PARSED, (int64_t)writer->text.size, error);
}

static bool close_groups(struct fixed_writer *writer, size_t from, struct error *error)
{
    for (; writer->depth > from; writer->depth--) {
        const struct layout_record *trailer = writer->layout->groups[writer->depth - 1].trailer;
        if (trailer && !add_record(writer, trailer, writer->headers[writer->depth - 1], error))
            return false;
    }
    return true;
}

static bool open_group(struct fixed_writer *writer, size_t group, struct value object,
                       struct error *error)
{
    if (!close_groups(writer, group, error))
        return false;
    writer->headers[writer->depth++] = object;
    return add_record(writer, writer->layout->groups[group].header, object, error);
}

/*
 * Opens the groups that a record belongs under. A record may carry a group's header as a member,
 * and a header that differs from the open one begins a new group.
 */
static bool open_groups(struct fixed_writer *writer, size_t count, struct value object,
                        struct error *error)
{
    for (size_t group = 0; group < count; group++) {
        const struct layout_record *header = writer->layout->groups[group].header;
        if (!header)
            continue;
        struct value own = encode_option(object, header->name, writer->arena);
        if (own.kind != VALUE_OBJECT && writer->depth <= group)
            return error_set(error, STATUS_ATTENTION,
                             "it needs a header %s, before it or as a member", header->name);
        if (own.kind == VALUE_OBJECT &&
            (writer->depth <= group || !span_equal(own.text, writer->headers[group].text)) &&
            !open_group(writer, group, own, error))
            return false;
    }
    return true;
}

static bool add_object(struct fixed_writer *writer, struct value object, struct error *error)
{
    const struct layout *layout = writer->layout;
    struct value name = encode_option(object, "record", writer->arena);
    const struct layout_record *found = NULL;
    size_t count = 0;

    for (const struct layout_record *record = layout->records;
         record < layout->records + layout->record_count; record++) {
        if (name.kind == VALUE_NULL
                ? record->role == LAYOUT_DETAIL
                : record->role != LAYOUT_TRAILER && span_is(name.text, record->name)) {
            found = record;
            count++;
        }
    }
    if (count != 1)
        return operand_fault(
            object, "needs a member `record` that names one of the layout's records or headers",
            error);
    if (found->role == LAYOUT_HEADER)
        return open_groups(writer, found->group, object, error) &&
               open_group(writer, found->group, object, error);
    return open_groups(writer, layout->group_count, object, error) &&
           add_record(writer, found, object, error);
}

/* Arrays may be nested, and null is no record. */
static bool add_all(struct fixed_writer *writer, struct value value, struct error *error)
{
    struct value item;

    if (value.kind != VALUE_ARRAY)
        return value.kind == VALUE_NULL ||
               (value.kind == VALUE_OBJECT ? add_object(writer, value, error)
                                           : operand_fault(value, "is not a record", error));
    for (int64_t cursor = 0; value_next_item(value, &cursor, &item, writer->arena);)
        if (!add_all(writer, item, error))
            return false;
    return true;
}

bool function_fixed(const struct function_call *call, struct value *result, struct error *error)
{
    const char *file = arena_text(call->arena, call->arguments[1].text);
    const struct layout *layout =
        layout_load(file_absolute(call->evaluation->directory, file, call->arena), error);
    struct fixed_writer writer = {layout, .tally.layout = layout, .arena = call->arena};

    if (!layout)
        return element_fault(error);
    writer.depth = layout->group_count > 0 && !layout->groups->header;
    bool ok = add_all(&writer, call->arguments[0], error) && close_groups(&writer, 0, error);
    for (; ok && writer.tally.lines % layout->block != 0; writer.tally.lines++) {
        memset(buffer_reserve(&writer.text, layout->width), layout->filler, layout->width);
        writer.text.size += layout->width;
        buffer_add_text(&writer.text, layout->line_end);
    }
    ok = ok && operand_of_buffer(VALUE_TEXT, &writer.text, call->arena, result, error);
    free(writer.tally.sums);
    buffer_release(&writer.text);
    return ok;
}
