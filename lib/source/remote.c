/*
 * Looking at a remote spool. A server shows no ctime, its clock is not ours, and a sender may set
 * the mtime. So a file has settled once this run has itself seen it stay the same for that long.
 */
#include "source/remote.h"

#include "base/file.h"
#include "client/address.h"
#include "intake/input.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH_FILES = 64, BATCH_BYTES = 16 << 20 };

enum remote_answer remote_ask(struct remote_spool *spool, struct remote_request request,
                              struct span *output, struct error *error)
{
    size_t outstanding = 1;
    struct call call = {.key = SPAN("only"),
                        .arena = &spool->source->arena,
                        .ended = source_call_ended,
                        .context = &outstanding};

    request.timeout = request.timeout ? request.timeout : transfer_timeout(UNSET, 0);
    if (!remote_call(spool->source->intake->supervisor, spool->url, &request, 1, &call, error))
        return ANSWER_NONE;
    source_await(spool->source, &outstanding);
    struct unpacker results = {
        .rest = {call.outcome.output.bytes, (size_t)call.outcome.output.size}};
    struct span text;
    enum remote_result result = remote_take_result(&results, &text);
    if (call.outcome.kind == OUTCOME_OK && result == REMOTE_UNAVAILABLE)
        call.outcome = (struct outcome){OUTCOME_LATER, .reason = text};
    if (!source_check_call(spool->source, &call, error))
        return ANSWER_NONE;
    if (call.outcome.kind != OUTCOME_OK)
        text = call.outcome.reason;
    if (result == REMOTE_DONE && output)
        *output = text;
    if (result == REMOTE_DONE || result == REMOTE_MISSING || result == REMOTE_EXISTS)
        return result == REMOTE_DONE      ? ANSWER_DONE
               : result == REMOTE_MISSING ? ANSWER_MISSING
                                          : ANSWER_EXISTS;
    error_fill(error, STATUS_IO, "%.*s", SPAN_ARGS(text));
    return ANSWER_REFUSED;
}

enum remote_answer remote_stamp(struct remote_spool *spool, struct remote_file *file,
                                struct error *error)
{
    struct unpacker stamp = {0};
    enum remote_answer answer = remote_ask(
        spool, (struct remote_request){REMOTE_STAMP, .name = file->name}, &stamp.rest, error);

    if (answer == ANSWER_DONE) {
        file->modified = unpack_number(&stamp);
        file->size = unpack_number(&stamp);
    }
    return answer;
}

/*
 * The file's time and size are checked after the copy, so that any change during the copy is seen.
 */
enum remote_answer remote_read(struct remote_spool *spool, struct remote_file *file,
                               const char *path, struct error *error)
{
    struct remote_request get = {REMOTE_GET, path, .fd = spool->scratch,
                                 .timeout = transfer_timeout(UNSET, file->size)};
    struct input input = {file->name, spool->scratch, .consumed = true,
                          .is_only_copy = spool_deletes(spool->options)};
    struct remote_file before = *file, now = {.name = path};
    enum remote_answer answer = ANSWER_NONE;
    uint64_t identity = source_identify(spool->source, file->name, file->size, file->modified);

    if (!source_admits(spool->source, identity))
        return ANSWER_REFUSED;

    if (journal_check_room(spool->source->intake->journal, file->size, error) &&
        (answer = remote_ask(spool, get, NULL, error)) == ANSWER_DONE)
        answer = remote_stamp(spool, &now, error);
    if (answer == ANSWER_REFUSED)
        source_complain(spool->source, STATUS_IO, "%s: %s", file->name, error->text);
    if (answer != ANSWER_DONE)
        return answer;
    file->modified = now.modified;
    file->size = now.size;
    if (!remote_files_agree(&before, &now))
        return ANSWER_REFUSED;
    lseek(spool->scratch, 0, SEEK_SET);
    if (input_examine(&input, error) && source_read(spool->source, &input, identity, error))
        return ANSWER_DONE;
    source_complain(spool->source, error->status, "%s", error->text);
    return ANSWER_REFUSED;
}

struct remote_look {
    struct remote_spool *spool;
    struct remote_file *files;
    size_t count;
};

static int compare_names(const void *first, const void *second)
{
    return strcmp(((const struct remote_file *)first)->name,
                  ((const struct remote_file *)second)->name);
}

static int compare_ages(const void *first, const void *second)
{
    const struct remote_file *a = first, *b = second;

    return a->modified != b->modified ? (a->modified < b->modified ? -1 : 1) : compare_names(a, b);
}

/*
 * A marker shows that a file is complete only as the file is seen after the marker. The listing may
 * be older than that, so with --marker the file's time and size are asked for again.
 */
