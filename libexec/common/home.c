#include "home.h"

#include "base/buffer.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

const char *home_of_account(void)
{
    const struct passwd *account = getpwuid(getuid());

    return account ? account->pw_dir : "";
}

const char *home_path(const char *name, struct arena *arena)
{
    return arena_printf(arena, "%s/%s", getenv("HOME") ? getenv("HOME") : home_of_account(), name);
}
