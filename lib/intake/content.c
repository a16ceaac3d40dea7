#include "base/limit.h"
#include "expr/xml.h"
#include "intake/reading.h"
#include "value/json.h"

static bool check_requirements(struct reading *reading, const struct message *message,
                               struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    struct arena *arena = &reading->arena;

    if (recipe->options.xsd && !xml_validate(message, recipe->options.xsd, arena, error))
        return false;
    for (size_t i = 0; i < recipe->options.requires.count; i++) {
        const char *source = recipe->options.requires.items[i];
        bool met;
        if (!expression_matches(recipe->requires[i], message, arena, &met, error))
            return error_context(error, "--require %s", source);
        if (!met)
            return error_set(error, STATUS_MALFORMED, "--require %s: not met", source);
    }
    return true;
}

static bool evaluate(struct reading *reading, const struct expression *expression,
                     const struct message *message, struct value *value, struct error *error)
{
    struct evaluation evaluation = {.arena = &reading->arena, .subject = message};

    return expression_evaluate(expression, &evaluation, value, error);
}

/* Lays one object of properties over another, which may be empty. */
static struct span overlay(struct reading *reading, struct span under, struct span over)
{
    struct buffer *scratch = &reading->scratch;

    if (under.size == 0)
        return over;
    scratch->size = 0;
    message_add_props(&(struct message){.shared_props = under, .own_props = over}, scratch);
    return arena_copy(&reading->arena, buffer_span(scratch));
}

/* A field that is missing gives no property. */
static bool promote(struct reading *reading, struct message *message, struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    struct buffer *props = &reading->scratch;
    struct value value;

    props->size = 0;
    for (size_t i = 0; i < recipe->options.promotes.count; i++) {
        const struct promotion *promotion = &recipe->promotions[i];
        bool ok = evaluate(reading, promotion->value, message, &value, error);
        if (ok && value.kind != VALUE_NULL) {
            if (props->size == 0)
                buffer_add_byte(props, '{');
            json_member_named(props, promotion->name);
            ok = value_add_json(value, props, &reading->arena, error);
        }
        if (!ok)
            return error_context(error, "--promote %s", recipe->options.promotes.items[i]);
    }
    if (props->size > 0) {
        buffer_add_byte(props, '}');
        message->own_props =
            overlay(reading, message->own_props, arena_copy(&reading->arena, buffer_span(props)));
    }
    return true;
}

static bool find_type(struct reading *reading, struct message *message, struct error *error)
{
    struct value value;
    struct span type;

    if (!evaluate(reading, reading->recipe->type_from, message, &value, error) ||
        !value_to_text(value, &reading->arena, &type, error) ||
        !recipe_check_name(type, "a type", STATUS_MALFORMED, error))
        return error_context(error, "--type-from %s", reading->recipe->options.type_from);
    message->type = type;
    return true;
}

static bool find_key(struct reading *reading, struct message *message, struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    struct span key;

    if (!expression_key(recipe->key_from, message, &reading->arena, &key, error))
        return error_context(error, "--key-from %s", recipe->options.key_from);
    message->key = key;
    return key.size > 0 || error_set(error, STATUS_MALFORMED, "--key-from %s: the key is empty",
                                     recipe->options.key_from);
}

static bool map(struct reading *reading, struct message *message, struct error *error)
{
    struct message original = *message;
    struct value value;

    return (evaluate(reading, reading->recipe->map, &original, &value, error) &&
            value_to_message(value, &reading->arena, message, error)) ||
           error_context(error, "--map %s", reading->recipe->options.map);
}

bool content_evaluate(struct reading *reading, struct message *message, struct error *error)
{
    const struct recipe *recipe = reading->recipe;
    struct message result = *message;

    /*
     * For an envelope, content_from_envelope has already reset the arena, and keeps the properties
     * in it.
     */
    if (!recipe->options.envelopes)
        arena_reset(&reading->arena);
    if (check_requirements(reading, &result, error) && promote(reading, &result, error) &&
        (!recipe->type_from || find_type(reading, &result, error)) &&
        (!recipe->key_from || find_key(reading, &result, error)) &&
        (!recipe->map || map(reading, &result, error))) {
        *message = result;
        return true;
    }
    /*
     * A fault in an expression has the same status as a limit that is passed. Unless the record is
     * too large to parse, take it for a fault, which makes the record bad.
     */
    if (error->status == STATUS_ATTENTION && message->body.size <= limit_of(LIMIT_PARSED))
        error->status = STATUS_MALFORMED;
    return false;
}

void content_from_envelope(struct reading *reading, const struct message *envelope,
                           struct message *message)
{
    const struct recipe *recipe = reading->recipe;

    arena_reset(&reading->arena);
    if (!recipe->options.type && envelope->type.size > 0)
        message->type = envelope->type;
    message->format = envelope->format;
    message->columns = envelope->columns;
    message->was_line = envelope->was_line;
    message->record = 0;
    message->shared_props = (struct span){0};
    message->own_props = recipe->props.size > 0
                             ? overlay(reading, envelope->own_props, recipe->props)
                             : envelope->own_props;
    message->own_props = trace_inherit(reading->intake->trace, message->own_props, &reading->arena);
    if (envelope->cause != 0) {
        message->cause = envelope->cause;
        message->hops = envelope->hops;
    }
}

void content_from_refused(const struct reading *reading, struct message *message)
{
    const struct message *refused = reading->input->refused;

    message->record = refused->record > 0 ? refused->record + reading->records : 0;
    message->line = refused->line;
    message->was_line = refused->was_line;
    if (refused->record > 0)
        return;
    /* The message came as an envelope or as a whole input, so it keeps its type and properties. */
    message->type = refused->type;
    message->shared_props = refused->shared_props;
    message->own_props = refused->own_props;
    message->columns = refused->columns;
}
