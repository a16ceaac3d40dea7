#include "value/layout.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "value/scan.h"
#include "value/utf8.h"

enum { MOST_RECORDS = 256, MOST_FIELDS = 4096 };

struct layout_parser {
    struct layout *layout;
    struct layout_record *record; /* the latest */
    struct span rest;             /* of the line at hand */
    struct arena *arena;
    struct error *error;
};

#define refuse(parser, ...) error_set((parser)->error, STATUS_MALFORMED, __VA_ARGS__)

/* NULL at the end of the line. A word in double quotes may be empty, and may hold spaces. */
static const char *next_word(struct layout_parser *parser)
{
    struct span rest = scan_trim(parser->rest), word = {rest.data, 0};

    if (rest.size == 0 || *rest.data == '#')
        return NULL;
    if (*rest.data == '"') {
        rest = span_after(rest, 1);
        word = span_cut(&rest, '"');
    } else {
        while (word.size < rest.size && !scan_is_space(rest.data[word.size]))
            word.size++;
        rest = span_after(rest, word.size);
    }
    parser->rest = rest;
    return arena_text(parser->arena, word);
}

/* The place of a word among some with spaces between them, or -1. */
static int place_among(const char *word, const char *words)
{
    struct span rest = span_of(words);

    for (int place = 0; word && rest.size > 0; place++)
        if (span_is(span_cut(&rest, ' '), word))
            return place;
    return -1;
}

static bool is_among(struct span word, const struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (span_is(word, words->items[i]))
            return true;
    return false;
}

static const struct layout_record *find_record(const struct layout *layout, struct span name)
{
    for (size_t i = 0; i < layout->record_count; i++)
        if (layout->records[i].role != LAYOUT_TRAILER && span_is(name, layout->records[i].name))
            return &layout->records[i];
    return NULL;
}

static const struct layout_field *find_field(const struct layout_record *record, struct span name)
{
    for (size_t i = 0; record && i < record->field_count; i++)
        if (record->fields[i].name && span_is(name, record->fields[i].name))
            return &record->fields[i];
    return NULL;
}

static bool parse_record(struct layout_parser *parser, enum layout_role role)
{
    struct layout *layout = parser->layout;
    const char *name = next_word(parser);
    const struct layout_record *same = find_record(layout, span_of(name));

    if (!name || layout->record_count == MOST_RECORDS)
        return refuse(parser, name ? "there are too many records" : "a record needs a name");
    struct layout_record *record = parser->record = &layout->records[layout->record_count++];
    *record = (struct layout_record){name, role, same ? same->group : layout->group_count,
                                     .fields = NULL};
    if (same && (role != LAYOUT_TRAILER || same->role != LAYOUT_HEADER ||
                 layout->groups[same->group].trailer))
        return refuse(parser, "%s is the name of an earlier record", name);
    if (role == LAYOUT_DETAIL)
        return true;
    if (!same && (role == LAYOUT_TRAILER ? layout->group_count > 0
                                         : layout->group_count == LAYOUT_MOST_GROUPS))
        return refuse(parser, role == LAYOUT_TRAILER ? "a trailer has the name of its header"
                                                     : "there are too many headers");
    layout->group_count += !same;
    *(role == LAYOUT_HEADER ? &layout->groups[record->group].header
                            : &layout->groups[record->group].trailer) = record;
    return true;
}

/* RECORD.FIELD [if FIELD VALUE...] */
static bool parse_summed(struct layout_parser *parser, struct layout_total *total,
                         const struct layout_field *field)
{
    struct span name = span_of(next_word(parser));
    const struct layout_record *record = find_record(parser->layout, span_cut(&name, '.'));
    const struct layout_field *summed = total->summed = find_field(record, name);

    if (!summed || summed->type < LAYOUT_DIGITS || summed->width > LAYOUT_MOST_DIGITS ||
        summed->places != field->places)
        return refuse(parser, "name an earlier RECORD.FIELD that is a number with as many decimal "
                              "places as this total");
    words_add(&total->counted, record->name, parser->arena);
    const char *word = next_word(parser);
    if (!word)
        return true;
    total->tested = find_field(record, span_of(next_word(parser)));
    for (const char *value; (value = next_word(parser));)
        words_add(&total->values, value, parser->arena);
    return (strcmp(word, "if") == 0 && total->tested && total->values.count > 0) ||
           refuse(parser, "write the condition as: if FIELD VALUE...");
}

static bool parse_total(struct layout_parser *parser, struct layout_field *field,
                        enum layout_total_kind kind)
{
    struct layout *layout = parser->layout;
    struct layout_total *total = field->total = arena_take(parser->arena, sizeof *total);

    *total = (struct layout_total){kind, layout->total_count++, parser->record->group,
                                   .next = layout->totals};
    layout->totals = total;
    if (parser->record->role != LAYOUT_TRAILER || field->type != LAYOUT_NUMBER)
        return refuse(parser, "a total must be a field of type number, in a trailer");
    if (kind == LAYOUT_SUM || kind == LAYOUT_HASH)
        return parse_summed(parser, total, field);
    for (const char *name; kind == LAYOUT_COUNT && (name = next_word(parser));) {
        if (!find_record(layout, span_of(name)))
            return refuse(parser, "no earlier record is named %s", name);
        words_add(&total->counted, name, parser->arena);
    }
    return kind != LAYOUT_COUNT || total->counted.count > 0 ||
           refuse(parser, "name the records to count");
}

