#include "undo/pause.h"

#include "base/pack.h"
#include "journal/name.h"
#include "journal/owner.h"

#define NOTES SPAN("pause")

void pause_note_put(struct journal *journal, int64_t ref, enum pause_purpose purpose)
{
    SCOPED_BUFFER data = {0};

    if (ref_queue(ref) == QUEUE_SCRIPTS)
        return;
    pack_number(&data, purpose);
    pack_number(&data, owner_id(journal));
    name_put(journal, &(struct name){NAME_HALT, NOTES, ref, .data = buffer_span(&data)});
}

void pause_note_forget(struct journal *journal, int64_t ref)
{
    name_delete(journal, &(struct name){NAME_HALT, NOTES, .ref = ref});
}

bool pause_note_next(struct journal *journal, struct pause_note *note)
{
    struct name name = {NAME_HALT, NOTES, .ref = note->ref};
    SCOPED_ARENA arena = {0};

    if (!name_next(journal, &name, &arena))
        return false;
    struct unpacker from = {.rest = name.data};
    int64_t purpose = unpack_number(&from);
    if (purpose < 0 || purpose >= PAUSE_PURPOSES) {
        journal_damaged(journal, "the note of a pause");
        return false;
    }
    *note =
        (struct pause_note){name.ref, (enum pause_purpose)purpose, unpack_number(&from), name.at};
    return true;
}
