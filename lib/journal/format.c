/* Checks of what is read against journal/format.h. */
#include "journal/internal.h"

#include "base/options.h"

#include <inttypes.h>

#define SAME(name) ((int)FORMAT_##name == (int)BODY_##name)
_Static_assert(SAME(BINARY) && SAME(TEXT) && SAME(JSON) && SAME(XML), "formats are stored as is");

void stored_refuse(struct journal *journal, const char *what, int64_t number)
{
    struct error error;

    error_fill(&error, STATUS_IO,
               "box %s: %s is %" PRId64 ", which this sagabox does not know; the box is damaged, "
               "or a newer sagabox wrote it",
               journal_box(journal), what, number);
    journal_fail(journal, &error);
}

int stored_enum(struct journal *journal, struct db_rows *row, const char *what, int count)
{
    int64_t number = db_integer(row);

    if (number >= 0 && number < count)
        return (int)number;
    stored_refuse(journal, what, number);
    return 0;
}

bool stored_layout(struct journal *journal, struct db_rows *row, const char *what,
                   enum record_layout layout)
{
    int64_t number = db_integer(row);
    char subject[64];

    if (number == layout)
        return true;
    snprintf(subject, sizeof subject, "the layout of %s", what);
    stored_refuse(journal, subject, number);
    return false;
}

bool stored_options(struct journal *journal, struct span packed, int end)
{
    struct error error;

    if (options_are_known(packed, end))
        return true;
    error_fill(&error, STATUS_IO,
               "box %s: has a stored option that this sagabox does not know; the box is damaged, "
               "or a newer sagabox wrote it",
               journal_box(journal));
    journal_fail(journal, &error);
    return false;
}
