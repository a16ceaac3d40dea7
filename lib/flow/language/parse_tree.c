/* Where each statement goes: blocks, their clauses and their ends. */
#include "flow/language/parse.h"

#include "base/limit.h"

struct parse_node *parse_new_node(struct flow_parser *parser, enum statement_kind kind,
                                  const struct parse_node *parent)
{
    struct parse_node *node = arena_new(parser->arena, sizeof *node);
    struct flow *flow = parser->tree.flow;
    size_t line = lex_source_line(&parser->source, parser->start);

    node->keyword = parser->type->keyword;
    node->at = parser->start;
    node->statement = (struct statement){
        .type = parser->type,
        .kind = kind,
        .id = 2 * line + (flow->statements[2 * line] != NULL),
        .line = line,
        .offset = lex_source_saved_offset(&parser->source, parser->start),
        .parent = parent ? &parent->statement : NULL,
        .variable = NO_VARIABLE,
    };
    options_clear((struct option_group){policy_options, &node->statement.policy});
    options_clear((struct option_group){throttle_options, &node->statement.throttle});
    flow->statements[node->statement.id] = &node->statement;
    if (!parent)
        flow->root = &node->statement;
    *(parser->newest ? &parser->newest->following : &parser->tree.nodes) = node;
    parser->newest = node;
    parser->next_mention = &node->mentions;
    return node;
}

void parse_set_type(struct parse_node *node, const struct statement_type *type)
{
    node->statement.type = type;
    node->statement.kind = type->kind;
}

struct mention *parse_mention(struct flow_parser *parser, enum mention_kind kind, const char *name,
                              size_t at)
{
    struct mention *mention = arena_take(parser->arena, sizeof *mention);

    *mention = (struct mention){.kind = kind, .name = name, .at = at};
    if (parser->next_mention) {
        *parser->next_mention = mention;
        parser->next_mention = &mention->next;
    }
    return mention;
}

const struct mention *parse_find_mention(const struct parse_node *node, enum mention_kind kind,
                                         const char *name)
{
    const struct mention *mention = node->mentions;

    while (mention && (mention->kind != kind || (name && strcmp(mention->name, name) != 0)))
        mention = mention->next;
    return mention;
}

/* One mistake in the nesting makes many lines look wrong, so only the first is reported. */
static bool first_tangle(struct flow_parser *parser)
{
    bool first = !parser->tangled && !parser->skipped;

    parser->tangled = true;
    return first;
}

/* The clause that a block must begin with, or NULL. */
static const char *first_clause(const struct parse_node *owner)
{
    return owner->statement.kind == STATEMENT_PARALLEL ? "'branch'"
           : owner->statement.kind == STATEMENT_LISTEN ? "'on receive' or 'on delay'"
                                                       : NULL;
}

struct parse_node *parse_add_statement(struct flow_parser *parser, enum statement_kind kind)
{
    struct open_block *block = parser->block;
    struct parse_node *node = parse_new_node(parser, kind, block->part);

    if (first_clause(block->part) && first_tangle(parser))
        parse_fail(parser, node->at, "'%s' cannot stand directly in a '%s'; put %s above it",
                   node->keyword, block->owner->keyword, first_clause(block->part));
    if (parser->ended && first_tangle(parser))
        parse_fail(parser, node->at,
                   "the flow has ended; move this above the flow's last block, on line %zu",
                   block->part->statement.line);
    *(block->last ? &block->last->statement.next : &block->part->statement.body) = &node->statement;
    block->last = node;
    return node;
}

bool parse_open_block(struct flow_parser *parser, struct parse_node *owner)
{
    struct open_block *block = arena_take(parser->arena, sizeof *block), *outer = parser->block;
    struct error error;

    *block =
        (struct open_block){owner, owner, .depth = outer ? outer->depth + 1 : 0, .outer = outer};
    parser->block = block;
    if (limit_check(LIMIT_BLOCKS, block->depth, &error))
        return true;
    parser->abandoned = true;
    return parse_fail(parser, owner->at, "blocks are nested %s", error.text);
}

/* Indentation means nothing in a flow, but it tells which `end` its writer left out. */
static size_t indentation(const struct flow_parser *parser, size_t at)
{
    return at - parser->source.lines[lex_source_line(&parser->source, at) - 1].start;
}

