#include "repair/choice.h"

#include "journal/chunk.h"

bool choice_matches(struct journal *journal, const struct expression *filter,
                    const struct message *message, struct arena *arena)
{
    struct error error;
    bool matches;

    if (expression_matches(filter, message, arena, &matches, &error))
        return matches;
    if (error.status != STATUS_ATTENTION && !message_is_purged(message))
        journal_fail(journal, &error);
    return false;
}
