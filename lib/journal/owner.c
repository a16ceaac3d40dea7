#include "journal/owner.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "journal/internal.h"
#include "journal/work.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool owner_enrol(struct journal *journal, struct error *error)
{
    if (journal->token >= 0)
        return true;
    journal->token = token_create(journal->folder, &journal->owner, error);
    if (journal->token < 0 || !db_is_shared(journal->db))
        return journal->token >= 0;
    server_hold_token(journal->db, journal->owner, true);
    return journal_check(journal, error);
}

static bool has_token_here(struct journal *journal, int64_t owner)
{
    return faccessat(journal->folder->fd, folder_name("run", owner).text, F_OK, 0) == 0;
}

static bool is_elsewhere(struct journal *journal, int64_t owner)
{
    return db_is_shared(journal->db) && !has_token_here(journal, owner);
}

int64_t owner_id(const struct journal *journal)
{
    return journal->owner;
}

bool owner_lives(struct journal *journal, int64_t owner)
{
    return owner == journal->owner || token_is_held(journal->folder, owner) ||
           (is_elsewhere(journal, owner) && server_token_is_held(journal->db, owner));
}

void owner_resign(struct journal *journal)
{
    bool idle = true;

    for (size_t i = 0; i < journal->slot_count; i++)
        idle &= !journal->slots[i];
    if (journal->token >= 0 && idle && db_is_shared(journal->db))
        server_drop_token(journal->db, journal->owner, true);
    if (journal->token >= 0 && idle)
        token_remove(journal->folder, journal->owner, &journal->token);
    file_close(&journal->token);
    free(journal->slots);
    journal->slots = NULL;
    journal->slot_count = 0;
    journal->owner = 0;
}

static int open_token(struct journal *journal, int64_t owner)
{
    return openat(journal->folder->fd, folder_name("run", owner).text, O_RDONLY | O_CLOEXEC);
}

static bool read_slot(int token, int64_t index, struct recorded_attempt *slot)
{
    return token >= 0 && file_read_at(token, slot, sizeof *slot, index * (int64_t)sizeof *slot);
}

static bool write_slot(int token, int64_t index, const struct recorded_attempt *slot)
{
    return pwrite(token, slot, sizeof *slot, index * (int64_t)sizeof *slot) == sizeof *slot;
}

bool owner_was_killed(struct journal *journal, int64_t owner)
{
    return is_elsewhere(journal, owner) ? server_token_was_left(journal->db, owner)
                                        : has_token_here(journal, owner);
}

bool owner_next_attempt(struct journal *journal, int64_t owner, int64_t *slot,
                        struct recorded_attempt *attempt)
{
    int token = open_token(journal, owner);
    bool found = false;

    while (!found && read_slot(token, (*slot)++, attempt))
        found = attempt->serial && attempt->pid > 1 && attempt->realm == owner_realm();
    file_close(&token);
    return found;
}

uint64_t owner_realm(void)
{
    static uint64_t realm;
    struct stat space = {0};
    struct buffer boot = {0};

    if (realm)
        return realm;
    stat("/proc/self/ns/pid", &space);
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    file_read_some(fd, &boot, 64);
    file_close(&fd);
    realm = random_digest(random_derive(0, space.st_ino), buffer_span(&boot));
    buffer_release(&boot);
    return realm;
}

static void remove_staged(struct journal *journal, int64_t owner)
{
    struct buffer pattern = {0};
    glob_t found;

    for (const char *letter = journal_scratch(journal); *letter; letter++)
        buffer_printf(&pattern, "\\%c", *letter);
    buffer_printf(&pattern, "/%s.*", folder_name("run", owner).text);
    if (glob(buffer_text(&pattern), GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            file_remove_directory(AT_FDCWD, found.gl_pathv[i]);
    globfree(&found);
    buffer_release(&pattern);
}

static bool runs_work(struct journal *journal, int64_t owner)
{
    return work_next_owner(journal, 0, owner - 1) == owner;
}

/* Only the server's token shows that no commit is on its way: a killed process's still may be. */
static void sweep_server(struct journal *journal)
{
    for (int64_t id = 0; (id = server_next_dead_token(journal->db, id));)
        if (id != journal->owner && !blobs_is_draft(&journal->blobs, id) &&
            !runs_work(journal, id) && blob_remove_unless_kept(journal, id))
            server_drop_token(journal->db, id, false);
}

static bool recorded_none(struct journal *journal, int64_t owner, bool kill_first)
{
    (void)kill_first;
    return !owner_next_attempt(journal, owner, &(int64_t){0}, &(struct recorded_attempt){0});
}

/* On a shared box another host has taken over its work, and could not stop its commands. */
static bool clear_up_after(struct journal *journal, int64_t id, orphans_check *have_ended)
{
    if (!db_is_shared(journal->db))
        return have_ended(journal, id, false) && blob_remove_unless_kept(journal, id);
    if (!journal_check(journal, &(struct error){0}))
        return false;
    blobs_remove(&journal->blobs, id, &(struct error){0});
    return have_ended(journal, id, true);
}

void owners_sweep(struct journal *journal, orphans_check *have_ended)
{
    size_t count;
    int64_t *ids = token_list(journal->folder, &count);

    for (size_t i = 0; i < count; i++) {
        int token = token_inherit(journal->folder, ids[i]);
        if (token >= 0)
            db_settle(journal->db);
        if (token >= 0 && !runs_work(journal, ids[i]) &&
            clear_up_after(journal, ids[i], have_ended ? have_ended : recorded_none)) {
            remove_staged(journal, ids[i]);
            token_remove(journal->folder, ids[i], &token);
        }
        file_close(&token);
    }
    free(ids);
    if (db_is_shared(journal->db))
        sweep_server(journal);
}

void attempt_open(struct journal *journal, struct attempt_slot *attempt)
{
    static int64_t serial;
    size_t index = 0;

    while (index < journal->slot_count && journal->slots[index])
        index++;
    if (index == journal->slot_count)
        *APPEND(journal->slots, journal->slot_count) = true;
    journal->slots[index] = true;
    attempt->id = (struct attempt_id){journal->owner, (int64_t)index, ++serial};
    attempt->token = journal->token;
    owner_realm(); /* so that the child finds it known */
}

bool attempt_record(const struct attempt_slot *attempt)
{
    struct recorded_attempt slot = {attempt->id.serial, owner_realm(),          clock_steady(),
                                    attempt->once,      attempt->in_foreground, getpid(),
                                    getsid(0)};

    return write_slot(attempt->token, attempt->id.slot, &slot);
}

void attempt_close(struct journal *journal, const struct attempt_slot *attempt)
{
    write_slot(attempt->token, attempt->id.slot, &(struct recorded_attempt){0});
    journal->slots[attempt->id.slot] = false;
}

bool attempt_is_open(struct journal *journal, const struct attempt_id *id)
{
    int token = open_token(journal, id->owner);
    struct recorded_attempt slot;
    bool open = read_slot(token, id->slot, &slot) && slot.serial == id->serial;

    file_close(&token);
    return open && owner_lives(journal, id->owner);
}

void attempt_add_folder(struct journal *journal, const struct attempt_id *id, struct buffer *to)
{
    buffer_printf(to, "%s/%s.%" PRId64, journal_scratch(journal),
                  folder_name("run", id->owner).text, id->serial);
}
