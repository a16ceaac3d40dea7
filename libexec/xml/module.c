#include "module.h"

#include "complaint.h"
#include "files.h"

#include <libxml/parser.h>

static struct xml_host host;

int64_t limit_of(enum limit limit)
{
    return host.limit_of(limit);
}

bool limit_check(enum limit limit, int64_t amount, struct error *error)
{
    return host.limit_check(limit, amount, error);
}

static void start(struct xml_host given)
{
    host = given;
    xmlInitParser();
    complaint_start();
    files_start();
    style_start();
}

__attribute__((visibility("default"))) const struct xml_module xml_module = {
    start, split_document, select_steps, xpath_evaluate, schema_validate, style_transform};
