/* The settings of an HTTP port, and their checks. The functions are those of its sink_type. */
#pragma once

#include "expr/expression.h"
#include "sink/sink.h"

struct http_method {
    const char *name;
    bool has_body;
    bool is_safe; /* it changes nothing, so it is never in doubt */
};

struct http_target {
    /* The options. */
    struct words lines; /* of --header */
    const char *method_name;
    const char *certificate, *key;
    const char *token_command, *token_directory;
    const char *accept_if;

    /* What they compile to. */
    const struct template_piece *url;
    const struct template_piece **headers;
    const struct http_method *method;
    struct bearer *bearer;            /* or NULL */
    const struct expression *accepts; /* or NULL */
};

extern const struct option_row http_options[];

bool http_target_open(struct sink *sink, struct arena *arena, struct error *error);
bool http_target_admit(void *values, const char *directory, struct arena *arena,
                       struct error *error);
bool http_target_check(const struct sink *sink, struct journal *journal, struct error *error);

/* Whether --header gives one of this name. */
bool http_target_has_header(const struct http_target *target, const char *name);
