#include "client/address.h"

#include "db/url.h"
#include "value/encoding.h"
#include "value/scan.h"
#include "value/utf8.h"

#include <ctype.h>
#include <strings.h>

/*
 * In a template's outline, these bytes stand for a secret and for message data. Neither may be in
 * the template's own text.
 */
#define SECRET URL_UNKNOWN
#define DATA "\2"

/*
 * The longest value that is filled in. Servers take far less, and not far above it libcurl fails in
 * the middle of a request.
 */
enum { LONGEST_VALUE = 64 << 10 };

static bool is_secret(const struct expression *expression)
{
    SCOPED_ARENA arena = {0};

    return expression_parse(expression_source(expression), &(size_t){0},
                            &(struct expression_syntax){0}, &arena, &(struct error){0});
}

static bool has_control(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (iscntrl((unsigned char)text.data[i]))
            return true;
    return false;
}

/*
 * The template with one byte for each expression. NULL if its literal text has a control character
 * or is not UTF-8.
 */
static const char *outline_of(const struct template_piece *piece, struct arena *arena)
{
    struct buffer outline = {0};
    bool plain = true;

    for (; piece; piece = piece->next) {
        plain &= !has_control(piece->text) && utf8_valid(piece->text);
        buffer_add(&outline, piece->text);
        if (piece->expression)
            buffer_add_text(&outline, is_secret(piece->expression) ? SECRET : DATA);
    }
    struct span kept = arena_keep(&outline, arena);
    return plain ? kept.data : NULL;
}

static const char *authority_of(const char *url)
{
    return strstr(url, "://") + 3;
}

/*
 * If a URL has no host, libcurl would take the first part of the path for one. To libpq, no host
 * means the default server, so that is allowed.
 */
static bool lacks_host(const char *url)
{
    return strcspn(authority_of(url), "/") == 0 && !url_is_postgres(url);
}

static bool has_password(const char *outline)
{
    for (struct url_password found = {0}; url_next_password(outline, &found);)
        if (found.value.size > 0 && strspn(found.value.data, SECRET DATA) < found.value.size)
            return true;
    return false;
}

/* Why a URL will not do, or NULL. */
static const char *objection(const char *outline, bool takes_message)
{
    if (!outline)
        return "a URL must be UTF-8, with no control characters";
    const char *data = strstr(outline, DATA), *authority = authority_of(outline);
    if (has_password(outline))
        return "a password here would be stored in the box and shown; write {env(\"NAME\")} in "
               "its place, or keep it in ~/.netrc or ~/.pgpass";
    if (lacks_host(outline))
        return "it names no host";
    if (data && !takes_message)
        return "a message cannot choose this address; only {env(\"NAME\")} may stand in it";
    if (data && data < authority + strcspn(authority, "/?"))
        return "a message cannot choose the host; only {env(\"NAME\")} may stand before the path";
    return NULL;
}

/* The errors quote nothing, since there may be a password in the URL. */
const struct template_piece *address_compile(const char *url, bool takes_message,
                                             struct arena *arena, struct error *error)
{
    const struct template_piece *pieces = template_compile(span_of(url), arena, error);
    const char *why = objection(pieces ? outline_of(pieces, arena) : url, takes_message);

    if (!why)
        return pieces;
    error_fill(error, STATUS_USAGE, "%.*s...: %s", (int)(authority_of(url) - url), url, why);
    return NULL;
}

const char *address_path(const char *url)
{
    const char *at = authority_of(url);

    for (int depth = 0; *at && (depth > 0 || *at != '/'); at++)
        depth += (*at == '{') - (*at == '}');
    return at;
}

static bool evaluate(const struct expression *expression, const struct message *message,
                     struct words *secrets, struct arena *arena, struct span *text,
                     struct error *error)
{
    struct evaluation evaluation = {.arena = arena, .subject = message};
    bool secret = is_secret(expression);
    struct value value;
    bool ok =
        expression_evaluate(expression, &evaluation, &value, error) &&
        (value.kind != VALUE_NULL ||
         error_set(error, STATUS_ATTENTION, secret ? "is not set" : "the value is missing")) &&
        value_to_text(value, arena, text, error) &&
        (text->size <= LONGEST_VALUE ||
         error_set(error, STATUS_ATTENTION, "the value is too long, at more than 64 KiB"));

    if (ok && secret)
        words_add(secrets, arena_text(arena, *text), arena);
    if (!ok && secret)
        error->status = STATUS_MISSING;
    return ok || error_context(error, "{%.*s}", SPAN_ARGS(expression_source(expression)));
}

