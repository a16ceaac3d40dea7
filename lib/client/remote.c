#include "client/remote.h"

#include "client/address.h"

/* An upload is only a draft, and a rename that is repeated finds its file gone. */
const struct helper_kind sftp_helper = {"sftp", "libcurl4-openssl-dev", .keyed = true};

static const char *origin_of(const char *url, struct arena *arena)
{
    return arena_text(arena, (struct span){url, (size_t)(address_path(url) - url)});
}

const char *remote_check(const char *url, struct error *error)
{
    SCOPED_ARENA arena = {0};
    const char *path = address_path(url);
    /* A password with a / in it makes what follows look like the path. */
    bool ok = address_compile(
        strchr(path, '@') && strchr(path, '@') < path + strcspn(path, "{")
            ? arena_text(&arena, (struct span){url, (size_t)(strchr(path, '@') + 1 - url)})
            : origin_of(url, &arena),
        false, &arena, error);

    if (ok && !*path)
        ok = error_set(error, STATUS_USAGE,
                       "%s: needs a path, as in sftp://HOST/DIR/, or sftp://HOST/~/ for the home",
                       url);
    return ok ? path : NULL;
}

bool remote_call(struct supervisor *supervisor, const char *directory,
                 const struct remote_request *request, struct call *call, struct error *error)
{
    const char *place = origin_of(directory, call->arena);
    const struct template_piece *pieces = address_compile(place, false, call->arena, error);
    const char *origin =
        pieces ? address_fill(pieces, NULL, &call->secrets, call->arena, error) : NULL;
    struct helper *helper =
        origin ? helper_find(supervisor, &sftp_helper, place, call, error) : NULL;
    struct buffer arguments = {0};

    if (!helper)
        return false;
    pack_number(&arguments, call->attachment ? call->attachment->size : 0);
    pack_number(&arguments, request->action);
    pack_span(&arguments, span_of(origin));
    pack_span(&arguments, span_of(address_path(directory)));
    pack_span(&arguments, span_of(request->name));
    pack_span(&arguments, span_of(request->new_name));
    pack_number(&arguments, request->overwrite);
    pack_number(&arguments, request->timeout);
    call->arguments = arena_keep(&arguments, call->arena);
    call->heard = call_fill_file;
    call->file = request->action == REMOTE_GET ? request->fd : -1;
    helper_call(helper, call);
    return true;
}

bool remote_answered(const struct call *call, const char *answer)
{
    const struct body *output = &call->outcome.output;

    return call->outcome.kind == OUTCOME_OK &&
           span_is((struct span){output->bytes, (size_t)output->size}, answer);
}
