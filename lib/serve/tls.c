#include "serve/tls.h"

#include <gnutls/x509.h>
#include <stdlib.h>

#include "base/file.h"

static bool load(const char **path, gnutls_datum_t *datum, struct arena *arena, struct error *error)
{
    SCOPED_BUFFER text = {0};

    if (!*path)
        return true;
    if (!file_load(*path, &text, error))
        return false;
    *path = arena_text(arena, buffer_span(&text));
    *datum = (gnutls_datum_t){(unsigned char *)*path, (unsigned)text.size};
    return true;
}

/* libmicrohttpd would only say that it cannot start, so the files are tried here first. */
bool tls_load(struct tls_files *files, struct arena *arena, struct error *error)
{
    gnutls_datum_t certificate = {0}, key = {0}, issuers = {0};
    gnutls_certificate_credentials_t trial;
    struct tls_files paths = *files;

    if (!paths.certificate)
        return true;
    if (!load(&files->certificate, &certificate, arena, error) ||
        !load(&files->key, &key, arena, error) || !load(&files->issuers, &issuers, arena, error))
        return false;
    if (gnutls_certificate_allocate_credentials(&trial) != 0)
        abort(); /* out of memory */
    int result =
        gnutls_certificate_set_x509_key_mem(trial, &certificate, &key, GNUTLS_X509_FMT_PEM);
    bool ok = result >= 0 || error_set(error, STATUS_MALFORMED, "%s and %s: %s", paths.certificate,
                                       paths.key, gnutls_strerror(result));
    if (ok && paths.issuers &&
        gnutls_certificate_set_x509_trust_mem(trial, &issuers, GNUTLS_X509_FMT_PEM) <= 0)
        ok = error_set(error, STATUS_MALFORMED, "%s: has no certificate in PEM", paths.issuers);
    gnutls_certificate_free_credentials(trial);
    return ok;
}

/*
 * Names the caller by the certificate's subject, or else by its first alternative name. Either form
 * contains "=", so it cannot be taken for the name of a token's variable.
 */
static char *name_in(gnutls_x509_crt_t certificate)
{
    SCOPED_BUFFER name = {0};
    gnutls_datum_t subject;
    char other[1024];
    size_t size = sizeof other;

    if (gnutls_x509_crt_get_dn3(certificate, &subject, 0) == 0) {
        buffer_add(&name, (struct span){(const char *)subject.data, subject.size});
        gnutls_free(subject.data);
    }
    if (name.size == 0) {
        int kind = gnutls_x509_crt_get_subject_alt_name(certificate, 0, other, &size, NULL);
        if (kind != GNUTLS_SAN_DNSNAME && kind != GNUTLS_SAN_URI && kind != GNUTLS_SAN_RFC822NAME)
            return NULL;
        buffer_add_text(&name, "SAN=");
        buffer_add(&name, (struct span){other, size});
    }
    return span_has(buffer_span(&name), '\0') ? NULL : span_copy(buffer_span(&name));
}

char *tls_subject(gnutls_session_t session)
{
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                     (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    gnutls_x509_crt_t certificate;
    unsigned faults, count;
    char *name = NULL;

    if (gnutls_certificate_verify_peers(session, &purpose, 1, &faults) != 0 || faults != 0)
        return NULL;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
    if (!chain || gnutls_x509_crt_init(&certificate) != 0)
        return NULL;
    if (gnutls_x509_crt_import(certificate, &chain[0], GNUTLS_X509_FMT_DER) == 0)
        name = name_in(certificate);
    gnutls_x509_crt_deinit(certificate);
    return name;
}
