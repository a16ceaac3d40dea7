#include "value/scan.h"

#include "base/limit.h"

#include <assert.h>
#include <ctype.h>

/* What the scanner expects next. In the states up to AFTER_VALUE, space may come first. */
enum scan_state {
    VALUE,
    FIRST_ELEMENT,
    NAME,
    FIRST_NAME,
    COLON,
    AFTER_VALUE,
    STRING,
    CHARACTER, /* the rest of one that is not ASCII */
    ESCAPE,
    HEX,
    LETTERS,
    /* In a number, after each of these: */
    MINUS,
    ZERO,
    WHOLE,
    POINT,
    FRACTION,
    LETTER_E,
    EXPONENT_SIGN,
    EXPONENT,
    /* These end a call of scan_feed. */
    DONE,
    BROKEN,
    TOO_DEEP,
};

/*
 * Each step function below is called with at least one byte at `at`. It moves past what it takes,
 * and gives the next state.
 */
struct scan_input {
    const char *at;
    const char *end;
};

void scan_init(struct scan *scan)
{
    memset(scan, 0, offsetof(struct scan, is_object));
    scan->depth_limit = (int)limit_of(LIMIT_DEPTH);
    assert(scan->depth_limit <= SCAN_DEEPEST);
}

static enum scan_state broken(struct scan *scan, const char *problem)
{
    scan->problem = problem;
    return BROKEN;
}

static enum scan_state take(struct scan_input *input, enum scan_state next)
{
    input->at++;
    return next;
}

static enum scan_state end_value(const struct scan *scan)
{
    return scan->depth > 0 ? AFTER_VALUE : DONE;
}

static enum scan_state step_close(struct scan *scan, struct scan_input *input)
{
    scan->depth--;
    return take(input, end_value(scan));
}

static inline enum scan_state step_string(struct scan *scan, struct scan_input *input)
{
    input->at = scan_plain(input->at, input->end);
    if (input->at == input->end)
        return STRING;
    if (*input->at == '"')
        return take(input, scan->in_name ? COLON : end_value(scan));
    if (*input->at == '\\')
        return take(input, ESCAPE);
    return *input->at & 0x80 ? CHARACTER : broken(scan, "a control character in a string");
}

static inline enum scan_state begin_string(struct scan *scan, struct scan_input *input,
                                           bool is_name)
{
    scan->in_name = is_name;
    input->at++;
    return step_string(scan, input);
}

static enum scan_state step_character(struct scan *scan, struct scan_input *input)
{
    if (!utf8_step(&scan->utf8, (unsigned char)*input->at))
        return broken(scan, "not UTF-8");
    return take(input, utf8_complete(&scan->utf8) ? STRING : CHARACTER);
}

static enum scan_state step_escape(struct scan *scan, struct scan_input *input)
{
    if (!span_has(SPAN("\"\\/bfnrtu"), *input->at))
        return broken(scan, "an unknown escape in a string");
    scan->hex_digits = 4;
    return take(input, *input->at == 'u' ? HEX : STRING);
}

static enum scan_state step_hex(struct scan *scan, struct scan_input *input)
{
    if (!isxdigit((unsigned char)*input->at))
        return broken(scan, "expected four hexadecimal digits after \\u");
    return take(input, --scan->hex_digits > 0 ? HEX : STRING);
}

static enum scan_state step_letters(struct scan *scan, struct scan_input *input)
{
    for (; *scan->letters && input->at < input->end; scan->letters++, input->at++)
        if (*input->at != *scan->letters)
            return broken(scan, "expected true, false or null");
    return *scan->letters ? LETTERS : end_value(scan);
}

static bool number_may_end(enum scan_state state)
{
    return state == ZERO || state == WHOLE || state == FRACTION || state == EXPONENT;
}

static enum scan_state step_number(struct scan *scan, struct scan_input *input,
                                   enum scan_state state)
{
    char byte = *input->at;

    if (scan_is_digit(byte)) {
        if (state == ZERO)
            return broken(scan, "a number with a leading zero");
        if (state == MINUS && byte == '0')
            return take(input, ZERO);
        while (input->at < input->end && scan_is_digit(*input->at))
            input->at++;
        return state <= WHOLE ? WHOLE : state <= FRACTION ? FRACTION : EXPONENT;
    }
    if (state == LETTER_E && (byte == '+' || byte == '-'))
        return take(input, EXPONENT_SIGN);
    if (!number_may_end(state))
        return broken(scan, "expected a digit");
    if (byte == '.' && state <= WHOLE)
        return take(input, POINT);
    if ((byte == 'e' || byte == 'E') && state <= FRACTION)
        return take(input, LETTER_E);
    /* A '-' may not follow a number, or a stream of values would read 2027-01 as two numbers. */
    return byte == '-' ? broken(scan, "a '-' after a number") : end_value(scan);
}

