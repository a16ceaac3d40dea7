#include "journal/signature.h"

#include <pwd.h>
#include <unistd.h>

void signature_add(struct buffer *to, const char *note)
{
    const struct passwd *user = getpwuid(geteuid());

    if (user)
        buffer_printf(to, "by %s", user->pw_name);
    else
        buffer_printf(to, "by user %u", (unsigned)geteuid());
    if (note)
        buffer_printf(to, ": %s", note);
}
