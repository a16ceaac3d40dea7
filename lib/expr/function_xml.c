#include "expr/function.h"

#include "base/file.h"
#include "expr/element.h"

/* The first argument is null only where the parser is trying the query. */
bool function_xpath(const struct function_call *call, struct value *result, struct error *error)
{
    const char *query = arena_text(call->arena, call->arguments[1].text);
    const struct xml_module *xml = xml_load(error);
    struct xml_found found = {.kind = VALUE_ELEMENTS};
    struct xml_document document;

    if (!xml)
        return element_fault(error);
    if (call->arguments[0].kind == VALUE_NULL)
        return xml->xpath(NULL, query, &found, error);
    if (!element_document(call->arguments[0], call->arena, &document, error))
        return false;
    if (xml->xpath(&document, query, &found, error))
        return element_of_found(&found, call->arena, result, error);
    buffer_release(&found.bytes);
    return element_fault(error);
}

/* The result is a message, like a step's output: a stylesheet may write JSON, or any encoding. */
bool function_xslt(const struct function_call *call, struct value *result, struct error *error)
{
    const char *file = arena_text(call->arena, call->arguments[1].text);
    const char *path = file_absolute(call->evaluation->directory, file, call->arena);
    const struct xml_module *xml = xml_load(error);
    struct xml_document document;
    struct buffer output = {0};

    if (!xml)
        return element_fault(error);
    if (!element_document(call->arguments[0], call->arena, &document, error))
        return false;
    if (!xml->transform(&document, path, &output, error)) {
        buffer_release(&output);
        return element_fault(error);
    }
    if (!operand_of_buffer(VALUE_TEXT, &output, call->arena, result, error))
        return false;
    struct message *message = arena_new(call->arena, sizeof *message);
    message->format = format_detect(result->text);
    message->body = body_of(result->text);
    *result = value_of_message(message);
    return true;
}
