/* The functions of expressions. To add one, write it here and give it a row in the table. */
#include <sha2.h>
#include <stdlib.h>

#include "base/file.h"
#include "expr/encode.h"
#include "expr/figure.h"
#include "expr/regex.h"
#include "expr/tree.h"
#include "expr/unicode.h"
#include "value/json.h"
#include "value/scan.h"

static bool function_length(const struct function_call *call, struct value *result,
                            struct error *error)
{
    struct value value = call->arguments[0];
    size_t count = 0;

    /* Whether an element is repeated depends on the document, so one alone counts as one. */
    if (value.kind == VALUE_ELEMENT && element_has_only_attributes(value))
        return error_set(error, STATUS_ATTENTION,
                         "the element has only attributes; write length(PATH[]) to count such "
                         "elements, or length(text(PATH)) for its characters");
    if (value.kind == VALUE_ELEMENT && element_has_children(value))
        count = 1;
    else if (value.kind == VALUE_MESSAGE && value.message->format == FORMAT_BINARY)
        count = (size_t)value.message->body.size;
    else if (!value_open(&value, call->arena, error))
        return false;
    else if (value.kind == VALUE_ARRAY)
        count = (size_t)operand_count(value);
    else if (value.kind == VALUE_OBJECT)
        operand_members(value, call->arena, &count);
    else if (value.kind == VALUE_TEXT)
        count = utf8_count(value.text);
    else
        return operand_fault(value, "has no length; text() gives its spelling", error);
    *result = operand_of_integer((int64_t)count, call->arena);
    return true;
}

static bool is_separator(struct span text)
{
    return utf8_count(text) == 1 && !scan_is_digit(text.data[0]) &&
           !span_has(SPAN("+-()"), text.data[0]);
}

static bool read_amount(const struct function_call *call, struct value *result, struct error *error)
{
    struct span point = call->arguments[1].text, thousands = call->arguments[2].text;
    struct value amount = call->arguments[0];
    SCOPED_BUFFER plain = {0};
    struct numeral numeral;
    struct decimal decimal;

    if (!is_separator(point) || (thousands.size > 0 && !is_separator(thousands)) ||
        span_equal(point, thousands))
        return error_set(
            error, STATUS_ATTENTION,
            "the separators must be two different characters, as in number(TEXT, \",\", \".\")");
    if (!figure_respell_amount(amount.text, point, thousands, &plain) ||
        !numeral_parse(buffer_span(&plain), &numeral))
        return operand_fault(
            amount, "is not a number with those separators; replace() removes a currency", error);
    return decimal_of_numeral(&numeral, &decimal, error) &&
           operand_of_decimal(&decimal, call->arena, result);
}

static bool function_number(const struct function_call *call, struct value *result,
                            struct error *error)
{
    struct value value = call->arguments[0];
    struct numeral numeral;
    struct decimal decimal;

    if (value.kind == VALUE_TEXT && call->arguments[1].kind != VALUE_NULL)
        return read_amount(call, result, error);
    if (!operand_to_numeral(value, &numeral, error))
        return false;
    /* A number that is valid JSON keeps its spelling, and so may have any length. */
    if (json_validate(value.text, error)) {
        *result = value_of_json(value.text, call->arena);
        return true;
    }
    return decimal_of_numeral(&numeral, &decimal, error) &&
           operand_of_decimal(&decimal, call->arena, result);
}

static bool function_round(const struct function_call *call, struct value *result,
                           struct error *error)
{
    struct value wanted = call->arguments[1];
    struct decimal decimal;
    int64_t places = 0;

    if (wanted.kind != VALUE_NULL && !operand_to_integer(wanted, &places, error))
        return false;
    if (places < -DECIMAL_DIGITS || places > DECIMAL_DIGITS)
        return operand_fault(wanted, "is too many decimal places", error);
    return operand_to_decimal(call->arguments[0], &decimal, error) &&
           decimal_round(&decimal, (int)places, error) &&
           operand_of_decimal(&decimal, call->arena, result);
}

