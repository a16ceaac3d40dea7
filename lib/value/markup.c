#include "value/format.h"

#include "base/limit.h"

#include <ctype.h>

enum markup_state {
    CONTENT,
    ANGLE,   /* after < */
    BANG,    /* after <! */
    KEYWORD, /* the bytes of `wanted` must come */
    SECTION, /* anything may come, up to `wanted` */
    COMMENT, /* these two are sections about to begin */
    CDATA,
    DOCTYPE,
    SUBSET, /* between the doctype's [ and ] */
    START_NAME,
    TAG,       /* between a start tag's attributes */
    ATTRIBUTE, /* in its name */
    EQUALS,
    QUOTE,
    SLASH, /* of /> */
    END_NAME,
    END_TAG,
    FAILED,
};

void markup_init(struct markup *markup)
{
    memset(markup, 0, offsetof(struct markup, open));
}

static enum markup_state fail(struct markup *markup, const char *problem)
{
    markup->problem = problem;
    return FAILED;
}

static bool starts_name(char byte)
{
    return byte & 0x80 || isalpha((unsigned char)byte) || byte == '_' || byte == ':';
}

static bool continues_name(char byte)
{
    return starts_name(byte) || isdigit((unsigned char)byte) || byte == '-' || byte == '.';
}

/* FNV-1a. */
static enum markup_state hash_name(struct markup *markup, char byte, enum markup_state state)
{
    markup->name = (markup->name ^ (unsigned char)byte) * 16777619;
    return state;
}

static enum markup_state begin(struct markup *markup, enum markup_state state, const char *wanted,
                               enum markup_state after)
{
    markup->wanted = wanted;
    markup->after = (int)after;
    markup->recent = 0;
    return state;
}

static enum markup_state begin_quotation(struct markup *markup, char quote, enum markup_state after)
{
    return begin(markup, SECTION, quote == '"' ? "\"" : "'", after);
}

/* Whether the latest bytes spell `text`, which has at most four. */
static bool just_saw(const struct markup *markup, const char *text)
{
    uint32_t recent = markup->recent;

    for (size_t i = strlen(text); i-- > 0; recent >>= 8)
        if ((char)recent != text[i])
            return false;
    return true;
}

static enum markup_state step_angle(struct markup *markup, char byte)
{
    markup->name = 2166136261;
    if (byte == '?')
        return begin(markup, SECTION, "?>", CONTENT);
    if (byte == '!')
        return BANG;
    if (byte == '/')
        return markup->depth > 0 ? END_NAME : fail(markup, "an end tag with no start tag");
    if (!starts_name(byte))
        return fail(markup, "expected a name after '<'");
    if (markup->rooted && markup->depth == 0)
        return fail(markup, "a second root element");
    markup->too_deep = markup->depth == limit_of(LIMIT_DEPTH);
    markup->rooted = true;
    return markup->too_deep ? fail(markup, "nested too deeply")
                            : hash_name(markup, byte, START_NAME);
}

static enum markup_state step_bang(struct markup *markup, char byte)
{
    if (byte == '-')
        return begin(markup, KEYWORD, "-", COMMENT);
    if (byte == '[' && markup->depth > 0)
        return begin(markup, KEYWORD, "CDATA[", CDATA);
    if (byte == 'D' && !markup->rooted)
        return begin(markup, KEYWORD, "OCTYPE", DOCTYPE);
    return fail(markup, "unknown markup after '<!'");
}

static enum markup_state step_keyword(struct markup *markup, char byte)
{
    if (byte != *markup->wanted++)
        return fail(markup, "unknown markup after '<!'");
    if (*markup->wanted)
        return KEYWORD;
    if (markup->after == DOCTYPE)
        return DOCTYPE;
    return begin(markup, SECTION, markup->after == COMMENT ? "-->" : "]]>", CONTENT);
}