static void report_unclosed(struct flow_parser *parser, const struct parse_node *owner)
{
    if (parser->misclosed && parser->misclosed->at > owner->at)
        owner = parser->misclosed;
    parser->misclosed = NULL;
    parser->tangled = true;
    if (!parser->skipped)
        diagnose_error(&parser->tree.diagnosis, owner->at,
                       "this '%s' is never closed; add 'end' after its last statement",
                       owner->keyword);
}

/*
 * Finds the block that a clause belongs to. Blocks that are still open inside that one are reported
 * as lacking their `end`.
 */
static struct open_block *reach_owner(struct flow_parser *parser, enum statement_kind owner)
{
    size_t own = indentation(parser, parser->start);
    struct open_block *block = parser->block;

    while (block && block->owner->statement.kind != owner)
        block = block->outer;
    if (block && block != parser->block && own >= indentation(parser, parser->block->owner->at) &&
        (!block->outer || own > indentation(parser, block->owner->at)))
        return NULL;
    for (; block && parser->block != block; parser->block = parser->block->outer)
        report_unclosed(parser, parser->block->owner);
    return block;
}

/* The earlier clause that forbids another of this kind, or NULL. */
static const struct parse_node *final_clause(const struct open_block *block,
                                             enum statement_kind kind)
{
    if (kind == STATEMENT_COMPENSATION)
        return parse_node_of(block->owner->statement.compensation);
    return span_is(span_of(block->part->keyword), "else") ? block->part : NULL;
}

struct parse_node *parse_add_clause(struct flow_parser *parser, enum statement_kind kind,
                                    enum statement_kind owner)
{
    static const char *const owners[] = {[STATEMENT_LISTEN] = "a 'listen'",
                                         [STATEMENT_SCOPE] = "a 'scope'",
                                         [STATEMENT_IF] = "an 'if'",
                                         [STATEMENT_PARALLEL] = "a 'parallel'"};
    struct open_block *block = reach_owner(parser, owner);
    const struct parse_node *final = block ? final_clause(block, kind) : NULL;

    if (!block && first_tangle(parser))
        parse_fail(parser, parser->start,
                   "'%s' stands only directly in %s; open one, or look for a misplaced 'end' above",
                   parser->type->keyword, owners[owner]);
    if (final && first_tangle(parser))
        parse_fail(parser, parser->start,
                   "'%s' cannot follow the '%s' of line %zu; merge them, or add a missing 'end'",
                   parser->type->keyword, final->keyword, final->statement.line);
    if (!block || final)
        return NULL;

    struct statement *parent = &block->owner->statement;
    struct parse_node *clause = parse_new_node(parser, kind, block->owner);
    const struct statement **link = kind == STATEMENT_CATCH ? &parent->catches : &parent->body;

    if (kind == STATEMENT_COMPENSATION) {
        parent->compensation = &clause->statement;
    } else {
        *(block->last_clause ? &block->last_clause->statement.next : link) = &clause->statement;
        block->last_clause = clause;
    }
    block->part = clause;
    block->last = NULL;
    return clause;
}

bool parse_end(struct flow_parser *parser, struct parse_node *node)
{
    const struct open_block *block = parser->block;
    const struct parse_node *owner = block->owner;

    (void)node;
    if (!block->outer) {
        bool allowed = block->part != owner && !parser->ended;

        parser->ended |= allowed;
        if (!allowed && first_tangle(parser))
            parse_fail(parser, parser->start,
                       "this 'end' closes nothing; remove it: the flow itself needs no 'end'");
        return true;
    }
    if (first_clause(owner) && !owner->statement.body && first_tangle(parser))
        parse_fail(parser, owner->at, "this '%s' is empty; give it at least one %s", owner->keyword,
                   first_clause(owner));
    if (!parser->misclosed && indentation(parser, parser->start) < indentation(parser, owner->at))
        parser->misclosed = owner;
    parser->block = block->outer;
    return true;
}

void parse_close_all(struct flow_parser *parser)
{
    for (; parser->block->outer; parser->block = parser->block->outer)
        report_unclosed(parser, parser->block->owner);
}
