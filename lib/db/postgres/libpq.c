#include "db/postgres/libpq.h"

#include "base/clock.h"
#include "base/memory.h"

#include <ctype.h>
#include <dlfcn.h>
#include <inttypes.h>

struct libpq pq;

#define SYMBOL(name)                                                                               \
    {                                                                                              \
        "PQ" #name, offsetof(struct libpq, name)                                                   \
    }

static const struct pq_symbol {
    const char *name;
    size_t offset;
} symbols[] = {
    SYMBOL(conninfoParse),
    SYMBOL(conninfoFree),
    SYMBOL(connectdbParams),
    SYMBOL(finish),
    SYMBOL(status),
    SYMBOL(transactionStatus),
    SYMBOL(errorMessage),
    SYMBOL(socket),
    SYMBOL(backendPID),
    SYMBOL(serverVersion),
    SYMBOL(setNoticeProcessor),
    SYMBOL(setnonblocking),
    SYMBOL(enterPipelineMode),
    SYMBOL(pipelineSync),
    SYMBOL(sendQuery),
    SYMBOL(sendPrepare),
    SYMBOL(sendQueryPrepared),
    SYMBOL(flush),
    SYMBOL(consumeInput),
    SYMBOL(isBusy),
    SYMBOL(getResult),
    SYMBOL(notifies),
    SYMBOL(freemem),
    SYMBOL(resultStatus),
    SYMBOL(resultErrorField),
    SYMBOL(cmdTuples),
    SYMBOL(ntuples),
    SYMBOL(ftype),
    SYMBOL(getvalue),
    SYMBOL(getlength),
    SYMBOL(clear),
};

_Static_assert(COUNT_OF(symbols) * sizeof(void *) == sizeof pq, "every function is looked up");

bool libpq_load(struct error *error)
{
    void *library = dlopen("libpq.so.5", RTLD_LAZY | RTLD_LOCAL);

    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *address = library ? dlsym(library, symbols[i].name) : NULL;
        if (!address)
            return error_set(error, STATUS_IO,
                             "needs libpq 14 or later (%s); install the package libpq5", dlerror());
        memcpy((char *)&pq + symbols[i].offset, &address, sizeof address);
    }
    return true;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

struct pg_conn *libpq_connect(const char *url, struct libpq_timeouts timeouts, bool writes)
{
    /* The URL is given as `dbname`, and can override all the settings that come before that. */
    static const char *const names[] = {"fallback_application_name",
                                        "target_session_attrs",
                                        "connect_timeout",
                                        "keepalives_idle",
                                        "keepalives_interval",
                                        "tcp_user_timeout",
                                        "dbname",
                                        "client_encoding",
                                        NULL};
    SCOPED_ARENA arena = {0};
    const char *const values[] = {
        "sagabox",
        writes ? "read-write" : "",
        arena_printf(&arena, "%" PRId64, MAX(timeouts.connect / SECOND, 1)),
        arena_printf(&arena, "%" PRId64, MAX(timeouts.idle / SECOND, 1)),
        arena_printf(&arena, "%" PRId64, MAX(timeouts.probe / SECOND, 1)),
        arena_printf(&arena, "%" PRId64, timeouts.silence),
        url,
        "UTF8",
        NULL};
    struct pg_conn *connection = pq.connectdbParams(names, values, true);

    pq.setNoticeProcessor(connection, ignore_notice, NULL);
    return connection;
}

void libpq_unfold(char *message)
{
    char *to = message;

    for (; *message; message++)
        if (!isspace((unsigned char)*message))
            *to++ = *message;
        else if (message[1] && !isspace((unsigned char)message[1]))
            *to++ = ' ';
    *to = '\0';
}
