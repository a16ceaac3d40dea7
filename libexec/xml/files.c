#include "files.h"

#include "base/memory.h"
#include "complaint.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>
#include <libxml/uri.h>
#include <sys/stat.h>

struct kept {
    const struct file_kind *kind;
    char *path;
    struct stat status;
    void *compiled;
    struct kept *next;
};

static struct kept *all_kept;
static bool are_allowed;

bool files_allow(bool allowed)
{
    bool before = are_allowed;

    are_allowed = allowed;
    return before;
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
    if (system_id) {
        complaint_make("the external entity '%s' is refused", name);
        /* Stopping alone would give the caller half a document. */
        ((xmlParserCtxt *)parser)->wellFormed = 0;
        xmlStopParser(parser);
    } else {
        xmlSAX2EntityDecl(parser, name, type, public_id, system_id, content);
    }
}

static xmlParserInput *load(const char *uri, const char *public_id, xmlParserCtxt *parser)
{
    (void)public_id;
    if (!uri || !parser || !files_check_local(uri))
        return NULL;
    if (!are_allowed) {
        complaint_make("%s is refused: a message may not read files", uri);
        return NULL;
    }
    parser->sax->entityDecl = declare_entity;
    xmlParserInput *input = xmlNewInputFromFile(parser, uri);
    /* To libxml2, an xs:import that is missing is only worth a warning. */
    if (!input)
        complaint_make("%s cannot be read", uri);
    return input;
}

void files_start(void)
{
    xmlSetExternalEntityLoader(load);
}

static struct kept *find_kept(const struct file_kind *kind, const char *path)
{
    for (struct kept *kept = all_kept; kept; kept = kept->next)
        if (kept->kind == kind && strcmp(kept->path, path) == 0)
            return kept;
    struct kept *kept = memory_new(sizeof *kept);
    *kept = (struct kept){kind, span_copy(span_of(path)), .next = all_kept};
    return all_kept = kept;
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           before->st_ctim.tv_sec == now->st_ctim.tv_sec &&
           before->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

static void forget(struct kept *kept)
{
    if (kept->compiled)
        kept->kind->release(kept->compiled);
    kept->compiled = NULL;
}

void *files_compiled(const struct file_kind *kind, const char *path, struct error *error)
{
    struct kept *kept = find_kept(kind, path);
    struct complaint complaint;
    struct stat status;

    if (stat(path, &status) != 0) {
        error_fill_system(error, "%s", path);
        return NULL;
    }
    if (kept->compiled && is_unchanged(&kept->status, &status))
        return kept->compiled;
    forget(kept);
    kept->status = status;
    /* What it includes is found relative to it as a URI, in which # and % are special. */
    xmlChar *uri =
        xmlURIEscapeStr((const xmlChar *)path + strspn(path, "/") - 1, (const xmlChar *)"/");
    complaint_begin(&complaint, error);
    files_allow(true);
    kept->compiled = kind->compile((const char *)uri);
    files_allow(false);
    if (!complaint_end(&complaint, kept->compiled != NULL)) {
        forget(kept);
        if (!strstr(error->text, path))
            error_add_context(error, "%s", path);
    }
    xmlFree(uri);
    return kept->compiled;
}