static bool function_sum(const struct function_call *call, struct value *result,
                         struct error *error)
{
    struct decimal total = {0}, term;
    struct value item;

    for (int64_t cursor = 0; value_next_item(call->arguments[0], &cursor, &item, call->arena);) {
        if (item.kind == VALUE_NULL && call->evaluation->filter) {
            *result = item;
            return true;
        }
        if (!operand_to_decimal(item, &term, error) || !decimal_add(&total, &term, error))
            return false;
    }
    return operand_of_decimal(&total, call->arena, result);
}

static bool function_keys(const struct function_call *call, struct value *result,
                          struct error *error)
{
    struct buffer names = {0};
    size_t count;

    if (call->arguments[0].kind != VALUE_OBJECT)
        return operand_fault(call->arguments[0], "is not an object", error);
    const struct operand_member *members = operand_members(call->arguments[0], call->arena, &count);
    buffer_add_byte(&names, '[');
    for (size_t i = 0; i < count; i++) {
        json_element(&names);
        json_add_string(&names, members[i].name);
    }
    buffer_add_byte(&names, ']');
    return operand_of_buffer(VALUE_ARRAY, &names, call->arena, result, error);
}

static bool function_precedes(const struct function_call *call, struct value *result,
                              struct error *error)
{
    (void)error;
    *result =
        operand_of_bool(operand_compare_text(call->arguments[0].text, call->arguments[1].text) < 0);
    return true;
}

static bool function_env(const struct function_call *call, struct value *result,
                         struct error *error)
{
    const char *setting = getenv(arena_text(call->arena, call->arguments[0].text));

    (void)error;
    *result =
        setting ? value_of_text(arena_copy(call->arena, span_of(setting))) : (struct value){0};
    return true;
}

static bool function_delivered(const struct function_call *call, struct value *result,
                               struct error *error)
{
    const struct evaluation *evaluation = call->evaluation;

    if (!evaluation->delivered)
        return error_set(error, STATUS_ATTENTION,
                         "delivered() works only while a scope is being compensated");
    *result = operand_of_bool(evaluation->delivered(evaluation->context, call->arguments[0].text));
    return true;
}

static bool function_sequence(const struct function_call *call, struct value *result,
                              struct error *error)
{
    enum { LONGEST_NAME = 200 };
    const struct evaluation *evaluation = call->evaluation;
    struct span name = call->arguments[0].text;
    int64_t first = 1, number;

    if (call->arguments[1].kind != VALUE_NULL &&
        !operand_to_integer(call->arguments[1], &first, error))
        return false;
    if (name.size == 0 || name.size > LONGEST_NAME || first < 1)
        return error_set(error, STATUS_ATTENTION,
                         "a sequence has a name of 1 to %d bytes, and starts at 1 or more",
                         LONGEST_NAME);
    if (!evaluation->sequence(evaluation->context, name, first, &number, error))
        return false;
    *result = operand_of_integer(number, call->arena);
    return true;
}

static bool in_case(const struct function_call *call, bool upper, struct value *result,
                    struct error *error)
{
    struct buffer text = {0};

    return unicode_add_in_case(&text, call->arguments[0].text, upper, error) &&
           operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}

static bool function_lower(const struct function_call *call, struct value *result,
                           struct error *error)
{
    return in_case(call, false, result, error);
}

static bool function_upper(const struct function_call *call, struct value *result,
                           struct error *error)
{
    return in_case(call, true, result, error);
}

static bool function_trim(const struct function_call *call, struct value *result,
                          struct error *error)
{
    (void)error;
    *result = value_of_text(scan_trim(call->arguments[0].text));
    return true;
}

static bool function_text(const struct function_call *call, struct value *result,
                          struct error *error)
{
    *result = value_of_text(SPAN(""));
    return value_to_text(call->arguments[0], call->arena, &result->text, error);
}

/*
 * Moves what stands before the first separator from *rest to *piece, and says whether more pieces
 * follow. An empty separator stands between any two characters.
 */
