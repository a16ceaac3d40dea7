/* --xsd. A document's own xsi:schemaLocation counts for nothing. */
#include "module.h"

#include "complaint.h"
#include "files.h"
#include "tree.h"

#include <libxml/xmlschemas.h>

static void *compile(const char *uri)
{
    xmlSchemaParserCtxt *parser = xmlSchemaNewParserCtxt(uri);
    xmlSchema *schema = xmlSchemaParse(parser);

    xmlSchemaFreeParserCtxt(parser);
    return schema;
}

static void release(void *schema)
{
    xmlSchemaFree(schema);
}

bool schema_validate(const struct xml_document *document, const char *path, struct error *error)
{
    static const struct file_kind kind = {compile, release};
    xmlSchema *schema = files_compiled(&kind, path, error);
    struct complaint complaint;

    if (!schema || !document)
        return schema != NULL;
    xmlDoc *tree = tree_of(document, error);
    if (!tree)
        return false;
    complaint_begin(&complaint, error);
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(schema);
    bool valid = xmlSchemaValidateDoc(validator, tree) == 0;
    xmlSchemaFreeValidCtxt(validator);
    return complaint_end(&complaint, valid) || error_context(error, "not valid");
}
