#include "client/remote.h"

#include "client/address.h"

/*
 * Calls are safe to repeat: an upload only writes a draft, and a repeated rename finds its file
 * gone.
 */
const struct helper_kind sftp_helper = {"sftp", "openssh-client", .keyed = true};

/* An upload in place is not asked for again if its helper dies. */
static const struct helper_kind in_place_helper = {"sftp", "openssh-client", .keyed = false};

static const char *origin_of(const char *url, struct arena *arena)
{
    return arena_text(arena, (struct span){url, (size_t)(address_path(url) - url)});
}

const char *remote_check(const char *url, struct error *error)
{
    SCOPED_ARENA arena = {0};
    const char *path = address_path(url);
    /*
     * A password with a / in it would make its rest look like the path, so the check goes up to any
     * @.
     */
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
                 const struct remote_request *requests, size_t count, struct call *call,
                 struct error *error)
{
    const char *place = origin_of(directory, call->arena);
    const struct template_piece *pieces = address_compile(place, false, call->arena, error);
    const char *origin =
        pieces ? address_fill(pieces, NULL, &call->secrets, call->arena, error) : NULL;
    const struct helper_kind *kind =
        requests->action == REMOTE_PUT_IN_PLACE ? &in_place_helper : &sftp_helper;
    struct helper *helper = origin ? helper_find(supervisor, kind, place, call, error) : NULL;
    struct buffer arguments = {0};

    if (!helper)
        return false;
    pack_number(&arguments, call->attachment ? call->attachment->size : 0);
    pack_number(&arguments, requests->action);
    pack_number(&arguments, requests->timeout);
    pack_span(&arguments, span_of(origin));
    pack_span(&arguments, span_of(address_path(directory)));
    for (const struct remote_request *request = requests; request < requests + count; request++) {
        pack_span(&arguments, span_of(request->name));
        pack_span(&arguments, span_of(request->new_name));
        pack_number(&arguments, request->overwrite);
        pack_span(&arguments, request->bytes);
    }
    call->arguments = arena_keep(&arguments, call->arena);
    call->heard = call_fill_file;
    call->file = requests->action == REMOTE_GET ? requests->fd : -1;
    helper_call(helper, call);
    return true;
}

enum remote_result remote_take_result(struct unpacker *output, struct span *text)
{
    enum remote_result result = (enum remote_result)unpack_upto(output, REMOTE_DOUBT);

    *text = unpack_span(output);
    return output->damaged ? REMOTE_UNAVAILABLE : result;
}
