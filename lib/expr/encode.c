/* csv() and xml(), the functions that cut and pad their cells, and what all encoders share. */
#include "expr/encode.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/limit.h"
#include "value/encoding.h"
#include "value/json.h"
#include "value/utf8.h"

enum { MOST_COLUMNS = 16384 };

struct value encode_option(struct value options, const char *name, struct arena *arena)
{
    struct span json;
    bool found = options.kind == VALUE_OBJECT && operand_find(options, span_of(name), arena, &json);

    return found ? operand_inside(options, json, arena) : (struct value){0};
}

bool encode_check_options(struct value options, const char *names, struct arena *arena,
                          struct error *error)
{
    struct span name, json;

    if (options.kind != VALUE_OBJECT)
        return options.kind == VALUE_NULL ||
               operand_fault(options, "is not an object of options", error);
    for (size_t cursor = 0; json_next(options.text, &cursor, &name, &json);) {
        struct span rest = span_of(names), wanted = json_unquote(name, arena);
        bool known = false;
        while (rest.size > 0)
            known |= span_equal(span_cut(&rest, ' '), wanted);
        if (!known)
            return error_set(error, STATUS_ATTENTION,
                             "there is no option %.*s; the options are: %s", SPAN_ARGS(name),
                             names);
    }
    return true;
}

bool encode_text(struct value value, struct arena *arena, struct span *text, struct error *error)
{
    struct decimal decimal;

    *text = SPAN("");
    if (value.kind != VALUE_NUMBER || (!span_has(value.text, 'e') && !span_has(value.text, 'E')))
        return value.kind == VALUE_NULL || operand_to_text(value, text, error);
    if (!operand_to_decimal(value, &decimal, error))
        return false;
    *text = decimal_text(&decimal, arena);
    return true;
}

static struct span skip_characters(struct span text, int64_t count)
{
    for (; count > 0 && text.size > 0; count--)
        utf8_take(&text);
    return text;
}

bool function_substr(const struct function_call *call, struct value *result, struct error *error)
{
    struct span text = call->arguments[0].text;
    int64_t start, length = INT64_MAX;

    if (!operand_to_integer(call->arguments[1], &start, error) ||
        (call->arguments[2].kind != VALUE_NULL &&
         !operand_to_integer(call->arguments[2], &length, error)))
        return false;
    if (length < 0)
        return operand_fault(call->arguments[2], "is negative, so it is not a length", error);
    text = skip_characters(text, start < 0 ? start + (int64_t)utf8_count(text) : start);
    *result =
        value_of_text((struct span){text.data, text.size - skip_characters(text, length).size});
    return true;
}

bool function_pad(const struct function_call *call, struct value *result, struct error *error)
{
    struct span text = call->arguments[0].text,
                fill = call->arguments[2].kind == VALUE_NULL ? SPAN(" ") : call->arguments[2].text;
    struct buffer padded = {0};
    int64_t width;

    if (!operand_to_integer(call->arguments[1], &width, error) ||
        !limit_check(LIMIT_PARSED, llabs(width), error))
        return false;
    int64_t spare = llabs(width) - (int64_t)utf8_count(text);
    if (utf8_count(fill) != 1)
        return operand_fault(call->arguments[2], "is not one character", error);
    if (spare < 0)
        return operand_fault(call->arguments[0],
                             "is longer than pad()'s width; substr() can cut it", error);
    /* Zeros go between a number's sign and its digits. */
    size_t before = width > 0 ? text.size : span_is(fill, "0") && span_starts(text, SPAN("-"));
    buffer_add(&padded, (struct span){text.data, before});
    for (; spare > 0; spare--)
        buffer_add(&padded, fill);
    buffer_add(&padded, span_after(text, before));
    return operand_of_buffer(VALUE_TEXT, &padded, call->arena, result, error);
}

bool function_base64(const struct function_call *call, struct value *result, struct error *error)
{
    struct value value = call->arguments[0];
    struct buffer text = {0};
    struct span bytes;

    if (value.kind == VALUE_MESSAGE ? !body_load(&value.message->body, call->arena, &bytes, error)
                                    : !value_to_text(value, call->arena, &bytes, error))
        return false;
    base64_add(&text, bytes);
    return operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}

struct csv_writer {
    char separator;
    struct span terminator;
    bool allows_formulas;
    struct span *columns;
    size_t count;
    struct buffer text;
    struct arena *arena;
};

/* A spreadsheet runs a cell that begins with one of these, unless it is only a signed number. */
static bool could_be_formula(struct span cell)
{
    struct numeral numeral;
    size_t at = 0;

    while (at < cell.size && cell.data[at] == ' ')
        at++;
    if (at == cell.size || !span_has(SPAN("=+-@\t\r\n"), cell.data[at]))
        return false;
    bool is_signed = cell.data[at] == '-' || cell.data[at] == '+';
    for (at++; at < cell.size &&
               (isdigit((unsigned char)cell.data[at]) || span_has(SPAN(".,' "), cell.data[at]));)
        at++;
    return !is_signed || (at < cell.size && !numeral_parse(cell, &numeral));
}

