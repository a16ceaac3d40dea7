/* Cuts a document into elements as it is parsed. No tree is built, so none can be too large. */
#include "module.h"

#include "base/memory.h"

/* Each element repeats the namespaces that it inherits, so long ones would multiply the input. */
enum { PART = 1 << 20, MOST_INHERITED = 16 << 10 };

struct split {
    const struct xml_splitting *splitting;
    struct buffer element; /* what has not been passed on */
    int depth;             /* of the element at hand, or 0 between them */
    int64_t line;
    bool in_tag; /* a start tag lacks its end, which depends on what follows */
    bool found_any;
    bool has_content; /* the root element is not empty */
};

static void pass_on(struct parse *parse, bool last)
{
    struct split *split = parse->owner;
    const struct xml_splitting *splitting = split->splitting;

    if (!last && split->element.size < PART)
        return;
    parse_check(parse, splitting->write(splitting->context, buffer_span(&split->element),
                                        split->line, last, parse->complaint.error));
    split->element.size = 0;
}

/* Where the next content goes, or NULL if it is in no element that is wanted. */
static struct buffer *begin_content(const struct parse *parse)
{
    struct split *split = parse ? parse->owner : NULL;

    if (!split || split->depth == 0)
        return NULL;
    if (split->in_tag)
        buffer_add_byte(&split->element, '>');
    split->in_tag = false;
    return &split->element;
}

/* All that are in scope, since a prefix may be used in a value alone, as in xsi:type="p:Box". */
static void add_scope(const struct parse *parse, struct buffer *to)
{
    const struct xml_declaration *scope = parse->scope;
    size_t before = to->size;

    for (size_t i = 0; i < parse->scope_count; i++) {
        bool hidden = false;
        for (size_t later = i + 1; !hidden && later < parse->scope_count; later++)
            hidden = scope[later].prefix == scope[i].prefix;
        if (!hidden)
            write_namespace(to, scope[i].prefix, scope[i].space);
    }
    if (to->size - before > MOST_INHERITED)
        complaint_make("line %d: more than %d bytes of namespaces in scope, as in an XML bomb",
                       parse->line, MOST_INHERITED);
}

static void start_element(void *parser, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *space, int declared, const xmlChar **declarations,
                          int count, int defaulted, const xmlChar **attributes)
{
    enum { NAME, PREFIX, SPACE, VALUE, END, WORDS };
    struct parse *parse = parse_event(parser);
    struct split *split = parse->owner;
    bool is_first = split->depth == 0 && span_equal(write_span(name), split->splitting->name);

    (void)space, (void)defaulted;
    split->has_content |= parse->depth > 1;
    if (is_first) {
        split->depth = parse->depth;
        split->line = parse->tag_line;
        split->found_any = true;
    }
    struct buffer *to = begin_content(parse);
    if (!to)
        return;
    buffer_add_byte(to, '<');
    write_name(to, prefix, name);
    if (is_first)
        add_scope(parse, to);
    for (; !is_first && declared > 0; declared--, declarations += 2)
        write_namespace(to, declarations[0], declarations[1]);
    for (const xmlChar **words = attributes; count > 0; count--, words += WORDS)
        write_attribute(
            to, words[PREFIX], words[NAME],
            (struct span){(const char *)words[VALUE], (size_t)(words[END] - words[VALUE])});
    split->in_tag = true;
}

static void end_element(void *parser, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *space)
{
    struct parse *parse = parse_event(parser);
    struct split *split = parse->owner;
    struct buffer *to = &split->element;

    (void)space;
    if (split->depth == 0)
        return;
    buffer_add(to, split->in_tag ? SPAN("/") : SPAN("</"));
    if (!split->in_tag)
        write_name(to, prefix, name);
    buffer_add_byte(to, '>');
    split->in_tag = false;
    if (split->depth == parse->depth)
        split->depth = 0;
    pass_on(parse, split->depth == 0);
}

/* A CDATA section comes here too, all at once. */
static void add_text(void *parser, const xmlChar *text, int size)
{
    struct parse *parse = parse_event(parser);
    struct buffer *to = begin_content(parse);
    struct span rest = {(const char *)text, (size_t)size};

    while (to && rest.size > 0 && !parse->complaint.failed) {
        struct span slice = {rest.data, MIN(rest.size, (size_t)PART)};
        write_text(to, slice);
        rest = span_after(rest, slice.size);
        pass_on(parse, false);
    }
}

static void add_comment(void *parser, const xmlChar *text)
{
    struct parse *parse = parse_event(parser);
    struct buffer *to = begin_content(parse);

    if (!to)
        return;
    buffer_printf(to, "<!--%s-->", (const char *)text);
    pass_on(parse, false);
}

static void add_instruction(void *parser, const xmlChar *target, const xmlChar *text)
{
    struct parse *parse = parse_event(parser);
    struct buffer *to = begin_content(parse);

    if (!to)
        return;
    buffer_printf(to, "<?%s %.*s?>", (const char *)target, SPAN_ARGS(write_span(text)));
    pass_on(parse, false);
}

bool split_document(const struct xml_splitting *splitting, struct error *error)
{
    struct split split = {.splitting = splitting};
    struct parse parse = {.read = splitting->read,
                          .context = splitting->context,
                          .handlers = {.startElementNs = start_element,
                                       .endElementNs = end_element,
                                       .characters = add_text,
                                       .cdataBlock = add_text,
                                       .comment = add_comment,
                                       .processingInstruction = add_instruction},
                          .owner = &split};
    bool ok = parse_run(&parse, NULL, error);

    buffer_release(&split.element);
    /* Else a misspelt name would empty a spool into nothing. */
    return ok && (split.found_any || !split.has_content ||
                  error_set(error, STATUS_MALFORMED, "no element has the local name '%.*s'",
                            SPAN_ARGS(splitting->name)));
}
