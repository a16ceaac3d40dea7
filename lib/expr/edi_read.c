/*
 * Paths into EDI, segments() and loops(). A part of a document is an element, as in XML: its text,
 * a NUL, and then a `document` that holds PART_MARK, its depth, its delimiters and its own bytes.
 */
#include <stdlib.h>

#include "base/limit.h"
#include "base/pack.h"
#include "expr/encode.h"
#include "value/json.h"
#include "value/scan.h"

/* Neither XML nor EDI can begin with PART_MARK. NO_MARK stands for a delimiter of 0. */
#define PART_MARK '\1'
#define NO_MARK ' '

/* These are stored in variables, as letters. A part of each depth is cut into those of the next. */
enum edi_depth {
    DEPTH_SEGMENTS = 'a',
    DEPTH_SEGMENT,
    DEPTH_FIELD,
    DEPTH_COMPONENT,
    DEPTH_TEXT,
    DEPTH_LITERAL
};

struct edi_part {
    enum edi_depth depth;
    struct edi_marks marks;
    struct span bytes;
};

struct edi_parts {
    struct edi_part *items;
    size_t count;
};

enum { PART_HEAD = 2 + sizeof(struct edi_marks) };

bool edi_is_document(struct span bytes)
{
    return (bytes.size >= PART_HEAD && *bytes.data == PART_MARK) || edi_detect(bytes) != EDI_NONE;
}

bool edi_is_segments(struct span bytes)
{
    return bytes.size >= PART_HEAD && *bytes.data == PART_MARK && bytes.data[1] <= DEPTH_SEGMENT;
}

static struct edi_part part_of(struct span bytes)
{
    struct edi_part part = {DEPTH_SEGMENTS, .bytes = bytes};
    char marks[sizeof part.marks];

    if (bytes.size < PART_HEAD || *bytes.data != PART_MARK || bytes.data[2] < EDI_X12 ||
        bytes.data[2] > EDI_HL7)
        return part;
    for (size_t i = 0; i < sizeof marks; i++)
        marks[i] = (char)(bytes.data[2 + i] == NO_MARK ? '\0' : bytes.data[2 + i]);
    memcpy(&part.marks, marks, sizeof marks);
    part.depth = (enum edi_depth)bytes.data[1];
    part.bytes = span_after(bytes, PART_HEAD);
    return part;
}

static void add_element(const struct edi_part *part, struct buffer *to, struct arena *arena)
{
    const char *marks = (const char *)&part->marks;
    struct span rest = part->bytes, first;
    bool has_parts = part->depth <= DEPTH_SEGMENT || part->depth == DEPTH_LITERAL;

    for (enum edi_level level = EDI_COMPONENT; level < EDI_LEVELS; level++)
        has_parts =
            has_parts || edi_cut(&part->marks, level, &(struct span){rest.data, rest.size}, &first);
    buffer_add(to, has_parts ? part->bytes : edi_text(&part->marks, part->bytes, arena));
    buffer_add(to, (struct span){(char[]){'\0', PART_MARK, (char)part->depth}, 3});
    for (size_t i = 0; i < sizeof part->marks; i++)
        buffer_add_byte(to, (char)(marks[i] ? marks[i] : NO_MARK));
    buffer_add(to, part->bytes);
}

bool edi_step(struct edi_reader *reader, struct span *rest, struct error *error)
{
    enum edi_result result = edi_next(reader, rest, true, error);

    error->status = result == EDI_BAD ? STATUS_ATTENTION : STATUS_OK;
    return result == EDI_SEGMENT;
}

static bool find_segments(const struct edi_part *from, struct span tag, struct edi_parts *to,
                          struct arena *arena, struct error *error)
{
    struct edi_reader reader = {.marks = from->marks, .inside = from->marks.syntax != EDI_NONE};

    for (struct span rest = from->bytes; edi_step(&reader, &rest, error);)
        if (span_equal(reader.tag, tag))
            *APPEND(to->items, to->count) = (struct edi_part){
                DEPTH_SEGMENT, reader.marks,
                reader.segment.data == reader.unwrapped.data ? arena_copy(arena, reader.segment)
                                                             : reader.segment};
    edi_reader_release(&reader);
    return !error->status;
}

