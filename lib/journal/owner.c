#include "journal/owner.h"

#include "base/clock.h"
#include "base/family.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "journal/internal.h"
#include "journal/work.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A token is an array of these. Serial 0 marks a free place. */
struct slot {
    int64_t serial;
    uint64_t realm;
    int64_t born;
    int32_t once;
    int32_t family;
    pid_t group;
    pid_t session;
};

bool owner_enrol(struct journal *journal, struct error *error)
{
    if (journal->token < 0)
        journal->token = token_create(journal->folder, &journal->owner, error);
    return journal->token >= 0;
}

int64_t owner_id(const struct journal *journal)
{
    return journal->owner;
}

bool owner_lives(struct journal *journal, int64_t owner)
{
    return owner == journal->owner || token_is_held(journal->folder, owner);
}

void owner_resign(struct journal *journal)
{
    bool idle = true;

    for (size_t i = 0; i < journal->slot_count; i++)
        idle &= !journal->slots[i];
    if (journal->token >= 0 && idle)
        token_remove(journal->folder, journal->owner, &journal->token);
    file_close(&journal->token);
    free(journal->slots);
}

static int open_token(struct journal *journal, int64_t owner)
{
    return openat(journal->folder->fd, folder_name("run", owner).text, O_RDONLY | O_CLOEXEC);
}

static bool read_slot(int token, int64_t index, struct slot *slot)
{
    return token >= 0 && file_read_at(token, slot, sizeof *slot, index * (int64_t)sizeof *slot);
}

static bool write_slot(int token, int64_t index, const struct slot *slot)
{
    return pwrite(token, slot, sizeof *slot, index * (int64_t)sizeof *slot) == sizeof *slot;
}

/* Sends a signal, which may be 0, to what is left of a slot's command. False if nothing is. */
static bool signal_orphan(int64_t owner, const struct slot *slot, int signal)
{
    if (!slot->serial || slot->group <= 1 || slot->realm != process_realm())
        return false;
    if (slot->family)
        return family_signal(&(struct family){slot->group, slot->born, owner}, signal);
    bool lives = process_group_lives(slot->group, slot->session, slot->born);
    if (lives)
        kill(-slot->group, signal);
    return lives;
}

bool owner_was_killed(struct journal *journal, int64_t owner)
{
    int token = open_token(journal, owner);
    bool left = token >= 0;

    file_close(&token);
    return left;
}

bool owner_has_orphans(struct journal *journal, int64_t owner)
{
    int token = open_token(journal, owner);
    bool found = false;
    struct slot slot;

    for (int64_t index = 0; !found && read_slot(token, index, &slot); index++)
        found = signal_orphan(owner, &slot, 0);
    file_close(&token);
    return found;
}

bool owner_stop_orphans(struct journal *journal, int64_t owner, int64_t noticed, bool *warned)
{
    int token = open_token(journal, owner);
    int64_t waited = clock_steady() - noticed;
    bool none = true;
    struct slot slot;

    for (int64_t index = 0; read_slot(token, index, &slot); index++) {
        bool late = waited >= (slot.once ? ATTEMPT_GRACE : ATTEMPT_KILL_DELAY);
        none &= !signal_orphan(owner, &slot, late ? SIGKILL : slot.once || *warned ? 0 : SIGTERM);
    }
    *warned = true;
    file_close(&token);
    return none;
}

static void remove_staged(struct journal *journal, int64_t owner)
{
    struct buffer pattern = {0};
    glob_t found;

    for (const char *letter = journal_box(journal); *letter; letter++)
        buffer_printf(&pattern, "\\%c", *letter);
    buffer_printf(&pattern, "/%s.*", folder_name("run", owner).text);
    if (glob(buffer_text(&pattern), GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            file_remove_directory(AT_FDCWD, found.gl_pathv[i]);
    globfree(&found);
    buffer_release(&pattern);
}

void owners_sweep(struct journal *journal)
{
    size_t count;
    int64_t *ids = token_list(journal->folder, &count);

    for (size_t i = 0; i < count; i++) {
        int token = token_inherit(journal->folder, ids[i]);
        if (token >= 0 && work_next_owner(journal, 0, ids[i] - 1) != ids[i] &&
            !owner_has_orphans(journal, ids[i]) && blob_remove_unless_kept(journal, ids[i])) {
            remove_staged(journal, ids[i]);
            token_remove(journal->folder, ids[i], &token);
        }
        file_close(&token);
    }
    free(ids);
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
    process_realm(); /* so that the child finds it known */
}

bool attempt_record(const void *context)
{
    const struct attempt_slot *attempt = context;
    struct slot slot = {attempt->id.serial, process_realm(), clock_steady(), attempt->once,
                        attempt->family,    getpid(),        getsid(0)};

    return write_slot(attempt->token, attempt->id.slot, &slot);
}

void attempt_close(struct journal *journal, const struct attempt_slot *attempt)
{
    write_slot(attempt->token, attempt->id.slot, &(struct slot){0});
    journal->slots[attempt->id.slot] = false;
}

bool attempt_is_open(struct journal *journal, const struct attempt_id *id)
{
    int token = open_token(journal, id->owner);
    struct slot slot;
    bool open = read_slot(token, id->slot, &slot) && slot.serial == id->serial;

    file_close(&token);
    return open && owner_lives(journal, id->owner);
}

void attempt_add_folder(struct journal *journal, const struct attempt_id *id, struct buffer *to)
{
    buffer_printf(to, "%s/%s.%" PRId64, journal_box(journal), folder_name("run", id->owner).text,
                  id->serial);
}
