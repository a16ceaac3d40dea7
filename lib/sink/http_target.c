#include "sink/http_target.h"

#include "base/file.h"
#include "client/address.h"
#include "client/bearer.h"

#include <strings.h>

#define TARGET(member) offsetof(struct http_target, member)

const struct option_row http_options[] = {
    {"header", 0, OPTION_LIST, TARGET(lines), "TEMPLATE", "URL: send this 'Name: value'",
     SETTING_HEADER},
    {"method", 0, OPTION_TEXT, TARGET(method_name), "METHOD",
     "URL: POST, PUT, PATCH, DELETE, GET or HEAD", SETTING_METHOD},
    {"tls-cert", 0, OPTION_TEXT, TARGET(certificate), "FILE", "URL: show this client certificate",
     SETTING_TLS_CERT},
    {"tls-key", 0, OPTION_TEXT, TARGET(key), "FILE", "URL: the private key of that certificate",
     SETTING_TLS_KEY},
    {"token-command", 0, OPTION_TEXT, TARGET(token_command), "SHELL-TEXT",
     "URL: this prints a bearer token", SETTING_TOKEN_COMMAND},
    {"token-directory", 0, OPTION_TEXT, TARGET(token_directory), NULL, NULL,
     SETTING_TOKEN_DIRECTORY},
    {"accept-if", 0, OPTION_TEXT, TARGET(accept_if), "EXPR",
     "URL: a 2xx is an ACK only if this is true", SETTING_ACCEPT_IF},
    {0},
};

static const struct http_method *find_method(const char *name, struct error *error)
{
    static const struct http_method methods[] = {
        {"POST", .has_body = true},    {"PUT", .has_body = true}, {"PATCH", .has_body = true},
        {"DELETE", .has_body = false}, {"GET", .is_safe = true},  {"HEAD", .is_safe = true}};

    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (!name || strcasecmp(name, methods[i].name) == 0)
            return &methods[i];
    error_fill(error, STATUS_USAGE, "--method: '%s' is not POST, PUT, PATCH, DELETE, GET or HEAD",
               name);
    return NULL;
}

bool http_target_open(struct sink *sink, struct arena *arena, struct error *error)
{
    struct http_target *target = sink->compiled;
    const struct words *headers = &target->lines;

    target->headers = arena_new(arena, headers->count * sizeof *target->headers);
    for (size_t i = 0; i < headers->count; i++)
        if (!(target->headers[i] = header_compile(headers->items[i], arena, error)))
            return false;
    if (target->accept_if &&
        !(target->accepts = expression_compile(span_of(target->accept_if), arena, error)))
        return error_context(error, "--accept-if");
    if (target->token_command)
        target->bearer = bearer_new(target->token_command, target->token_directory,
                                    transfer_timeout(sink->policy.timeout, 0), arena);
    target->url = address_compile(arena_printf(arena, "%s%s", sink->type->scheme, sink->target),
                                  true, arena, error);
    return target->url && (target->method = find_method(target->method_name, error));
}

bool http_target_admit(void *values, const char *directory, struct arena *arena,
                       struct error *error)
{
    struct http_target *target = values;

    for (size_t i = 0; i < target->lines.count; i++)
        if (!header_check_credential(target->lines.items[i], error))
            return false;
    if (target->certificate)
        target->certificate = file_absolute(directory, target->certificate, arena);
    if (target->key)
        target->key = file_absolute(directory, target->key, arena);
    if (target->token_command)
        target->token_directory = directory;
    return expression_fix_files(&target->accept_if, directory, arena, error) ||
           error_context(error, "--accept-if");
}

bool http_target_check(const struct sink *sink, struct journal *journal, struct error *error)
{
    const struct http_target *target = sink->compiled;

    (void)journal;
    if (target->key && !target->certificate)
        return error_set(error, STATUS_USAGE, "--tls-key needs --tls-cert");
    return !target->token_command || !http_target_has_header(target, "Authorization") ||
           error_set(error, STATUS_USAGE,
                     "give --token-command or an Authorization header, not both; --reset forgets "
                     "the one given before");
}

bool http_target_has_header(const struct http_target *target, const char *name)
{
    size_t size = strlen(name);

    for (size_t i = 0; i < target->lines.count; i++)
        if (strncasecmp(target->lines.items[i], name, size) == 0 &&
            target->lines.items[i][size] == ':')
            return true;
    return false;
}