static bool cut(struct span *rest, struct span separator, struct span *piece)
{
    *piece = *rest;
    if (rest->size == 0)
        return false;
    if (separator.size == 0) {
        utf8_take(rest);
        piece->size -= rest->size;
        return rest->size > 0;
    }
    const char *found = memmem(rest->data, rest->size, separator.data, separator.size);
    if (!found)
        return false;
    piece->size = (size_t)(found - rest->data);
    *rest = span_after(*rest, piece->size + separator.size);
    return true;
}

/* Building stops once the result is too large, and operand_of_buffer then reports it. */
static bool has_room(const struct buffer *built)
{
    return (int64_t)built->size <= limit_of(LIMIT_PARSED);
}

static bool function_split(const struct function_call *call, struct value *result,
                           struct error *error)
{
    struct span rest = call->arguments[0].text, piece;
    struct buffer array = {0};

    buffer_add_byte(&array, '[');
    for (bool more = rest.size > 0; more && has_room(&array);) {
        more = cut(&rest, call->arguments[1].text, &piece);
        json_element(&array);
        json_add_string(&array, piece);
    }
    buffer_add_byte(&array, ']');
    return operand_of_buffer(VALUE_ARRAY, &array, call->arena, result, error);
}

static bool function_join(const struct function_call *call, struct value *result,
                          struct error *error)
{
    struct span separator = {0}, text;
    struct buffer joined = {0};
    struct value item;
    int64_t cursor = 0;

    while (has_room(&joined) && value_next_item(call->arguments[0], &cursor, &item, call->arena)) {
        if (!operand_to_text(item, &text, error)) {
            buffer_release(&joined);
            return false;
        }
        buffer_add(&joined, separator);
        buffer_add(&joined, text);
        separator = call->arguments[1].text;
    }
    return operand_of_buffer(VALUE_TEXT, &joined, call->arena, result, error);
}

static bool function_replace(const struct function_call *call, struct value *result,
                             struct error *error)
{
    struct span rest = call->arguments[0].text, old = call->arguments[1].text, piece;
    struct buffer text = {0};

    if (old.size == 0)
        return error_set(error, STATUS_ATTENTION, "the text to replace is empty");
    while (cut(&rest, old, &piece) && has_room(&text)) {
        buffer_add(&text, piece);
        buffer_add(&text, call->arguments[2].text);
    }
    buffer_add(&text, piece);
    return operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}

static bool function_matches(const struct function_call *call, struct value *result,
                             struct error *error)
{
    struct span text = call->arguments[0].text, pattern = call->arguments[1].text;
    /*
     * There is no evaluation when the parser tries the pattern. It is lenient then, because the
     * flows that a box has already stored must still parse.
     */
    bool lenient = !call->evaluation || call->evaluation->lenient, found;

    if (!operand_check_matchable(text, pattern, error) ||
        !regex_search(pattern, text, lenient, &found, error))
        return false;
    *result = operand_of_bool(found);
    return true;
}

/*
 * A message's exact bytes are hashed, as sha256sum would hash them. The exception is a step's text
 * output, which is neither stored nor the message at hand. That is hashed as text, without its last
 * newline, as it is read everywhere else.
 */
static bool body_to_hash(const struct function_call *call, struct body *body, struct error *error)
{
    struct value value = call->arguments[0];
    const struct message *message = value.message;
    struct span text;

    if (value.kind == VALUE_MESSAGE && (message->format != FORMAT_TEXT || message->id != 0 ||
                                        message == call->evaluation->subject)) {
        *body = message->body;
        return true;
    }
    if (!value_to_text(value, call->arena, &text, error))
        return false;
    *body = body_of(text);
    return true;
}

static bool function_sha256(const struct function_call *call, struct value *result,
                            struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    struct span part = {0};
    struct body body;
    SHA2_CTX hash;
    bool ok = body_to_hash(call, &body, error);

    SHA256Init(&hash);
    for (int64_t from = 0; ok && from < body.size; from += (int64_t)part.size)
        if ((ok = body_part(&body, from, &scratch, &part, error)))
            SHA256Update(&hash, (const uint8_t *)part.data, part.size);
    char *digits = arena_take(call->arena, SHA256_DIGEST_STRING_LENGTH);
    *result = value_of_text(span_of(SHA256End(&hash, digits)));
    return ok;
}