static bool add_cell(struct csv_writer *writer, size_t column, bool is_alone, struct value value,
                     struct error *error)
{
    struct span cell;

    if (!encode_text(value, writer->arena, &cell, error))
        return false;
    /*
     * A cell is also quoted if it has a common separator with a formula after it. A reader that is
     * set to that separator would otherwise see the formula as a cell.
     */
    bool quoted = is_alone && cell.size == 0;
    for (size_t i = 0; i < cell.size; i++)
        quoted |=
            cell.data[i] == writer->separator || span_has(SPAN("\"\r\n"), cell.data[i]) ||
            (span_has(SPAN(",;\t"), cell.data[i]) && could_be_formula(span_after(cell, i + 1)));
    buffer_add(&writer->text, (struct span){&writer->separator, column > 0});
    buffer_add(&writer->text, (struct span){"\"", quoted});
    buffer_add(&writer->text,
               (struct span){"'", !writer->allows_formulas && could_be_formula(cell)});
    for (size_t i = 0; i < cell.size; i++)
        buffer_add(&writer->text,
                   cell.data[i] == '"' ? SPAN("\"\"") : (struct span){cell.data + i, 1});
    buffer_add(&writer->text, (struct span){"\"", quoted});
    return true;
}

static size_t find_column(const struct csv_writer *writer, struct span name, size_t likely)
{
    size_t column = 0;

    if (likely < writer->count && span_equal(writer->columns[likely], name))
        return likely;
    while (column < writer->count && !span_equal(writer->columns[column], name))
        column++;
    return column;
}

/* The columns are the names of all rows' members, in the order in which they first appear. */
static bool find_columns(struct csv_writer *writer, struct value rows, struct error *error)
{
    struct span name, json;
    struct value row;

    for (int64_t at = 0; value_next_item(rows, &at, &row, writer->arena);) {
        for (size_t cursor = 0, column = 0;
             row.kind == VALUE_OBJECT && json_next(row.text, &cursor, &name, &json); column++) {
            name = json_unquote(name, writer->arena);
            if ((column = find_column(writer, name, column)) == writer->count)
                *APPEND(writer->columns, writer->count) = name;
            if (writer->count > MOST_COLUMNS)
                return error_set(error, STATUS_ATTENTION, "there are more than %d columns",
                                 MOST_COLUMNS);
        }
    }
    return true;
}

static bool add_row(struct csv_writer *writer, struct value row, struct error *error)
{
    struct value cell;
    struct span json;
    size_t column = 0;

    if (!operand_is_container(row))
        return operand_fault(row, "is not a row, which is an object or an array", error);
    for (; row.kind == VALUE_OBJECT && column < writer->count; column++) {
        cell = operand_find(row, writer->columns[column], writer->arena, &json)
                   ? value_of_json(json, writer->arena)
                   : (struct value){0};
        if (!add_cell(writer, column, writer->count == 1, cell, error))
            return false;
    }
    for (int64_t cursor = 0;
         row.kind == VALUE_ARRAY && value_next_item(row, &cursor, &cell, writer->arena); column++)
        if (!add_cell(writer, column, column == 0 && operand_count(row) == 1, cell, error))
            return false;
    buffer_add(&writer->text, writer->terminator);
    return limit_check(LIMIT_PARSED, (int64_t)writer->text.size, error);
}

static bool write_csv(struct csv_writer *writer, struct value rows, struct value options,
                      struct error *error)
{
    struct value columns = encode_option(options, "columns", writer->arena), item;
    struct value header = encode_option(options, "header", writer->arena);
    bool has_header = true;

    for (int64_t cursor = 0; value_next_item(columns, &cursor, &item, writer->arena);)
        if (!operand_to_text(item, APPEND(writer->columns, writer->count), error))
            return false;
    if ((columns.kind == VALUE_NULL && !find_columns(writer, rows, error)) ||
        (header.kind != VALUE_NULL && !value_to_bool(header, writer->arena, &has_header, error)) ||
        !value_to_bool(encode_option(options, "formulas", writer->arena), writer->arena,
                       &writer->allows_formulas, error))
        return false;
    for (size_t i = 0; has_header && i < writer->count; i++) {
        add_cell(writer, i, writer->count == 1, value_of_text(writer->columns[i]), error);
        buffer_add(&writer->text, i + 1 == writer->count ? writer->terminator : SPAN(""));
    }
    for (int64_t cursor = 0; value_next_item(rows, &cursor, &item, writer->arena);)
        if (item.kind != VALUE_NULL && !add_row(writer, item, error))
            return false;
    return true;
}

