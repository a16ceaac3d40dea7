#include "sink/draft.h"

#include "base/file.h"
#include "base/mount.h"
#include "base/random.h"
#include "journal/home.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

const struct option_row filename_options[] = {
    {"overwrite", 0, OPTION_FLAG, offsetof(struct filename, overwrite), NULL,
     "replace a file that exists", SETTING_OVERWRITE},
    {0},
};

bool filename_compile(const char *template, struct filename *filename, struct arena *arena,
                      struct error *error)
{
    const struct template_piece *pieces = template_compile(span_of(template), arena, error);

    if (!pieces)
        return false;
    struct template_piece *first = arena_take(arena, sizeof *first);
    size_t size = pieces->text.size;
    while (size > 0 && pieces->text.data[size - 1] != '/')
        size--;
    *first = *pieces;
    first->text = span_after(pieces->text, size);
    filename->directory = size ? arena_text(arena, (struct span){pieces->text.data, size}) : "./";
    filename->rest = first;
    return true;
}

const char *filename_fix(const char *template, const char *base, struct arena *arena)
{
    SCOPED_BUFFER quoted = {0};

    for (; *base; base++) {
        buffer_add_byte(&quoted, *base);
        if (*base == '{' || *base == '}')
            buffer_add_byte(&quoted, *base);
    }
    return file_absolute(buffer_text(&quoted), template, arena);
}

/* Why a value, or the whole path, will not do; or NULL. */
static const char *objection(struct span path)
{
    if (path.size == 0)
        return "is empty";
    for (size_t i = 0; i < path.size; i++)
        if (iscntrl((unsigned char)path.data[i]))
            return "has a control character";
    if (path.data[path.size - 1] == '/')
        return "ends in /";
    while (path.size > 0) {
        struct span part = span_cut(&path, '/');
        if (part.size == 0 || span_is(part, ".."))
            return "could leave the directory";
        if (part.size > NAME_MAX)
            return "is too long for a file's name";
        if (span_starts(part, SPAN(FILENAME_OWN_PREFIX)))
            return "is a name that sagabox keeps for itself";
    }
    return NULL;
}

static bool add_value(const struct expression *expression, const struct evaluation *evaluation,
                      struct buffer *path, struct error *error)
{
    struct span source = expression_source(expression), text;
    struct value value;

    if (!expression_evaluate(expression, evaluation, &value, error) ||
        (value.kind == VALUE_NULL && !error_set(error, STATUS_ATTENTION, "the value is missing")) ||
        !value_to_text(value, evaluation->arena, &text, error))
        return error_context(error, "{%.*s} in the file's name", SPAN_ARGS(source));
    if (objection(text))
        return error_set(error, STATUS_ATTENTION, "{%.*s} in the file's name: '%.*s' %s",
                         SPAN_ARGS(source), (int)(text.size > 200 ? 200 : text.size), text.data,
                         objection(text));
    buffer_add(path, text);
    return true;
}

bool filename_fill(const struct filename *filename, const struct message *message,
                   const char *usual, struct buffer *path, struct error *error)
{
    SCOPED_ARENA arena = {0};
    struct evaluation evaluation = {.arena = &arena, .subject = message};
    bool ok = true;

    path->size = 0;
    for (const struct template_piece *piece = filename->rest; ok && piece; piece = piece->next) {
        buffer_add(path, piece->text);
        ok = !piece->expression || add_value(piece->expression, &evaluation, path, error);
    }
    if (ok && (path->size == 0 || path->data[path->size - 1] == '/'))
        buffer_add_text(path, usual);
    if (ok && objection(buffer_span(path)))
        return error_set(error, STATUS_ATTENTION, "the file's name '%s' %s", buffer_text(path),
                         objection(buffer_span(path)));
    return ok;
}

bool draft_name(struct batch *batch, const struct item *item, const struct filename *filename,
                const char *ending, struct file_draft *draft, struct error *error)
{
    bool enveloped = batch->sink->framing == FRAMING_ENVELOPE;
    struct buffer key = {0}, usual = {0}, path = {0};

    key_add(&key, item->message->nonce, item->ref, item->epoch);
    buffer_printf(
        &usual, "%09" PRId64 "-%s.%s", item->message->id, buffer_text(&key) + key.size - 8,
        ending ? ending : format_extension(enveloped ? FORMAT_JSON : item->message->format));
    bool named = filename_fill(filename, item->message, buffer_text(&usual), &path, error);
    *draft = (struct file_draft){filename->directory, .overwrite = filename->overwrite};
    if (filename->directory)
        draft->name = arena_printf(&batch->arena, FILENAME_OWN_PREFIX "-%s.tmp", key.data);
    draft->path = arena_keep(&path, &batch->arena).data;
    buffer_release(&key);
    buffer_release(&usual);
    return named;
}

