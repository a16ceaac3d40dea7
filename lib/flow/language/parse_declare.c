/* The lines that give names: flow, port, worker and database. */
#include "client/database.h"
#include "deliver/declare.h"
#include "flow/language/parse.h"
#include "sink/sink.h"

#include <ctype.h>

struct port_line *parse_find_port(const struct flow *flow, const char *name)
{
    const struct port_line *port = flow->ports;

    while (port && strcmp(port->name, name) != 0)
        port = port->next;
    return (struct port_line *)port;
}

const struct worker_line *parse_find_worker(const struct flow *flow, const char *name)
{
    const struct worker_line *worker = flow->workers;

    while (worker && strcmp(worker->name, name) != 0)
        worker = worker->next;
    return worker;
}

const struct database_line *parse_find_database(const struct flow *flow, const char *name)
{
    const struct database_line *database = flow->databases;

    while (database && strcmp(database->name, name) != 0)
        database = database->next;
    return database;
}

static bool is_local_name(const char *name)
{
    if (lex_identifier_size(name) == 0)
        return false;
    while (isalnum((unsigned char)*name) || (*name & 0x80) || lex_is_one_of(*name, "_-."))
        name++;
    return *name == '\0';
}

const char *parse_name(struct flow_parser *parser, enum mention_kind kind)
{
    static const char *const kinds[] = {
        [MENTION_PORT] = "a port's name",     [MENTION_DATABASE] = "a database's name",
        [MENTION_WORKER] = "a worker's name", [MENTION_FLOW] = "a flow's name",
        [MENTION_SCOPE] = "a scope's name",   [MENTION_FAULT] = "a fault's name",
    };
    bool queue = kind == MENTION_PORT || kind == MENTION_FLOW;
    size_t at = lex_skip(&parser->lexer);
    struct error error;

    if (lex_is_one_of(lex_peek(&parser->lexer), "-${[")) {
        parse_expected(parser, kinds[kind]);
        return NULL;
    }
    const char *name = parse_text(parser, WORD_LITERAL, kinds[kind]);

    if (!name)
        return NULL;
    if (queue && !queue_check_name(name, &error))
        parse_fail(parser, at, "%s", error.text);
    else if (!queue && !is_local_name(name))
        parse_fail(parser, at,
                   "'%s' cannot be %s; start with a letter, and go on with letters, digits, '_', "
                   "'-' or '.'",
                   name, kinds[kind]);
    else
        return parse_mention(parser, kind, name, at)->name;
    return NULL;
}

bool parse_flow(struct flow_parser *parser, struct parse_node *node)
{
    struct flow *flow = parser->tree.flow;

    if (parser->block)
        return parse_fail(parser, parser->start,
                          "a file holds one flow, named on its first line; put this one in a file "
                          "of its own");
    node = parse_new_node(parser, STATEMENT_SCOPE, NULL);
    node->statement.scope_kind = SCOPE_LONG_RUNNING;
    flow->max_instances = UNSET;
    parse_open_block(parser, node);
    flow->name = node->statement.name = parse_name(parser, MENTION_FLOW);
    return flow->name && parse_scope_kind(parser, node);
}

static bool report_twice(struct flow_parser *parser, size_t at, const char *name)
{
    return parse_fail(parser, at, "%s '%s' is declared twice; remove or rename one of them",
                      parser->type->keyword, name);
}

static bool read_settings(struct flow_parser *parser, struct settings *settings)
{
    enum { OWN_GROUPS = 4 };
    struct option_group groups[OWN_GROUPS + SINK_MOST_GROUPS + 1] = {
        {selection_options, &settings->selection},
        {policy_options, &settings->policy},
        {throttle_options, &settings->throttle},
        {port_options, &settings->port}};
    size_t at = lex_skip(&parser->lexer);
    struct error error;

    sinks_list_options(groups + OWN_GROUPS, parser->arena);
    if (!parse_options(parser, groups))
        return false;
    if (!settings->port.to && !lex_at_line_end(&parser->lexer)) {
        settings->port.to = parse_text(parser, WORD_SETTING, "a destination");
        if (!settings->port.to || !parse_options(parser, groups))
            return false;
    }
    if (!lex_at_line_end(&parser->lexer))
        return parse_fail(parser, parser->lexer.at,
                          "a destination, or an option's value, is one word; put all of it in "
                          "single quotes");
    sinks_keep_options(groups + OWN_GROUPS, &settings->port, parser->arena);
    return declare_check(settings, &error) || parse_fail(parser, at, "%s", error.text);
}

bool parse_port(struct flow_parser *parser, struct parse_node *node)
{
    struct flow *flow = parser->tree.flow;
    struct port_line *port = arena_new(parser->arena, sizeof *port);
    const struct port_line **link = &flow->ports;
    size_t at = lex_skip(&parser->lexer);

    (void)node;
    port->line = lex_source_line(&parser->source, parser->start);
    port->name = parse_name(parser, MENTION_PORT);
    if (!port->name)
        return false;
    if (parse_find_port(flow, port->name))
        return report_twice(parser, at, port->name);
    if (flow->name && strcmp(flow->name, port->name) == 0)
        return parse_fail(parser, at,
                          "'%s' is this flow's name, and ports and flows share their names; "
                          "rename one of them",
                          port->name);
    while (*link)
        link = (const struct port_line **)&(*link)->next;
    *link = port;
    settings_clear(&port->settings);
    return read_settings(parser, &port->settings);
}

bool parse_worker(struct flow_parser *parser, struct parse_node *node)
{
    struct flow *flow = parser->tree.flow;
    struct worker_line *worker = arena_new(parser->arena, sizeof *worker);
    size_t at = lex_skip(&parser->lexer);

    (void)node;
    worker->name = parse_name(parser, MENTION_WORKER);
    if (!worker->name)
        return false;
    if (parse_find_worker(flow, worker->name))
        return report_twice(parser, at, worker->name);
    worker->next = flow->workers;
    flow->workers = worker;
    do {
        const char *word = parse_text(parser, WORD_LITERAL, "a command");
        if (!word)
            return false;
        words_add(&worker->command, word, parser->arena);
    } while (!lex_at_line_end(&parser->lexer));
    words_add(&worker->command, NULL, parser->arena);
    worker->command.count--;
    return true;
}

bool parse_database(struct flow_parser *parser, struct parse_node *node)
{
    struct flow *flow = parser->tree.flow;
    struct database_line *database = arena_new(parser->arena, sizeof *database);
    struct database opened;
    struct error error;
    size_t at = lex_skip(&parser->lexer);

    (void)node;
    database->name = parse_name(parser, MENTION_DATABASE);
    if (!database->name)
        return false;
    if (parse_find_database(flow, database->name))
        return report_twice(parser, at, database->name);
    database->next = flow->databases;
    flow->databases = database;
    at = lex_skip(&parser->lexer);
    database->url = parse_text(parser, WORD_SETTING, "a URL");
    if (!database->url)
        return false;
    if (database_open(&opened, database->url, "/", parser->arena, &error))
        return true;
    database->url = NULL;
    return parse_fail(parser, at, "%s", error.text);
}
