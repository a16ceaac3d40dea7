#include "base/limit.h"

#include "base/memory.h"

#include <ctype.h>
#include <inttypes.h>

#define PAST "past the limit "

static struct {
    const char *name;
    const char *unit;
    int64_t value;
    int64_t most; /* the nesting limits bound recursion, so their `most` must fit the stack */
} limits[] = {
    [LIMIT_BODY] = {"body", "bytes", INT64_C(4) << 30, INT64_MAX / 2},
    [LIMIT_PARSED] = {"parsed", "bytes", INT64_C(128) << 20, 900000000},
    [LIMIT_UNPACKED] = {"unpacked", "bytes", INT64_C(16) << 30, INT64_MAX / 2},
    [LIMIT_MEMBERS] = {"members", "members", 1000000, INT64_MAX / 2},
    [LIMIT_DEPTH] = {"depth", "levels", 256, 4096},
    [LIMIT_BLOCKS] = {"blocks", "levels", 64, 1024},
    [LIMIT_HOPS] = {"hops", "messages, each caused by the last", 100, INT32_MAX},
    [LIMIT_KEYS] = {"keys", "records with keys in one request", 5000, INT32_MAX},
    [LIMIT_RESERVE] = {"reserve", "bytes", 0, INT64_MAX / 2},
};

int64_t limit_of(enum limit limit)
{
    return limits[limit].value;
}

static bool parse_size(struct span text, int64_t *size)
{
    static const char prefixes[] = "KMGT";
    struct span digits = span_take_digits(&text);
    const char *unit = text.data;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    int shift = prefix ? 10 * (int)(prefix - prefixes + 1) : 0;

    unit += prefix != NULL;
    if (*unit && strcmp(unit, "B") != 0 && strcmp(unit, "iB") != 0)
        return false;
    if (!span_to_count(digits, size) || *size > INT64_MAX >> shift)
        return false;
    *size <<= shift;
    return true;
}

bool limit_set(const char *setting, struct error *error)
{
    struct span text = span_of(setting), name = span_cut(&text, '=');
    int64_t value;

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (!span_is(name, limits[i].name))
            continue;
        if (!parse_size(text, &value) || value < 1 || value > limits[i].most)
            return error_set(error, STATUS_USAGE,
                             "--limit %s: needs a number from 1 to %" PRId64 ", such as 500 or 8G",
                             setting, limits[i].most);
        limits[i].value = value;
        return true;
    }
    return error_set(error, STATUS_USAGE,
                     "--limit %s: no such limit; there are body, parsed, unpacked, members, "
                     "depth, blocks, hops, keys and reserve",
                     setting);
}

void limit_lift(enum limit limit)
{
    limits[limit].value = limits[limit].most;
}

bool limit_is_cause(const struct error *error)
{
    return error->status == STATUS_ATTENTION && strstr(error->text, PAST);
}

bool limit_check(enum limit limit, int64_t amount, struct error *error)
{
    if (amount <= limits[limit].value)
        return true;
    return error_set(error, STATUS_ATTENTION, PAST "'%s' of %" PRId64 " %s; --limit %s=N raises it",
                     limits[limit].name, limits[limit].value, limits[limit].unit,
                     limits[limit].name);
}