/* The first argument is null only where the parser is trying the query. */
static bool function_xpath(const struct function_call *call, struct value *result,
                           struct error *error)
{
    const char *query = arena_text(call->arena, call->arguments[1].text);
    const struct xml_module *xml = xml_load(error);
    struct xml_found found = {.kind = VALUE_ELEMENTS};
    struct xml_document document;

    if (!xml)
        return element_fault(error);
    if (call->arguments[0].kind == VALUE_NULL)
        return xml->xpath(NULL, query, &found, error);
    if (!element_document(call->arguments[0], call->arena, &document, error))
        return false;
    if (xml->xpath(&document, query, &found, error))
        return element_of_found(&found, call->arena, result, error);
    buffer_release(&found.bytes);
    return element_fault(error);
}

static bool read_parameters(struct value object, struct xml_parameters *parameters,
                            struct arena *arena, struct error *error)
{
    struct span name, json, text = {0};

    if (object.kind != VALUE_OBJECT)
        return operand_fault(object, "is not an object of parameters", error);
    for (size_t cursor = 0; json_next(object.text, &cursor, &name, &json);)
        parameters->count++;
    struct xml_parameter *next = parameters->items =
        arena_take(arena, parameters->count * sizeof *next);
    for (size_t cursor = 0; json_next(object.text, &cursor, &name, &json); next++) {
        struct value value = value_of_json(json, arena);
        if (operand_is_container(value) || (value.kind == VALUE_TEXT && span_has(value.text, '\0')))
            return operand_fault(value, "cannot be a stylesheet's parameter", error);
        if (value.kind != VALUE_NULL && !value_to_text(value, arena, &text, error))
            return false;
        *next = (struct xml_parameter){arena_text(arena, json_unquote(name, arena)), value.kind,
                                       arena_text(arena, text)};
    }
    return true;
}

/* The result is a message, like a step's output: a stylesheet may write JSON, or any encoding. */
static bool function_xslt(const struct function_call *call, struct value *result,
                          struct error *error)
{
    const char *file = arena_text(call->arena, call->arguments[1].text);
    const char *path = file_absolute(call->evaluation->directory, file, call->arena);
    const struct xml_module *xml = xml_load(error);
    struct xml_document document;
    struct buffer output = {0};
    struct xml_parameters parameters = {0};

    if (!xml)
        return element_fault(error);
    if (call->arguments[2].kind != VALUE_NULL &&
        !read_parameters(call->arguments[2], &parameters, call->arena, error))
        return false;
    if (!element_document(call->arguments[0], call->arena, &document, error))
        return false;
    if (!xml->transform(&document, path, parameters, &output, error)) {
        buffer_release(&output);
        return element_fault(error);
    }
    if (!operand_of_buffer(VALUE_TEXT, &output, call->arena, result, error))
        return false;
    struct message *message = arena_new(call->arena, sizeof *message);
    message->format = format_detect(result->text);
    message->body = body_of(result->text);
    *result = value_of_message(message);
    return true;
}

static bool check_stylesheet(const char *path, struct error *error)
{
    const struct xml_module *xml = xml_load(error);

    return xml && xml->transform(NULL, path, (struct xml_parameters){0}, NULL, error);
}

#define TEXT PARAMETER_TEXT
#define VALUE PARAMETER_VALUE
#define MESSAGE PARAMETER_MESSAGE

