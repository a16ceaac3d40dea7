#include "expr/xml.h"

#include <ctype.h>
#include <dlfcn.h>

#include "base/file.h"
#include "base/pack.h"
#include "expr/encode.h"
#include "expr/operand.h"
#include "value/json.h"
#include "value/scan.h"
#include "value/utf8.h"

const struct xml_module *xml_load(struct error *error)
{
    static const struct xml_module *module;
    SCOPED_ARENA arena = {0};

    if (module)
        return module;
    const char *path = helper_locate("xml.so", &arena, error);
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    if (library && (module = dlsym(library, "xml_module")))
        module->start((struct xml_host){limit_of, limit_check});
    else if (path)
        error_fill(error, STATUS_MISSING,
                   "XML needs a build with the packages libxml2-dev and libxslt1-dev: %s",
                   dlerror());
    return module;
}

bool xml_check_schema(const char **path, struct arena *arena, struct error *error)
{
    const struct xml_module *xml = xml_load(error);

    *path = file_absolute(NULL, *path, arena);
    return (xml && xml->validate(NULL, *path, error)) || error_context(error, "--xsd");
}

bool xml_validate(const struct message *message, const char *schema, struct arena *arena,
                  struct error *error)
{
    const struct xml_module *xml = xml_load(error);
    struct xml_document document;

    return (xml && element_document(value_of_message(message), arena, &document, error) &&
            xml->validate(&document, schema, error)) ||
           error_context(error, "--xsd");
}

struct value element_of_text(struct span text)
{
    return (struct value){.kind = span_has(text, '\0') ? VALUE_ELEMENT : VALUE_TEXT, .text = text};
}

static struct span opened_text(struct value element)
{
    return span_cut(&element.text, '\0');
}

static struct span document_text(struct value element)
{
    struct span first = span_cut(&element.text, '\0');

    return element.text.size > 0 ? element.text : first;
}

struct value element_open(struct value value, struct arena *arena)
{
    struct buffer array = {0};
    struct span json;

    if (value.kind != VALUE_ELEMENTS)
        return value.kind == VALUE_ELEMENT ? value_of_text(opened_text(value)) : value;
    buffer_add_byte(&array, '[');
    for (size_t cursor = 0; json_next(value.text, &cursor, NULL, &json);) {
        struct value item = value_of_json(json, arena);
        json_element(&array);
        if (item.kind == VALUE_TEXT)
            json_add_string(&array, opened_text(item));
        else
            buffer_add(&array, json);
    }
    buffer_add_byte(&array, ']');
    return (struct value){.kind = VALUE_ARRAY, .text = arena_keep(&array, arena)};
}

bool element_has_children(struct value element)
{
    return element.text.data[element.text.size - 1] == '\0' ||
           edi_is_segments(document_text(element));
}

bool element_has_only_attributes(struct value element)
{
    return span_starts(element.text, SPAN("\0<"));
}

struct span element_to_send(struct value element)
{
    return element_has_only_attributes(element) ? document_text(element) : opened_text(element);
}

/*
 * Whether a body that was not detected as XML looks like XML anyway. A binary body may be XML in
 * another encoding, and a body with an XML declaration may be damaged XML.
 */
static bool begins_as_xml(struct span start, enum format format)
{
    static const char wide[][5] = {"\xFF\xFE<\0", "\xFE\xFF\0<", "<\0?\0", "\0<\0?"};

    for (size_t i = 0; i < sizeof wide / sizeof *wide; i++)
        if (span_starts(start, (struct span){wide[i], sizeof *wide - 1}))
            return true;
    start = scan_trim(utf8_skip_bom(start));
    return span_starts(start, SPAN("<?xml")) ||
           (format == FORMAT_BINARY && start.size > 1 && start.data[0] == '<' &&
            isalpha((unsigned char)start.data[1]));
}

bool element_is_document(struct value value, bool *is_document, struct error *error)
{
    const struct message *message = value.message;
    SCOPED_BUFFER scratch = {0};
    struct span start;

    if (value.kind != VALUE_MESSAGE) {
        *is_document = value.kind == VALUE_ELEMENT ||
                       (value.kind == VALUE_TEXT && edi_detect(value.text) != EDI_NONE) ||
                       (value.kind == VALUE_TEXT && span_starts(scan_trim(value.text), SPAN("<")) &&
                        format_detect(value.text) == FORMAT_XML);
        return true;
    }
    *is_document = message->format == FORMAT_XML;
    if (message->format == FORMAT_XML || message->format == FORMAT_JSON)
        return true;
    bool ok = body_part(&message->body, 0, &scratch, &start, error);
    *is_document = ok && (begins_as_xml(start, message->format) ||
                          (message->format == FORMAT_TEXT && edi_detect(start) != EDI_NONE));
    return ok;
}

bool element_document(struct value value, struct arena *arena, struct xml_document *document,
                      struct error *error)
{
    *document = (struct xml_document){value.text, .is_utf8 = true};
    if (value.kind == VALUE_MESSAGE) {
        document->is_utf8 = value.message->format != FORMAT_BINARY;
        document->is_body = true;
        return body_load(&value.message->body, arena, &document->bytes, error);
    }
    if (value.kind == VALUE_ELEMENT)
        document->bytes = document_text(value);
    return value.kind == VALUE_ELEMENT || value.kind == VALUE_TEXT ||
           operand_fault(element_open(value, arena), "is not one XML document or element", error);
}

bool element_of_found(struct xml_found *found, struct arena *arena, struct value *value,
                      struct error *error)
{
    struct unpacker nodes = {buffer_span(&found->bytes), false};
    struct buffer array = {0};

    if (found->kind != VALUE_ELEMENTS)
        return operand_of_buffer(found->kind, &found->bytes, arena, value, error);
    struct span only = found->count == 1 ? unpack_span(&nodes) : XML_NIL;
    *value = span_equal(only, XML_NIL) ? (struct value){.kind = VALUE_NULL}
                                       : element_of_text(arena_copy(arena, only));
    while (nodes.rest.size > 0) {
        struct span node = unpack_span(&nodes);
        buffer_add_byte(&array, array.size == 0 ? '[' : ',');
        if (span_equal(node, XML_NIL))
            buffer_add_text(&array, "null");
        else
            json_add_string(&array, node);
    }
    buffer_release(&found->bytes);
    if (found->count <= 1)
        return true;
    buffer_add_byte(&array, ']');
    return operand_of_buffer(VALUE_ELEMENTS, &array, arena, value, error);
}

bool element_fault(struct error *error)
{
    error->status = STATUS_ATTENTION;
    return false;
}

static bool select_in(const struct xml_document *document, const struct xml_step *steps,
                      size_t count, struct xml_found *found, struct arena *arena,
                      struct error *error)
{
    if (edi_is_document(document->bytes))
        return edi_select(document->bytes, steps, count, found, arena, error);
    const struct xml_module *xml = xml_load(error);
    return (xml && xml->select(document, steps, count, found, error)) || element_fault(error);
}

bool element_select(struct value *value, const struct xml_step *steps, size_t count,
                    struct arena *arena, struct error *error)
{
    struct xml_found found = {.kind = VALUE_ELEMENTS};
    struct xml_document document;
    struct value item;

    for (int64_t cursor = 0; value_next_item(*value, &cursor, &item, arena);) {
        if (value->kind == VALUE_ELEMENTS && item.kind != VALUE_ELEMENT)
            continue;
        if (!element_document(item, arena, &document, error) ||
            !select_in(&document, steps, count, &found, arena, error)) {
            buffer_release(&found.bytes);
            return false;
        }
    }
    return element_of_found(&found, arena, value, error);
}
