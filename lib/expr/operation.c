#include "expr/operation.h"

#include "base/memory.h"
#include "expr/token.h"

/* Where one symbol begins another, the longer comes first. */
static const struct operation operations[] = {
    {"or", PRECEDENCE_OR, false, NULL},
    {"and", PRECEDENCE_AND, false, NULL},
    {"==", PRECEDENCE_COMPARISON, true, compare_equal},
    {"!=", PRECEDENCE_COMPARISON, true, compare_unequal},
    {"<=", PRECEDENCE_COMPARISON, false, compare_at_most},
    {"<", PRECEDENCE_COMPARISON, false, compare_less},
    {">=", PRECEDENCE_COMPARISON, false, compare_at_least},
    {">", PRECEDENCE_COMPARISON, false, compare_greater},
    {"in", PRECEDENCE_COMPARISON, true, compare_in},
    {"~", PRECEDENCE_COMPARISON, false, compare_glob},
    {"++", PRECEDENCE_SUM, false, compute_join},
    {"+", PRECEDENCE_SUM, false, compute_add},
    {"-", PRECEDENCE_SUM, false, compute_subtract},
    {"//", PRECEDENCE_DEFAULT, false, NULL},
    {"*", PRECEDENCE_PRODUCT, false, compute_multiply},
    {"/", PRECEDENCE_PRODUCT, false, compute_divide},
    {"%", PRECEDENCE_PRODUCT, false, compute_remainder},
};

const struct operation *operation_at(struct span text)
{
    struct span word = token_name(text);

    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        struct span symbol = span_of(operations[i].symbol);
        if (word.size > 0 ? span_equal(word, symbol) : span_starts(text, symbol))
            return &operations[i];
    }
    return NULL;
}
