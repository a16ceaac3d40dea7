#include "client/query_token.h"

#include "base/memory.h"

#include <ctype.h>
#include <strings.h>

bool query_is_letter(char byte)
{
    return isalpha((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

const char *query_skip_word(const char *at)
{
    while (query_is_letter(*at) || isdigit((unsigned char)*at))
        at++;
    return at;
}

static const char *skip_past(const char *at, struct span end)
{
    const char *found = memmem(at, strlen(at), end.data, end.size);

    return found ? found + end.size : NULL;
}

static const char *skip_escaped_string(const char *at)
{
    for (; *at; at++) {
        if (*at == '\'' && at[1] != '\'')
            return at + 1;
        at += (*at == '\\' || *at == '\'') && at[1];
    }
    return NULL;
}

static const char *skip_block_comment(const char *at, bool nests)
{
    for (int depth = 1; *at; at++) {
        if (at[0] == '*' && at[1] == '/' && (at++, --depth == 0))
            return at + 1;
        if (nests && at[0] == '/' && at[1] == '*')
            at++, depth++;
    }
    return NULL;
}

bool query_is_blank(const char *at)
{
    return isspace((unsigned char)*at) || !strncmp(at, "--", 2) || !strncmp(at, "/*", 2);
}

const char *query_skip_token(const char *at, enum dialect dialect)
{
    bool postgres = dialect != DIALECT_SQLITE;

    if (!strncmp(at, "--", 2))
        return at + strcspn(at, "\n");
    if (!strncmp(at, "/*", 2))
        return skip_block_comment(at + 2, postgres);
    if (*at == '\'' || *at == '"' || (dialect != DIALECT_POSTGRES && *at == '`'))
        return skip_past(at + 1, (struct span){at, 1});
    if (!postgres && *at == '[')
        return skip_past(at, SPAN("]"));
    if (postgres && !strncasecmp(at, "e'", 2))
        return skip_escaped_string(at + 2);
    if (postgres && *at == '$' && !isdigit((unsigned char)at[1]) && *query_skip_word(at + 1) == '$')
        return skip_past(query_skip_word(at + 1) + 1,
                         (struct span){at, (size_t)(query_skip_word(at + 1) + 1 - at)});
    if (!strncmp(at, "::", 2))
        return at + 2;
    if (*at == ':' && query_is_letter(at[1]))
        return query_skip_word(at + 1);
    if (query_skip_word(at) == at)
        return at + 1;
    /* A $ may stand inside a name, and the colon of a[low:high] begins no parameter. */
    while (*(at = query_skip_word(at)) == '$' || (*at == ':' && query_is_letter(at[1])))
        at++;
    return at;
}
