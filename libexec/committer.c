/* Commits for the short-lived tools of the box SAGABOX, until stdin ends. See process/keeper.h. */
#include "base/events.h"
#include "journal/journal.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    const char *box = getenv("SAGABOX");
    struct error error;

    signal(SIGXFSZ, SIG_IGN);
    if (!box || !signals_catch(0, &error))
        return STATUS_USAGE;
    journal_serve(box, STDIN_FILENO);
    return STATUS_OK;
}