bool function_csv(const struct function_call *call, struct value *result, struct error *error)
{
    struct value options = call->arguments[1],
                 separator = encode_option(options, "separator", call->arena);
    struct value end = encode_option(options, "terminator", call->arena);
    struct csv_writer writer = {(char)(separator.text.size ? *separator.text.data : ','),
                                end.text.size ? end.text : SPAN("\n"), .arena = call->arena};

    if (!encode_check_options(options, "columns header separator terminator formulas", call->arena,
                              error))
        return false;
    if (separator.kind != VALUE_NULL &&
        (separator.text.size != 1 || span_has(SPAN("\"\r\n"), writer.separator)))
        return operand_fault(separator, "is not one ASCII character other than a quote", error);
    if (!span_is(writer.terminator, "\n") && !span_is(writer.terminator, "\r\n"))
        return operand_fault(end, "is not a line end", error);
    bool ok = write_csv(&writer, call->arguments[0], options, error) &&
              operand_of_buffer(VALUE_TEXT, &writer.text, call->arena, result, error);
    free(writer.columns);
    buffer_release(&writer.text);
    return ok;
}

static bool add_xml_name(struct span name, struct buffer *to, struct error *error)
{
    bool ok = name.size > 0 && span_count(name, ':') <= 1 && name.data[name.size - 1] != ':';

    for (size_t i = 0; ok && i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        bool starts = i == 0 || name.data[i - 1] == ':';
        ok = byte >= 0xC3 || (byte >= 0x80 && byte < 0xC0) || isalpha(byte) || byte == '_' ||
             (!starts && (isdigit(byte) || span_has(SPAN("-.:"), (char)byte)));
    }
    buffer_add(to, name);
    return ok || operand_fault(value_of_text(name), "cannot be a name in XML", error);
}

/*
 * Line ends and tabs in an attribute, and a CR anywhere, are escaped, or a parser would change
 * them.
 */
static bool add_xml_text(struct value value, bool in_attribute, struct buffer *to,
                         struct arena *arena, struct error *error)
{
    struct span text;

    if (!encode_text(value, arena, &text, error))
        return false;
    while (text.size > 0) {
        int32_t character = utf8_take(&text);
        bool is_space = character == '\t' || character == '\n' || character == '\r';
        if ((character < ' ' && !is_space) || character == 0xFFFE || character == 0xFFFF)
            return operand_fault(value, "has a character that XML cannot hold", error);
        if (character == '<' || character == '>' || character == '&')
            buffer_add_text(to, character == '<' ? "&lt;" : character == '>' ? "&gt;" : "&amp;");
        else if (character == '\r' || (in_attribute && (is_space || character == '"')))
            buffer_printf(to, "&#%d;", character);
        else
            utf8_add(to, character);
    }
    return true;
}

static bool add_xml(struct span name, struct value value, struct buffer *to, struct arena *arena,
                    struct error *error);

/* Writes an object's attributes, or else its text and its children. */
static bool add_xml_members(struct value object, bool attributes, struct buffer *to,
                            struct arena *arena, struct error *error)
{
    struct span name, json;

    for (size_t cursor = 0; json_next(object.text, &cursor, &name, &json);) {
        struct value value = value_of_json(json, arena);
        name = json_unquote(name, arena);
        if (value.kind == VALUE_NULL || span_starts(name, SPAN("@")) != attributes)
            continue;
        if (!attributes && !(span_is(name, "#text") ? add_xml_text(value, false, to, arena, error)
                                                    : add_xml(name, value, to, arena, error)))
            return false;
        if (!attributes)
            continue;
        buffer_add_byte(to, ' ');
        if (!add_xml_name(span_after(name, 1), to, error))
            return false;
        buffer_add_text(to, "=\"");
        if (!add_xml_text(value, true, to, arena, error))
            return false;
        buffer_add_byte(to, '"');
    }
    return true;
}

static bool add_xml(struct span name, struct value value, struct buffer *to, struct arena *arena,
                    struct error *error)
{
    bool is_object = value.kind == VALUE_OBJECT;
    struct value item;

    for (int64_t cursor = 0;
         value.kind == VALUE_ARRAY && value_next_item(value, &cursor, &item, arena);)
        if (!add_xml(name, item, to, arena, error))
            return false;
    if (value.kind == VALUE_ARRAY || value.kind == VALUE_NULL)
        return true;
    buffer_add_byte(to, '<');
    if (!add_xml_name(name, to, error) ||
        (is_object && !add_xml_members(value, true, to, arena, error)))
        return false;
    buffer_add_byte(to, '>');
    if (!(is_object ? add_xml_members(value, false, to, arena, error)
                    : add_xml_text(value, false, to, arena, error)))
        return false;
    buffer_printf(to, "</%.*s>", SPAN_ARGS(name));
    return limit_check(LIMIT_PARSED, (int64_t)to->size, error);
}

bool function_xml(const struct function_call *call, struct value *result, struct error *error)
{
    struct value object = call->arguments[0];
    SCOPED_BUFFER text = {0};
    size_t count = 0;
    const struct operand_member *root =
        object.kind == VALUE_OBJECT ? operand_members(object, call->arena, &count) : NULL;
    struct value content = count == 1 ? value_of_json(root->json, call->arena) : (struct value){0};

    if (content.kind == VALUE_NULL || content.kind == VALUE_ARRAY)
        return operand_fault(
            object, "is not an object with one member, the root element, as in {Order: {ID: 1}}",
            error);
    return add_xml(root->name, content, &text, call->arena, error) &&
           operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}
