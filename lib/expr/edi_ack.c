/*
 * ack(): X12's 997, EDIFACT's CONTRL or HL7's ACK, for one message or for several of one sender. It
 * lists the answer's segments as JSON, and the encoder writes them with the sender's own
 * delimiters.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "expr/encode.h"
#include "value/json.h"
#include "value/scan.h"

/* A set or message that is to be answered. */
struct answered_set {
    struct span headers[EDI_ENVELOPES]; /* empty for an envelope that it does not have */
    struct span address[2];             /* in X12, its group's sender and receiver */
    size_t place;
};

struct edi_ack {
    struct edi_marks marks;
    struct span end;
    struct answered_set *all;
    size_t count;
    struct answered_set set; /* the one at hand */
    struct span control;
    int64_t now;
    struct value reason; /* why it is rejected, or null */
    int64_t answers;     /* sets or messages that have been begun */
    int64_t sets;        /* how many sets the current 997 has answered */
    struct buffer json;
    struct arena *arena;
};

static void add_text(struct edi_ack *ack, const char *text)
{
    json_element(&ack->json);
    json_add_string(&ack->json, span_of(text));
}

static void add_copy(struct edi_ack *ack, enum edi_level level, struct span part)
{
    json_element(&ack->json);
    edi_add_json(&ack->marks, level, part, &ack->json, ack->arena);
}

static struct span field(const struct edi_ack *ack, int level, int64_t number)
{
    return edi_field(&ack->marks, ack->set.headers[level], number);
}

/*
 * Appends a segment from words. I6, G2 and S1 copy a field of the interchange's, the group's or the
 * set's header; # is the control number; a word with % is the time, for strftime; [ and ] enclose
 * components; and any other word stands for itself, less a leading '.
 */
PRINTF(2, 3) static void add_segment(struct edi_ack *ack, const char *format, ...)
{
    SCOPED_BUFFER words = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&words, format, arguments);
    va_end(arguments);
    json_element(&ack->json);
    buffer_add_byte(&ack->json, '[');
    for (struct span rest = buffer_span(&words); rest.size > 0;) {
        const char *word = arena_text(ack->arena, span_cut(&rest, ' ')),
                   *level = strchr("IGS", *word);
        SCOPED_BUFFER time = {0};
        int64_t number;
        if (level && span_to_count(span_of(word + 1), &number)) {
            struct span copy = field(ack, (int)strcspn("IGS", word), number);
            if (edi_field_is_literal(&ack->marks, field(ack, (int)strcspn("IGS", word), 0), number))
                add_text(ack, arena_text(ack->arena, scan_trim(copy)));
            else
                add_copy(ack, EDI_REPEAT, copy);
        } else if (*word == '[' || *word == ']') {
            if (*word == '[')
                json_element(&ack->json);
            buffer_add_byte(&ack->json, *word);
        } else if (*word == '%') {
            calendar_format(&time, &(struct zone){.fixed = true}, ack->now, word);
            add_text(ack, buffer_text(&time));
        } else {
            add_text(ack,
                     *word == '#' ? arena_text(ack->arena, ack->control) : word + (*word == '\''));
        }
    }
    buffer_add_byte(&ack->json, ']');
}

/* Adds a field to the last segment, for text that cannot be given to add_segment as a word. */
static void append_field(struct edi_ack *ack, struct span text)
{
    ack->json.size--;
    add_text(ack, arena_text(ack->arena, text));
    buffer_add_byte(&ack->json, ']');
}

static void end_997(struct edi_ack *ack)
{
    bool rejects = ack->reason.kind != VALUE_NULL;

    if (ack->sets > 0)
        add_segment(ack, "AK9 %s %" PRId64 " %" PRId64 " %" PRId64, rejects ? "R" : "A", ack->sets,
                    ack->sets, rejects ? 0 : ack->sets);
    ack->sets = 0;
}

/*
 * Two groups with different addresses may have the same control number, so each address gets a
 * group of its own in the answer.
 */
static void answer_x12(struct edi_ack *ack, bool is_new, bool is_new_address)
{
    if (is_new)
        end_997(ack);
    if (ack->answers == 0)
        add_segment(ack, "ISA 00 ' 00 ' I7 I8 I5 I6 %%y%%m%%d %%H%%M I11 I12 # 0 I15 I16");
    if (is_new_address) {
        /* A 997 has the version of the group that it answers, less any guide's suffix. */
        struct span version = field(ack, EDI_GROUP, 8);
        add_segment(ack, "GS FA G3 G2 %s %%H%%M # X",
                    strncmp(arena_text(ack->arena, version), "004", 3) < 0 ? "%y%m%d" : "%Y%m%d");
        append_field(ack, (struct span){version.data, MIN(version.size, 6)});
    }
    if (is_new) {
        add_segment(ack, "ST 997 %04" PRId64, ++ack->answers);
        add_segment(ack, "AK1 G1 G6");
    }
    ack->sets++;
    add_segment(ack, "AK2 S1 S2");
    add_segment(ack, "%s", ack->reason.kind != VALUE_NULL ? "AK5 R 5" : "AK5 A");
}

