#include "intake/recipe.h"

#include "expr/xml.h"
#include "format/decode.h"
#include "intake/reading.h"
#include "value/json.h"

#define FIELD(name) offsetof(struct intake_options, name)

static const struct option_row intake_option_rows[] = {
    {"type", 't', OPTION_TEXT, FIELD(type), "TYPE", "the messages' type (default: message)",
     READING_TYPE},
    {"prop", 'p', OPTION_LIST, FIELD(props), "NAME=VALUE", "give them a property", READING_PROP},
    {"key", 'k', OPTION_TEXT, FIELD(key), "KEY", "drop a repeat of this key", READING_KEY},
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT", "insist on json, xml, text or binary",
     READING_FORMAT},
    {"port", 0, OPTION_TEXT, FIELD(port), "PORT", "address this port alone", READING_PORT},
    {"delay", 0, OPTION_DURATION, FIELD(delay), "D", "not due until then", READING_DELAY},
    {"priority", 0, OPTION_TEXT, FIELD(priority), "N", "higher goes first: -100 to 100 (0)",
     READING_PRIORITY},
    {"expires", 0, OPTION_DURATION, FIELD(expires), "D", "do not deliver after waiting for D",
     READING_EXPIRES},
    {"unpack", 0, OPTION_FLAG, FIELD(unpack), NULL, "read archives and compressed files",
     READING_UNPACK},
    {"member", 0, OPTION_LIST, FIELD(members), "GLOB", "take only these members", READING_MEMBER},
    {"through", 0, OPTION_TEXT, FIELD(through), "CMD", "pass each input through a shell command",
     READING_THROUGH},
    {"timeout", 0, OPTION_DURATION, FIELD(timeout), "D", "give up on an input after D",
     READING_TIMEOUT},
    {"unavailable-on", 0, OPTION_STATUSES, FIELD(unavailable_on), "N,...",
     "these statuses of --through mean: try later", READING_UNAVAILABLE_ON},
    {"unknown-on", 0, OPTION_STATUSES, FIELD(unknown_on), "N,...",
     "these mean: it may have happened", READING_UNKNOWN_ON},
    {"encoding", 0, OPTION_TEXT, FIELD(encoding), "NAME", "convert from this encoding to UTF-8",
     READING_ENCODING},
    {"split", 0, OPTION_TEXT, FIELD(split.how), "HOW",
     "lines nul json csv table xml:NAME x12 edifact hl7 fixed:LAYOUT auto[,xml:NAME]",
     READING_SPLIT},
    {"envelopes", 0, OPTION_FLAG, FIELD(envelopes), NULL, "read envelopes, and settle receipts",
     READING_ENVELOPES},
    {"xsd", 0, OPTION_TEXT, FIELD(xsd), "FILE", "suspend a message unless it fits this schema",
     READING_XSD},
    {"require", 0, OPTION_LIST, FIELD(requires), "EXPR", "suspend a message unless this is true",
     READING_REQUIRE},
    {"promote", 0, OPTION_LIST, FIELD(promotes), "NAME=EXPR", "take a property from the content",
     READING_PROMOTE},
    {"type-from", 0, OPTION_TEXT, FIELD(type_from), "EXPR", "take the type from the content",
     READING_TYPE_FROM},
    {"key-from", 0, OPTION_TEXT, FIELD(key_from), "EXPR", "take the key from the content",
     READING_KEY_FROM},
    {"map", 0, OPTION_TEXT, FIELD(map), "EXPR", "store this value instead", READING_MAP},
    {"strict", 0, OPTION_FLAG, FIELD(strict), NULL, "one bad record suspends the whole input",
     READING_STRICT},
    {0},
};

#define ORIGIN(name) offsetof(struct rereading, name)

