#include "serve/guard.h"

#include <stdlib.h>

#include "value/scan.h"

#define ANYONE "anyone"
#define USUAL_HEADER "X-Hub-Signature-256"
#define FIELD(name) offsetof(struct guard_options, name)

const struct option_row guard_option_rows[] = {
    {"token-env", 0, OPTION_LIST, FIELD(token_variables), "VARIABLE",
     "admit the bearer token in this variable", 0},
    {"hmac-env", 0, OPTION_LIST, FIELD(hmac_variables), "VARIABLE",
     "admit what is signed with the secret in this variable", 0},
    {"hmac-header", 0, OPTION_TEXT, FIELD(hmac_header), "HEADER",
     "where the signature is (" USUAL_HEADER ")", 0},
    {"tls-ca", 0, OPTION_TEXT, FIELD(tls_ca), "FILE",
     "admit client certificates from these issuers", 0},
    {"anyone", 0, OPTION_FLAG, FIELD(anyone), NULL, "admit whoever can connect", 0},
    {0},
};

static bool is_variable_name(const char *name)
{
    return *name && !scan_is_digit(*name) &&
           !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")];
}

/* An error never shows the name, since the user may have given the secret itself by mistake. */
static bool read_secret(const char *option, const char *name, struct span *secret,
                        struct arena *arena, struct error *error)
{
    if (!is_variable_name(name) || strcmp(name, ANYONE) == 0)
        return error_set(error, STATUS_USAGE,
                         "%s: takes the name of a variable, such as TOKEN, and not its value",
                         option);
    *secret = arena_copy(arena, span_of(getenv(name)));
    return scan_trim(*secret).size > 0 ||
           error_set(error, STATUS_MISSING, "%s: a variable that it names is empty or not set",
                     option);
}

static bool add_credential(struct credentials *list, struct credential added, struct arena *arena,
                           struct error *error)
{
    struct credential *items = arena_take(arena, (list->count + 1) * sizeof *items);

    for (size_t i = 0; i < list->count; i++) {
        items[i] = list->items[i];
        if (span_equal(items[i].secret, added.secret) && strcmp(items[i].caller, added.caller) != 0)
            return error_set(error, STATUS_USAGE,
                             "%s and %s: have the same secret, so their callers cannot be told "
                             "apart",
                             items[i].caller, added.caller);
    }
    items[list->count++] = added;
    list->items = items;
    return true;
}

/* A variable may hold several tokens, so that a caller can change to a new one without a gap. */
static bool add_tokens(struct guard *guard, const char *name, struct arena *arena,
                       struct error *error)
{
    struct span rest;

    if (!read_secret("--token-env", name, &rest, arena, error))
        return false;
    while (rest.size > 0) {
        struct span token = scan_trim(span_cut(&rest, ' '));
        if (token.size > 0 &&
            !add_credential(&guard->tokens, (struct credential){name, token}, arena, error))
            return false;
    }
    return true;
}

static bool add_key(struct guard *guard, const char *name, struct arena *arena, struct error *error)
{
    struct span secret;

    if (!read_secret("--hmac-env", name, &secret, arena, error))
        return false;
    struct span key = signature_key(guard->scheme, secret, arena);
    if (key.size == 0)
        return error_set(error, STATUS_USAGE,
                         "--hmac-env %s: for %s, a secret is whsec_ and base64", name,
                         guard->signature_header);
    return add_credential(&guard->keys, (struct credential){name, key}, arena, error);
}

bool guard_compile(struct guard *guard, const struct guard_options *options, struct arena *arena,
                   struct error *error)
{
    const struct words *tokens = &options->token_variables, *keys = &options->hmac_variables;
    bool is_guarded = tokens->count > 0 || keys->count > 0 || options->tls_ca, ok = true;

    *guard = (struct guard){.wants_certificate = options->tls_ca != NULL};
    if (is_guarded == options->anyone)
        return error_set(error, STATUS_USAGE, "%s",
                         is_guarded ? "--anyone excludes --token-env, --hmac-env and --tls-ca"
                                    : "say who may call, with --token-env, --hmac-env or --tls-ca; "
                                      "--anyone admits whoever can connect");
    if (options->hmac_header && (keys->count == 0 || !*options->hmac_header))
        return error_set(error, STATUS_USAGE, "--hmac-header needs a name, and --hmac-env");
    if (keys->count > 0)
        guard->signature_header = options->hmac_header ? options->hmac_header : USUAL_HEADER;
    guard->scheme = signature_scheme_of(guard->signature_header);
    for (size_t i = 0; ok && i < tokens->count; i++)
        ok = add_tokens(guard, tokens->items[i], arena, error);
    for (size_t i = 0; ok && i < keys->count; i++)
        ok = add_key(guard, keys->items[i], arena, error);
    for (size_t i = 0; ok && i < tokens->count + keys->count; i++)
        unsetenv(i < tokens->count ? tokens->items[i] : keys->items[i - tokens->count]);
    return ok;
}

static const struct denial
    no_certificate = {403, NULL, "The request needs a client certificate from a trusted issuer."},
    no_token = {401, "Bearer", "The request needs a bearer token."},
    wrong_token = {401, "Bearer error=\"invalid_token\"", "The bearer token is not known."},
    no_signature = {401, "HMAC-SHA256", "The signature is missing, or its time is not recent."},
    wrong_signature = {401, "HMAC-SHA256", "The signature does not match."},
    unreadable = {503, NULL, "The signature could not be checked. Nothing was stored."},
    other_site = {403, NULL, "A page of another site may not call this server."};

static const struct denial *check_token(const struct guard *guard, struct span value,
                                        const char **caller)
{
    const char *found = NULL;

    if (!field_is(span_cut(&value, ' '), "Bearer"))
        return &no_token;
    for (size_t i = 0; i < guard->tokens.count; i++)
        if (secret_equal(scan_trim(value), guard->tokens.items[i].secret))
            found = guard->tokens.items[i].caller;
    if (!*caller)
        *caller = found;
    return found ? NULL : &wrong_token;
}

const struct denial *guard_check_head(const struct guard *guard,
                                      const struct request_fields *fields, const char *subject,
                                      const char **caller)
{
    bool needs_secret = guard->tokens.count > 0 || guard->keys.count > 0;

    *caller = subject;
    if (guard->wants_certificate && !subject)
        return &no_certificate;
    /*
     * Any page that a browser shows can make it send a request, with the browser's certificate and
     * from its network. Only a token or a signature shows that the user meant it.
     */
    if (!needs_secret && fields->values[HEADER_ORIGIN].data &&
        !span_is(fields->values[HEADER_FETCH_SITE], "same-origin"))
        return &other_site;
    if (!needs_secret && !subject)
        *caller = ANYONE;
    if (guard->keys.count > 0 && !signature_is_current(guard->scheme, fields))
        return &no_signature;
    return guard->tokens.count > 0
               ? check_token(guard, fields->values[HEADER_AUTHORIZATION], caller)
               : NULL;
}

const struct denial *guard_check_body(const struct guard *guard,
                                      const struct request_fields *fields, const struct body *body,
                                      const char **caller)
{
    struct error error;
    bool matches = guard->keys.count == 0;

    for (size_t i = 0; i < guard->keys.count && !matches; i++) {
        const struct credential *key = &guard->keys.items[i];
        if (!signature_check(guard->scheme, key->secret, fields, body, &matches, &error)) {
            error_notice("%s", error.text);
            return &unreadable;
        }
        if (matches && !*caller)
            *caller = key->caller;
    }
    return matches ? NULL : &wrong_signature;
}
