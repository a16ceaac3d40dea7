/* What would go wrong for a thread that went on from its place in the new version. */
#include "flow/language/check.h"
#include "flow/language/counterpart.h"

static bool is_behind(const struct statement *statement, struct place place)
{
    const struct statement *last = place.statement->body;

    if (!place.leaving)
        return statement->id < place.statement->id;
    while (last && last->next)
        last = last->next;
    return statement->id <= (last ? statement_last_id(last) : place.statement->id);
}

/* Among the branches of a `parallel`, the order of the text is not the order of events. */
static bool shares_parallel(const struct statement *statement, struct place place)
{
    for (const struct statement *block = place.statement->parent; block; block = block->parent)
        if (block->kind == STATEMENT_PARALLEL && statement->id > block->id &&
            statement->id <= statement_last_id(block))
            return true;
    return false;
}

const struct relocation *place_find_crossing(const struct counterparts *map, struct place old,
                                             struct place new)
{
    const struct relocation *each = map->relocations;

    while (each && is_behind(each->from, old) == is_behind(each->to, new) &&
           !shares_parallel(each->from, old) && !shares_parallel(each->to, new))
        each = each->next;
    return each;
}

/* A search, along the ways that a thread may go, for a statement that reads a variable. */
struct reader_search {
    const struct counterparts *map;
    size_t slot;
    bool only_changed; /* ignore a statement that read the variable in the old version too */
    const struct statement *reader;
};

static bool search_sequence(struct reader_search *search, const struct statement *first);
static bool search_statement(struct reader_search *search, const struct statement *statement);

static void search_each(struct reader_search *search, const struct statement *first)
{
    for (const struct statement *each = first; each; each = each->next)
        search_statement(search, each);
}

/* These two give true if the variable is sure to be set afterwards. */
static bool search_statement(struct reader_search *search, const struct statement *statement)
{
    enum statement_kind kind = statement->kind;
    bool sets = false;

    for (const struct mention *use = parse_node_of(statement)->mentions; use; use = use->next)
        if (use->kind == MENTION_VARIABLE && use->slot == search->slot && !search->reader &&
            !(search->only_changed && counterpart_is_unchanged(search->map, statement)))
            search->reader = statement;
    if (statement->variable == search->slot)
        return kind != STATEMENT_FOR;
    if (kind == STATEMENT_IF || kind == STATEMENT_LISTEN || kind == STATEMENT_PARALLEL)
        search_each(search, statement->body);
    else
        sets = search_sequence(search, statement->body);
    search_each(search, statement->catches);
    if (!sets)
        search_each(search, statement->compensation);
    return sets && kind == STATEMENT_SCOPE && !statement->catches;
}

static bool search_sequence(struct reader_search *search, const struct statement *first)
{
    while (first && !search_statement(search, first))
        first = first->next;
    return first;
}

/* Whether a statement's `next` is an alternative to it, and not what follows it. */
static bool is_clause(const struct statement *statement)
{
    return statement->kind == STATEMENT_ARM || statement->kind == STATEMENT_BRANCH ||
           statement->kind == STATEMENT_CATCH ||
           (statement->parent && statement->parent->kind == STATEMENT_LISTEN);
}

static void search_onwards(struct reader_search *search, struct place place)
{
    const struct statement *at = place.statement;
    bool is_set = !place.leaving && search_statement(search, at);
    const struct statement *block = place.leaving ? at : at->parent;

    if (!place.leaving && at->kind == STATEMENT_COMPENSATION)
        return;
    is_set = is_set || (!place.leaving && !is_clause(at) && search_sequence(search, at->next));
    for (; block && block->kind != STATEMENT_COMPENSATION; block = block->parent) {
        bool repeats = block->kind == STATEMENT_WHILE || block->kind == STATEMENT_FOR;
        if (block->kind == STATEMENT_PARALLEL || (repeats && !is_set))
            search_statement(search, block);
        search_each(search, block->catches);
        if (!is_set)
            search_each(search, block->compensation);
        is_set = is_set || (!is_clause(block) && search_sequence(search, block->next));
    }
}

const struct statement *place_find_reader(const struct counterparts *map, struct place new,
                                          size_t slot, bool has_migrated)
{
    const struct flow *flow = map->new.flow;
    bool passed_any = false, passed_new = false;

    for (size_t id = 0; id < flow->statement_count; id++) {
        const struct statement *setter = flow->statements[id], *old = map->backward[id];
        if (!setter || setter->variable != slot || !is_behind(setter, new))
            continue;
        passed_any = true;
        passed_new |= !old || old->variable == NO_VARIABLE || old->variable != map->old_slots[slot];
    }
    struct reader_search search = {map, slot, .only_changed = !passed_new};
    if (passed_new || (passed_any && has_migrated))
        search_onwards(&search, new);
    return search.reader;
}
