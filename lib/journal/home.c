#include "journal/home.h"

#include "base/pack.h"
#include "base/random.h"
#include "journal/internal.h"
#include "journal/name.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *host_name(void)
{
    static struct utsname system;
    const char *name = getenv("SAGABOX_HOST");

    if (name && *name)
        return name;
    if (!*system.nodename)
        uname(&system);
    return system.nodename;
}

bool home_matters(const struct journal *journal)
{
    return db_is_shared(journal->db);
}

int64_t home_mark(const struct journal *journal)
{
    return home_matters(journal) ? (int64_t)(random_digest(0, span_of(host_name())) >> 1) : 0;
}

/* This host's entry for a place. */
static struct name entry_for(struct journal *journal, const struct host_files *place,
                             struct arena *arena)
{
    SCOPED_BUFFER key = {0};

    pack_number(&key, place->ref);
    pack_span(&key, span_of(place->what));
    pack_span(&key, span_of(place->where));
    struct name entry = {NAME_HOME, arena_copy(arena, buffer_span(&key)), place->ref,
                         home_mark(journal), .data = span_of(host_name())};
    return entry;
}

/* Whether this host is among a place's homes. The names of the other homes are appended. */
static bool survey(struct journal *journal, const struct name *own, struct buffer *others)
{
    SCOPED_ARENA arena = {0};
    struct name home = {NAME_HOME, own->key, .ref = INT64_MIN};
    bool here = false;

    while (!here && name_next(journal, &home, &arena))
        if (!(here = home.seq == own->seq))
            buffer_printf(others, "%s%.*s", others->size ? ", " : "", SPAN_ARGS(home.data));
    return here;
}

/* Whether this host is a home of the place, after making it one if that is allowed. */
static bool settle(struct journal *journal, const struct host_files *place, bool joins,
                   struct buffer *others)
{
    SCOPED_ARENA arena = {0};
    struct name own = entry_for(journal, place, &arena);
    bool here = survey(journal, &own, others);

    if (!here && (others->size > 0 ? joins && !place->exclusive
                                   : joins || !place->where || access(place->where, F_OK) == 0)) {
        name_put(journal, &own);
        here = true;
        /* A new generation makes the runs that are under way on this host look again. */
        if (place->what)
            routes_next_generation(journal);
    }
    return here;
}

void home_add(struct journal *journal, const struct host_files *place)
{
    SCOPED_BUFFER others = {0};

    if (home_matters(journal))
        settle(journal, place, true, &others);
}

void home_forget(struct journal *journal, const struct host_files *place)
{
    SCOPED_ARENA arena = {0};

    if (home_matters(journal))
        name_delete_under(journal, NAME_HOME, entry_for(journal, place, &arena).key);
}

bool home_check(struct journal *journal, const struct host_files *place, struct error *error)
{
    SCOPED_BUFFER others = {0};
    bool here = !home_matters(journal) || settle(journal, place, false, &others);

    if (!here && others.size == 0)
        error_fill(error, STATUS_LATER, "needs %s, which this host, %s, does not have",
                   place->where, host_name());
    else if (!here)
        error_fill(error, STATUS_LATER, "runs only on %s, where its files are, and not on %s%s",
                   buffer_text(&others), host_name(),
                   place->exclusive ? "" : "; declare it here too, from the same directory");
    return here;
}