/* Action 7 acknowledges its own level and what is not listed below it, and 4 rejects. A rejection
 * has to name an error, and 18 is the unspecified one. */
static void answer_edifact(struct edi_ack *ack, bool is_new, bool is_new_group)
{
    struct span syntax = field(ack, EDI_INTERCHANGE, 1), name;

    edi_cut(&ack->marks, EDI_COMPONENT, &syntax, &name);
    bool is_version_4 = span_starts(syntax, SPAN("4"));
    if (ack->answers == 0)
        add_segment(ack, "UNB I1 I3 I2 [ %s %%H%%M ] # ' ' ' ' ' I11",
                    is_version_4 ? "%Y%m%d" : "%y%m%d");
    if (is_new) {
        add_segment(ack, "UNH %" PRId64 " [ CONTRL %s UN ]", ++ack->answers,
                    is_version_4 ? "4 1" : "D 3");
        add_segment(ack, "UCI I5 I2 I3 7");
    }
    if ((is_new || is_new_group) && ack->set.headers[EDI_GROUP].size > 0)
        add_segment(ack, "UCF G5 G2 G3 7");
    add_segment(ack, "UCM S1 S2 %s", ack->reason.kind != VALUE_NULL ? "4 18" : "7");
}

static void answer_hl7(struct edi_ack *ack)
{
    struct span type = field(ack, EDI_SET, 9), event;

    edi_cut(&ack->marks, EDI_COMPONENT, &type, &event);
    edi_cut(&ack->marks, EDI_COMPONENT, &type, &event);
    add_segment(ack, "MSH S1 S2 S5 S6 S3 S4 %%Y%%m%%d%%H%%M%%S+0000 '");
    ack->json.size--;
    buffer_add_text(&ack->json, ",[\"ACK\"");
    add_copy(ack, EDI_SUBCOMPONENT, event);
    buffer_add_text(&ack->json, type.size > 0 ? ",\"ACK\"]" : "]");
    add_text(ack, ack->answers++ ? arena_printf(ack->arena, "%.*s-%" PRId64,
                                                SPAN_ARGS(ack->control), ack->answers)
                                 : arena_text(ack->arena, ack->control));
    add_copy(ack, EDI_REPEAT, field(ack, EDI_SET, 11));
    add_copy(ack, EDI_REPEAT, field(ack, EDI_SET, 12));
    buffer_add_byte(&ack->json, ']');
    add_segment(ack, "MSA %s S10", ack->reason.kind != VALUE_NULL ? "AE" : "AA");
    append_field(ack, ack->reason.text);
}

static int compare_spans(const struct span *left, const struct span *right, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = MIN(left[i].size, right[i].size);
        int order = size ? memcmp(left[i].data, right[i].data, size) : 0;
        if (order || left[i].size != right[i].size)
            return order ? order : left[i].size < right[i].size ? -1 : 1;
    }
    return 0;
}

static int compare_sets(const void *one, const void *other)
{
    const struct answered_set *left = one, *right = other;
    int order = compare_spans(left->address, right->address, COUNT_OF(left->address));

    order = order ? order : compare_spans(left->headers, right->headers, EDI_SET);
    return order ? order : (left->place > right->place) - (left->place < right->place);
}

/* The sets of an envelope get one answer, so they are brought together first. */
static void answer_all(struct edi_ack *ack)
{
    if (ack->marks.syntax != EDI_HL7)
        qsort(ack->all, ack->count, sizeof *ack->all, compare_sets);
    ack->set = (struct answered_set){0};
    for (size_t i = 0; i < ack->count; i++) {
        const struct answered_set *next = &ack->all[i];
        bool is_new_address = i == 0 || compare_spans(next->address, ack->set.address, 2) != 0;
        bool is_new_interchange = i == 0 || !span_equal(*next->headers, *ack->set.headers);
        bool is_new_group = i == 0 || compare_spans(next->headers, ack->set.headers, EDI_SET) != 0;
        ack->set = *next;
        if (ack->marks.syntax == EDI_X12)
            answer_x12(ack, is_new_group, is_new_address);
        else if (ack->marks.syntax == EDI_EDIFACT)
            answer_edifact(ack, is_new_interchange, is_new_group);
        else
            answer_hl7(ack);
    }
    end_997(ack);
}

