#include "source/source.h"

#include "base/file.h"
#include "base/pack.h"
#include "base/random.h"
#include "base/tool.h"
#include "process/helper.h"

#include <stdlib.h>

#define USUAL_POLL (5 * SECOND)
#define USUAL_TIMEOUT (10 * MINUTE)

enum { MOST_COMPLAINTS = 4096 };

extern const struct source_type amqp_source, files_source, spool_source, remote_source,
    database_source;

static const struct source_type *const types[] = {&files_source, &spool_source, &remote_source,
                                                  &database_source, &amqp_source};

#define FIELD(name) offsetof(struct source_options, name)

static const struct option_row source_option_rows[] = {
    {"spool", 0, OPTION_TEXT, FIELD(spool), "DIR", "take the files in DIR, oldest first", 0},
    {"from", 0, OPTION_TEXT, FIELD(from), "URL",
     "sqlite:FILE, postgres://..., amqp://..., odbc:DSN or sftp://.../DIR/", 0},
    {"follow", 'f', OPTION_FLAG, FIELD(follow), NULL, "keep watching the spool or the URL", 0},
    {"for", 0, OPTION_DURATION, FIELD(duration), "D", "stop after this long", 0},
    {"poll", 0, OPTION_DURATION, FIELD(poll), "D", "with --from and -f: look every D (5s)", 0},
    {0},
};

void source_add_options(struct source *source, struct option_group *groups)
{
    while (groups->rows)
        groups++;
    *groups = (struct option_group){source_option_rows, &source->options};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i]->options.rows && types[i]->options.rows != groups->rows)
            *++groups = types[i]->options;
}

static bool check_options(const struct source *source, struct error *error)
{
    const struct source_options *options = &source->options;
    const struct source_type *type = source->type;

    if (type->chosen_by && options->files.count > 0)
        return error_set(error, STATUS_USAGE, "%s: files and %s exclude each other",
                         options->files.items[0], type->chosen_by);
    if (!type->chosen_by && (options->follow || options->duration != UNSET))
        return error_set(error, STATUS_USAGE, "--%s needs --spool or --from",
                         options->follow ? "follow" : "for");
    if (!type->polls && options->poll != UNSET)
        return error_set(error, STATUS_USAGE, "--poll needs --from");
    if (options->poll == 0)
        return error_set(error, STATUS_USAGE, "--poll: give a time above 0");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const struct option_group *other = &types[i]->options;
        const struct option_row *given =
            other->rows && other->rows != type->options.rows ? options_given(*other) : NULL;
        if (given)
            return error_set(error, STATUS_USAGE, "--%s needs %s", given->name,
                             types[i]->options_need);
    }
    return true;
}

bool source_compile(struct source *source, struct intake_options *intake, struct arena *arena,
                    struct error *error)
{
    struct source_options *options = &source->options;

    if (options->spool && options->from)
        return error_set(error, STATUS_USAGE, "--from and --spool exclude each other");
    for (size_t i = 0; i < COUNT_OF(types) && !source->type; i++)
        source->type = types[i]->is_chosen(options) ? types[i] : NULL;
    if (!source->type)
        return error_set(
            error, STATUS_USAGE,
            "--from: write sqlite:FILE, postgres://..., amqp://..., odbc:DSN or sftp://.../DIR/");
    if (!check_options(source, error))
        return false;
    if (options->files.count == 0)
        words_add(&options->files, "-", arena);
    source->deadline = options->duration == UNSET ? NEVER : clock_steady() + options->duration;
    return !source->type->compile || source->type->compile(source, intake, arena, error);
}

static void close_source(struct source *source)
{
    if (source->own)
        source->type->close(source);
    free(source->own);
    source->own = NULL;
}

/* Only a source that can be followed catches signals, so that a signal ends a plain put at once. */
static bool open_source(struct source *source, struct error *error)
{
    const struct source_type *type = source->type;

    if (type->chosen_by && !loop_catch_signals(error))
        return false;
    source->own = memory_new(type->size);
    if (!type->open(source, error))
        return false;
    if (source->options.follow)
        tool_notify_ready();
    return true;
}

static bool store(void *context)
{
    struct source *source = context;

    if (source->type->store && !source->type->store(source))
        return false;
    for (size_t i = 0; i < source->name_count; i++)
        name_put(source->intake->journal, &source->names[i]);
    return true;
}

static bool check_awaited(void *context)
{
    return parcel_is_awaited(((struct source *)context)->intake->parcel);
}