/* NAME WIDTH [TYPE [PLACES]] [is VALUE | default VALUE | TOTAL] */
static bool parse_field(struct layout_parser *parser, const char *name)
{
    struct layout_record *record = parser->record;
    struct layout_field field = {.name = strcmp(name, "-") == 0 ? NULL : name};
    int64_t width, places;

    if (!record || !span_to_count(span_of(next_word(parser)), &width) || width == 0)
        return refuse(parser, "write a field as NAME WIDTH, after record, header or trailer");
    if (width > LAYOUT_MOST_WIDTH - (int64_t)record->width || record->field_count == MOST_FIELDS)
        return refuse(parser, "a record has at most %d characters and %d fields", LAYOUT_MOST_WIDTH,
                      MOST_FIELDS);
    const struct layout_record *named = find_record(parser->layout, span_of(name));
    if (find_field(record, span_of(name)) || strcmp(name, "record") == 0 ||
        (named && named->role == LAYOUT_HEADER && record->role == LAYOUT_DETAIL))
        return refuse(parser, "the name %s is taken", name);
    field.start = record->width;
    record->width += field.width = (size_t)width;
    const char *word = next_word(parser);
    int place = place_among(word, "text right digits number");
    field.type = place < 0 ? LAYOUT_TEXT : (enum layout_type)place;
    word = place < 0 ? word : next_word(parser);
    if (field.type == LAYOUT_NUMBER && span_to_count(span_of(word), &places) && places <= width) {
        field.places = (int)places;
        word = next_word(parser);
    }
    if (field.type == LAYOUT_NUMBER && width > LAYOUT_MOST_DIGITS)
        return refuse(parser, "a number has at most %d digits; call a longer one digits",
                      LAYOUT_MOST_DIGITS);
    if ((place = place_among(word, "default is")) >= 0) {
        field.identifies = place == 1;
        if (!(field.constant = next_word(parser)) ||
            utf8_count(span_of(field.constant)) > field.width)
            return refuse(parser, "%s needs a value that fits the field", word);
    } else if (word && (place = place_among(word, "count sum hash lines blocks")) < 0) {
        return refuse(parser,
                      "%s is none of text, right, digits, number, is, default, count, sum, hash, "
                      "lines and blocks",
                      word);
    } else if (word && !parse_total(parser, &field, (enum layout_total_kind)place)) {
        return false;
    }
    if (!record->fields)
        record->fields = arena_take(parser->arena, MOST_FIELDS * sizeof field);
    record->fields[record->field_count++] = field;
    return true;
}

static bool parse_setting(struct layout_parser *parser, int setting)
{
    struct layout *layout = parser->layout;
    const char *word = next_word(parser);
    int place = place_among(word, setting == 0 ? "lf crlf none" : "ascii utf-8");

    if (setting == 0 && place >= 0)
        layout->line_end = (const char *[]){"\n", "\r\n", ""}[place];
    layout->allows_utf8 |= setting == 1 && place == 1;
    if (setting < 2)
        return place >= 0 || refuse(parser, setting == 0 ? "line-end is lf, crlf or none"
                                                         : "characters is ascii or utf-8");
    const char *filler = next_word(parser);
    layout->filler = (char)(filler ? *filler : '\0');
    return (span_to_count(span_of(word), &layout->block) && layout->block > 0 &&
            layout->block <= 1000 && filler && strlen(filler) == 1) ||
           refuse(parser, "write: block LINES CHARACTER, as in block 10 9");
}

/* Fields are told from keywords by their indentation, so a field may be named like a keyword. */
static bool parse_line(struct layout_parser *parser, struct span line)
{
    parser->rest = line;
    const char *word = next_word(parser);
    if (!word)
        return true;
    int place = place_among(word, "record header trailer line-end characters block");
    if (scan_is_space(*line.data) ? !parse_field(parser, word)
        : place < 0               ? !refuse(parser,
                                            "%s is none of record, header, trailer, line-end, characters and "
                                                          "block; a field is indented",
                                            word)
        : place < 3               ? !parse_record(parser, (enum layout_role)place)
                                  : !parse_setting(parser, place - 3))
        return false;
    return !(word = next_word(parser)) || refuse(parser, "%s is one word too many", word);
}

static bool check_whole(struct layout_parser *parser)
{
    struct layout *layout = parser->layout;
    size_t details = 0, unmarked = 0;

    layout->width = layout->records->width;
    for (const struct layout_record *record = layout->records;
         record < layout->records + layout->record_count; record++) {
        bool is_marked = false;
        for (size_t i = 0; i < record->field_count; i++)
            is_marked |= record->fields[i].identifies;
        if (record->width == 0 || (unmarked += !is_marked) > 1)
            return refuse(parser, "%s needs a field%s", record->name,
                          record->width ? " with 'is', to tell it from the other records" : "");
        details += record->role == LAYOUT_DETAIL;
        layout->width = record->width == layout->width ? layout->width : 0;
    }
    if (!layout->width && (layout->block > 1 || !*layout->line_end))
        return refuse(parser, "with block or line-end none, all records must have the same width");
    return details > 0 || refuse(parser, "it has no record");
}

