#include "expr/equality.h"

#include "base/checksum.h"
#include "base/pack.h"
#include "expr/tree.h"

enum { READS_MESSAGE = 1, READS_VARIABLES = 2, READS_OTHER = 4 };

static unsigned reads(const struct expression *expression)
{
    unsigned found = 0;

    if (expression->kind == EXPRESSION_SUBJECT)
        found = READS_MESSAGE;
    else if (expression->kind == EXPRESSION_VARIABLE)
        found = READS_VARIABLES;
    /* @time is treated like a call, since a message may be routed before its time is settled. */
    else if (expression->kind == EXPRESSION_CALL ||
             (expression->kind == EXPRESSION_BUILT_IN && span_is(expression->value.text, "time")))
        found = READS_OTHER;
    for (const struct expression *operand = expression->operands; operand; operand = operand->next)
        found |= reads(operand);
    return found;
}

static bool is_operation(const struct expression *expression, const char *symbol)
{
    return expression && expression->kind == EXPRESSION_BINARY &&
           strcmp(expression->operation->symbol, symbol) == 0;
}

bool equality_find(const struct expression *condition, struct equality *equality)
{
    while (is_operation(condition, "and"))
        condition = condition->operands;
    if (!is_operation(condition, "=="))
        return false;
    const struct expression *left = condition->operands, *right = left->next;
    *equality = reads(left) == READS_MESSAGE ? (struct equality){left, right}
                                             : (struct equality){right, left};
    return reads(equality->field) == READS_MESSAGE && reads(equality->wanted) == READS_VARIABLES;
}

int64_t equality_tag(const struct expression *side, const struct evaluation *evaluation)
{
    SCOPED_BUFFER digits = {0};
    struct numeral numeral;
    struct value value;
    struct error error;

    if (!expression_open(side, evaluation, &value, &error))
        return TAG_UNKNOWN;
    if (value.kind == VALUE_NULL)
        return TAG_OF_NULL;
    if (value.kind != VALUE_NUMBER && value.kind != VALUE_TEXT && value.kind != VALUE_BOOL)
        return TAG_UNKNOWN;
    /* Numbers are tagged by their canonical spelling, since 7 equals 7.0 and "007". */
    if (operand_spells_number(value, &numeral)) {
        numeral_add_canonical(&digits, &numeral);
        value.text = buffer_span(&digits);
    }
    return TAG_UNKNOWN + 1 + (int64_t)checksum_of(value.text);
}

/* The leading 0 keeps this key apart from whole correlation keys, which begin with a flow's id. */
void equality_add_key(struct buffer *to, struct span key, struct span field, int64_t tag)
{
    pack_number(to, 0);
    pack_number(to, tag);
    pack_span(to, field);
    buffer_add(to, key);
}