static bool take_batch(struct source *source, struct error *error)
{
    const struct source_type *type = source->type;
    struct publication publication = {source->intake->parcel, .context = source};

    if (!(source->own || open_source(source, error)) || !type->take(source, error))
        return false;
    publication.store = source->stores ? store : NULL;
    publication.check = source->intake->if_awaited ? check_awaited : NULL;
    /*
     * An empty parcel is neither committed nor reset, since a pipe may have paused within a long
     * line, part of which is already in the parcel.
     */
    bool has_news = source->stores || parcel_count(publication.parcel) > 0;
    if (has_news && !intake_commit(source->intake, &publication, error))
        return false;
    if (publication.check && publication.called_off)
        return error_set(error, STATUS_ATTENTION,
                         "no instance waits for this message, so it was not stored; mbox-ls%s "
                         "instances shows what each waits for",
                         journal_box_option(source->intake->journal));
    return !type->acknowledge || type->acknowledge(source, publication.called_off, error);
}

/*
 * With --follow, the run waits out an outage of a source that it polls, and reports it once.
 * Returns false if the failure is to end the run.
 */
static bool sit_out(struct source *source, struct error *error)
{
    bool is_outage = source->type->polls || source->is_unmounted;

    source->is_unmounted = false;
    if (!is_outage || error->status != STATUS_LATER ||
        !journal_check(source->intake->journal, error))
        return false;
    if (!source->options.follow)
        return signals_stop().number != 0;
    if (!source->is_down && !signals_stop().number)
        error_notice("%s; trying again at each poll", error->text);
    source_end_poll(source);
    source->is_down = true;
    return true;
}

static bool produce(struct producer *producer, struct error *error)
{
    struct source *source = (struct source *)producer;

    events_remove(&source->intake->supervisor->events, &source->watch);
    producer->due = 0;
    producer->ended = source->type->chosen_by && source_is_over(source);
    bool ok = producer->ended || take_batch(source, error);
    if (!ok) {
        supervisor_finish(source->intake->supervisor);
        close_source(source);
        parcel_reset(source->intake->parcel);
    }
    suspects_end_batch(&source->suspects, ok);
    arena_reset(&source->arena);
    source->stores = false;
    source->name_count = 0;
    return ok || sit_out(source, error);
}

void source_join(struct source *source, struct intake *intake)
{
    close_source(source);
    source->intake = intake;
    source->producer = (struct producer){.produce = produce};
    intake->loop->producer = &source->producer;
    intake->loop->mode.follow = source->options.follow;
    intake->loop->reconnect_until = source->deadline;
}

void source_release(struct source *source)
{
    close_source(source);
    arena_release(&source->arena);
    suspects_release(&source->suspects);
    free(source->names);
    free(source->complaints);
}

uint64_t source_identify(const struct source *source, const char *name, int64_t size,
                         int64_t modified)
{
    const char *place = source->options.from ? source->options.from : source->options.spool;

    return random_digest(
        random_digest(random_derive((uint64_t)size, (uint64_t)modified), span_of(place)),
        span_of(name));
}

size_t source_batch_size(struct source *source, size_t usual)
{
    suspects_load(&source->suspects, source->intake->journal);
    return source->takes_suspects || suspects_want_singles(&source->suspects) ? 1 : usual;
}

bool source_admits(struct source *source, uint64_t identity)
{
    if (source->suspects.inputs >= source_batch_size(source, SIZE_MAX))
        return false;
    enum suspicion suspicion = suspects_judge(&source->suspects, identity);

    if (source->takes_suspects)
        return suspicion != SUSPICION_NONE;
    source->has_put_off |= suspicion == SUSPICION_PUT_OFF;
    return suspicion != SUSPICION_PUT_OFF;
}

bool source_read(struct source *source, struct input *input, uint64_t identity, struct error *error)
{
    int64_t timeout = source->intake->recipe->options.timeout;
    bool is_guilty = suspects_judge(&source->suspects, identity) == SUSPICION_SET_ASIDE;

    input->timeout =
        timeout != UNSET ? timeout : USUAL_TIMEOUT + (MAX(input->size, 0) >> 20) * SECOND;
    input->set_aside =
        is_guilty ? "set aside, since mbox-put has died or hung each time that it read this" : NULL;
    bool ok = suspects_read(&source->suspects, source->intake, input, identity,
                            input->timeout > 0 && !is_guilty ? input->timeout : NEVER, error);

    /*
     * An input that was suspended unread, and that stays in its source, keeps its strikes.
     * Otherwise it would be read again, and kill the run again.
     */
    if (ok && (input->consumed || !is_guilty))
        suspects_acquit(&source->suspects, identity);
    return ok;
}

