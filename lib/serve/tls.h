/* The certificates of mbox-serve and of its callers. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct gnutls_session_int;

/* The text of PEM files. All are NULL without TLS, and `issuers` is without client certificates. */
struct tls_files {
    const char *certificate;
    const char *key;
    const char *issuers;
};

/* Replaces each path by its file's text. Fails with STATUS_MALFORMED for one that is of no use. */
bool tls_load(struct tls_files *files, struct arena *arena, struct error *error);

/*
 * The subject of the client's certificate, which the caller frees. NULL unless one of the issuers
 * vouches for it, it is valid now, and it is meant for a client.
 */
char *tls_subject(struct gnutls_session_int *session);
