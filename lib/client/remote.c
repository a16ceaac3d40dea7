#include "client/remote.h"

#include "base/memory.h"
#include "client/address.h"
#include "value/encoding.h"

/* An upload is only a draft, and a rename that is repeated finds its file gone. */
static const struct courier_kind courier = {"sftp", "libcurl4-openssl-dev", .keyed = true};

static const char *origin_of(const char *url, struct arena *arena)
{
    return arena_text(arena, (struct span){url, (size_t)(address_path(url) - url)});
}

const char *remote_check(const char *url, struct error *error)
{
    struct arena arena = {0};
    const char *path = address_path(url);
    /* A password with a / in it makes what follows look like the path. */
    bool ok = address_compile(
        strchr(path, '@') && strchr(path, '@') < path + strcspn(path, "{")
            ? arena_text(&arena, (struct span){url, (size_t)(strchr(path, '@') + 1 - url)})
            : origin_of(url, &arena),
        false, &arena, error);

    arena_release(&arena);
    if (ok && !*path)
        ok = error_set(error, STATUS_USAGE,
                       "%s: needs a path, as in sftp://HOST/DIR/, or sftp://HOST/~/ for the home",
                       url);
    return ok ? path : NULL;
}

bool remote_check_built(struct error *error)
{
    return courier_check(&courier, error);
}

/* A name may be any bytes, which JSON cannot hold. */
static void add_name(struct buffer *members, const char *member, const char *name)
{
    buffer_printf(members, ",\"%s\":\"", member);
    percent_add(members, span_of(name), "/");
    buffer_add_byte(members, '"');
}

bool remote_call(struct supervisor *supervisor, const char *directory,
                 const struct remote_errand *errand, struct call *call, struct error *error)
{
    const char *place = origin_of(directory, call->arena);
    const struct template_piece *pieces = address_compile(place, false, call->arena, error);
    const char *origin =
        pieces ? address_fill(pieces, NULL, &call->secrets, call->arena, error) : NULL;
    struct courier *free_one =
        origin ? courier_find(supervisor, &courier, place, call, error) : NULL;
    struct buffer members = {0};

    if (!free_one)
        return false;
    members_add_number(&members, "action", errand->action);
    members_add_text(&members, "origin", span_of(origin));
    add_name(&members, "directory", address_path(directory));
    add_name(&members, "name", errand->name);
    add_name(&members, "new_name", errand->new_name);
    members_add_number(&members, "overwrite", errand->overwrite);
    members_add_number(&members, "fd", errand->fd);
    members_add_number(&members, "timeout", errand->timeout);
    members_add_number(&members, "size", call->attachment ? call->attachment->size : 0);
    call->members = arena_keep(&members, call->arena);
    courier_call(free_one, call);
    return true;
}

bool remote_answered(const struct call *call, const char *answer)
{
    const struct body *output = &call->outcome.output;

    return call->outcome.kind == OUTCOME_OK &&
           span_is((struct span){output->bytes, (size_t)output->size}, answer);
}