void source_remember(struct source *source, struct name name)
{
    *APPEND(source->names, source->name_count) = name;
    source->stores = true;
}

/*
 * The watch is removed at once, since the loop may have deliveries to make before it calls the
 * source again.
 */
static void wake(void *context)
{
    struct source *source = context;

    events_remove(&source->intake->supervisor->events, &source->watch);
    source->producer.due = 0;
}

void source_rest(struct source *source, int64_t until, int fd)
{
    source->producer.due = MIN(until, source->deadline);
    source->watch = (struct watch){.fd = fd, .ready = wake, .context = source};
    if (fd >= 0)
        events_add(&source->intake->supervisor->events, &source->watch);
}

void source_end_look(struct source *source, int64_t until, int fd)
{
    source->is_down = false;
    suspects_load(&source->suspects, source->intake->journal);
    source->takes_suspects = source->has_put_off;
    source->has_put_off = false;
    if (source->takes_suspects)
        return;
    suspects_end_singles(&source->suspects);
    source->producer.ended = !source->options.follow;
    if (source->options.follow)
        source_rest(source, until, fd);
}

void source_end_poll(struct source *source)
{
    int64_t poll = source->options.poll;

    source_end_look(source, clock_steady() + (poll == UNSET ? USUAL_POLL : poll), -1);
}

bool source_is_over(const struct source *source)
{
    return signals_stop().number || clock_steady() >= source->deadline;
}

static bool is_news(struct source *source, const char *text)
{
    uint64_t digest = random_digest(0, span_of(text));

    for (size_t i = 0; i < source->complaint_count; i++)
        if (source->complaints[i] == digest)
            return false;
    if (source->complaint_count < MOST_COMPLAINTS)
        *APPEND(source->complaints, source->complaint_count) = digest;
    return true;
}

void source_complain(struct source *source, enum status status, const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (is_news(source, buffer_text(&text)))
        error_notice("%s", buffer_text(&text));
    intake_raise(source->intake, status);
}

static int64_t holder_of(struct source *source, struct span lease)
{
    struct name name;

    return name_find(source->intake->journal, NAME_SOURCE, lease, &name, &source->arena)
               ? unpack_number(&(struct unpacker){.rest = name.data})
               : 0;
}

bool source_lease(struct source *source, struct span subject, bool *held, struct error *error)
{
    struct span lease = name_source_key(SOURCE_RECORD_LEASE, subject, &source->arena);
    struct journal *journal = source->intake->journal;
    int64_t holder = holder_of(source, lease);
    enum owner_state state = OWNER_REAPED;
    struct buffer owner = {0};

    if ((*held = holder == owner_id(journal)))
        return true;
    if (holder && !reap_and_wait(journal, holder, &state, error))
        return false;
    pack_number(&owner, owner_id(journal));
    journal_begin(journal);
    if ((*held = state == OWNER_REAPED && holder_of(source, lease) == holder))
        name_put(journal, &(struct name){NAME_SOURCE, lease, .data = buffer_span(&owner)});
    buffer_release(&owner);
    return journal_commit(journal, error);
}

void source_call_ended(void *outstanding)
{
    --*(size_t *)outstanding;
}

void source_await(struct source *source, const size_t *outstanding)
{
    for (int signals = signals_stop().count; *outstanding > 0;) {
        supervisor_wait(source->intake->supervisor, NEVER);
        if (signals_stop().count != signals)
            supervisor_stop(source->intake->supervisor, 0);
        signals = signals_stop().count;
    }
}

bool source_check_call(const struct source *source, const struct call *call, struct error *error)
{
    enum outcome_kind kind = call->outcome.kind;
    bool broken = kind == OUTCOME_STALLED && !call->outcome.short_of_room;

    return kind == OUTCOME_OK || kind == OUTCOME_BAD || kind == OUTCOME_FAILED ||
           error_set(error, broken ? STATUS_IO : STATUS_LATER, "%s: %.*s", source->options.from,
                     SPAN_ARGS(call->outcome.reason));
}

bool source_open_scratch(struct source *source, int *scratch, struct error *error)
{
    const char *directory = journal_scratch(source->intake->journal);

    *scratch = file_temporary(directory);
    return (*scratch >= 0 || error_system(error, "%s", directory)) &&
           loop_enrol(source->intake->loop, error);
}