static enum scan_state step_value(struct scan *scan, struct scan_input *input)
{
    char byte = *input->at;

    if (byte == '"')
        return begin_string(scan, input, false);
    if (scan_is_digit(byte))
        return step_number(scan, input, MINUS);
    if (byte == '{' || byte == '[') {
        if (scan->depth == scan->depth_limit) {
            scan->problem = "nested too deeply";
            return TOO_DEEP;
        }
        scan->is_object[scan->depth++] = byte == '{';
        return take(input, byte == '{' ? FIRST_NAME : FIRST_ELEMENT);
    }
    if (byte == '-')
        return take(input, MINUS);
    scan->letters = byte == 't' ? "true" : byte == 'f' ? "false" : byte == 'n' ? "null" : NULL;
    return scan->letters ? LETTERS : broken(scan, "expected a value");
}

static enum scan_state step_after_value(struct scan *scan, struct scan_input *input)
{
    bool in_object = scan->is_object[scan->depth - 1];

    if (*input->at == ',')
        return take(input, in_object ? NAME : VALUE);
    if (*input->at == (in_object ? '}' : ']'))
        return step_close(scan, input);
    return broken(scan, in_object ? "expected ',' or '}'" : "expected ',' or ']'");
}

static enum scan_state step(struct scan *scan, struct scan_input *input, enum scan_state state)
{
    char byte = *input->at;

    if (byte <= ' ' && state <= AFTER_VALUE && scan_is_space(byte))
        return take(input, state);
    switch (state) {
    case VALUE:
    case FIRST_ELEMENT:
        if (byte == ']' && state == FIRST_ELEMENT)
            return step_close(scan, input);
        return step_value(scan, input);
    case NAME:
    case FIRST_NAME:
        if (byte == '"')
            return begin_string(scan, input, true);
        if (byte == '}' && state == FIRST_NAME)
            return step_close(scan, input);
        return broken(scan, "expected a name in double quotes");
    case COLON:
        return byte == ':' ? take(input, VALUE) : broken(scan, "expected ':'");
    case AFTER_VALUE:
        return step_after_value(scan, input);
    case STRING:
        return step_string(scan, input);
    case CHARACTER:
        return step_character(scan, input);
    case ESCAPE:
        return step_escape(scan, input);
    case HEX:
        return step_hex(scan, input);
    case LETTERS:
        return step_letters(scan, input);
    default:
        return step_number(scan, input, state);
    }
}

static enum scan_result pause_at(struct scan *scan, enum scan_state state)
{
    scan->state = (int)(state == DONE ? VALUE : state);
    if (state < DONE)
        return SCAN_MORE;
    return state == DONE ? SCAN_DONE : state == BROKEN ? SCAN_BROKEN : SCAN_TOO_DEEP;
}

__attribute__((flatten)) enum scan_result scan_feed(struct scan *scan, struct span piece,
                                                    size_t *used)
{
    const char *start = piece.size > 0 ? piece.data : "";
    struct scan_input input = {start, start + piece.size};
    enum scan_state state = (enum scan_state)scan->state;

    while (input.at < input.end && state < DONE)
        state = step(scan, &input, state);
    *used = (size_t)(input.at - start);
    scan->offset += input.at - start;
    return pause_at(scan, state);
}

enum scan_result scan_finish(struct scan *scan)
{
    enum scan_state state = (enum scan_state)scan->state;

    if (scan->depth == 0 && number_may_end(state))
        state = DONE;
    else if (state < DONE && (scan->depth > 0 || state != VALUE))
        state = broken(scan, state >= STRING && state <= HEX ? "it ends inside a string"
                                                             : "it ends inside a value");
    return pause_at(scan, state);
}

bool scan_error(const struct scan *scan, struct error *error)
{
    if (scan->state == TOO_DEEP)
        return limit_check(LIMIT_DEPTH, INT64_MAX, error);
    return error_set(error, STATUS_MALFORMED, "%s", scan->problem);
}