static bool note_file(struct remote_look *look, const char *name, struct remote_entry listed,
                      struct error *error)
{
    struct remote_spool *spool = look->spool;
    struct remote_file file = {name, listed.modified, listed.size, clock_steady()};
    struct remote_file marker = {.name =
                                     spool_marker_of(spool->options, name, &spool->source->arena)};
    enum remote_answer answer = marker.name ? remote_stamp(spool, &marker, error) : ANSWER_DONE;

    if (answer == ANSWER_DONE && (marker.name || file.modified < 0 || file.size < 0))
        answer = remote_stamp(spool, &file, error);
    if (answer == ANSWER_DONE) {
        const struct remote_file *before =
            spool->count ? bsearch(&file, spool->files, spool->count, sizeof file, compare_names)
                         : NULL;
        file.since = before && remote_files_agree(before, &file) ? before->since : clock_steady();
        file.name = span_copy(span_of(name));
        *APPEND(look->files, look->count) = file;
    }
    if (answer == ANSWER_REFUSED)
        source_complain(spool->source, STATUS_IO, "%s: %s", name, error->text);
    return answer != ANSWER_NONE;
}

static bool is_done_folder(struct remote_spool *spool, const char *folder)
{
    const char *done = spool->options->done;
    struct arena *arena = &spool->source->arena;
    const char *base = address_path(spool->url);

    if (!done)
        return false;
    base = arena_text(arena, (struct span){base, strlen(base) - 1});
    struct span whole = span_of(file_absolute(base, done, arena));
    while (whole.data[whole.size - 1] == '/')
        whole.size--;
    return span_is(whole, file_absolute(base, folder, arena));
}

/* `folder` is empty, or ends in /. */
static bool look_into(struct remote_look *look, const char *folder, struct error *error)
{
    struct remote_spool *spool = look->spool;
    SCOPED_ARENA arena = {0};
    struct unpacker listing = {0};
    enum remote_answer answer = remote_ask(
        spool, (struct remote_request){REMOTE_LIST, .name = folder}, &listing.rest, error);
    bool ok = answer != ANSWER_NONE;

    if (answer == ANSWER_REFUSED)
        source_complain(spool->source, STATUS_IO, "%s%s: %s", spool->url, folder, error->text);
    for (listing.rest = arena_copy(&arena, listing.rest); ok && listing.rest.size > 0;
         arena_reset(&spool->source->arena)) {
        struct remote_entry entry = remote_take_entry(&listing);
        if (entry.name.size == 0 || *entry.name.data == '.' || span_has(entry.name, '/') ||
            span_has(entry.name, '\0'))
            continue;
        const char *name = arena_printf(&arena, "%s%.*s", folder, SPAN_ARGS(entry.name));
        if (entry.kind == 'd' && spool->options->recursive && !is_done_folder(spool, name))
            ok = look_into(look, arena_printf(&arena, "%s/", name), error);
        else if (entry.kind == '-' && spool_chooses(spool->options, name))
            ok = note_file(look, name, entry, error);
    }
    return ok;
}

static void forget_files(struct remote_spool *spool)
{
    while (spool->count > 0)
        free((char *)spool->files[--spool->count].name);
    free(spool->files);
    spool->files = NULL;
}

static void sort_files(struct remote_spool *spool, int (*compare)(const void *, const void *))
{
    if (spool->count > 1)
        qsort(spool->files, spool->count, sizeof *spool->files, compare);
}

/* Leaves the files oldest first. */
static bool look_around(struct remote_spool *spool, struct error *error)
{
    struct remote_look look = {.spool = spool};

    sort_files(spool, compare_names);
    bool ok = look_into(&look, "", error);
    forget_files(spool);
    spool->files = look.files;
    spool->count = look.count;
    sort_files(spool, compare_ages);
    return ok;
}

static bool is_ready(struct remote_spool *spool, const struct remote_file *file, int64_t looked)
{
    const struct spool_options *options = spool->options;
    struct error cause;

    if (!options->marker && options->settle == UNSET)
        error_fill(&cause, STATUS_ATTENTION,
                   "cannot tell whether it is still being written, as it is remote; give --marker "
                   "SUFFIX or --settle D");
    else if (input_check_size(spool->source->intake->recipe, file->size, &cause))
        return options->settle <= 0 || file->since + options->settle <= looked;
    source_complain(spool->source, cause.status, "%s: %s", file->name, cause.text);
    return false;
}

static bool keep_file(struct remote_spool *spool, struct remote_file file, struct error *error)
{
    struct intake *intake = spool->source->intake;
    struct arena *arena = &spool->source->arena;
    struct span key = name_source_key(
        SOURCE_RECORD_KEPT, span_of(arena_printf(arena, "%s%s", spool->url, file.name)), arena);
    struct span stamp =
        span_of(arena_printf(arena, "%" PRId64 " %" PRId64, file.modified, file.size));
    struct name name;
    bool known =
        name_find(intake->journal, NAME_SOURCE, key, &name, arena) && span_equal(name.data, stamp);

    if (known && clock_now() - name.at <= SPOOL_RENEWAL)
        return true;
    enum remote_answer answer = known ? ANSWER_DONE : remote_read(spool, &file, file.name, error);
    if (answer != ANSWER_DONE)
        return answer != ANSWER_NONE;
    source_remember(spool->source, (struct name){NAME_SOURCE, key, .data = stamp});
    return true;
}

