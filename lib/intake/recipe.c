#include "intake/recipe.h"

#include "expr/xml.h"
#include "format/decode.h"
#include "intake/relay.h"
#include "value/json.h"
#include "value/utf8.h"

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
    return exclude(options->key && (options->split || options->envelopes),
                   "-k would give every record one key; use --key-from", error) &&
           exclude(options->key && options->key_from, "-k and --key-from exclude each other",
                   error) &&
           exclude(options->key && !options->key[0], "-k: a key cannot be empty", error) &&
           exclude(options->envelopes && options->split,
                   "--envelopes and --split exclude each other", error) &&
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
    struct buffer json = {0};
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
    buffer_release(&json);
    return ok;
}

static bool compile_separator(struct recipe *recipe, struct error *error)
{
    struct span given = span_of(recipe->options.separator);

    if (span_is(given, "tab") || span_is(given, "\\t"))
        given = SPAN("\t");
    if (given.size != 1 || (unsigned char)given.data[0] > '~' ||
        span_has(SPAN("\"\r\n"), given.data[0]))
        return error_set(error, STATUS_USAGE,
                         "--separator: needs 'tab', or one ASCII character that is not a quote");
    recipe->separator = given.data[0];
    return true;
}

static bool compile_reading(struct recipe *recipe, struct error *error)
{
    const struct intake_options *options = &recipe->options;

    recipe->insists = options->format != NULL;
    if (options->format && !format_named(span_of(options->format), &recipe->format))
        return error_set(error, STATUS_USAGE, "--format %s: there are json, xml, text and binary",
                         options->format);
    if (options->envelopes)
        recipe->splitter = &relay_splitter;
    if (options->split && !(recipe->splitter = splitter_named(options->split, error)))
        return false;
    bool for_csv = options->separator || options->header_line != UNSET || options->decimal_comma;
    return exclude(for_csv && !(recipe->splitter && recipe->splitter->reads_csv),
                   "--separator, --header-line and --decimal-comma need --split csv, table or auto",
                   error) &&
           (!options->separator || compile_separator(recipe, error)) &&
           (!options->encoding || decoder_check_name(options->encoding, error));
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
           compile_props(recipe, arena, error) && compile_reading(recipe, error) &&
           compile_expressions(recipe, arena, error);
}
