/* Names that must have been given elsewhere: ports, databases, flows and faults. */
#include "flow/language/check.h"

#include "base/memory.h"
#include "client/database.h"
#include "flow/language/diagnose_guess.h"

static const char *const built_in_faults[] = {"failed", "timeout", "delivery", "expression", "sql"};

static void report_undeclared(struct flow_draft *draft, const struct mention *mention,
                              const struct guess *guess, const char *keyword, const char *rest)
{
    const char *remedy =
        arena_printf(draft->arena, "declare it: %s %s %s", keyword, mention->name, rest);

    if (!check_is_excused(draft, arena_printf(draft->arena, "%s %s", keyword, mention->name)))
        diagnose_error(&draft->diagnosis, mention->at, "unknown %s '%s'; %s", keyword,
                       mention->name, diagnose_guess_remedy(guess, "", remedy, draft->arena));
}

static void check_port(struct flow_draft *draft, const struct statement *user,
                       const struct mention *mention)
{
    struct port_line *port = parse_find_port(draft->flow, mention->name);
    struct guess guess = {.written = span_of(mention->name)};

    if (port) {
        /* The statement may mention other ports, in delivered(). */
        if ((user->acked || user->kind == STATEMENT_ASK) && strcmp(user->name, port->name) == 0)
            port->awaited = true;
        return;
    }
    for (const struct port_line *known = draft->flow->ports; known; known = known->next)
        diagnose_guess(&guess, known->name);
    report_undeclared(draft, mention, &guess, "port", "[DESTINATION]");
}

/* How a statement is read depends on its database, which may be declared after it. */
static void check_query(struct flow_draft *draft, struct statement *sql, size_t at)
{
    struct database database;
    struct error error;

    if (sql->text && sql->database->url &&
        database_open(&database, sql->database->url, "/", draft->arena, &error) &&
        !(sql->query = query_compile(sql->text, database.dialect, draft->arena, &error)))
        diagnose_error(&draft->diagnosis, at, "%s", error.text);
}

static void check_database(struct flow_draft *draft, struct statement *sql,
                           const struct mention *mention)
{
    struct guess guess = {.written = span_of(mention->name)};

    if ((sql->database = parse_find_database(draft->flow, mention->name))) {
        check_query(draft, sql, mention->at);
        return;
    }
    for (const struct database_line *known = draft->flow->databases; known; known = known->next)
        diagnose_guess(&guess, known->name);
    report_undeclared(draft, mention, &guess, "database", "URL");
}

void check_names(struct flow_draft *draft, const struct node *node)
{
    for (const struct mention *mention = node->mentions; mention; mention = mention->next) {
        if (mention->kind == MENTION_PORT)
            check_port(draft, &node->statement, mention);
        else if (mention->kind == MENTION_DATABASE)
            check_database(draft, (struct statement *)&node->statement, mention);
        else if (mention->kind == MENTION_FLOW && parse_find_port(draft->flow, mention->name))
            diagnose_error(&draft->diagnosis, mention->at,
                           "'%s' is a port, not a flow; reach it with 'send' or 'ask'",
                           mention->name);
    }
}

/* Whether the catch's scope could raise it. The names that it could raise go to the guess. */
static bool can_be_raised(const struct statement *catch, struct guess *guess)
{
    const struct statement *scope = catch->parent;

    for (size_t i = 0; i < COUNT_OF(built_in_faults); i++) {
        if (span_is(guess->written, built_in_faults[i]))
            return true;
        diagnose_guess(guess, built_in_faults[i]);
    }
    for (const struct statement *at = scope; at != scope->catches;
         at = check_next_within(scope, at)) {
        bool throws = at->kind == STATEMENT_THROW;

        if (at->kind == STATEMENT_CALL || (throws && !at->name && check_place_of(at).catch &&
                                           check_place_of(at).catch->id < scope->id))
            return true;
        if (throws && at->name && span_is(guess->written, at->name))
            return true;
        if (throws && at->name)
            diagnose_guess(guess, at->name);
    }
    return false;
}

/* The earlier catch that takes this fault, or every fault if that is NULL; or NULL. */
static const struct statement *earlier_catch(const struct statement *catch, const char *fault)
{
    for (const struct statement *at = catch->parent->catches; at != catch; at = at->next) {
        const struct node *node = parse_node_of(at);
        if (!node->broken &&
            (at->faults.count == 0 || (fault && parse_find_mention(node, MENTION_FAULT, fault))))
            return at;
    }
    return NULL;
}

void check_catch(struct flow_draft *draft, const struct node *node)
{
    const struct statement *catch = &node->statement, *earlier = earlier_catch(catch, NULL);

    for (size_t i = 0; i < catch->faults.count && (i == 0 || earlier); i++)
        earlier = earlier_catch(catch, catch->faults.items[i]);
    if (earlier)
        diagnose_error(&draft->diagnosis, node->at,
                       "this 'catch' can never run, as the one on line %zu matches first; put the "
                       "narrower one first, or remove this one",
                       earlier->line);
    for (const struct mention *fault = node->mentions; fault; fault = fault->next) {
        struct guess guess = {.written = span_of(fault->name)};

        if (!can_be_raised(catch, &guess) && !check_is_excused(draft, fault->name))
            diagnose_warning(&draft->diagnosis, fault->at, "nothing in this scope raises '%s'; %s",
                             fault->name,
                             diagnose_guess_remedy(&guess, "",
                                                   "the faults are failed, timeout, delivery, "
                                                   "expression, sql, and what 'throw' names",
                                                   draft->arena));
    }
}
