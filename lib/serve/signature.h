/*
 * The HMAC-SHA256 signatures of webhooks. The name of the header chooses the scheme, and a server
 * accepts only that one: what is signed in one scheme could pass for a body in another.
 */
#pragma once

#include "serve/fields.h"
#include "value/message.h"

enum signature_scheme {
    SIGNATURE_PLAIN,    /* of the body, in hex or base64, perhaps after "sha256=" */
    SIGNATURE_STRIPE,   /* "t=TIME,v1=HEX", of "TIME.BODY" */
    SIGNATURE_STANDARD, /* Standard Webhooks: "v1,BASE64", of "ID.TIME.BODY" */
};

enum signature_scheme signature_scheme_of(const char *header);

/* The key that a secret stands for. It is empty if the scheme has no such secret. */
struct span signature_key(enum signature_scheme scheme, struct span secret, struct arena *arena);

/* Whether a request has a signature at all and, where that has a time, a recent one. */
bool signature_is_current(enum signature_scheme scheme, const struct request_fields *fields);

/* Sets *matches. It fails only if the body cannot be read. */
bool signature_check(enum signature_scheme scheme, struct span key,
                     const struct request_fields *fields, const struct body *body, bool *matches,
                     struct error *error);

/* Compares in a time that does not depend on where they differ. */
bool secret_equal(struct span a, struct span b);