/*
 * Whether a value could lead to another path: it is empty, or has a part that is only dots.
 * Encoding its slashes is not enough, since some servers decode %2F and %5C before they resolve the
 * dots.
 */
static bool could_climb(struct span value)
{
    size_t dots = 0, others = 0;

    for (size_t i = 0; i <= value.size; i++) {
        if (i < value.size && value.data[i] != '/' && value.data[i] != '\\')
            *(value.data[i] == '.' ? &dots : &others) += 1;
        else if (others == 0 && dots > 0)
            return true;
        else
            dots = others = 0;
    }
    return value.size == 0;
}

static bool add_piece(const struct template_piece *piece, const struct message *message,
                      struct buffer *url, struct words *secrets, struct arena *arena,
                      struct error *error)
{
    const char *authority = authority_of(buffer_text(url)), *after = piece->next->text.data;
    bool in_query = strchr(authority, '?'), in_path = !in_query && strchr(authority, '/');
    bool in_host = !in_query && !in_path && !(after && after[strcspn(after, "@/?")] == '@');
    bool secret = is_secret(piece->expression);
    size_t start = url->size;
    struct span text;

    if (!evaluate(piece->expression, message, secrets, arena, &text, error))
        return false;
    if (!secret && in_path && could_climb(text))
        return error_set(error, STATUS_ATTENTION, "{%.*s}: '%.*s' could lead to another path",
                         SPAN_ARGS(expression_source(piece->expression)),
                         SPAN_ARGS(utf8_prefix(text, 200)));
    percent_add(url, text, in_host ? ":[]" : secret && in_path ? "/" : "");
    if (secret)
        words_add(secrets, arena_text(arena, span_after(buffer_span(url), start)), arena);
    return true;
}

const char *address_fill(const struct template_piece *pieces, const struct message *message,
                         struct words *secrets, struct arena *arena, struct error *error)
{
    struct buffer url = {0};
    bool ok = true;

    for (const struct template_piece *piece = pieces; ok && piece; piece = piece->next) {
        buffer_add(&url, piece->text);
        ok = !piece->expression || add_piece(piece, message, &url, secrets, arena, error) ||
             error_context(error, "the URL");
    }
    struct span kept = arena_keep(&url, arena);
    if (ok && lacks_host(kept.data))
        ok = error_set(error, STATUS_MISSING, "the URL: it names no host, once it is filled in");
    return ok ? kept.data : NULL;
}

/* A password may also be inside another value, as in psqlODBC's pqopt. */
static bool names_password(const char *outline)
{
    static const char *const endings[] = {"pwd", "password", "passphrase", "secret", "token"};

    for (const char *equals = outline; (equals = strchr(equals, '=')); equals++) {
        struct span name = scan_trim((struct span){outline, (size_t)(equals - outline)});
        struct span value = scan_trim((struct span){equals + 1, strcspn(equals + 1, ";")});
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            size_t size = strlen(endings[i]);
            if (name.size >= size && !strncasecmp(name.data + name.size - size, endings[i], size) &&
                strspn(value.data, SECRET) < value.size)
                return true;
        }
    }
    return false;
}

static const char *data_source_objection(const char *outline)
{
    if (!outline)
        return "it must be UTF-8, with no control characters";
    if (names_password(outline))
        return "a password here would be stored in the box and shown; write {env(\"NAME\")} in "
               "its place, or keep it in odbc.ini";
    if (strstr(outline, DATA))
        return "only {env(\"NAME\")} may stand in it; write ODBC's own braces as {{ and }}";
    if (outline[0] == '/' || outline[0] == ';')
        return "write odbc:DSN, with any settings after it as ;KEY=VALUE";
    return NULL;
}

/* The errors quote nothing, since there may be a password in it. */
const struct template_piece *data_source_compile(const char *source, struct arena *arena,
                                                 struct error *error)
{
    const struct template_piece *pieces = template_compile(span_of(source), arena, error);
    const char *why = data_source_objection(pieces ? outline_of(pieces, arena) : DATA);

    if (!why)
        return pieces;
    error_fill(error, STATUS_USAGE, "odbc:...: %s", why);
    return NULL;
}

/*
 * Puts the value that begins at `start` in braces, if it has a special character. Other values are
 * left bare, since not every driver accepts braces.
 */
static void enclose_value(struct buffer *text, size_t start, struct words *secrets,
                          struct arena *arena)
{
    const char *value = arena_text(arena, span_after(buffer_span(text), start));

    if (!strpbrk(value, ";{}=%+ "))
        return;
    text->size = start;
    buffer_add_byte(text, '{');
    for (; *value; value++)
        buffer_add(text, *value == '}' ? SPAN("}}") : (struct span){value, 1});
    buffer_add_byte(text, '}');
    words_add(secrets, arena_text(arena, span_after(buffer_span(text), start)), arena);
}