/* No command line has these rows. They are only packed along with the options. */
static const struct option_row origin_rows[] = {
    {"origin-path", 0, OPTION_TEXT, ORIGIN(path), NULL, NULL, READING_ORIGIN_PATH},
    {"origin-member", 0, OPTION_TEXT, ORIGIN(member), NULL, NULL, READING_ORIGIN_MEMBER},
    {"origin-directory", 0, OPTION_TEXT, ORIGIN(directory), NULL, NULL, READING_ORIGIN_DIRECTORY},
    {"origin-record", 0, OPTION_FLAG, ORIGIN(record), NULL, NULL, READING_ORIGIN_RECORD},
    {0},
};

enum { MOST_GROUPS = 8 };

void intake_add_options(struct intake_options *options, struct option_group *groups)
{
    while (groups->rows)
        groups++;
    *groups = (struct option_group){intake_option_rows, options};
    split_add_options(&options->split, groups);
}

void rereading_pack(struct rereading *rereading, struct buffer *to)
{
    struct option_group groups[MOST_GROUPS] = {{origin_rows, rereading}};

    intake_add_options(&rereading->options, groups);
    options_pack(groups, to);
}

bool rereading_unpack(struct rereading *rereading, struct span packed, struct arena *arena)
{
    struct option_group groups[MOST_GROUPS] = {{origin_rows, rereading}};

    intake_add_options(&rereading->options, groups);
    for (const struct option_group *group = groups; group->rows; group++)
        options_clear(*group);
    return options_unpack(groups, packed, NULL, arena);
}

enum { LONGEST_NAME = 1000 };

static bool is_plain_text(struct span text)
{
    while (text.size > 0) {
        int32_t character = utf8_take(&text);
        if (character < ' ' || (character >= 0x7F && character < 0xA0))
            return false;
    }
    return true;
}

bool recipe_check_name(struct span name, const char *what, enum status status, struct error *error)
{
    if (name.size > 0 && name.size <= LONGEST_NAME && is_plain_text(name))
        return true;
    return error_set(error, status, "%s must be 1 to %d bytes of UTF-8, with no control characters",
                     what, LONGEST_NAME);
}

static bool exclude(bool both, const char *why, struct error *error)
{
    return !both || error_set(error, STATUS_USAGE, "%s", why);
}

static bool check_combinations(const struct intake_options *options, struct error *error)
{
    return exclude(options->key && (options->split.how || options->envelopes),
                   "-k would give every record the same key, so all but the first would be "
                   "repeats; use --key-from",
                   error) &&
           exclude(options->key && options->key_from, "-k and --key-from exclude each other",
                   error) &&
           exclude(options->key && !options->key[0], "-k: a key cannot be empty", error) &&
           exclude(options->expires == 0, "--expires: give a time above 0", error) &&
           exclude(options->envelopes && options->split.how,
                   "--envelopes and --split exclude each other", error) &&
           exclude((options->unavailable_on || options->unknown_on) && !options->through,
                   "--unavailable-on and --unknown-on need --through", error) &&
           exclude(options->members.count > 0 && !options->unpack, "--member needs --unpack",
                   error);
}

/* Cuts NAME=VALUE. */
static bool cut_setting(const char *option, const char *setting, struct span *name,
                        struct span *value, struct error *error)
{
    *value = span_of(setting);
    *name = span_cut(value, '=');
    if (!strchr(setting, '='))
        return error_set(error, STATUS_USAGE, "%s %s: needs a name, then '='", option, setting);
    return recipe_check_name(*name, "a property's name", STATUS_USAGE, error) ||
           error_context(error, "%s", option);
}

static bool compile_props(struct recipe *recipe, struct arena *arena, struct error *error)
{
    const struct words *props = &recipe->options.props;
    SCOPED_BUFFER json = {0};
    struct span name, value;
    bool ok = true;

    for (size_t i = 0; ok && i < props->count; i++) {
        ok = cut_setting("-p", props->items[i], &name, &value, error) &&
             (utf8_valid(value) ||
              error_set(error, STATUS_USAGE, "-p %.*s: its value is not UTF-8", SPAN_ARGS(name)));
        buffer_add_text(&json, i == 0 ? "{" : "");
        json_member_named(&json, name);
        json_add_string(&json, value);
    }
    if (json.size > 0) {
        buffer_add_byte(&json, '}');
        recipe->props = arena_copy(arena, buffer_span(&json));
    }
    return ok;
}