static const struct function functions[] = {
    {"ack", "EDI, CONTROL[, REASON]", function_ack, 2, {MESSAGE, TEXT, TEXT}, false, NULL},
    {"base64", "VALUE", function_base64, 1, {MESSAGE}, false, NULL},
    {"csv", "ROWS[, OPTIONS]", function_csv, 1, {VALUE, VALUE}, false, NULL},
    {"date", "TEXT, FORMAT[, ZONE]", function_date, 2, {TEXT, TEXT, TEXT}, true, NULL},
    {"delivered", "PORT", function_delivered, 1, {TEXT}, false, NULL},
    {"edifact", "SEGMENTS[, OPTIONS]", function_edifact, 1, {VALUE, VALUE}, false, NULL},
    {"env", "NAME", function_env, 1, {TEXT}, false, NULL},
    {"fixed",
     "RECORDS, \"LAYOUT\"",
     function_fixed,
     2,
     {VALUE, PARAMETER_FILE},
     false,
     encode_check_layout},
    {"format_date",
     "INSTANT, FORMAT[, ZONE]",
     function_format_date,
     2,
     {VALUE, TEXT, TEXT},
     false,
     NULL},
    {"hl7", "SEGMENTS[, OPTIONS]", function_hl7, 1, {VALUE, VALUE}, false, NULL},
    {"if", "CONDITION, THEN[, ELSE]", NULL, 2, {VALUE, VALUE, VALUE}, false, NULL},
    {"join", "ARRAY, SEPARATOR", function_join, 2, {VALUE, TEXT}, false, NULL},
    {"keys", "OBJECT", function_keys, 1, {VALUE}, false, NULL},
    {"length", "VALUE", function_length, 1, {MESSAGE}, false, NULL},
    {"loops", "EDI, TAG[, MEMBERS]", function_loops, 2, {MESSAGE, TEXT, VALUE}, false, NULL},
    {"lower", "TEXT", function_lower, 1, {TEXT}, false, NULL},
    {"matches", "TEXT, REGEX", function_matches, 2, {TEXT, TEXT}, true, NULL},
    {"next", "CALENDAR", function_next, 1, {TEXT}, true, NULL},
    {"now", "", function_now, 0, {PARAMETER_NONE}, false, NULL},
    {"number",
     "TEXT[, DECIMAL[, THOUSANDS]]",
     function_number,
     1,
     {VALUE, TEXT, TEXT},
     false,
     NULL},
    {"pad", "TEXT, WIDTH[, FILL]", function_pad, 2, {TEXT, VALUE, TEXT}, false, NULL},
    {"precedes", "TEXT, TEXT", function_precedes, 2, {TEXT, TEXT}, false, NULL},
    {"replace", "TEXT, OLD, NEW", function_replace, 3, {TEXT, TEXT, TEXT}, false, NULL},
    {"round", "NUMBER[, PLACES]", function_round, 1, {VALUE, VALUE}, false, NULL},
    {"segments", "EDI", function_segments, 1, {MESSAGE}, false, NULL},
    {"sequence", "NAME[, FIRST]", function_sequence, 1, {TEXT, VALUE}, false, NULL},
    {"sha256", "VALUE", function_sha256, 1, {MESSAGE}, false, NULL},
    {"split", "TEXT, SEPARATOR", function_split, 2, {TEXT, TEXT}, false, NULL},
    {"substr", "TEXT, START[, LENGTH]", function_substr, 2, {TEXT, VALUE, VALUE}, false, NULL},
    {"sum", "ARRAY", function_sum, 1, {VALUE}, false, NULL},
    {"text", "VALUE", function_text, 1, {VALUE}, false, NULL},
    {"trim", "TEXT", function_trim, 1, {TEXT}, false, NULL},
    {"upper", "TEXT", function_upper, 1, {TEXT}, false, NULL},
    {"x12", "SEGMENTS[, OPTIONS]", function_x12, 1, {VALUE, VALUE}, false, NULL},
    {"xml", "OBJECT", function_xml, 1, {VALUE}, false, NULL},
    {"xpath", "XML, QUERY", function_xpath, 2, {MESSAGE, TEXT}, true, NULL},
    {"xslt",
     "XML, \"FILE\"[, PARAMETERS]",
     function_xslt,
     2,
     {MESSAGE, PARAMETER_FILE, VALUE},
     false,
     check_stylesheet},
};

const struct function *function_named(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (span_is(name, functions[i].name))
            return &functions[i];
    return NULL;
}

void function_add_names(struct buffer *to)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        buffer_printf(to, "%s%s", i > 0 ? ", " : "", functions[i].name);
}