static enum markup_state step_doctype(struct markup *markup, char byte, enum markup_state state)
{
    if (byte == '"' || byte == '\'')
        return begin_quotation(markup, byte, state);
    if (state == DOCTYPE)
        return byte == '>' ? CONTENT : byte == '[' ? SUBSET : DOCTYPE;
    if (just_saw(markup, "<!--"))
        return begin(markup, SECTION, "-->", SUBSET);
    if (just_saw(markup, "<?"))
        return begin(markup, SECTION, "?>", SUBSET);
    return byte == ']' ? DOCTYPE : SUBSET;
}

static enum markup_state step_start_tag(struct markup *markup, char byte, enum markup_state state)
{
    if (state == START_NAME && continues_name(byte))
        return hash_name(markup, byte, state);
    if (byte == '>') {
        markup->open[markup->depth++] = markup->name;
        return CONTENT;
    }
    if (byte == '/')
        return SLASH;
    if (scan_is_space(byte))
        return TAG;
    return starts_name(byte) ? ATTRIBUTE : fail(markup, "expected an attribute or '>'");
}

static enum markup_state step_attribute(struct markup *markup, char byte, enum markup_state state)
{
    if (state == ATTRIBUTE && continues_name(byte))
        return ATTRIBUTE;
    if (scan_is_space(byte))
        return state == QUOTE ? QUOTE : EQUALS;
    if (state != QUOTE && byte == '=')
        return QUOTE;
    if (state == QUOTE && (byte == '"' || byte == '\''))
        return begin_quotation(markup, byte, TAG);
    return fail(markup, "expected an attribute's value in quotes");
}

static enum markup_state step_end_tag(struct markup *markup, char byte, enum markup_state state)
{
    if (state == END_NAME && continues_name(byte))
        return hash_name(markup, byte, state);
    if (scan_is_space(byte))
        return END_TAG;
    if (byte != '>' || markup->open[--markup->depth] != markup->name)
        return fail(markup, "an end tag that does not match its start tag");
    return CONTENT;
}

static enum markup_state step(struct markup *markup, char byte, enum markup_state state)
{
    markup->recent = markup->recent << 8 | (unsigned char)byte;
    switch (state) {
    case CONTENT:
        if (byte != '<' && markup->depth == 0 && !scan_is_space(byte))
            return fail(markup, "text outside the root element");
        return byte == '<' ? ANGLE : CONTENT;
    case ANGLE:
        return step_angle(markup, byte);
    case BANG:
        return step_bang(markup, byte);
    case KEYWORD:
        return step_keyword(markup, byte);
    case SECTION:
        return just_saw(markup, markup->wanted) ? (enum markup_state)markup->after : SECTION;
    case DOCTYPE:
    case SUBSET:
        return step_doctype(markup, byte, state);
    case START_NAME:
    case TAG:
        return step_start_tag(markup, byte, state);
    case SLASH:
        return byte == '>' ? CONTENT : fail(markup, "expected '>' after '/'");
    case END_NAME:
    case END_TAG:
        return step_end_tag(markup, byte, state);
    default:
        return step_attribute(markup, byte, state);
    }
}

bool markup_feed(struct markup *markup, struct span piece)
{
    enum markup_state state = (enum markup_state)markup->state;
    size_t taken = 0;

    while (state != FAILED && taken < piece.size) {
        if (state == CONTENT && markup->depth > 0) {
            struct span rest = span_after(piece, taken);
            if ((taken += span_cut(&rest, '<').size) == piece.size)
                break;
        }
        state = step(markup, piece.data[taken], state);
        taken += state != FAILED;
    }
    markup->offset += (int64_t)taken;
    markup->state = (int)state;
    return state != FAILED;
}

bool markup_finish(struct markup *markup)
{
    if (markup->problem)
        return false;
    if (markup->state != CONTENT || markup->depth > 0)
        markup->state = (int)fail(markup, "it ends inside an element");
    else if (!markup->rooted)
        markup->state = (int)fail(markup, "there is no root element");
    return !markup->problem;
}
