#include "merge.h"

#include "product.h"

#include <stdlib.h>

/* Few sizes make few statements to prepare. */
enum { MOST_MERGED = 64, FEWEST_MERGED = 4, SIZE_STEP = 4, MOST_PARAMETERS = 16384, KEPT = 8 };

struct known_form {
    char *text;
    struct merged_form form;
};

static struct known_form known[KEPT];

static void forget(struct known_form *slot)
{
    free(slot->text);
    buffer_release(&slot->form.head);
    buffer_release(&slot->form.term);
    buffer_release(&slot->form.tail);
    *slot = (struct known_form){0};
}

void odbc_merges_forget(void)
{
    for (size_t i = 0; i < KEPT; i++)
        forget(&known[i]);
}

static enum sql_result find_form(const char *text, struct known_form **slot, struct error *error)
{
    static size_t evicted;

    for (*slot = known; *slot < known + KEPT; ++*slot)
        if ((*slot)->text && strcmp((*slot)->text, text) == 0)
            return SQL_DONE;
    forget(*slot = &known[evicted++ % KEPT]);
    (*slot)->text = span_copy(span_of(text));
    return odbc.product->merge(text, &(*slot)->form, error);
}

static struct span elements_of(struct span array)
{
    return (struct span){array.data + 1, array.size - strlen("[]")};
}

static bool are_integers(const struct span *values, size_t count)
{
    SCOPED_ARENA arena = {0};

    for (size_t i = 0; i < count; i++)
        if (sql_value_read(elements_of(values[i]), &arena).kind != SQL_VALUE_INTEGER)
            return false;
    return true;
}

static enum sql_result run_as_one(const struct merged_form *form, const struct span *values,
                                  size_t count, struct error *error)
{
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER all = {0};
    int64_t changed = 0;

    buffer_add(&text, buffer_span(&form->head));
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&text, i > 0 ? form->separator : "");
        buffer_add(&text, buffer_span(&form->term));
        buffer_add_byte(&all, i > 0 ? ',' : '[');
        buffer_add(&all, elements_of(values[i]));
    }
    buffer_add(&text, buffer_span(&form->tail));
    buffer_add_byte(&all, ']');
    odbc.is_merging = true;
    enum sql_result result =
        odbc_statement_run(buffer_text(&text), buffer_span(&all), 0, NULL, &changed, error);
    odbc.is_merging = false;
    if (result != SQL_DONE || changed == (int64_t)count)
        return result;
    error_fill(error, STATUS_IO, "a merged statement has not changed one row for each message");
    return SQL_REFUSED;
}

static size_t count_parameters(const struct merged_form *form)
{
    size_t count = 0;

    for (size_t i = 0; i < form->term.size; i++)
        count += form->term.data[i] == '?';
    return count;
}

enum sql_result odbc_run_merged(const char *text, const struct span *values, size_t count,
                                size_t *done, struct error *error)
{
    struct known_form *slot;

    *done = 0;
    if (!odbc.product->merge || count < FEWEST_MERGED)
        return SQL_DONE;
    enum sql_result result = find_form(text, &slot, error);
    size_t parameters = count_parameters(&slot->form), size = MOST_MERGED;
    while (size > count || size * parameters > MOST_PARAMETERS)
        size /= SIZE_STEP;
    if (result == SQL_DONE && parameters > 0 && size >= FEWEST_MERGED &&
        (!slot->form.needs_integers || are_integers(values, size)))
        result = run_as_one(&slot->form, values, *done = size, error);
    /* The table may have changed. */
    if (result != SQL_DONE)
        forget(slot);
    return result;
}
