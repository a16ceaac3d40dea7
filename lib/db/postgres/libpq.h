/*
 * The part of libpq that a box needs, loaded on demand: loading it costs more than a whole put to
 * a SQLite box. It is declared here, by libpq.so.5's fixed interface, so no header is needed.
 */
#pragma once

#include "base/error.h"

struct pg_conn;
struct pg_result;

struct pg_notify {
    char *channel;
    int pid;
};

enum { PQ_CONNECTION_OK = 0, PQ_IDLE = 0, PQ_BINARY = 1, PQ_STATE = 'C', PQ_MESSAGE = 'M' };
enum { PQ_COMMAND_OK = 1, PQ_TUPLES_OK = 2, PQ_FATAL_ERROR = 7, PQ_PIPELINE_SYNC = 10 };
enum {
    PQ_BYTEA = 17,
    PQ_INT8 = 20,
    PQ_NUMERIC = 1700,
    PQ_BYTEA_ARRAY = 1001,
    PQ_INT8_ARRAY = 1016
};

/* Each is libpq's function of that name with PQ in front. */
struct libpq {
    void *(*conninfoParse)(const char *, char **);
    void (*conninfoFree)(void *);
    struct pg_conn *(*connectdbParams)(const char *const *, const char *const *, int);
    void (*finish)(struct pg_conn *);
    int (*status)(const struct pg_conn *);
    int (*transactionStatus)(const struct pg_conn *);
    char *(*errorMessage)(const struct pg_conn *);
    int (*socket)(const struct pg_conn *);
    int (*backendPID)(const struct pg_conn *);
    int (*serverVersion)(const struct pg_conn *);
    void *(*setNoticeProcessor)(struct pg_conn *, void (*)(void *, const char *), void *);
    int (*setnonblocking)(struct pg_conn *, int);
    int (*enterPipelineMode)(struct pg_conn *);
    int (*pipelineSync)(struct pg_conn *);
    int (*sendQuery)(struct pg_conn *, const char *);
    int (*sendPrepare)(struct pg_conn *, const char *, const char *, int, const unsigned *);
    int (*sendQueryPrepared)(struct pg_conn *, const char *, int, const char *const *, const int *,
                             const int *, int);
    int (*flush)(struct pg_conn *);
    int (*consumeInput)(struct pg_conn *);
    int (*isBusy)(struct pg_conn *);
    struct pg_result *(*getResult)(struct pg_conn *);
    struct pg_notify *(*notifies)(struct pg_conn *);
    void (*freemem)(void *);
    int (*resultStatus)(const struct pg_result *);
    char *(*resultErrorField)(const struct pg_result *, int);
    char *(*cmdTuples)(struct pg_result *);
    int (*ntuples)(const struct pg_result *);
    unsigned (*ftype)(const struct pg_result *, int);
    char *(*getvalue)(const struct pg_result *, int, int);
    int (*getlength)(const struct pg_result *, int, int);
    void (*clear)(struct pg_result *);
};

extern struct libpq pq;

/* Fills in `pq`, for good. The error names the package to install. */
bool libpq_load(struct error *error);

/* Time-outs for a connection. Without them, libpq would wait for a dead host for ever. */
struct libpq_timeouts {
    int64_t connect;
    int64_t idle, probe; /* before the first keepalive, and between them */
    int64_t silence;     /* after which the connection is given up */
};

/* Connects, once `pq` is filled in. The caller checks its status, and finishes it either way. */
struct pg_conn *libpq_connect(const char *url, struct libpq_timeouts timeouts, bool writes);

/* Makes one line of a message of libpq's, which may run over several. */
void libpq_unfold(char *message);
