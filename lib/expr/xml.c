#include "expr/xml.h"

#include "base/file.h"
#include "expr/element.h"

#include <dlfcn.h>

const struct xml_module *xml_load(struct error *error)
{
    static const struct xml_module *module;
    struct arena arena = {0};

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
    arena_release(&arena);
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