static bool parse(struct layout_parser *parser, struct span text)
{
    text = utf8_skip_bom(text);
    if (!utf8_valid(text) || span_has(text, '\0'))
        return refuse(parser, "it is not UTF-8 text");
    for (int line = 1; text.size > 0; line++)
        if (!parse_line(parser, span_cut(&text, '\n')))
            return error_context(parser->error, "line %d", line);
    return check_whole(parser);
}

const struct layout *layout_load(const char *path, struct error *error)
{
    static struct kept_layout {
        struct layout layout;
        struct stat status;
        char *path;
        struct arena arena;
        struct kept_layout *next;
    } * all;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER text = {0};
    struct kept_layout *kept = all;
    struct stat now = {0};

    path = file_absolute(NULL, path, &arena);
    while (kept && strcmp(kept->path, path) != 0)
        kept = kept->next;
    if (!kept) {
        kept = memory_new(sizeof *kept);
        *kept = (struct kept_layout){.path = span_copy(span_of(path)), .next = all};
        all = kept;
    }
    if (stat(path, &now) == 0 && now.st_ino == kept->status.st_ino &&
        memcmp(&now.st_ctim, &kept->status.st_ctim, sizeof now.st_ctim) == 0)
        return &kept->layout;
    kept->status = (struct stat){0};
    arena_release(&kept->arena);
    if (!file_load(path, &text, error))
        return NULL;
    kept->layout = (struct layout){
        kept->path, arena_new(&kept->arena, MOST_RECORDS * sizeof(struct layout_record)),
        .line_end = "\n", .block = 1};
    if (!parse(&(struct layout_parser){&kept->layout, .arena = &kept->arena, .error = error},
               buffer_span(&text))) {
        error_add_context(error, "%s", path);
        return NULL;
    }
    kept->status = now;
    return &kept->layout;
}

static size_t size_of_characters(struct span text, size_t count, bool is_ascii)
{
    struct span rest = text;

    if (is_ascii)
        return MIN(count, text.size);
    for (; count > 0 && rest.size > 0; count--)
        utf8_take(&rest);
    return text.size - rest.size;
}

struct span layout_cut(const struct layout_field *field, struct span line, bool is_ascii)
{
    line = span_after(line, size_of_characters(line, field->start, is_ascii));
    return (struct span){line.data, size_of_characters(line, field->width, is_ascii)};
}

struct span layout_value(const struct layout_field *field, struct span line, bool is_ascii)
{
    struct span value = layout_cut(field, line, is_ascii);

    while (value.size > 0 && value.data[value.size - 1] == ' ')
        value.size--;
    while (field->type != LAYOUT_TEXT && value.size > 0 && *value.data == ' ')
        value = span_after(value, 1);
    return value;
}

bool layout_number(struct span digits, int64_t *number)
{
    bool negative = span_starts(digits, SPAN("-"));

    if (!span_to_count(span_after(digits, negative || span_starts(digits, SPAN("+"))), number))
        return false;
    *number = negative ? -*number : *number;
    return true;
}

bool layout_tally_add(struct layout_tally *tally, const struct layout_record *record,
                      struct span line, bool is_ascii)
{
    const int64_t hash_modulus = INT64_C(1000000000000000000);

    if (!tally->sums)
        tally->sums = memory_new((tally->layout->total_count + 1) * sizeof *tally->sums);
    tally->lines++;
    for (const struct layout_total *total = tally->layout->totals; total; total = total->next) {
        int64_t *sum = &tally->sums[total->index], amount = 0;
        if (record->role == LAYOUT_HEADER && total->group >= record->group)
            *sum = 0;
        if (total->kind == LAYOUT_LINES)
            ++*sum;
        if (record->role == LAYOUT_TRAILER || !is_among(span_of(record->name), &total->counted) ||
            (total->tested &&
             !is_among(layout_value(total->tested, line, is_ascii), &total->values)))
            continue;
        if (total->summed && !layout_number(layout_value(total->summed, line, is_ascii), &amount))
            continue;
        if (__builtin_add_overflow(*sum, total->summed ? amount : 1, sum))
            return false;
        *sum = total->kind == LAYOUT_HASH ? *sum % hash_modulus : *sum;
    }
    return true;
}

int64_t layout_tally_get(const struct layout_tally *tally, const struct layout_field *field)
{
    int64_t sum = tally->sums[field->total->index], modulus = 1;

    for (size_t i = 0; i < field->width; i++)
        modulus *= 10;
    if (field->total->kind == LAYOUT_BLOCKS)
        return (tally->lines + tally->layout->block - 1) / tally->layout->block;
    return field->total->kind == LAYOUT_HASH ? sum % modulus : sum;
}