/* A field that is repeated gives each repetition. What is empty is missing. */
static void find_numbered(const struct edi_part *from, int64_t number, struct edi_parts *to)
{
    struct edi_part part = {MIN(from->depth + 1, DEPTH_TEXT), from->marks, {0}};
    struct span rest = from->bytes;

    if (from->depth == DEPTH_SEGMENT) {
        struct span tag =
            span_starts(rest, SPAN("UNA")) ? SPAN("UNA") : edi_field(&part.marks, rest, 0);
        rest = edi_field(&part.marks, from->bytes, number);
        if (edi_field_is_literal(&part.marks, tag, number)) {
            part = (struct edi_part){DEPTH_LITERAL, part.marks,
                                     span_is(tag, "ISA") ? scan_trim(rest) : rest};
            rest.size = 0;
        }
        while (rest.size > 0) {
            edi_cut(&part.marks, EDI_REPEAT, &rest, &part.bytes);
            if (rest.size > 0)
                *APPEND(to->items, to->count) = part;
        }
    } else if (from->depth >= DEPTH_TEXT) {
        part = number == 1 ? *from : part;
    } else {
        for (; number > 0 && (rest.size > 0 || part.bytes.size > 0); number--)
            edi_cut(&part.marks, from->depth == DEPTH_FIELD ? EDI_COMPONENT : EDI_SUBCOMPONENT,
                    &rest, &part.bytes);
    }
    if (part.bytes.size > 0)
        *APPEND(to->items, to->count) = part;
}

static bool take_step(const struct edi_parts *from, const struct xml_step *step,
                      struct edi_parts *to, struct arena *arena, struct error *error)
{
    int64_t number, position = step->position + (step->position < 0 ? (int64_t)from->count : 0);
    bool is_number = span_to_count(step->name, &number);

    if (!step->name.data && position >= 0 && (size_t)position < from->count)
        *APPEND(to->items, to->count) = from->items[position];
    for (size_t i = 0; step->name.data && i < from->count; i++) {
        const struct edi_part *part = &from->items[i];
        size_t before = to->count;
        if (is_number != (part->depth != DEPTH_SEGMENTS))
            return error_set(
                error, STATUS_ATTENTION,
                "in EDI, a path names a segment and then numbers its parts, as in .BEG.3");
        if (!is_number && !find_segments(part, step->name, to, arena, error))
            return false;
        if (is_number && part->depth != DEPTH_SEGMENTS)
            find_numbered(part, number, to);
        /*
         * If one of several parents lacks the part, a null keeps its place, so that the results of
         * two paths still line up.
         */
        if (is_number && from->count > 1 && to->count == before)
            *APPEND(to->items, to->count) = (struct edi_part){DEPTH_TEXT, part->marks, {0}};
    }
    return true;
}

bool edi_select(struct span bytes, const struct xml_step *steps, size_t count,
                struct xml_found *found, struct arena *arena, struct error *error)
{
    struct edi_parts parts = {0};
    SCOPED_BUFFER element = {0};
    bool ok = true;

    *APPEND(parts.items, parts.count) = part_of(bytes);
    for (size_t i = 0; ok && i < count; i++) {
        struct edi_parts next = {0};
        ok = take_step(&parts, &steps[i], &next, arena, error);
        free(parts.items);
        parts = next;
    }
    for (size_t i = 0; ok && i < parts.count; i++, found->count++, element.size = 0) {
        add_element(&parts.items[i], &element, arena);
        pack_span(&found->bytes, parts.items[i].bytes.size > 0 ? buffer_span(&element) : XML_NIL);
        ok = limit_check(LIMIT_PARSED, (int64_t)found->bytes.size, error);
    }
    free(parts.items);
    return ok;
}

bool edi_open(struct value value, struct edi_reader *reader, struct span *rest, struct arena *arena,
              struct error *error)
{
    struct xml_document document;

    if (!element_document(value, arena, &document, error))
        return false;
    struct edi_part part = part_of(document.bytes);
    if (!edi_is_document(document.bytes) || part.depth > DEPTH_SEGMENT)
        return error_set(error, STATUS_ATTENTION,
                         "it is not X12, EDIFACT or HL7, nor segments of them");
    reader->marks = part.marks;
    reader->inside = part.marks.syntax != EDI_NONE;
    *rest = part.bytes;
    return true;
}

void edi_add_json(const struct edi_marks *marks, enum edi_level level, struct span part,
                  struct buffer *to, struct arena *arena)
{
    struct span rest = part, first;
    bool has_parts = false;

    for (enum edi_level inner = level; inner < (level == EDI_REPEAT ? EDI_COMPONENT : EDI_LEVELS);
         inner++)
        has_parts =
            has_parts || edi_cut(marks, inner, &(struct span){part.data, part.size}, &first);
    if (level == EDI_REPEAT && !has_parts) {
        edi_add_json(marks, EDI_COMPONENT, part, to, arena);
    } else if (!has_parts) {
        json_add_string(to, edi_text(marks, part, arena));
    } else {
        buffer_add_text(to, level == EDI_REPEAT ? "{\"repeat\":[" : "[");
        for (bool more = true; more;) {
            more = edi_cut(marks, level, &rest, &first);
            json_element(to);
            edi_add_json(marks, level + 1, first, to, arena);
        }
        buffer_add_text(to, level == EDI_REPEAT ? "]}" : "]");
    }
}

