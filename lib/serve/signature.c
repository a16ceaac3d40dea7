#include "serve/signature.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <stdlib.h>

#include "base/clock.h"
#include "value/encoding.h"
#include "value/scan.h"

enum { MAC_SIZE = 32, TOLERANCE_SECONDS = 300 };

bool secret_equal(struct span a, struct span b)
{
    return a.size == b.size && a.size > 0 && gnutls_memcmp(a.data, b.data, a.size) == 0;
}

enum signature_scheme signature_scheme_of(const char *header)
{
    return field_is(span_of(header), "Stripe-Signature")    ? SIGNATURE_STRIPE
           : field_is(span_of(header), "webhook-signature") ? SIGNATURE_STANDARD
                                                            : SIGNATURE_PLAIN;
}

struct span signature_key(enum signature_scheme scheme, struct span secret, struct arena *arena)
{
    struct span key;

    if (scheme != SIGNATURE_STANDARD)
        return secret;
    span_take(&secret, SPAN("whsec_"));
    return base64_decode(secret, arena, &key) ? key : (struct span){0};
}

/* Moves to the next item of a list that begins with a prefix, and gives the rest of that item. */
static bool next_item(struct span *list, char separator, struct span prefix, struct span *item)
{
    while (list->size > 0) {
        *item = scan_trim(span_cut(list, separator));
        if (span_take(item, prefix))
            return true;
    }
    return false;
}

static struct span time_of(enum signature_scheme scheme, const struct request_fields *fields)
{
    struct span list = fields->values[HEADER_SIGNATURE], time;

    if (scheme == SIGNATURE_STANDARD)
        return fields->values[HEADER_WEBHOOK_TIMESTAMP];
    return next_item(&list, ',', SPAN("t="), &time) ? time : (struct span){0};
}

bool signature_is_current(enum signature_scheme scheme, const struct request_fields *fields)
{
    struct span id = fields->values[HEADER_WEBHOOK_ID];
    int64_t time;

    /* A dot in the id would let the signed text be cut into its parts in another way. */
    if (fields->values[HEADER_SIGNATURE].size == 0 ||
        (scheme == SIGNATURE_STANDARD && (id.size == 0 || span_has(id, '.'))))
        return false;
    return scheme == SIGNATURE_PLAIN || (span_to_count(time_of(scheme, fields), &time) &&
                                         llabs(time - clock_now() / SECOND) <= TOLERANCE_SECONDS);
}

static void add_part(gnutls_hmac_hd_t hmac, struct span part)
{
    gnutls_hmac(hmac, part.data, part.size);
    gnutls_hmac(hmac, ".", 1);
}

static bool compute(enum signature_scheme scheme, struct span key,
                    const struct request_fields *fields, const struct body *body,
                    char mac[MAC_SIZE], struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    gnutls_hmac_hd_t hmac;
    struct span part;
    int64_t from = 0;
    int failure = gnutls_hmac_init(&hmac, GNUTLS_MAC_SHA256, key.data, key.size);

    if (failure)
        return error_set(error, STATUS_IO, "HMAC: %s", gnutls_strerror(failure));
    if (scheme == SIGNATURE_STANDARD)
        add_part(hmac, fields->values[HEADER_WEBHOOK_ID]);
    if (scheme != SIGNATURE_PLAIN)
        add_part(hmac, time_of(scheme, fields));
    for (; from < body->size && body_part(body, from, &scratch, &part, error);
         from += (int64_t)part.size)
        gnutls_hmac(hmac, part.data, part.size);
    gnutls_hmac_deinit(hmac, mac);
    return from == body->size;
}

static bool spells(struct span given, const char mac[MAC_SIZE])
{
    SCOPED_BUFFER expected = {0};
    char lower[2 * MAC_SIZE];

    if (given.size != sizeof lower) {
        base64_add(&expected, (struct span){mac, MAC_SIZE});
        return secret_equal(given, buffer_span(&expected));
    }
    for (size_t i = 0; i < MAC_SIZE; i++)
        buffer_printf(&expected, "%02x", (unsigned char)mac[i]);
    for (size_t i = 0; i < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)given.data[i]);
    return secret_equal((struct span){lower, sizeof lower}, buffer_span(&expected));
}

bool signature_check(enum signature_scheme scheme, struct span key,
                     const struct request_fields *fields, const struct body *body, bool *matches,
                     struct error *error)
{
    struct span list = fields->values[HEADER_SIGNATURE], item;
    bool is_stripe = scheme == SIGNATURE_STRIPE;
    char mac[MAC_SIZE];

    *matches = false;
    if (!compute(scheme, key, fields, body, mac, error))
        return false;
    if (scheme == SIGNATURE_PLAIN) {
        span_take(&list, SPAN("sha256="));
        *matches = spells(list, mac);
        return true;
    }
    /* A sender that is changing its secret signs with the old one and the new. */
    while (next_item(&list, is_stripe ? ',' : ' ', is_stripe ? SPAN("v1=") : SPAN("v1,"), &item))
        *matches |= spells(item, mac);
    return true;
}
