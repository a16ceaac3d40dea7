#include "intake/acknowledge.h"

#include "format/envelopes.h"

#include <stdlib.h>
#include <unistd.h>

struct receipts {
    struct receipt *items;
    size_t count;
};

static void complain(struct acknowledgement *acknowledgement, const struct error *error)
{
    error_notice("%s", error->text);
    acknowledgement->status = MAX(acknowledgement->status, error->status);
}

static void add(struct acknowledgement *acknowledgement, struct receipts *receipts,
                struct span text)
{
    struct receipt receipt;
    struct error error;

    if (receipt_parse(text, &receipt)) {
        *APPEND(receipts->items, receipts->count) = receipt;
        return;
    }
    error_fill(&error, STATUS_MALFORMED, "'%.*s' is not a receipt that mbox-sub gave",
               SPAN_ARGS(text));
    complain(acknowledgement, &error);
}

static bool commit(struct acknowledgement *acknowledgement, struct receipts *receipts,
                   struct error *error)
{
    struct alerts stale = {0};

    if (receipts->count == 0)
        return true;
    journal_begin(acknowledgement->journal);
    if (receipts_settle(acknowledgement->journal, receipts->items, receipts->count,
                        acknowledgement->settlement, acknowledgement->reason, &stale) > 0)
        acknowledgement->status = MAX(acknowledgement->status, STATUS_ATTENTION);
    receipts->count = 0;
    bool ok = journal_commit(acknowledgement->journal, error);
    alerts_tell(&stale);
    alerts_release(&stale);
    return ok;
}

bool acknowledge_receipts(struct acknowledgement *acknowledgement, struct words texts,
                          struct error *error)
{
    struct receipts receipts = {0};

    for (size_t i = 0; i < texts.count; i++)
        add(acknowledgement, &receipts, span_of(texts.items[i]));
    bool ok = commit(acknowledgement, &receipts, error);
    free(receipts.items);
    return ok;
}

bool acknowledge_stdin(struct acknowledgement *acknowledgement, struct error *error)
{
    const char *box = journal_box(acknowledgement->journal);
    enum envelopes_result result;
    struct receipts receipts = {0};
    struct envelopes envelopes;
    SCOPED_ARENA arena = {0};
    bool ok = true;

    envelopes_open(&envelopes, STDIN_FILENO);
    do {
        struct envelope envelope;
        struct span text;
        arena_reset(&arena);
        result = envelopes_next(&envelopes, true, &envelope, &text, &arena, error);
        if (result == ENVELOPES_ONE && envelope.box.size > 0 && !span_is(envelope.box, box)) {
            error_fill(error, STATUS_MALFORMED, "stdin: an envelope is from the box %.*s, not %s",
                       SPAN_ARGS(envelope.box), box);
            result = ENVELOPES_BAD;
        }
        if (result == ENVELOPES_ONE)
            add(acknowledgement, &receipts, envelope.receipt);
        else if (result == ENVELOPES_BAD)
            complain(acknowledgement, error);
        else
            ok = result != ENVELOPES_FAILED && commit(acknowledgement, &receipts, error);
    } while (ok && result != ENVELOPES_END);
    envelopes_close(&envelopes);
    free(receipts.items);
    return ok;
}