static void add_segment(const struct edi_reader *reader, struct buffer *to, struct arena *arena)
{
    const struct edi_marks *marks = &reader->marks;
    struct span rest = span_after(reader->segment, reader->tag.size), field;

    json_element(to);
    buffer_add_byte(to, '[');
    json_add_string(to, reader->tag);
    if (span_is(reader->tag, "UNA")) {
        buffer_add_byte(to, ',');
        json_add_string(to,
                        span_of(arena_printf(arena, "%.*s%c", SPAN_ARGS(rest), marks->terminator)));
        rest.size = 0;
    }
    bool counts_separator = marks->syntax == EDI_HL7 && edi_field_is_literal(marks, reader->tag, 1);
    bool more = rest.size > 0;
    if (more && counts_separator) {
        buffer_add_byte(to, ',');
        json_add_string(to, (struct span){rest.data, 1});
    }
    rest = span_after(rest, more);
    for (int64_t number = 1 + counts_separator; more; number++) {
        more = edi_cut(marks, EDI_FIELD, &rest, &field);
        buffer_add_byte(to, ',');
        if (edi_field_is_literal(marks, reader->tag, number))
            json_add_string(to, scan_trim(field));
        else
            edi_add_json(marks, EDI_REPEAT, field, to, arena);
    }
    buffer_add_byte(to, ']');
}

bool function_segments(const struct function_call *call, struct value *result, struct error *error)
{
    struct edi_reader reader = {0};
    SCOPED_BUFFER json = {0};
    struct value item;
    struct span rest;
    bool ok = true;

    buffer_add_byte(&json, '[');
    for (int64_t cursor = 0;
         ok && value_next_item(call->arguments[0], &cursor, &item, call->arena);) {
        ok = edi_open(item, &reader, &rest, call->arena, error);
        while (ok && (int64_t)json.size <= limit_of(LIMIT_PARSED) &&
               edi_step(&reader, &rest, error))
            add_segment(&reader, &json, call->arena);
        ok = ok && !error->status;
    }
    edi_reader_release(&reader);
    buffer_add_byte(&json, ']');
    return ok && operand_of_buffer(VALUE_ARRAY, &json, call->arena, result, error);
}

static bool belongs(const struct edi_reader *reader, struct value members, struct arena *arena)
{
    const struct edi_envelope *envelopes = edi_envelopes((enum edi_syntax)reader->marks.syntax);
    struct value member;

    for (int64_t cursor = 0; value_next_item(members, &cursor, &member, arena);)
        if (span_equal(member.text, reader->tag))
            return true;
    for (int level = 0; level < EDI_ENVELOPES; level++)
        if (span_is(reader->tag, envelopes[level].header) ||
            (envelopes[level].trailer && span_is(reader->tag, envelopes[level].trailer)))
            return false;
    return members.kind == VALUE_NULL;
}

bool function_loops(const struct function_call *call, struct value *result, struct error *error)
{
    SCOPED_BUFFER json = {0}, segments = {0}, element = {0};
    struct edi_reader reader = {0};
    struct edi_part loop = {.depth = DEPTH_SEGMENTS};
    struct span rest;

    if (!edi_open(call->arguments[0], &reader, &rest, call->arena, error))
        return false;
    buffer_add_byte(&json, '[');
    for (bool more = true; more;) {
        more = edi_step(&reader, &rest, error);
        bool begins = more && span_equal(reader.tag, call->arguments[1].text);
        if (segments.size > 0 &&
            (!more || begins || !belongs(&reader, call->arguments[2], call->arena))) {
            loop.bytes = buffer_span(&segments);
            add_element(&loop, &element, call->arena);
            json_element(&json);
            json_add_string(&json, buffer_span(&element));
            segments.size = element.size = 0;
        }
        if (begins || segments.size > 0) {
            loop.marks = reader.marks;
            buffer_add(&segments, reader.segment);
            buffer_add_byte(&segments, reader.marks.terminator);
        }
    }
    edi_reader_release(&reader);
    buffer_add_byte(&json, ']');
    return !error->status && operand_of_buffer(json.size > 2 ? VALUE_ELEMENTS : VALUE_ARRAY, &json,
                                               call->arena, result, error);
}
