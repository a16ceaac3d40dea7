#include "journal/retire.h"

#include "journal/internal.h"

#include <inttypes.h>

void retire_queue(struct journal *journal, const struct queue *queue)
{
    struct arena arena = {0};
    /* No name that can be declared has a space. */
    const char *name = arena_printf(&arena, "%s (dropped %" PRId64 ")", queue->name, queue->id);

    db_run(journal->db, "UPDATE queue SET name = ?2, kind = ?3, outage = 0 WHERE id = ?1",
           INTEGER(queue->id), TEXT(span_of(name)), INTEGER(QUEUE_BUILT_IN));
    queue_save(journal, &(struct queue){.id = queue->id, .paused = true});
    arena_release(&arena);
}
