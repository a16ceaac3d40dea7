/* Numbers as XPath 1.0 writes them, with no exponent, and the functions that write them so. */
#include <libxml/xpathInternals.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "module.h"

#define PREFIX "sagabox."

/* The functions that would turn a number into text themselves. */
static const char *const wrappers[] = {PREFIX "concat",
                                       PREFIX "contains",
                                       PREFIX "normalize-space",
                                       PREFIX "starts-with",
                                       PREFIX "string",
                                       PREFIX "string-length",
                                       PREFIX "substring",
                                       PREFIX "substring-after",
                                       PREFIX "substring-before",
                                       PREFIX "translate",
                                       PREFIX "key"};

void numbers_add(struct buffer *to, double number)
{
    char scientific[32];

    snprintf(scientific, sizeof scientific, "%.14e", number);
    int decimals = MAX(14 - (int)strtol(strchr(scientific, 'e') + 1, NULL, 10), 0);
    buffer_printf(to, "%.*f", decimals, number == 0 ? 0 : number);
    while (decimals > 0 && to->data[to->size - 1] == '0')
        to->size--;
    to->size -= to->data[to->size - 1] == '.';
}

void numbers_add_prefix(struct buffer *to, struct span function)
{
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (span_is(function, wrappers[i] + strlen(PREFIX)))
            buffer_add_text(to, PREFIX);
}

/* It takes over the value. */
static xmlXPathObject *as_plain(xmlXPathObject *value)
{
    SCOPED_BUFFER text = {0};

    if (!value || value->type != XPATH_NUMBER || !isfinite(value->floatval))
        return value;
    numbers_add(&text, value->floatval);
    xmlXPathFreeObject(value);
    return xmlXPathNewCString(buffer_text(&text));
}

static void make_plain(xmlXPathParserContext *call, int count)
{
    xmlXPathObject **values = memory_new((size_t)count * sizeof(xmlXPathObject *));

    for (int i = count; i-- > 0;)
        values[i] = valuePop(call);
    for (int i = 0; i < count; i++)
        valuePush(call, as_plain(values[i]));
    free(values);
}

static void call_with_plain(xmlXPathParserContext *call, int count)
{
    xmlXPathFunction function =
        xmlXPathFunctionLookup(call->context, call->context->function + strlen(PREFIX));

    make_plain(call, count);
    if (function)
        function(call, count);
    else
        xmlXPathErr(call, XPATH_UNKNOWN_FUNC_ERROR);
}

static void make_only_one_plain(xmlXPathParserContext *call, int count)
{
    xmlXPathObject *value = valuePop(call);
    bool has_several =
        value && value->type == XPATH_NODESET && xmlXPathNodeSetGetLength(value->nodesetval) > 1;

    (void)count;
    valuePush(call, as_plain(value));
    if (has_several) {
        complaint_make(
            "a value has several nodes, which XSLT 2.0 would join, but only XSLT 1.0 can be run; "
            "use xsl:for-each, or [1] for the first");
        xmlXPathErr(call, XPATH_INVALID_TYPE);
    }
}

void numbers_register(xmlXPathContext *context)
{
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        xmlXPathRegisterFunc(context, (const xmlChar *)wrappers[i], call_with_plain);
    xmlXPathRegisterFunc(context, (const xmlChar *)NUMBERS_PLAIN, make_plain);
    xmlXPathRegisterFunc(context, (const xmlChar *)NUMBERS_ONLY_ONE, make_only_one_plain);
}