struct outcome *draft_outcome(struct batch *batch, const struct file_draft *draft)
{
    struct outcome *outcome = batch_outcome(batch, OUTCOME_DRAFTED, "drafted");
    struct buffer bytes = {0};

    pack_span(&bytes, span_of(draft->directory));
    pack_number(&bytes, draft->identity);
    pack_span(&bytes, span_of(draft->name));
    pack_span(&bytes, span_of(draft->path));
    pack_number(&bytes, draft->overwrite);
    pack_number(&bytes, draft->shared);
    outcome->draft = arena_keep(&bytes, &batch->arena);
    return outcome;
}

void draft_unpack(struct span packed, struct file_draft *draft, struct arena *arena)
{
    struct unpacker from = {.rest = packed};

    draft->directory = arena_text(arena, unpack_span(&from));
    draft->identity = unpack_number(&from);
    draft->name = arena_text(arena, unpack_span(&from));
    draft->path = arena_text(arena, unpack_span(&from));
    draft->overwrite = unpack_number(&from);
    draft->shared = unpack_number(&from);
}

int64_t draft_identify(const struct journal *journal, const struct stat *directory)
{
    return (int64_t)directory->st_ino ^ home_mark(journal);
}

struct outcome *draft_failure(struct batch *batch, const char *directory, const char *name)
{
    int number = errno;
    bool full = number == ENOSPC || number == EDQUOT;
    bool gone = !*name || number == EROFS || number == ESTALE || number == ENOTCONN ||
                number == EACCES || number == EIO;
    struct outcome *outcome = batch_outcome(
        batch, full || gone ? OUTCOME_LATER : OUTCOME_FAILED, "%s%s: %s", directory, name,
        number == EEXIST ? "exists; take it away, or give --overwrite" : strerror(number));

    outcome->short_of_room = full;
    return outcome;
}

struct outcome *draft_name_is_taken(struct batch *batch, const struct file_draft *draft)
{
    errno = EEXIST;
    return draft_failure(batch, draft->directory, draft->path);
}

struct outcome *draft_check_mount(struct batch *batch, const char *directory)
{
    const char *mount_point = batch->sink->directory;

    if (!mount_is_lost(directory, mount_point))
        return NULL;
    return batch_outcome(
        batch, OUTCOME_LATER,
        "%s: nothing is mounted on %s now; mount it, or declare the port anew with --reset",
        directory, mount_point);
}

/*
 * First removes any draft of the same name. An earlier attempt left it without recording it, and
 * may still be writing to it.
 */