/* An acknowledgement gets none, or two sides that acknowledged each other would never stop. */
static bool is_acknowledgement(const struct edi_ack *ack)
{
    struct span type = field(ack, EDI_SET, ack->marks.syntax == EDI_HL7 ? 9 : 2), name;

    if (ack->marks.syntax == EDI_X12)
        return span_is(field(ack, EDI_GROUP, 1), "FA");
    edi_cut(&ack->marks, EDI_COMPONENT, &type, &name);
    return span_is(name, ack->marks.syntax == EDI_HL7 ? "ACK" : "CONTRL");
}

/*
 * Whether this set has the same sender, receiver and test flag as the first. The answer is one
 * interchange, which has only one of each.
 */
static bool has_first_parties(const struct edi_ack *ack)
{
    static const int64_t fields[][6] = {
        [EDI_X12] = {5, 6, 7, 8, 15}, [EDI_EDIFACT] = {2, 3, 11}, [EDI_HL7] = {0}};

    for (const int64_t *number = fields[(enum edi_syntax)ack->marks.syntax]; *number; number++)
        if (!span_equal(field(ack, EDI_INTERCHANGE, *number),
                        edi_field(&ack->marks, *ack->all->headers, *number)))
            return false;
    return true;
}

static bool take_segment(struct edi_ack *ack, const struct edi_reader *reader, struct error *error)
{
    const struct edi_envelope *envelopes = edi_envelopes((enum edi_syntax)reader->marks.syntax);
    int level = 0;

    if (!ack->marks.syntax) {
        ack->marks = reader->marks;
        ack->end =
            reader->marks.syntax == EDI_HL7 ? SPAN("\r") : arena_copy(ack->arena, reader->end);
        if (span_is(reader->tag, "UNA")) {
            add_segment(ack, "UNA");
            append_field(ack, span_of(arena_printf(ack->arena, "%.*s%c",
                                                   SPAN_ARGS(span_after(reader->segment, 3)),
                                                   reader->marks.terminator)));
        }
    }
    while (level < EDI_ENVELOPES && !span_is(reader->tag, envelopes[level].header))
        level++;
    if (level == EDI_ENVELOPES)
        return true;
    if (level == EDI_INTERCHANGE)
        ack->set = (struct answered_set){0};
    ack->set.headers[level] = arena_copy(ack->arena, reader->segment);
    if (level != EDI_SET || is_acknowledgement(ack))
        return true;
    for (int i = 0; ack->marks.syntax == EDI_X12 && i < 2; i++)
        ack->set.address[i] = field(ack, EDI_GROUP, 2 + i);
    ack->set.place = ack->count;
    *APPEND(ack->all, ack->count) = ack->set;
    return (memcmp(&ack->marks, &reader->marks, sizeof ack->marks) == 0 &&
            has_first_parties(ack)) ||
           error_set(error, STATUS_ATTENTION,
                     "the messages have different senders, receivers or delimiters, or only some "
                     "are tests");
}

bool function_ack(const struct function_call *call, struct value *result, struct error *error)
{
    struct edi_ack ack = {.control = call->arguments[1].text,
                          .now = clock_now(),
                          .reason = call->arguments[2],
                          .arena = call->arena};
    struct value messages = call->arguments[0], message;
    struct edi_reader reader = {0};
    struct span rest;
    bool ok = messages.kind != VALUE_MESSAGE || messages.message->format != FORMAT_JSON ||
              value_open_items(&messages, call->arena, error);

    buffer_add_byte(&ack.json, '[');
    for (int64_t cursor = 0; ok && value_next_item(messages, &cursor, &message, call->arena);) {
        ok = edi_open(message, &reader, &rest, call->arena, error);
        while (ok && edi_step(&reader, &rest, error))
            ok = take_segment(&ack, &reader, error);
        ok = ok && !error->status;
    }
    edi_reader_release(&reader);
    if (ok && ack.count > 0)
        answer_all(&ack);
    free(ack.all);
    buffer_add_byte(&ack.json, ']');
    struct value segments = {.kind = VALUE_ARRAY, .text = arena_keep(&ack.json, call->arena)};
    return ok &&
           (ack.answers > 0 ||
            error_set(error, STATUS_ATTENTION,
                      "there is no message to acknowledge; an acknowledgement gets none")) &&
           edi_encode(ack.marks, ack.end, segments, call->arena, result, error);
}
