/* mbox-serve: takes HTTP requests into the box, and gives their callers the flows' answers. */
#include "base/limit.h"
#include "base/tool.h"
#include "serve/server.h"

#define USUAL_BODY "body=16M"
#define USUAL_IDLE (30 * SECOND)
#define USUAL_LONGEST_WAIT (5 * MINUTE)

enum { USUAL_CONNECTIONS = 2000, MOST_CONNECTIONS = 1000000, MOST_STAGE_OPTIONS = 40 };

static struct serve_options {
    struct words types;
    const char *tls_certificate, *tls_key;
    bool plaintext;
    int64_t connections, idle, longest_wait;
} given;

#define FIELD(name) offsetof(struct serve_options, name)

static const struct option_row serve_option_rows[] = {
    {"type", 't', OPTION_LIST, FIELD(types), "TYPE", "take POST /TYPE as a message of this type",
     0},
    {"tls-cert", 0, OPTION_TEXT, FIELD(tls_certificate), "FILE",
     "serve HTTPS with this certificate", 0},
    {"tls-key", 0, OPTION_TEXT, FIELD(tls_key), "FILE", "its key, if that is in another file", 0},
    {"plaintext", 0, OPTION_FLAG, FIELD(plaintext), NULL, "serve other hosts without TLS", 0},
    {"connections", 0, OPTION_POSITIVE, FIELD(connections), "N", "keep at most N open (2000)", 0},
    {"idle", 0, OPTION_DURATION, FIELD(idle), "D", "close one that has been silent for D (30s)", 0},
    {"max-wait", 0, OPTION_DURATION, FIELD(longest_wait), "D",
     "keep a caller waiting for at most D (5m)", 0},
    {0},
};

static struct guard_options guard_options;
static struct intake_options stages;

static struct tool tool = {
    .usage = "mbox-serve [OPTION]... -t TYPE [ADDRESS]...\n",
    .purpose = "Stores the body of each POST in the box, and answers once it is durable or a flow "
               "has replied.\nAn ADDRESS is HOST:PORT or unix:PATH.",
    .examples = "mbox-serve 127.0.0.1:8080 -t order -t quote --token-env TOKEN\n"
                "mbox-serve unix:hook.sock -t push --hmac-env SECRET --key-from .id\n"
                "mbox-serve 0.0.0.0:8443 -t order --tls-cert server.pem --tls-ca partners.pem\n",
    .groups = {{serve_option_rows, &given}, {guard_option_rows, &guard_options}},
};

/*
 * Adds the options of mbox-put, except those that each request decides and those that would get
 * round -t.
 */
static void add_stage_options(void)
{
    static struct option_row rows[MOST_STAGE_OPTIONS];
    struct option_group *group = tool.groups;
    size_t count = 0;

    while (group->rows)
        group++;
    intake_add_options(&stages, group);
    for (const struct option_row *row = group->rows; row->name; row++)
        if (row->id != READING_TYPE && row->id != READING_TYPE_FROM && row->id != READING_KEY &&
            row->id != READING_ENVELOPES && row->id != READING_STRICT && count + 1 < COUNT_OF(rows))
            rows[count++] = *row;
    group->rows = rows;
}

static bool sets_caller(struct words settings)
{
    for (size_t i = 0; i < settings.count; i++)
        if (span_starts(span_of(settings.items[i]), SPAN(CALLER_PROPERTY "=")))
            return true;
    return false;
}

static void check_options(void)
{
    struct error error;

    if (given.types.count == 0)
        tool_usage_error("name each type that callers may post with -t");
    for (size_t i = 0; i < given.types.count; i++) {
        struct span type = span_of(given.types.items[i]);
        if (!recipe_check_name(type, "-t: a type", STATUS_USAGE, &error))
            tool_usage_error("%s", error.text);
        if (span_starts(type, SPAN("sagabox.")))
            tool_usage_error("-t %s: the box's own notices cannot be posted", type.data);
    }
    if (tool.operands.command.items)
        tool_usage_error(
            "no command may follow --; to pass each body through a command, give --through");
    if (sets_caller(stages.props) || sets_caller(stages.promotes))
        tool_usage_error("the property " CALLER_PROPERTY " says who called, and cannot be set");
    if (!given.tls_certificate && (given.tls_key || guard_options.tls_ca))
        tool_usage_error("--tls-key and --tls-ca need --tls-cert");
    if (given.tls_certificate && given.plaintext)
        tool_usage_error("--plaintext and --tls-cert exclude each other");
    if (given.connections > MOST_CONNECTIONS)
        tool_usage_error("--connections: can be at most %d", MOST_CONNECTIONS);
    if (given.idle != UNSET && (given.idle < SECOND || given.idle > DAY))
        tool_usage_error("--idle: must be from 1s to 1d");
}

static bool configure(struct server *server, struct recipe *recipe, struct error *error)
{
    struct http_server *http = &server->http;

    server->types = given.types;
    server->longest_wait = given.longest_wait == UNSET ? USUAL_LONGEST_WAIT : given.longest_wait;
    http->most_connections = given.connections == UNSET ? USUAL_CONNECTIONS : given.connections;
    http->idle = given.idle == UNSET ? USUAL_IDLE : given.idle;
    http->tls = (struct tls_files){given.tls_certificate,
                                   given.tls_key ? given.tls_key : given.tls_certificate,
                                   guard_options.tls_ca};
    stages.strict = true;
    return guard_compile(&server->guard, &guard_options, &tool.arena, error) &&
           recipe_compile(recipe, &stages, &tool.arena, error) &&
           tls_load(&http->tls, &tool.arena, error) &&
           listeners_open(&server->listeners, tool.operands.words,
                          !given.tls_certificate && !given.plaintext, &tool.arena, error);
}

/* Prints the addresses. Whoever started the server may connect once these lines have come. */
static void announce(const struct server *server)
{
    for (size_t i = 0; !tool.quiet && i < server->listeners.count; i++) {
        const char *name = server->listeners.items[i].name;
        printf("%s%s\n",
               span_starts(span_of(name), SPAN("unix:")) ? ""
               : given.tls_certificate                   ? "https://"
                                                         : "http://",
               name);
    }
    fflush(stdout);
    tool_notify_ready();
}

int main(int argc, char **argv)
{
    static struct server server;
    struct recipe recipe;
    struct loop loop = {0};
    struct error error;

    add_stage_options();
    limit_set(USUAL_BODY, &error);
    tool_start(&tool, argc, argv);
    check_options();
    if (!configure(&server, &recipe, &error) ||
        !(loop.journal = journal_open(tool.box, JOURNAL_CREATE, &error))) {
        listeners_close(&server.listeners);
        if (error.status == STATUS_USAGE)
            tool_usage_error("%s", error.text);
        tool_fail(&error);
    }

    struct intake intake = {loop.journal, &recipe, &loop.supervisor, &loop, .staged = false};
    server.intake = &intake;
    bool ok = intake_start(&intake, &error) && server_start(&server, &error);
    if (ok)
        announce(&server);
    ok = ok && loop_run(&loop, &error);
    server_stop(&server);
    intake_release(&intake);
    return loop_exit(&loop, ok, &error);
}
