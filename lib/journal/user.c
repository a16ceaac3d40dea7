#include "journal/user.h"

#include <pwd.h>
#include <unistd.h>

#include "journal/chunk.h"
#include "journal/home.h"

struct span user_of_process(const struct journal *journal, struct arena *arena)
{
    /*
     * Looking up the user's name would slow every put, so it is done only if other hosts may read
     * the box. Otherwise the number is stored.
     */
    const struct passwd *user = home_matters(journal) ? getpwuid(geteuid()) : NULL;

    return user ? arena_copy(arena, span_of(user->pw_name))
                : span_of(arena_printf(arena, "%u", (unsigned)geteuid()));
}

struct span user_of_caller(const char *caller, struct arena *arena)
{
    return span_of(arena_printf(arena, "caller %s", caller));
}

struct span user_of_message(struct journal *journal, int64_t id, struct arena *arena)
{
    struct chunk_head head;
    struct chunk chunk;

    return chunk_find(journal, id, &chunk, arena) && chunk_unpack_head(&chunk, &head)
               ? head.user
               : (struct span){0};
}

void user_describe(struct buffer *to, struct span user)
{
    int64_t number;
    bool is_number = span_to_count(user, &number);
    const struct passwd *known = is_number ? getpwuid((uid_t)number) : NULL;

    buffer_add_text(to, is_number && !known ? "user " : "");
    buffer_add(to, known ? span_of(known->pw_name) : user);
}
