#include "client/bearer.h"

#include "base/file.h"
#include "value/json.h"
#include "value/scan.h"

#include <ctype.h>

enum { MOST_PRINTED = 64 << 10 };

struct bearer {
    const char *argv[4];
    const char *directory;
    int64_t timeout;
    struct command command;
    struct bearer_wait *waits, **last; /* there are some only while the command runs */
    bool has_token;
    size_t size;
    char text[MOST_PRINTED + 1]; /* what the command has printed, and then the token in that */
};

struct bearer *bearer_new(const char *command, const char *directory, int64_t timeout,
                          struct arena *arena)
{
    struct bearer *bearer = arena_new(arena, sizeof *bearer);

    bearer->argv[0] = "/bin/sh";
    bearer->argv[1] = "-c";
    bearer->argv[2] = command;
    bearer->directory = directory;
    bearer->timeout = timeout;
    bearer->last = &bearer->waits;
    return bearer;
}

static void hear(void *context, struct span bytes)
{
    struct bearer *bearer = context;

    if (bytes.size > MOST_PRINTED - bearer->size) {
        command_condemn(&bearer->command, OUTCOME_FAILED, "it printed more than 64 KiB");
        command_stop(&bearer->command);
    } else if (bytes.size > 0) {
        memcpy(bearer->text + bearer->size, bytes.data, bytes.size);
        bearer->size += bytes.size;
    }
}

/* What was printed is the token itself, or an OAuth 2.0 token response (RFC 6749, 5.1). */
static bool find_token(struct bearer *bearer, struct arena *arena)
{
    struct span token = scan_trim((struct span){bearer->text, bearer->size});

    if (span_starts(token, SPAN("{"))) {
        if (!json_validate(token, &(struct error){0}) ||
            !json_find(token, SPAN("access_token"), &token) || *token.data != '"')
            return false;
        token = json_unquote(token, arena);
    }
    for (size_t i = 0; i < token.size; i++)
        if (!isgraph((unsigned char)token.data[i]))
            return false;
    if (token.size == 0)
        return false;
    memmove(bearer->text, token.data, token.size);
    bearer->text[token.size] = '\0';
    return true;
}

/*
 * The outcome of a request that got no token. It was never made, so nothing is in doubt. The reason
 * does not quote what the command printed, which may hold a secret.
 */
static struct outcome failure_of(const struct outcome *ended, struct arena *arena)
{
    struct span why = ended->kind == OUTCOME_OK
                          ? SPAN("it printed neither one word nor JSON with an access_token")
                          : ended->reason;

    return (struct outcome){
        ended->kind == OUTCOME_STOPPED   ? OUTCOME_UNTRIED
        : ended->kind == OUTCOME_STALLED ? OUTCOME_STALLED
                                         : OUTCOME_LATER,
        .reason = span_of(arena_printf(arena, "--token-command: %.*s", SPAN_ARGS(why)))};
}

static void end(void *context)
{
    struct bearer *bearer = context;
    struct bearer_wait *wait = bearer->waits;
    SCOPED_ARENA arena = {0};
    struct outcome failure = failure_of(&bearer->command.outcome, &arena);

    bearer->has_token = bearer->command.outcome.kind == OUTCOME_OK && find_token(bearer, &arena);
    command_release(&bearer->command);
    bearer->waits = NULL;
    bearer->last = &bearer->waits;
    for (struct bearer_wait *next; wait; wait = next) {
        next = wait->next;
        wait->told(wait->context, bearer->has_token ? bearer->text : NULL, &failure);
    }
}

static void run(struct bearer *bearer, struct supervisor *supervisor)
{
    struct error error;
    int input = command_input_file(supervisor, 0, &error);

    bearer->size = 0;
    bearer->command = (struct command){.argv = bearer->argv,
                                       .directory = bearer->directory,
                                       .input = input,
                                       .output = OUTPUT_STREAM,
                                       .timeout = bearer->timeout,
                                       .heard = hear,
                                       .ended = end,
                                       .context = bearer};
    if (input < 0)
        command_lack_input(&bearer->command, &error);
    command_start(supervisor, &bearer->command);
    file_close(&input);
}

void bearer_get(struct bearer *bearer, struct supervisor *supervisor, struct bearer_wait *wait)
{
    if (bearer->has_token) {
        wait->told(wait->context, bearer->text, NULL);
        return;
    }
    wait->next = NULL;
    *bearer->last = wait;
    bearer->last = &wait->next;
    if (bearer->waits == wait)
        run(bearer, supervisor);
}

void bearer_forget(struct bearer *bearer, const char *token)
{
    if (bearer->has_token && strcmp(bearer->text, token) == 0)
        bearer->has_token = false;
}