enum { HIGHEST_PRIORITY = 100 };

static bool compile_priority(struct recipe *recipe, struct error *error)
{
    const char *text = recipe->options.priority;

    if (!text)
        return true;
    if (!span_to_count(span_of(text + (*text == '-')), &recipe->priority) ||
        recipe->priority > HIGHEST_PRIORITY)
        return error_set(error, STATUS_USAGE,
                         "--priority: '%s' is not a whole number from -%d to %d", text,
                         HIGHEST_PRIORITY, HIGHEST_PRIORITY);
    recipe->priority *= *text == '-' ? -1 : 1;
    return true;
}

static bool compile_reading(struct recipe *recipe, struct arena *arena, struct error *error)
{
    const struct intake_options *options = &recipe->options;

    recipe->insists = options->format != NULL;
    if (options->format && !format_named(span_of(options->format), &recipe->format))
        return error_set(error, STATUS_USAGE,
                         "--format %s: no such format; there are json, xml, text and binary",
                         options->format);
    if (!split_compile(&recipe->options.split, &recipe->splitter, arena, error))
        return false;
    if (options->envelopes)
        recipe->splitter = &relay_splitter;
    return (!options->encoding || decoder_check_name(options->encoding, error));
}

/* A NULL source is an option that was not given. */
static bool compile(struct recipe *recipe, const char *option, const char **source,
                    const struct expression **result, struct arena *arena, struct error *error)
{
    if (!*source)
        return true;
    recipe->evaluates = true;
    return (expression_fix_files(source, NULL, arena, error) &&
            (*result = expression_compile(span_of(*source), arena, error))) ||
           error_context(error, "%s", option);
}

static bool compile_promotion(struct recipe *recipe, const char **setting,
                              struct promotion *promotion, struct arena *arena, struct error *error)
{
    struct span rest;

    if (!cut_setting("--promote", *setting, &promotion->name, &rest, error))
        return false;
    const char *source = arena_text(arena, rest);
    if (!compile(recipe, "--promote", &source, &promotion->value, arena, error))
        return false;
    *setting = arena_printf(arena, "%.*s=%s", SPAN_ARGS(promotion->name), source);
    return true;
}

static bool compile_expressions(struct recipe *recipe, struct arena *arena, struct error *error)
{
    struct intake_options *options = &recipe->options;

    recipe->evaluates = options->xsd != NULL;
    if (options->xsd && !xml_check_schema(&options->xsd, arena, error))
        return false;
    recipe->requires = arena_new(arena, options->requires.count * sizeof *recipe->requires);
    for (size_t i = 0; i < options->requires.count; i++)
        if (!compile(recipe, "--require", &options->requires.items[i], &recipe->requires[i], arena,
                     error))
            return false;
    recipe->promotions = arena_new(arena, options->promotes.count * sizeof *recipe->promotions);
    for (size_t i = 0; i < options->promotes.count; i++)
        if (!compile_promotion(recipe, &options->promotes.items[i], &recipe->promotions[i], arena,
                               error))
            return false;
    return compile(recipe, "--type-from", &options->type_from, &recipe->type_from, arena, error) &&
           compile(recipe, "--key-from", &options->key_from, &recipe->key_from, arena, error) &&
           compile(recipe, "--map", &options->map, &recipe->map, arena, error);
}

bool recipe_compile(struct recipe *recipe, const struct intake_options *options,
                    struct arena *arena, struct error *error)
{
    *recipe = (struct recipe){.options = *options};
    return check_combinations(options, error) &&
           (!options->type ||
            recipe_check_name(span_of(options->type), "-t: a type", STATUS_USAGE, error)) &&
           compile_priority(recipe, error) && compile_props(recipe, arena, error) &&
           compile_reading(recipe, arena, error) && compile_expressions(recipe, arena, error);
}
