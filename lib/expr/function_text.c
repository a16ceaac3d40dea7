#include "expr/function.h"

#include "base/limit.h"
#include "expr/unicode.h"
#include "value/json.h"
#include "value/scan.h"

#include <sha2.h>

static bool in_case(const struct function_call *call, bool upper, struct value *result,
                    struct error *error)
{
    struct buffer text = {0};

    return unicode_add_in_case(&text, call->arguments[0].text, upper, error) &&
           operand_of_buffer(VALUE_TEXT, &text, call->arena, result, error);
}

bool function_lower(const struct function_call *call, struct value *result, struct error *error)
{
    return in_case(call, false, result, error);
}

bool function_upper(const struct function_call *call, struct value *result, struct error *error)
{
    return in_case(call, true, result, error);
}

bool function_trim(const struct function_call *call, struct value *result, struct error *error)
{
    (void)error;
    *result = value_of_text(scan_trim(call->arguments[0].text));
    return true;
}

bool function_text(const struct function_call *call, struct value *result, struct error *error)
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

bool function_split(const struct function_call *call, struct value *result, struct error *error)
{
    struct span rest = call->arguments[0].text, piece;
    struct buffer array = {0};

    buffer_add_byte(&array, '[');
    for (bool more = rest.size > 0; more && has_room(&array);) {
        more = cut(&rest, call->arguments[1].text, &piece);
        operand_add_comma(&array);
        json_add_string(&array, piece);
    }
    buffer_add_byte(&array, ']');
    return operand_of_buffer(VALUE_ARRAY, &array, call->arena, result, error);
}

bool function_join(const struct function_call *call, struct value *result, struct error *error)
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

bool function_replace(const struct function_call *call, struct value *result, struct error *error)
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

bool function_matches(const struct function_call *call, struct value *result, struct error *error)
{
    bool found;

    if (!unicode_search(call->arguments[0].text, call->arguments[1].text, call->arena, &found,
                        error))
        return false;
    *result = operand_of_bool(found);
    return true;
}

/*
 * A message is hashed as sha256sum would hash it. A step's text output, which is neither stored
 * nor the message at hand, is its text here as it is everywhere else.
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

bool function_sha256(const struct function_call *call, struct value *result, struct error *error)
{
    struct buffer scratch = {0};
    struct span part = {0};
    struct body body;
    SHA2_CTX hash;
    bool ok = body_to_hash(call, &body, error);

    SHA256Init(&hash);
    for (int64_t from = 0; ok && from < body.size; from += (int64_t)part.size)
        if ((ok = body_part(&body, from, &scratch, &part, error)))
            SHA256Update(&hash, (const uint8_t *)part.data, part.size);
    buffer_release(&scratch);
    char *digits = arena_take(call->arena, SHA256_DIGEST_STRING_LENGTH);
    *result = value_of_text(span_of(SHA256End(&hash, digits)));
    return ok;
}