int draft_create(const struct file_draft *draft, int directory)
{
    unlinkat(directory, draft->name, 0);
    return openat(directory, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static void end_writing(struct draft_writer *writer, const struct outcome *outcome)
{
    events_remove(&writer->batch->supervisor->events, &writer->file);
    if (outcome->kind != OUTCOME_DRAFTED && writer->file.fd >= 0)
        unlinkat(writer->directory, writer->draft.name, 0);
    file_close(&writer->file.fd);
    file_close(&writer->directory);
    writer->ended(writer, outcome);
}

/* A regular file always polls as writable, so this runs once each time the loop waits. */
static void write_more(void *context)
{
    struct draft_writer *writer = context;
    const struct file_draft *draft = &writer->draft;
    struct batch *batch = writer->batch;
    struct error error;
    bool done = false;

    if (!writer->more(writer, writer->file.fd, &done, &error)) {
        error_add_context(&error, "%s%s", draft->directory, draft->path);
        end_writing(writer, batch_refusal(batch, &error));
    } else if (!done) {
        file_start_sync(writer->file.fd);
    } else if (fsync(writer->file.fd) != 0 || fsync(writer->directory) != 0) {
        end_writing(writer, draft_failure(batch, draft->directory, draft->path));
    } else {
        end_writing(writer, draft_outcome(batch, draft));
    }
}

void draft_write(struct draft_writer *writer)
{
    struct file_draft *draft = &writer->draft;
    struct batch *batch = writer->batch;
    struct stat status = {0};

    writer->file = (struct watch){-1, true, write_more, writer};
    writer->directory = open(draft->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const struct outcome *failure = writer->directory < 0 || fstat(writer->directory, &status) != 0
                                        ? draft_failure(batch, draft->directory, "")
                                        : NULL;
    const struct outcome *lost = draft_check_mount(batch, draft->directory);
    if (lost || failure) {
        end_writing(writer, lost ? lost : failure);
        return;
    }
    draft->identity = draft_identify(batch->supervisor->journal, &status);
    /*
     * Check early whether the name is taken. The rename makes the real check, but by then the draft
     * has been written, and a shared draft cannot be given up.
     */
    if (!draft->overwrite &&
        fstatat(writer->directory, draft->path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        end_writing(writer, draft_name_is_taken(batch, draft));
    else if ((writer->file.fd = draft_create(draft, writer->directory)) < 0)
        end_writing(writer, draft_failure(batch, draft->directory, draft->path));
    else
        events_add(&batch->supervisor->events, &writer->file);
}

/*
 * Whether a port's work no longer needs the draft that it had `before`. Work that goes on under the
 * same key still does, since its next draft has the same name.
 */
static bool has_lost_draft(struct journal *journal, const struct work *before, struct arena *arena)
{
    struct queue queue;
    struct work now;

    return queue_get(journal, ref_queue(before->ref), &queue, arena) && queue.kind == QUEUE_PORT &&
           !(work_find(journal, before->ref, &now, arena) && now.epoch == before->epoch);
}

static bool next_sharer(struct journal *journal, const struct work *before, struct work *work,
                        struct arena *arena)
{
    for (arena_reset(arena); work_next(journal, ref_queue(before->ref), work->ref, work, arena);
         arena_reset(arena))
        if (span_equal(work->state, before->state))
            return true;
    return false;
}

/*
 * Makes the deliveries that share a draft start over without it. Returns false if it is too late,
 * because one of them is being delivered.
 */
static bool release_sharers(struct journal *journal, const struct work *before)
{
    SCOPED_ARENA arena = {0};
    bool idle = true;

    for (struct work work = {0}; idle && next_sharer(journal, before, &work, &arena);)
        idle = work.status != WORK_RUNNING;
    for (struct work work = {0}; idle && next_sharer(journal, before, &work, &arena);) {
        work.state = (struct span){0};
        work.epoch = random_id(); /* so that their next draft has another name */
        work_update(journal, &work);
    }
    return idle;
}

static void add_draft(struct leftovers *leftovers, struct journal *journal,
                      const struct work *before, struct arena *arena)
{
    struct unpacker state = {.rest = before->state};
    struct file_draft draft;
    struct stat status;

    unpack_span(&state);
    draft_unpack(state.rest, &draft, arena);
    const char *path = arena_printf(arena, "%s%s", draft.directory, draft.name);
    bool is_here =
        stat(draft.directory, &status) == 0 && draft_identify(journal, &status) == draft.identity;
    if (is_here && draft.shared && (access(path, F_OK) != 0 || !release_sharers(journal, before)))
        return;
    pack_number(&leftovers->paths, is_here);
    pack_span(&leftovers->paths, span_of(path));
}

void leftovers_add(struct leftovers *leftovers, struct journal *journal, const struct work *before)
{
    SCOPED_ARENA arena = {0};

    if (before->state.size > 0 && !span_equal(before->state, buffer_span(&leftovers->last_seen)) &&
        has_lost_draft(journal, before, &arena)) {
        leftovers->last_seen.size = 0;
        buffer_add(&leftovers->last_seen, before->state);
        add_draft(leftovers, journal, before, &arena);
    }
}

void leftovers_end(struct leftovers *leftovers, bool committed)
{
    struct unpacker from = {.rest = buffer_span(&leftovers->paths)};
    SCOPED_ARENA arena = {0};

    for (; committed && from.rest.size > 0; arena_reset(&arena)) {
        bool is_here = unpack_number(&from);
        const char *path = arena_text(&arena, unpack_span(&from));
        if (!is_here || (unlink(path) != 0 && errno != ENOENT))
            error_notice("%s: %s; remove the draft yourself once no delivery to that name is left",
                         path,
                         is_here ? strerror(errno) : "the directory of this draft is not here now");
    }
    buffer_release(&leftovers->paths);
    buffer_release(&leftovers->last_seen);
}
