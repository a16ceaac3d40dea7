#include "base/options.h"

#include "base/clock.h"
#include "base/pack.h"

#include <assert.h>
#include <getopt.h>

enum { MOST_OPTIONS = 96, FIRST_LONG = 256, OPERAND = 1 };

union field {
    bool *flag;
    const char **text;
    struct words *list;
    int64_t *number;
    void *any;
};

static union field field_of(const struct option_row *row, void *values)
{
    return (union field){.any = (char *)values + row->offset};
}

static bool is_text(const struct option_row *row)
{
    return row->kind == OPTION_TEXT || row->kind == OPTION_OPTIONAL_TEXT ||
           row->kind == OPTION_STATUSES;
}

/* Takes the next status of a list. Gives 0 unless that is a number from 1 to 255. */
static int next_status(struct span *list)
{
    int64_t status;

    return span_to_count(span_cut(list, ','), &status) && status <= UINT8_MAX ? (int)status : 0;
}

bool statuses_have(const char *list, int status)
{
    for (struct span rest = span_of(list); rest.size > 0;)
        if (next_status(&rest) == status)
            return true;
    return false;
}

void words_add(struct words *words, const char *word, struct arena *arena)
{
    if ((words->count & (words->count - 1)) == 0) {
        const char **items = arena_new(arena, (2 * words->count + 2) * sizeof *items);
        for (size_t i = 0; i < words->count; i++)
            items[i] = words->items[i];
        words->items = items;
    }
    words->items[words->count++] = word;
}

void options_clear(struct option_group group)
{
    for (const struct option_row *row = group.rows; row->name; row++) {
        union field field = field_of(row, group.values);
        if (row->kind == OPTION_FLAG)
            *field.flag = false;
        else if (is_text(row))
            *field.text = NULL;
        else if (row->kind == OPTION_LIST)
            *field.list = (struct words){0};
        else
            *field.number = UNSET;
    }
}

static bool is_given(const struct option_row *row, void *values)
{
    union field field = field_of(row, values);

    return row->kind == OPTION_FLAG   ? *field.flag
           : is_text(row)             ? *field.text != NULL
           : row->kind == OPTION_LIST ? field.list->count > 0
                                      : *field.number != UNSET;
}

const struct option_row *options_given(struct option_group group)
{
    for (const struct option_row *row = group.rows; row->name; row++)
        if (is_given(row, group.values))
            return row;
    return NULL;
}

bool options_set(const struct option_row *row, void *values, const char *argument,
                 struct arena *arena, struct error *error)
{
    union field field = field_of(row, values);
    int least = row->kind == OPTION_POSITIVE;

    switch (row->kind) {
    case OPTION_FLAG:
        *field.flag = true;
        break;
    case OPTION_STATUSES:
        if (statuses_have(argument, 0))
            return error_set(error, STATUS_USAGE,
                             "--%s: '%s' is not a list of statuses from 1 to 255, like 6,7",
                             row->name, argument);
        *field.text = argument;
        break;
    case OPTION_TEXT:
        *field.text = argument;
        break;
    case OPTION_OPTIONAL_TEXT:
        *field.text = argument ? argument : "";
        break;
    case OPTION_LIST:
        words_add(field.list, argument, arena);
        break;
    case OPTION_COUNT:
    case OPTION_POSITIVE:
        if (!span_to_count(span_of(argument), field.number) || *field.number < least ||
            *field.number > INT32_MAX)
            return error_set(error, STATUS_USAGE, "--%s: '%s' is not a whole number from %d to %d",
                             row->name, argument, least, INT32_MAX);
        break;
    case OPTION_DURATION:
        if (!clock_parse_duration(span_of(argument), field.number))
            return error_set(error, STATUS_USAGE,
                             "--%s: '%s' is not a duration like 500ms, 30s, 5m, 2h or 3d",
                             row->name, argument);
        break;
    }
    return true;
}

/* The groups' rows as getopt_long wants them. */
struct index {
    struct option longs[MOST_OPTIONS + 1];
    struct option_group rows[MOST_OPTIONS];
    char letters[2 * MOST_OPTIONS + 3];
    int count;
};

static void index_groups(struct index *index, const struct option_group *groups)
{
    char *letter = stpcpy(index->letters, "-:");

    for (; groups->rows; groups++) {
        for (const struct option_row *row = groups->rows; row->name; row++) {
            if (!row->help)
                continue;
            assert(index->count < MOST_OPTIONS);
            index->rows[index->count] = (struct option_group){row, groups->values};
            index->longs[index->count] = (struct option){
                row->name,
                row->kind == OPTION_OPTIONAL_TEXT ? optional_argument : row->kind != OPTION_FLAG,
                NULL, row->letter ? row->letter : FIRST_LONG + index->count};
            if (row->letter)
                *letter++ = row->letter;
            if (row->letter && row->kind != OPTION_FLAG)
                *letter++ = ':';
            index->count++;
        }
    }
}

