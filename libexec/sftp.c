/* The helper for sftp://. client/remote.h lists what it is asked. */
#include "base/file.h"
#include "client/remote.h"
#include "common/known_hosts.h"
#include "common/transfer.h"
#include "value/encoding.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_TRIES = 3 };

static struct {
    const char *origin, *directory, *name, *new_name;
    int64_t timeout;
    bool overwrite;
    struct arena *arena;
    struct buffer listing;
    const char *answer;
    const char *host_keys; /* the path of a file that has the server's alone */
} request;

static const char *own_file(const char *name)
{
    return arena_printf(request.arena, "%s/.ssh/%s", getenv("HOME") ? getenv("HOME") : "", name);
}

/* libcurl itself looks only for kinds of key that few servers still take. */
static const char *find_key(void)
{
    static const char *const names[] = {"id_ed25519", "id_ecdsa"};

    if (getenv("SAGABOX_SSH_KEY"))
        return getenv("SAGABOX_SSH_KEY");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (access(own_file(names[i]), R_OK) == 0)
            return own_file(names[i]);
    return own_file("id_rsa");
}

/* If there is none to be had, the file is empty, and then no host is trusted. */
static const char *find_host_keys(void)
{
    static int fd = -1;
    SCOPED_BUFFER all = {0}, own = {0};
    char *host = NULL, *port = NULL;
    CURLU *url = curl_url();

    if (url && curl_url_set(url, CURLUPART_URL, request.origin, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
        file_load(own_file("known_hosts"), &all, &(struct error){0})) {
        host[strcspn(host, "]")] = '\0';
        known_hosts_select(buffer_span(&all), host + (*host == '['), port, &own);
    }
    file_close(&fd);
    if ((fd = memfd_create("known_hosts", MFD_CLOEXEC)) < 0 || !file_write(fd, buffer_span(&own)))
        abort();
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(url);
    return arena_printf(request.arena, "/proc/self/fd/%d", fd);
}

static const char *path_of(const char *name)
{
    return *name == '/' ? name : arena_printf(request.arena, "%s%s", request.directory, name);
}

static size_t take_bytes(const char *bytes, size_t size, size_t count, void *listing)
{
    struct span taken = {bytes, size * count};

    if (listing)
        buffer_add(listing, taken);
    else
        serve_send(PACKET_DATA, taken, SPAN(""));
    return taken.size;
}

static void aim_at(const char *name)
{
    struct buffer url = {0};

    buffer_add_text(&url, request.origin);
    percent_add(&url, span_of(path_of(name)), "/");
    transfer_reset("sftp", buffer_text(&url), request.timeout);
    buffer_release(&url);
    /* libcurl would take .. out of a URL by itself, but not out of a command. */
    SET(CURLOPT_PATH_AS_IS, 1L);
    SET(CURLOPT_SSH_KNOWNHOSTS, request.host_keys); /* or it would trust any host */
    SET(CURLOPT_SSH_PRIVATE_KEYFILE, find_key());
    SET(CURLOPT_WRITEFUNCTION, take_bytes);
    SET(CURLOPT_WRITEDATA, &request.listing);
    request.listing.size = 0;
}

/* libcurl takes commands as text, in which a quoted path has no syntax but these two escapes. */
static void add_path(struct buffer *line, const char *name)
{
    const char *path = path_of(name);

    buffer_add_text(line, " \"");
    for (path += strncmp(path, "/~/", 3) == 0 ? 3 : 0; *path; path++) {
        if (*path == '"' || *path == '\\')
            buffer_add_byte(line, '\\');
        buffer_add_byte(line, *path);
    }
    buffer_add_byte(line, '"');
}

static CURLcode command(const char *verb, const char *name, const char *other)
{
    SCOPED_BUFFER line = {0};

    buffer_add_text(&line, verb);
    add_path(&line, name);
    if (other)
        add_path(&line, other);
    struct curl_slist *list = curl_slist_append(NULL, buffer_text(&line));
    aim_at("");
    SET(CURLOPT_NOBODY, 1L);
    SET(CURLOPT_QUOTE, list);
    CURLcode code = list ? curl_easy_perform(handle) : CURLE_OUT_OF_MEMORY;
    curl_slist_free_all(list);
    return code;
}

static CURLcode probe(const char *name)
{
    aim_at(name);
    SET(CURLOPT_NOBODY, 1L);
    SET(CURLOPT_FILETIME, 1L);
    return curl_easy_perform(handle);
}

/* Fails unless the listing of its folder lacks a name, or that of a folder above lacks the way. */
static CURLcode check_absent(struct span name)
{
    const char *slash = memrchr(name.data, '/', name.size);
    size_t size = slash ? (size_t)(slash - name.data) + 1 : 0;

    aim_at(arena_text(request.arena, (struct span){name.data, size}));
    SET(CURLOPT_DIRLISTONLY, 1L);
    CURLcode code = curl_easy_perform(handle);
    if (code == CURLE_REMOTE_FILE_NOT_FOUND && size > 1)
        return check_absent((struct span){name.data, size - 1});
    for (struct span rest = buffer_span(&request.listing); code == CURLE_OK && rest.size > 0;) {
        if (span_equal(span_cut(&rest, '\n'), span_after(name, size))) {
            snprintf(cause, sizeof cause, "the connection was lost");
            code = CURLE_RECV_ERROR;
        }
    }
    return code;
}

/*
 * When a connection is lost, libcurl gives whatever the server last complained of on it. So "not
 * found" counts only if a listing bears it out, which also shows that the directory is there.
 */
static CURLcode allow_missing(CURLcode code, const char *name)
{
    if (code != CURLE_REMOTE_FILE_NOT_FOUND)
        return code;
    request.answer = REMOTE_MISSING;
    return check_absent(span_of(name));
}

/* What the last probe has found, or -1. An empty file's size is -1 too. */
static int64_t found(CURLINFO what)
{
    curl_off_t number = -1;

    curl_easy_getinfo(handle, what, &number);
    return number;
}

static int64_t found_size(void)
{
    return MAX(found(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T), 0);
}

static CURLcode do_stamp(void)
{
    CURLcode code = probe(request.name);

    request.answer = arena_printf(request.arena, "%" PRId64 " %" PRId64,
                                  MAX(found(CURLINFO_FILETIME_T), 0), found_size());
    return allow_missing(code, request.name);
}

/* Some servers replace a file when another is renamed to it, and some refuse to. */
static CURLcode check_new_name(bool *taken)
{
    CURLcode code = probe(request.new_name);

    *taken =
        code == CURLE_OK || (code == CURLE_REMOTE_ACCESS_DENIED && found(CURLINFO_FILETIME_T) >= 0);
    return *taken || code == CURLE_REMOTE_FILE_NOT_FOUND ? CURLE_OK : code;
}

static CURLcode say_exists(void)
{
    request.answer = REMOTE_EXISTS;
    return CURLE_OK;
}

/* libcurl passes over a failure to close a file, which is when some servers first store it. */
static CURLcode check_upload(int64_t size)
{
    CURLcode code = probe(request.name);

    if (code == CURLE_OK ? found_size() == size : code != CURLE_REMOTE_FILE_NOT_FOUND)
        return code;
    command("*rm", request.name, NULL);
    snprintf(cause, sizeof cause, "the server has not kept what was uploaded");
    return CURLE_PARTIAL_FILE;
}

static CURLcode do_put(void)
{
    int64_t size = unread;
    bool taken = false;
    CURLcode code = request.overwrite ? CURLE_OK : check_new_name(&taken);

    if (code != CURLE_OK || taken)
        return taken ? say_exists() : code;
    aim_at(request.name);
    SET(CURLOPT_UPLOAD, 1L);
    SET(CURLOPT_INFILESIZE_LARGE, (curl_off_t)size);
    SET(CURLOPT_UPLOAD_BUFFERSIZE, 1L << 20);
    return (code = curl_easy_perform(handle)) == CURLE_OK ? check_upload(size) : code;
}

static void make_folders(void)
{
    for (const char *end = request.new_name; (end = strchr(end + 1, '/'));)
        command("*mkdir",
                arena_text(request.arena,
                           (struct span){request.new_name, (size_t)(end - request.new_name)}),
                NULL);
}

/*
 * Renames a file, or removes it if there is no new name. libcurl reports a lost connection as a
 * refusal, so only one that comes again counts. A rename may also lack its folders.
 */
static CURLcode insist(const char *name, const char *new_name)
{
    for (int tries = 1;; tries++) {
        CURLcode code = command(new_name ? "rename" : "rm", name, new_name);
        if (code != CURLE_QUOTE_ERROR || tries == MOST_TRIES ||
            (code = allow_missing(probe(name), name)) != CURLE_OK || request.answer)
            return code;
        if (new_name)
            make_folders();
    }
}

/* The new name is looked at first: a rename that had timed out may yet take effect in between. */
static CURLcode do_move(void)
{
    long connections = 0;
    bool taken;
    CURLcode code = check_new_name(&taken);

    if (code != CURLE_OK || (code = allow_missing(probe(request.name), request.name)) != CURLE_OK ||
        request.answer)
        return code;
    /* If the draft was found on a new connection, the name may only have seemed to be free. */
    if (curl_easy_getinfo(handle, CURLINFO_NUM_CONNECTS, &connections) == CURLE_OK &&
        connections > 0 && (code = check_new_name(&taken)) != CURLE_OK)
        return code;
    if (taken && !request.overwrite)
        return say_exists();
    if (taken && (code = insist(request.new_name, NULL)) != CURLE_OK)
        return code;
    request.answer = NULL;
    return insist(request.name, request.new_name);
}

static CURLcode do_remove(void)
{
    CURLcode code = allow_missing(probe(request.name), request.name);

    return code != CURLE_OK || request.answer ? code : insist(request.name, NULL);
}

static CURLcode do_get(void)
{
    serve_send(PACKET_ITEM, span_of(request.name), SPAN(""));
    aim_at(request.name);
    SET(CURLOPT_WRITEDATA, NULL);
    return allow_missing(curl_easy_perform(handle), request.name);
}

/* A long listing has no fixed form, but it starts with the kind and ends with the name. */
static char kind_of(struct span name, struct span others)
{
    while (others.size > 0) {
        struct span line = span_cut(&others, '\n');
        const char *arrow = *line.data == 'l' ? memmem(line.data, line.size, " -> ", 4) : NULL;
        size_t end = arrow ? (size_t)(arrow - line.data) : line.size;
        if (end > name.size && line.data[end - name.size - 1] == ' ' &&
            memcmp(line.data + end - name.size, name.data, name.size) == 0)
            return *line.data;
    }
    return '-';
}

/* The names come first, so that whatever has one has its kind in the second listing. */
static CURLcode do_list(void)
{
    SCOPED_BUFFER others = {0}, lines = {0};

    aim_at(request.name);
    SET(CURLOPT_DIRLISTONLY, 1L);
    CURLcode code = curl_easy_perform(handle);
    struct span names = arena_copy(request.arena, buffer_span(&request.listing));
    aim_at(request.name);
    if (code != CURLE_OK || (code = curl_easy_perform(handle)) != CURLE_OK)
        return code;
    for (struct span rest = buffer_span(&request.listing); rest.size > 0;) {
        struct span line = span_cut(&rest, '\n');
        if (line.size > 0 && *line.data != '-')
            buffer_printf(&others, "%.*s\n", SPAN_ARGS(line));
    }
    while (names.size > 0) {
        struct span name = span_cut(&names, '\n');
        buffer_printf(&lines, "%c%.*s\n", kind_of(name, buffer_span(&others)), SPAN_ARGS(name));
    }
    request.answer = arena_text(request.arena, buffer_span(&lines));
    return CURLE_OK;
}

static struct outcome perform(struct served_call *call, struct arena *arena)
{
    static CURLcode (*const actions[])(void) = {
        [REMOTE_PUT] = do_put, [REMOTE_MOVE] = do_move, [REMOTE_REMOVE] = do_remove,
        [REMOTE_GET] = do_get, [REMOTE_LIST] = do_list, [REMOTE_STAMP] = do_stamp};
    size_t action = unpack_upto(&call->arguments, COUNT_OF(actions) - 1);

    request.origin = serve_text(call, arena);
    request.directory = serve_text(call, arena);
    request.name = serve_text(call, arena);
    request.new_name = serve_text(call, arena);
    request.overwrite = unpack_number(&call->arguments);
    request.timeout = unpack_number(&call->arguments);
    request.arena = arena;
    request.answer = NULL;
    request.host_keys = find_host_keys();
    CURLcode code = actions[action]();
    buffer_release(&request.listing);
    if (code == CURLE_OK)
        return (struct outcome){OUTCOME_OK, .output = body_of(span_of(request.answer))};
    const char *why = code == CURLE_PEER_FAILED_VERIFICATION
                          ? arena_printf(arena,
                                         "its host key is not the one in %s, or is not there; "
                                         "check it, and add it with ssh",
                                         own_file("known_hosts"))
                          : transfer_cause(code);
    bool refused = action == REMOTE_PUT
                       ? code == CURLE_PARTIAL_FILE
                       : code == CURLE_QUOTE_ERROR || code == CURLE_REMOTE_ACCESS_DENIED;
    return (struct outcome){refused ? OUTCOME_FAILED : OUTCOME_LATER, .reason = span_of(why)};
}

int main(void)
{
    return transfer_serve(perform);
}
