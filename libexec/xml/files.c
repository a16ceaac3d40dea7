/* The files that the libraries may open, and validation against a schema. */
#include "module.h"

#include "base/memory.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>
#include <libxml/uri.h>
#include <libxml/xmlschemas.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_SCHEME "file://"

struct read_file {
    char *path;
    struct stat status;
};

struct compiled_file {
    const struct file_kind *kind;
    char *path;
    struct read_file *sources; /* itself, and all that it includes */
    size_t source_count;
    void *compiled;
    struct compiled_file *next;
};

static struct compiled_file *all_kept, *compiling;
static bool are_allowed;

bool files_allow(bool allowed)
{
    bool before = are_allowed;

    are_allowed = allowed;
    return before;
}

void files_add_path(struct buffer *to, const char *uri)
{
    size_t scheme = span_starts(span_of(uri), SPAN(FILE_SCHEME)) ? strlen(FILE_SCHEME) : 0;
    char *path = xmlURIUnescapeString(uri + scheme, 0, NULL);

    buffer_add(to, span_of(path));
    xmlFree(path);
}

void files_add_message(struct buffer *to, const char *message)
{
    for (const char *uri; (uri = strstr(message, FILE_SCHEME "/"));) {
        /* A URI may hold an apostrophe, so that ends it only if one also came before it. */
        size_t size = strcspn(uri, uri > message && uri[-1] == '\'' ? "'" : " \"\n");
        char *alone = span_copy((struct span){uri, size});
        buffer_add(to, (struct span){message, (size_t)(uri - message)});
        files_add_path(to, alone);
        free(alone);
        message = uri + size;
    }
    buffer_add_text(to, message);
}

bool files_check_local(const char *uri)
{
    bool local = (uri[0] == '/' && uri[1] != '/') || span_starts(span_of(uri), SPAN("file:///"));

    if (!local)
        complaint_make("%s is refused: nothing is fetched over the network; name a local copy",
                       uri);
    return local;
}

/* These files are parsed with entities expanded, as real ones use them for abbreviations. */
static void declare_entity(void *parser, const xmlChar *name, int type, const xmlChar *public_id,
                           const xmlChar *system_id, xmlChar *content)
{
    if (system_id)
        complaint_make("the external entity '%s' is refused", name);
    else
        xmlSAX2EntityDecl(parser, name, type, public_id, system_id, content);
}

/* Before it is read, so that a change meanwhile is noticed later. */
static void note_source(struct span path)
{
    struct read_file *source = APPEND(compiling->sources, compiling->source_count);

    *source = (struct read_file){.path = span_copy(path)};
    stat(source->path, &source->status);
}

static xmlParserInput *load(const char *uri, const char *public_id, xmlParserCtxt *parser)
{
    SCOPED_BUFFER path = {0};

    (void)public_id;
    if (!uri || !parser || !files_check_local(uri))
        return NULL;
    files_add_path(&path, uri);
    if (!are_allowed) {
        complaint_make("%s is refused: a message may not read files", buffer_text(&path));
        return NULL;
    }
    if (compiling)
        note_source(buffer_span(&path));
    xmlCtxtGetSaxHandler(parser)->entityDecl = declare_entity;
    xmlParserInput *input = xmlNewInputFromFile(parser, uri);
    /* To libxml2, an xs:import that is missing is only worth a warning. */
    if (!input)
        complaint_make("%s cannot be read", buffer_text(&path));
    return input;
}

void files_start(void)
{
    xmlSetExternalEntityLoader(load);
}

static struct compiled_file *find_kept(const struct file_kind *kind, const char *path)
{
    for (struct compiled_file *kept = all_kept; kept; kept = kept->next)
        if (kept->kind == kind && strcmp(kept->path, path) == 0)
            return kept;
    struct compiled_file *kept = memory_new(sizeof *kept);
    *kept = (struct compiled_file){kind, span_copy(span_of(path)), .next = all_kept};
    return all_kept = kept;
}

static bool is_unchanged(const struct compiled_file *kept)
{
    for (size_t i = 0; i < kept->source_count; i++) {
        const struct stat *before = &kept->sources[i].status;
        struct stat now = {0};
        stat(kept->sources[i].path, &now);
        if (before->st_ino != now.st_ino || before->st_size != now.st_size ||
            before->st_ctim.tv_sec != now.st_ctim.tv_sec ||
            before->st_ctim.tv_nsec != now.st_ctim.tv_nsec)
            return false;
    }
    return true;
}

static void forget(struct compiled_file *kept)
{
    if (kept->compiled)
        kept->kind->release(kept->compiled);
    while (kept->source_count > 0)
        free(kept->sources[--kept->source_count].path);
    free(kept->sources);
    kept->compiled = kept->sources = NULL;
}

void *files_compiled(const struct file_kind *kind, const char *path, struct error *error)
{
    struct compiled_file *kept = find_kept(kind, path);
    struct complaint complaint;

    if (kept->compiled && is_unchanged(kept))
        return kept->compiled;
    forget(kept);
    if (access(path, F_OK) != 0) {
        error_fill_system(error, "%s", path);
        return NULL;
    }
    /* What it includes is found relative to it as a URI, in which # and % are special. */
    xmlChar *escaped =
        xmlURIEscapeStr((const xmlChar *)path + strspn(path, "/") - 1, (const xmlChar *)"/");
    xmlChar *uri = xmlStrncatNew((const xmlChar *)FILE_SCHEME, escaped, -1);
    xmlFree(escaped);
    complaint_begin(&complaint, error);
    files_allow(true);
    compiling = kept;
    kept->compiled = kind->compile((const char *)uri);
    compiling = NULL;
    files_allow(false);
    if (!complaint_end(&complaint, kept->compiled != NULL)) {
        forget(kept);
        if (!strstr(error->text, path))
            error_add_context(error, "%s", path);
    }
    xmlFree(uri);
    return kept->compiled;
}

/* --xsd. A document's own xsi:schemaLocation counts for nothing. */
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
