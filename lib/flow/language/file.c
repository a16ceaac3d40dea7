#include "flow/language/file.h"

#include "base/file.h"
#include "deliver/declare.h"
#include "sink/sink.h"

#include <libgen.h>
#include <stdlib.h>

bool flow_is_file(const char *operand)
{
    const char *ending = strrchr(operand, '.');

    return strchr(operand, '/') || (ending && strcmp(ending, ".flow") == 0);
}

const char *flow_directory(const char *path, struct arena *arena)
{
    return dirname((char *)arena_text(arena, span_of(path)));
}

static bool parse(const char *name, struct flow_file *file, struct buffer *diagnostics,
                  struct arena *arena, struct error *error)
{
    file->flow = flow_parse(name, file->source, arena, diagnostics);
    return file->flow || error_set(error, STATUS_MALFORMED, "%s", "");
}

bool flow_read(const char *operand, struct flow_file *file, struct buffer *diagnostics,
               struct arena *arena, struct error *error)
{
    SCOPED_BUFFER source = {0};
    const char *name = strrchr(operand, '/');
    char *directory = NULL;
    bool ok = file_load(operand, &source, error) &&
              ((directory = realpath(flow_directory(operand, arena), NULL)) ||
               error_system(error, "%s", operand));

    *file = (struct flow_file){.source = arena_copy(arena, buffer_span(&source))};
    if (ok) {
        file->path = file_absolute(directory, name ? name + 1 : operand, arena);
        ok = parse(operand, file, diagnostics, arena, error);
    }
    free(directory);
    return ok;
}

bool flow_check_ports(const char *name, const struct flow_file *file, struct error *error)
{
    SCOPED_ARENA arena = {0};

    for (const struct port_line *line = file->flow->ports; line; line = line->next) {
        struct port port = line->settings.port;
        if (sinks_admit_options(&port, flow_directory(file->path, &arena), &arena, error))
            continue;
        error->status = error->status == STATUS_USAGE ? STATUS_MALFORMED : error->status;
        return error_context(error, "%s:%zu", name, line->line);
    }
    return true;
}

bool flow_find(struct journal *journal, const char *name, struct queue *queue, struct arena *arena,
               struct error *error)
{
    return declare_find(journal, name, QUEUE_FLOW, queue, arena, error) &&
           (queue->id ||
            error_set(
                error, STATUS_MISSING,
                "%s: no flow of that name is deployed; a file's name has a / or ends in .flow",
                name));
}

bool flow_fetch(struct journal *journal, const char *name, struct flow_file *file,
                struct buffer *diagnostics, struct arena *arena, struct error *error)
{
    struct version newest = {0};

    if (!flow_find(journal, name, &file->queue, arena, error))
        return false;
    if (!version_get(journal, file->queue.id, 0, &newest, arena))
        journal_damaged(journal, "a flow's version");
    file->path = newest.path;
    file->source = newest.source;
    return journal_check(journal, error) && parse(file->path, file, diagnostics, arena, error);
}
