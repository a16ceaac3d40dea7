/* The module's table, and the catching of the libraries' complaints. */
#include "module.h"

#include <libxml/xmlerror.h>
#include <libxslt/xsltutils.h>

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

enum { MOST_REMARKS = 600 };

static struct complaint *current;

/* Makes one line of several. */
static const char *join_lines(struct buffer *text)
{
    while (text->size > 0 && text->data[text->size - 1] == '\n')
        text->size--;
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == '\n')
            text->data[i] = ' ';
    return buffer_text(text);
}

void complaint_make(const char *format, ...)
{
    SCOPED_BUFFER text = {0};
    va_list arguments;

    if (!current || current->failed)
        return;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    error_fill(current->error, STATUS_MALFORMED, "%s", join_lines(&text));
    current->failed = true;
}

/*
 * Real documents have namespaces that are no URIs, and only a validator minds a repeated xml:id.
 * An unknown entity may be only a warning, but its text would be lost.
 */
static bool is_harmless(const xmlError *problem)
{
    if (problem->code == XML_WAR_UNDECLARED_ENTITY)
        return false;
    return problem->level < XML_ERR_ERROR || problem->code == XML_WAR_NS_URI ||
           problem->domain == XML_FROM_VALID || problem->domain == XML_FROM_DTD;
}

/* Gives our own words where those of libxml2 name no remedy, or vary with its version. */
static const char *describe(const xmlError *problem)
{
    const char *text = problem->message ? problem->message : "libxml2 failed";

    if (problem->code == XML_ERR_INVALID_ENCODING || problem->code == XML_I18N_CONV_FAILED ||
        (problem->code == XML_ERR_INVALID_CHAR && strstr(text, "UTF-8")))
        return "bytes that are not valid in its encoding, which is UTF-8 unless it declares "
               "another; mbox-put --encoding names the right one";
    if (problem->code == XML_ERR_DOCUMENT_EMPTY)
        return "not XML: there is no root element";
    if (problem->code == XML_ERR_DOCUMENT_END)
        return "stray bytes after the root element";
    return text;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libxml2 fixes the type
static void hear_error(void *context, xml_problem *problem)
{
    SCOPED_BUFFER text = {0};

    (void)context;
    if (is_harmless(problem))
        return;
    if (problem->line > 0 && problem->file) {
        files_add_path(&text, problem->file);
        buffer_add_text(&text, ": ");
    }
    if (problem->line > 0)
        buffer_printf(&text, "line %d: ", problem->line);
    /* A URI that is quoted from a message is no file of ours. */
    if (problem->domain == XML_FROM_SCHEMASP || problem->domain == XML_FROM_IO)
        files_add_message(&text, describe(problem));
    else
        buffer_add_text(&text, describe(problem));
    complaint_make("%s", buffer_text(&text));
}

/* The latest are kept: the cause of a failure comes after any xsl:message that was only news. */
PRINTF(2, 3) static void hear_remark(void *context, const char *format, ...)
{
    va_list arguments;

    (void)context;
    if (!current)
        return;
    struct buffer *remarks = &current->remarks;
    va_start(arguments, format);
    buffer_vprintf(remarks, format, arguments);
    va_end(arguments);
    for (struct span rest; (rest = buffer_span(remarks)).size > MOST_REMARKS;) {
        span_cut(&rest, '\n');
        if (rest.size == 0)
            break;
        buffer_drop(remarks, remarks->size - rest.size);
    }
}

void complaint_start(void)
{
    xmlSetStructuredErrorFunc(NULL, hear_error);
    xmlSetGenericErrorFunc(NULL, hear_remark);
    xsltSetGenericErrorFunc(NULL, hear_remark);
}

void complaint_begin(struct complaint *complaint, struct error *error)
{
    *complaint = (struct complaint){error, .outer = current};
    current = complaint;
}

bool complaint_end(struct complaint *complaint, bool ok)
{
    struct buffer *remarks = &complaint->remarks;
    SCOPED_BUFFER reason = {0};

    if (!ok) {
        files_add_message(&reason, remarks->size ? buffer_text(remarks) : "libxml2 gave no reason");
        complaint_make("%s", buffer_text(&reason));
    }
    buffer_release(remarks);
    current = complaint->outer;
    return !complaint->failed;
}
