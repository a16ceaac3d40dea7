/* The options of --from, and what they may be combined with. */
#include "source/source.h"

#include "client/remote.h"

#define FIELD(name) offsetof(struct source_options, name)

const struct option_row source_option_rows[] = {
    {"from", 0, OPTION_TEXT, FIELD(from), "URL", "sqlite:FILE, postgres://... or sftp://.../DIR/"},
    {"sql", 0, OPTION_TEXT, FIELD(sql), "QUERY", "take each of its rows, as JSON"},
    {"after", 0, OPTION_TEXT, FIELD(after), "STATEMENT", "run this for each, once it is stored"},
    {"poll", 0, OPTION_DURATION, FIELD(poll), "D", "with --from and -f: look every D (5s)"},
    {0},
};

static bool compile_remote(struct source_plan *plan, struct error *error)
{
    const struct source_options *options = &plan->options;
    const char *path = remote_check(options->from, error);

    if (!path)
        return false;
    if (options->sql || options->after)
        return error_set(error, STATUS_USAGE, "--sql and --after are for a database");
    if (path[strlen(path) - 1] != '/')
        return error_set(error, STATUS_USAGE, "%s: a directory's URL ends in /", options->from);
    if (plan->spool.done && !plan->spool.done[strspn(plan->spool.done, "./")])
        return error_set(error, STATUS_USAGE, "--done: name a folder, or use --keep");
    plan->spool.directory = options->from;
    return spool_check_options(&plan->spool, error) && remote_check_built(error);
}

static bool check_rows(const struct source_plan *plan, const struct intake_options *intake,
                       struct error *error)
{
    const struct source_options *options = &plan->options;
    struct spool_options rest = plan->spool;

    rest.follow = false;
    rest.duration = UNSET;
    if (!spool_check_options(&rest, error))
        return false;
    if (!options->sql)
        return error_set(error, STATUS_USAGE, "--from a database needs --sql QUERY");
    if (intake->key)
        return error_set(error, STATUS_USAGE, "-k would give every row one key; use --key-from");
    return intake->key_from || !(options->after || plan->spool.follow) ||
           error_set(error, STATUS_USAGE,
                     "%s needs --key-from EXPR, to know a row that is in the box already",
                     options->after ? "--after" : "-f");
}

static bool compile_rows(struct source_plan *plan, struct intake_options *intake,
                         struct arena *arena, struct error *error)
{
    const struct source_options *options = &plan->options;

    if (!database_open(&plan->database, options->from, NULL, arena, error) ||
        !check_rows(plan, intake, error))
        return false;
    if (!(plan->query = query_compile(options->sql, plan->database.dialect, arena, error)))
        return error_context(error, "--sql");
    if (plan->query->next || plan->query->parameters)
        return error_set(error, STATUS_MALFORMED, "--sql: must be one query, with no :name in it");
    if (!options->after)
        return true;
    if (!(plan->after = query_compile(options->after, plan->database.dialect, arena, error)))
        return error_context(error, "--after");
    plan->key = expression_compile(span_of(intake->key_from), arena, error);
    intake->key_from = NULL;
    return plan->key || error_context(error, "--key-from");
}

bool source_compile(struct source_plan *plan, const struct source_options *options,
                    const struct spool_options *spool, struct intake_options *intake,
                    struct arena *arena, struct error *error)
{
    *plan = (struct source_plan){*options, *spool, .query = NULL};
    const struct option_row *given =
        options_given((struct option_group){source_option_rows, &plan->options});

    if (!options->from)
        return given ? error_set(error, STATUS_USAGE, "--%s needs --from", given->name)
                     : spool_check_options(&plan->spool, error);
    if (spool->directory)
        return error_set(error, STATUS_USAGE, "--from and --spool exclude each other");
    if (options->poll == 0)
        return error_set(error, STATUS_USAGE, "--poll: must be longer than nothing");
    if (span_starts(span_of(options->from), SPAN("sftp://")))
        return compile_remote(plan, error);
    if (database_is_named(options->from))
        return compile_rows(plan, intake, arena, error);
    return error_set(error, STATUS_USAGE,
                     "--from: write sqlite:FILE, postgres://... or sftp://.../DIR/");
}
