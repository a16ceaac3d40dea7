#include "journal/owner.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "journal/internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

bool owner_enrol(struct journal *journal, struct error *error)
{
    if (journal->token >= 0)
        return true;
    journal->token = db_token_create(journal->db, &journal->owner, error);
    return journal->token >= 0 && journal_check(journal, error);
}

int64_t owner_id(const struct journal *journal)
{
    return journal->owner;
}

bool owner_lives(struct journal *journal, int64_t owner)
{
    return owner == journal->owner || db_token_is_held(journal->db, owner);
}

void owner_resign(struct journal *journal)
{
    bool idle = true;

    for (size_t i = 0; i < journal->slot_count; i++)
        idle &= !journal->slots[i];
    if (journal->token >= 0 && idle)
        db_token_remove(journal->db, journal->owner, &journal->token);
    file_close(&journal->token);
    free(journal->slots);
    journal->slots = NULL;
    journal->slot_count = 0;
    journal->owner = 0;
}

int owner_create_file(struct journal *journal, const char *directory, const char *name)
{
    return folder_create_directory(journal->folder, directory)
               ? folder_create_file(journal->folder, name, O_EXCL)
               : -1;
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
    return db_token_was_left(journal->db, owner);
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
    SCOPED_BUFFER boot = {0};

    if (realm)
        return realm;
    stat("/proc/self/ns/pid", &space);
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    file_read_some(fd, &boot, 64);
    file_close(&fd);
    realm = random_digest(random_derive(0, space.st_ino), buffer_span(&boot));
    return realm;
}

struct heir {
    struct journal *journal;
    orphans_check *have_ended;
};

static bool runs_work(void *context, int64_t owner)
{
    struct journal *journal = ((struct heir *)context)->journal;

    return owner == journal->owner || work_next_owner(journal, 0, owner - 1) == owner;
}

static bool commands_have_ended(void *context, int64_t owner, bool kill_first)
{
    const struct heir *heir = context;

    return heir->have_ended ? heir->have_ended(heir->journal, owner, kill_first)
                            : !owner_next_attempt(heir->journal, owner, &(int64_t){0},
                                                  &(struct recorded_attempt){0});
}

static bool remove_blob(void *context, int64_t blob)
{
    return blob_remove_unless_kept(((struct heir *)context)->journal, blob);
}

void owners_clear_dead(struct journal *journal, orphans_check *have_ended)
{
    db_tokens_clear(journal->db, &(struct db_heir){runs_work, commands_have_ended, remove_blob,
                                                   &(struct heir){journal, have_ended}});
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
    owner_realm(); /* computed now, so that the child need not do it */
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
