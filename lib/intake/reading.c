#include "intake/reading.h"

#include <stdlib.h>

#include "base/file.h"
#include "format/filetype.h"
#include "value/json.h"

/*
 * Returns the input's own properties, with those of -p laid over them. A refused message that is
 * read again keeps the properties that it came with.
 */
static struct span given_props(struct reading *reading)
{
    const struct input *input = reading->input;
    struct span props = input->refused ? input->refused->own_props : input->props;

    if (props.size <= 2 || reading->recipe->props.size == 0)
        return props.size <= 2 ? (struct span){0} : props;
    message_add_props(&(struct message){.shared_props = props, .own_props = reading->recipe->props},
                      &reading->own_props);
    return buffer_span(&reading->own_props);
}

void reading_init(struct reading *reading, struct intake *intake, const struct input *input)
{
    const struct intake_options *options = &intake->recipe->options;

    *reading = (struct reading){
        .splitting = {&options->split, .scratch = journal_scratch(intake->journal),
                      .write = record_write, .add = record_add, .refuse = record_refuse},
        .intake = intake,
        .recipe = intake->recipe,
        .input = input,
        .progress = progress_begin(PROGRESS_BYTES),
        .gauge = input->body ? -1 : input->fd,
        .parcel = intake->parcel,
        .input_id = input->refused ? input->refused->input : 0,
        .draft.message = {.type = span_of(options->type ? options->type : "message"),
                          .key = span_of(options->key),
                          .asker = input->asker.size > 0 ? input->asker : intake->asker,
                          .cause = intake->cause,
                          .hops = intake->hops},
        .draft.port = span_of(options->port),
        .draft.user = intake->user,
        .draft.delay = MAX(options->delay, 0),
        .draft.priority = intake->recipe->priority,
        .draft.expires = MAX(options->expires, 0),
        .sniffer = memory_resize(NULL, sizeof *reading->sniffer),
    };
    reading->draft.message.own_props = given_props(reading);
    reading->splitting.is_fragment = reading_is_one_record(reading);
    reading->splitting.all_rows_are_data =
        options->requires.count > 0 || reading_is_one_record(reading);
    reading_begin_member(reading, input->rereading ? input->rereading->member : NULL);
    if (!input_is_lone(reading->recipe, input))
        reading_begin_input(reading);
}

void reading_release(struct reading *reading)
{
    if (!input_is_lone(reading->recipe, reading->input))
        parcel_end_input(reading->parcel);
    progress_clear(&reading->progress);
    relay_free(reading->relay);
    buffer_release(&reading->props);
    buffer_release(&reading->own_props);
    arena_release(&reading->arena);
    buffer_release(&reading->scratch);
    buffer_release(&reading->gathered);
    free(reading->member);
    free(reading->sniffer);
}

bool reading_has_input(const struct reading *reading)
{
    const struct intake_options *options = &reading->recipe->options;

    if (reading->input->refused)
        return reading->input->refused->input != 0;
    return reading->input->path || options->split.how || options->unpack;
}

bool reading_is_one_record(const struct reading *reading)
{
    return reading->input->rereading && reading->input->rereading->record;
}

const char *reading_file_name(const struct reading *reading)
{
    return names_base(reading->member ? reading->member : reading->input->path);
}

static void add_prop(struct buffer *to, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(to, "%c\"%s\":", to->size > 0 ? ',' : '{', name);
    json_add_string(to, span_of(value));
}

void reading_begin_member(struct reading *reading, const char *member)
{
    const char *path = reading->input->path;
    struct span given = reading->recipe->props;
    struct buffer *props = &reading->props;

    free(reading->member);
    reading->member = member ? span_copy(span_of(member)) : NULL;
    reading->records = 0;
    reading->splitting.lines = (struct lines){0};
    reading->splitting.file_name = reading_file_name(reading);
    reading->splitting.splitter =
        split_choose(reading->recipe->splitter, reading->splitting.file_name);
    props->size = 0;
    add_prop(props, "file", reading_file_name(reading));
    add_prop(props, "path", member ? member : path);
    add_prop(props, "archive", member ? names_base(path) : NULL);
    if (props->size == 0 && reading->intake->trace.parent.size > 0)
        buffer_add_byte(props, '{');
    trace_add_members(props, reading->intake->trace);
    /* Of two properties with one name the last counts, so -p wins. */
    if (props->size > 0)
        buffer_add_byte(props, given.size > 0 ? ',' : '}');
    if (given.size > 0)
        buffer_add(props, span_after(given, props->size > 0));
    reading->draft.message.shared_props = buffer_span(props);
}

bool reading_blame(const struct reading *reading, struct error *error)
{
    if (reading->member)
        error_add_context(error, "member %s", reading->member);
    const char *name = reading->input->path ? reading->input->path : reading->input->source;
    return error_context(error, "%s", name ? name : "stdin");
}

void reading_begin_input(struct reading *reading)
{
    parcel_begin_input(reading->parcel, reading->input_id);
    /* These messages get no `input`. The input was begun only to mark where a roll-back goes to. */
    if (!reading_has_input(reading))
        parcel_end_input(reading->parcel);
}

bool reading_commit(struct reading *reading, struct error *error)
{
    struct publication publication = {.parcel = reading->parcel};
    bool ok = relay_commit(reading, error) && intake_commit(reading->intake, &publication, error);

    if (reading->input_id == 0)
        reading->input_id = publication.first;
    reading_begin_input(reading);
    return ok;
}

void reading_pack(const struct reading *reading, const struct record *record, struct buffer *to)
{
    struct rereading again = {reading->recipe->options, reading->input->path,
                              .record = record != NULL};
    struct intake_options *options = &again.options;
    const struct splitter *splitter = reading->splitting.splitter;
    SCOPED_ARENA arena = {0};

    if (record) {
        /*
         * A refused record is stored as it came out of these stages, so they must not be run on it
         * again.
         */
        again.member = reading->member;
        options->unpack = false;
        options->members = (struct words){0};
        options->through = options->encoding = NULL;
        options->split = (struct split_options){.csv.header_line = UNSET};
        /*
         * For a sound envelope, only its message is stored, so --envelopes no longer applies. For a
         * malformed one, its whole line is stored.
         */
        options->envelopes &= !record->envelope;
        if (!options->format)
            options->format = record->envelope ? format_name(record->envelope->format)
                              : splitter       ? splitter->record_format
                                               : NULL;
        if (splitter && splitter->read_again)
            splitter->read_again(&reading->splitting, &options->split);
    } else if (options->through) {
        const struct rereading *before = reading->input->rereading;
        again.directory = before ? before->directory : file_absolute(NULL, "", &arena);
    }
    rereading_pack(&again, to);
}
