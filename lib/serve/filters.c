/*
 * The --through commands. Each runs while the server goes on, and its output takes the place of its
 * request's body. Only then is the request ready to be stored.
 */
#include "intake/input.h"
#include "serve/server.h"

/* With --unpack these are not used: intake runs the command itself, for each member. */
bool filters_are_used(const struct server *server)
{
    const struct intake_options *options = &server->intake->recipe->options;

    return options->through && !options->unpack;
}

void filters_add(struct server *server, struct http_request *request)
{
    struct filters *filters = &server->filters;

    request->next = NULL;
    *(filters->first ? &filters->last->next : &filters->first) = request;
    filters->last = request;
}

static void keep_output(void *context, struct span bytes)
{
    struct body_filter *filter = context;
    int64_t more = (int64_t)bytes.size, size = spill_size(&filter->request->body) + more;
    struct error error;

    if (filter->failure.status ||
        (limit_check(filter->limit, size, &error) &&
         (size <= BODY_IN_MEMORY || journal_check_room(filter->journal, more, &error)) &&
         request_add(filter->request, bytes, &error)))
        return;
    filter->failure = error;
    command_close_output(&filter->command);
    command_stop(&filter->command);
}

static void start_next(struct server *server, struct body_filter *filter)
{
    struct http_request *request = server->filters.first;
    struct error error;

    server->filters.first = request->next;
    if (!server_is_up(server, request))
        return;
    *filter = (struct body_filter){
        request,
        {.output = OUTPUT_STREAM, .heard = keep_output, .context = filter},
        server->intake->journal,
        .limit = server->intake->recipe->splitter ? LIMIT_UNPACKED : LIMIT_BODY};
    if (posts_start_through(server, request, &filter->command, &error)) {
        spill_release(&request->body);
        return;
    }
    filter->request = NULL;
    posts_refuse(request, &error);
}

static void pass_on(struct server *server, struct body_filter *filter)
{
    struct error *error = &filter->failure;

    if (!error->status &&
        input_judge_through(&filter->command, &server->intake->recipe->options, true, error)) {
        posts_add(server, filter->request);
    } else {
        error_add_context(error, BODY_SOURCE);
        posts_refuse(filter->request, error);
    }
    command_release(&filter->command);
    filter->request = NULL;
}

/* Each place passes on its request if the command has ended, and then takes a waiting one. */
void filters_advance(struct server *server)
{
    for (size_t i = 0; i < MOST_FILTERS; i++) {
        struct body_filter *filter = &server->filters.places[i];
        while (filter->request ? filter->command.pid == 0 : server->filters.first != NULL)
            (filter->request ? pass_on : start_next)(server, filter);
    }
}

void filters_stop(struct server *server)
{
    for (size_t i = 0; i < MOST_FILTERS; i++) {
        struct body_filter *filter = &server->filters.places[i];
        if (!filter->request)
            continue;
        command_release(&filter->command);
        request_put_off(filter->request, &server->failure);
        filter->request = NULL;
    }
    filters_advance(server);
}