static bool take_ready_files(struct remote_spool *spool, struct error *error)
{
    size_t most = spool->options->keep ? 1 : source_batch_size(spool->source, BATCH_FILES),
           count = 0;
    struct remote_file batch[BATCH_FILES];

    for (int64_t size = 0; spool->next < spool->count && count < most && size < BATCH_BYTES;
         spool->next++)
        if (is_ready(spool, &spool->files[spool->next], spool->looked))
            size += (batch[count++] = spool->files[spool->next]).size;
    if (count > 0)
        return spool->options->keep ? keep_file(spool, *batch, error)
                                    : remote_claim_files(spool, batch, count, error);
    spool->stage = REMOTE_RESTING;
    source_end_poll(spool->source);
    return true;
}

/*
 * With --keep, files cannot be claimed. So runs that would choose the same files take a lease, and
 * only one of them runs at a time.
 */
static bool lease_kept_files(struct remote_spool *spool, bool *held, struct error *error)
{
    const struct words *globs = &spool->options->globs;
    const char *lease = spool->url;

    for (size_t i = 0; i < globs->count; i++)
        lease = arena_printf(&spool->source->arena, "%s\n%s", lease, globs->items[i]);
    return source_lease(spool->source, span_of(lease), held, error);
}

static bool take(struct source *source, struct error *error)
{
    struct remote_spool *spool = source->own;
    bool held = true;

    if (spool->stage == REMOTE_TAKING)
        return take_ready_files(spool, error);
    if (spool->stage == REMOTE_RESTING) {
        spool->recovered = 0;
        spool->stage = REMOTE_RECOVERING;
    }
    if (spool->stage == REMOTE_RECOVERING &&
        !(spool->options->keep ? lease_kept_files(spool, &held, error)
                               : remote_recover(spool, error)))
        return false;
    if (!held) {
        spool->stage = REMOTE_RESTING;
        source_end_poll(spool->source);
    }
    if (!held || spool->claim_count > 0)
        return true;
    spool->looked = clock_steady();
    spool->next = 0;
    if (!look_around(spool, error))
        return false;
    /*
     * Without --follow there is no later look, so every file would be missed as not yet settled.
     * The run therefore waits for --settle and looks once more.
     */
    bool waits = spool->stage == REMOTE_RECOVERING && !spool->source->options.follow &&
                 spool->options->settle > 0 && spool->count > 0;
    if (waits)
        source_rest(spool->source, clock_steady() + spool->options->settle, -1);
    spool->stage = waits ? REMOTE_SETTLING : REMOTE_TAKING;
    return true;
}

static bool store(struct source *source)
{
    remote_store_claims(source->own);
    return true;
}

static bool acknowledge(struct source *source, bool called_off, struct error *error)
{
    struct remote_spool *spool = source->own;
    bool ok = spool->claim_count == 0 || remote_acknowledge(spool, error);

    (void)called_off;
    spool->claim_count = 0;
    return ok;
}

static bool open_remote(struct source *source, struct error *error)
{
    struct remote_spool *spool = source->own;

    *spool = (struct remote_spool){source, &spool_options, .url = source->options.from};
    return source_open_scratch(source, &spool->scratch, error);
}

static void close_remote(struct source *source)
{
    struct remote_spool *spool = source->own;

    forget_files(spool);
    file_close(&spool->scratch);
}

static bool is_chosen(const struct source_options *options)
{
    return span_starts(span_of(options->from), SPAN("sftp://"));
}

static bool compile(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error)
{
    const char *url = source->options.from, *path = remote_check(url, error),
               *done = spool_options.done;

    (void)intake, (void)arena;
    if (!path)
        return false;
    if (path[strlen(path) - 1] != '/')
        return error_set(error, STATUS_USAGE, "%s: a directory's URL ends in /", url);
    if (done && !done[strspn(done, "./")])
        return error_set(error, STATUS_USAGE, "--done: name a folder, or use --keep");
    return spool_check_options(&spool_options, error) && helper_check(&sftp_helper, error);
}

const struct source_type remote_source = {"--from",
                                          is_chosen,
                                          {spool_option_rows, &spool_options},
                                          "--spool",
                                          sizeof(struct remote_spool),
                                          .polls = true,
                                          .compile = compile,
                                          .open = open_remote,
                                          .take = take,
                                          .store = store,
                                          .acknowledge = acknowledge,
                                          .close = close_remote};