static int next_option(const struct index *index, int argc, char **argv)
{
    int word = MAX(optind, 1), code = getopt_long(argc, argv, index->letters, index->longs, NULL);

    /* musl stops at a lone -, where glibc gives it as an operand. */
    if (code != -1 || word >= argc || strcmp(argv[word], "-") != 0)
        return code;
    optarg = argv[word];
    optind = word + 1;
    return OPERAND;
}

bool options_parse(const struct option_group *groups, int argc, char **argv,
                   struct operands *operands, struct arena *arena, struct error *error)
{
    struct index index = {0};
    int word = 1;

    index_groups(&index, groups);
    *operands = (struct operands){0};
    optind = 0;
    for (int code; (code = next_option(&index, argc, argv)) != -1; word = optind) {
        int i = 0;
        while (i < index.count && index.longs[i].val != code)
            i++;
        if (code == OPERAND)
            words_add(&operands->words, optarg, arena);
        else if (i == index.count)
            return error_set(error, STATUS_USAGE, "%s: %s", argv[word],
                             code == ':' ? "needs a value" : "no such option");
        else if (!options_set(index.rows[i].rows, index.rows[i].values, optarg, arena, error))
            return false;
    }
    if (optind > word)
        operands->command = (struct words){(const char **)argv + optind, (size_t)(argc - optind)};
    return true;
}

void options_print_help(const struct option_group *groups, FILE *to)
{
    for (; groups->rows; groups++) {
        for (const struct option_row *row = groups->rows; row->name; row++) {
            if (!row->help)
                continue;
            char letter[] = {'-', row->letter, ',', '\0'};
            int width = fprintf(to, "  %-3s --%s %s", row->letter ? letter : "", row->name,
                                row->argument ? row->argument : "");
            fprintf(to, "%*s%s\n", MAX(28 - width, 1), "", row->help);
        }
    }
}

/* An option is packed as its id, its numeric value, the count of its texts, and those texts. */
static void pack_option(const struct option_row *row, void *values, struct buffer *to)
{
    union field field = field_of(row, values);
    struct words texts = row->kind == OPTION_LIST ? *field.list
                         : is_text(row)           ? (struct words){field.text, 1}
                                                  : (struct words){0};

    assert(row->id != 0);
    pack_number(to, row->id);
    pack_number(to, texts.count > 0 || row->kind == OPTION_FLAG ? 0 : *field.number);
    pack_number(to, (int64_t)texts.count);
    for (size_t i = 0; i < texts.count; i++)
        pack_span(to, span_of(texts.items[i]));
}

void options_pack(const struct option_group *groups, struct buffer *to)
{
    for (; groups->rows; groups++)
        for (const struct option_row *row = groups->rows; row->name; row++)
            if (is_given(row, groups->values))
                pack_option(row, groups->values, to);
}

/* False if none of the groups has the option. */
static bool set_by_id(const struct option_group *groups, int64_t id, int64_t number,
                      struct words texts)
{
    for (; groups->rows; groups++) {
        for (const struct option_row *row = groups->rows; row->name; row++) {
            union field field = field_of(row, groups->values);
            if (row->id != id)
                continue;
            if (row->kind == OPTION_FLAG)
                *field.flag = true;
            else if (is_text(row))
                *field.text = texts.count ? texts.items[0] : NULL;
            else if (row->kind == OPTION_LIST)
                *field.list = texts;
            else
                *field.number = number;
            return true;
        }
    }
    return false;
}

bool options_unpack(const struct option_group *groups, struct span packed, struct buffer *others,
                    struct arena *arena)
{
    struct unpacker from = {.rest = packed};

    while (from.rest.size > 0) {
        struct span start = from.rest;
        int64_t id = unpack_number(&from), number = unpack_number(&from);
        struct words texts = {0};

        for (size_t count = unpack_upto(&from, from.rest.size); count > 0; count--)
            words_add(&texts, arena_text(arena, unpack_span(&from)), arena);
        if (id == 0 || set_by_id(groups, id, number, texts))
            continue;
        if (!others)
            return false;
        buffer_add(others, (struct span){start.data, start.size - from.rest.size});
    }
    return !from.damaged;
}

/* Passes over a packed option, and gives its id. */
static int64_t skip_option(struct unpacker *from, int end)
{
    size_t id = unpack_upto(from, (size_t)end - 1);

    unpack_number(from);
    for (size_t count = unpack_upto(from, from->rest.size); count > 0; count--)
        unpack_span(from);
    return (int64_t)id;
}

void options_merge(struct span packed, int end, struct buffer *to)
{
    for (int id = 1; id < end; id++) {
        struct span last = {0};
        for (struct unpacker from = {.rest = packed}; from.rest.size > 0;) {
            struct span start = from.rest;
            if (skip_option(&from, end) == id)
                last = (struct span){start.data, start.size - from.rest.size};
        }
        buffer_add(to, last);
    }
}

bool options_are_known(struct span packed, int end)
{
    struct unpacker from = {.rest = packed};

    while (from.rest.size > 0)
        skip_option(&from, end);
    return !from.damaged;
}