const char *data_source_fill(const struct template_piece *pieces, struct words *secrets,
                             struct arena *arena, struct error *error)
{
    const char *outline = outline_of(pieces, arena);
    struct buffer text = {0};
    bool ok = true;

    if (outline[strcspn(outline, ";=")] != '=')
        outline = arena_printf(arena, "DSN=%s", outline);
    for (const char *at = outline; ok && *at; at += *at == ';') {
        size_t name = strcspn(at, ";=" SECRET), size = strcspn(at, ";");
        size_t start = text.size + name + 1;
        bool has_secret = at[name] == '=' && memchr(at, *SECRET, size);
        for (const char *end = at + size; ok && at < end; at++) {
            struct span part = {at, 1};
            if (*at == *SECRET) {
                ok = evaluate(pieces->expression, NULL, secrets, arena, &part, error);
                pieces = pieces->next;
            }
            buffer_add(&text, ok ? part : SPAN(""));
        }
        if (ok && has_secret)
            enclose_value(&text, start, secrets, arena);
        buffer_add_text(&text, *at && at[1] ? ";" : "");
    }
    struct span kept = arena_keep(&text, arena);
    return ok ? kept.data : NULL;
}

const struct template_piece *header_compile(const char *header, struct arena *arena,
                                            struct error *error)
{
    static const char *const ours[] = {"Content-Length:", "Transfer-Encoding:", "Expect:"};
    const struct template_piece *pieces = template_compile(span_of(header), arena, error);
    const char *outline = pieces ? outline_of(pieces, arena) : NULL, *why = NULL;
    size_t size = 0;

    if (!pieces)
        return NULL;
    while (isalnum((unsigned char)header[size]) || span_has(SPAN("!#$%&'*+-.^_`|~"), header[size]))
        size++;
    if (!outline || size == 0 || header[size] != ':')
        why = "write 'Name: value' on one line; only the value may have {EXPR} in it";
    else if (strncasecmp(header, "Host:", size + 1) == 0 && strstr(outline, DATA))
        why = "a message cannot choose the host";
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (strncasecmp(header, ours[i], size + 1) == 0)
            why = "sagabox sets this header itself, since it says how the body is sent";
    if (!why)
        return pieces;
    error_fill(error, STATUS_USAGE, "--header %.*s: %s", (int)size, header, why);
    return NULL;
}

/* These are the endings of such names as Authorization, X-Api-Key and Private-Token. */
static bool carries_credential(struct span name)
{
    static const char *const endings[] = {
        "authorization",    "cookie",       "token",   "secret",     "password",   "auth",
        "apikey",           "api-key",      "api_key", "access-key", "secret-key", "auth-key",
        "subscription-key", "functions-key"};

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size >= size && strncasecmp(name.data + name.size - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

bool header_check_credential(const char *header, struct error *error)
{
    SCOPED_ARENA arena = {0};
    const struct template_piece *piece = header_compile(header, &arena, error);
    struct span value = span_of(header), name = span_cut(&value, ':');

    if (!piece || !carries_credential(name) || scan_trim(value).size == 0)
        return piece != NULL;
    for (; piece && piece->expression; piece = piece->next)
        if (!is_secret(piece->expression) ||
            strstr(arena_text(&arena, expression_source(piece->expression)), "env("))
            return true;
    return error_set(error, STATUS_USAGE,
                     "--header %.*s: a credential here would be stored in the box and shown; write "
                     "{env(\"NAME\")} in its place, or use --token-command",
                     SPAN_ARGS(name));
}

const char *header_fill(const struct template_piece *pieces, const struct message *message,
                        struct words *secrets, struct arena *arena, struct error *error)
{
    struct span name = pieces->text, text;
    struct buffer line = {0};
    bool ok = true;

    for (const struct template_piece *piece = pieces; ok && piece; piece = piece->next) {
        buffer_add(&line, piece->text);
        if (!piece->expression ||
            !(ok = evaluate(piece->expression, message, secrets, arena, &text, error)))
            continue;
        buffer_add(&line, text);
        if (has_control(text))
            ok = error_set(error, is_secret(piece->expression) ? STATUS_MISSING : STATUS_ATTENTION,
                           "{%.*s}: the value has a control character",
                           SPAN_ARGS(expression_source(piece->expression)));
    }
    struct span kept = arena_keep(&line, arena);
    name = span_cut(&name, ':');
    if (!ok)
        error_add_context(error, "--header %.*s", SPAN_ARGS(name));
    return ok ? kept.data : NULL;
}
