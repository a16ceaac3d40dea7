/*
 * Who may call. There are three kinds of guard: client certificates, bearer tokens and signatures.
 * A request must pass every kind that the server has, and the first of them names its caller.
 */
#pragma once

#include "base/options.h"
#include "serve/signature.h"

struct guard_options {
    struct words token_variables;
    struct words hmac_variables;
    const char *hmac_header;
    const char *tls_ca;
    bool anyone;
};

extern const struct option_row guard_option_rows[];

#define CALLER_PROPERTY "caller"

struct credential {
    const char *caller;
    struct span secret;
};

struct credentials {
    struct credential *items;
    size_t count;
};

/* It lives in an arena. */
struct guard {
    bool wants_certificate;
    struct credentials tokens;
    struct credentials keys;
    const char *signature_header; /* NULL unless it has keys */
    enum signature_scheme scheme;
};

/*
 * Reads the secrets, and takes them out of the environment, so that no command gets them. Fails
 * with STATUS_USAGE, or with STATUS_MISSING for a variable that is not set.
 */
bool guard_compile(struct guard *guard, const struct guard_options *options, struct arena *arena,
                   struct error *error);

/* Why a request is turned away. */
struct denial {
    unsigned status;
    const char *challenge; /* for WWW-Authenticate, or NULL */
    const char *detail;
};

/*
 * Each of these two gives NULL to let a request go on, and sets *caller once that is known.
 * `subject` is that of the connection's verified certificate, or NULL.
 */
const struct denial *guard_check_head(const struct guard *guard,
                                      const struct request_fields *fields, const char *subject,
                                      const char **caller);
const struct denial *guard_check_body(const struct guard *guard,
                                      const struct request_fields *fields, const struct body *body,
                                      const char **caller);
