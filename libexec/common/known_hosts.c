#include "known_hosts.h"

#include "base/memory.h"
#include "value/encoding.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sha1.h>

#define HASHED "|1|"

struct host_line {
    struct span marker, hosts, kind, key;
};

static struct span take_word(struct span *line)
{
    size_t size = 0;

    while (line->size > 0 && isspace((unsigned char)*line->data))
        *line = span_after(*line, 1);
    while (size < line->size && !isspace((unsigned char)line->data[size]))
        size++;
    struct span word = {line->data, size};
    *line = span_after(*line, size);
    return word;
}

static struct host_line take_entry(struct span *file)
{
    struct span line = span_cut(file, '\n');
    struct host_line entry = {.hosts = take_word(&line)};

    if (span_starts(entry.hosts, SPAN("@")) || span_starts(entry.hosts, SPAN("#"))) {
        entry.marker = entry.hosts;
        entry.hosts = take_word(&line);
    }
    entry.kind = take_word(&line);
    entry.key = take_word(&line);
    return entry;
}

/* One of the two rounds of an HMAC. */
static struct span hash(struct span salt, uint8_t pad, struct span text, struct arena *arena)
{
    uint8_t block[SHA1_BLOCK_LENGTH], *digest = arena_take(arena, SHA1_DIGEST_LENGTH);
    SHA1_CTX context;

    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (uint8_t)(pad ^ (i < salt.size ? (uint8_t)salt.data[i] : 0));
    SHA1Init(&context);
    SHA1Update(&context, block, sizeof block);
    SHA1Update(&context, (const uint8_t *)text.data, text.size);
    SHA1Final(digest, &context);
    return (struct span){(const char *)digest, SHA1_DIGEST_LENGTH};
}

static bool matches_hash(struct span hashed, const char *name, struct arena *arena)
{
    struct span salt, digest;

    return base64_decode(span_cut(&hashed, '|'), arena, &salt) &&
           base64_decode(hashed, arena, &digest) &&
           span_equal(digest, hash(salt, 0x5C, hash(salt, 0x36, span_of(name), arena), arena));
}

/* Only * and ? are special. */
static bool matches_pattern(struct span pattern, const char *name)
{
    SCOPED_BUFFER glob = {0};

    for (size_t i = 0; i < pattern.size; i++)
        buffer_printf(&glob, pattern.data[i] == '[' ? "\\%c" : "%c", pattern.data[i]);
    return fnmatch(buffer_text(&glob), name, FNM_CASEFOLD) == 0;
}

static bool is_for(struct span hosts, const char *name, struct arena *arena)
{
    bool found = false;

    if (span_starts(hosts, SPAN(HASHED)))
        return matches_hash(span_after(hosts, strlen(HASHED)), name, arena);
    while (hosts.size > 0) {
        struct span pattern = span_cut(&hosts, ',');
        if (span_starts(pattern, SPAN("!")) && matches_pattern(span_after(pattern, 1), name))
            return false;
        found |= matches_pattern(pattern, name);
    }
    return found;
}

/* Whichever hosts its line names: a key that has been stolen is of no use to any. */
static bool is_revoked(struct span file, struct span key)
{
    while (file.size > 0) {
        struct host_line entry = take_entry(&file);
        if (span_is(entry.marker, "@revoked") && span_equal(entry.key, key))
            return true;
    }
    return false;
}

/* False if no key is listed under that name. */
static bool add_keys(struct span file, const char *name, const char *host, struct buffer *to,
                     struct arena *arena)
{
    /* RSA is last, since libssh2 before 1.11 can use it only with SHA-1, which servers refuse. */
    static const char *const kinds[] = {"ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                                        "ecdsa-sha2-nistp521", "ssh-rsa"};
    bool listed = false;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (struct span rest = file; rest.size > 0;) {
            struct host_line entry = take_entry(&rest);
            if (entry.marker.size > 0 || !span_is(entry.kind, kinds[i]) ||
                !is_for(entry.hosts, name, arena))
                continue;
            listed = true;
            if (!is_revoked(file, entry.key))
                buffer_printf(to, "%s %s %.*s\n", host, kinds[i], SPAN_ARGS(entry.key));
        }
    }
    return listed;
}

void known_hosts_select(struct span file, const char *host, const char *port, struct buffer *to)
{
    SCOPED_ARENA arena = {0};
    char *name = arena_new(&arena, strlen(host) + 1);

    for (size_t i = 0; host[i]; i++)
        name[i] = (char)tolower((unsigned char)host[i]);
    /* As with ssh, a host's usual keys also serve on a port that has none of its own. */
    if (!add_keys(file, arena_printf(&arena, "[%s]:%s", name, port), host, to, &arena))
        add_keys(file, name, host, to, &arena);
}
