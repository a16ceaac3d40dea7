/*
 * Erasing single messages. An erased message counts as a duplicate does: its id is not used, so
 * nothing finds it. Its neighbours stay as they were. Failure sticks to the journal.
 */
#pragma once

#include "journal/chunk.h"

/*
 * In a transaction: blanks the bodies, keys and properties of a chunk's chosen messages, which have
 * no work. Bodies that are in a blob stay there until journal/scrub.h overwrites them.
 */
void erase_messages(struct journal *journal, const struct chunk *chunk, const bool *chosen);

/* In a transaction: blanks the text of a ref's trail. The kinds and times of its events stay. */
void erase_trail(struct journal *journal, int64_t ref);

/*
 * In a transaction. A batch or a worker fails with one error for all its messages, and that error
 * may quote any of them. So this blanks each error that the queues of these refs recorded at the
 * same moment as a failed attempt of one of them. The refs are in order.
 */
void erase_shared_errors(struct journal *journal, const int64_t *refs, size_t count);

/*
 * Outside a transaction: leaves nothing that was deleted in the box's files. A directory's journal
 * is rewritten under the write lock. False if a reader or a copy of the box still needs old bytes.
 */
bool erase_remains(struct journal *journal);

/* Whether a server holds the box, whose own files are out of reach. */
bool erase_leaves_server_files(const struct journal *journal);
