#include "flow/run/program.h"

#include "flow/language/file.h"
#include "journal/name.h"

#include <stdlib.h>

static struct program *find(const struct programs *programs, int64_t queue, int64_t version)
{
    struct program *program = programs->first;

    while (program && (program->queue != queue || program->version != version))
        program = program->next;
    return program;
}

static struct program *load(struct programs *programs, const struct version *version)
{
    struct program *program = memory_new(sizeof *program);
    struct arena *arena = &program->arena;
    struct span source = arena_copy(arena, version->source);
    struct buffer diagnostics = {0};
    struct error error;

    program->flow = flow_parse(version->path, source, arena, &diagnostics);
    if (!program->flow) {
        struct span lines = buffer_span(&diagnostics), first = span_cut(&lines, '\n');
        error_fill(&error, STATUS_MALFORMED, "a deployed flow cannot be read: %.*s",
                   SPAN_ARGS(first));
        journal_fail(programs->journal, &error);
    }
    buffer_release(&diagnostics);
    if (!program->flow) {
        arena_release(arena);
        free(program);
        return NULL;
    }
    program->source = source;
    program->queue = version->queue;
    program->version = version->number;
    program->directory = flow_directory(version->path, arena);
    program->asks_delivered = strstr(source.data, "delivered");
    for (const struct worker_line *line = program->flow->workers; line; line = line->next)
        program->pool_count++;
    program->pools = arena_new(arena, program->pool_count * sizeof *program->pools);
    program->next = programs->first;
    return programs->first = program;
}

struct program *program_find(struct programs *programs, int64_t queue, int64_t number)
{
    struct program *program = find(programs, queue, number);
    SCOPED_ARENA arena = {0};
    struct version version;

    if (program)
        return program;
    if (version_get(programs->journal, queue, number, &version, &arena) &&
        !(program = find(programs, queue, version.number)))
        program = load(programs, &version);
    return program;
}

struct program *program_get(struct programs *programs, int64_t queue, int64_t number)
{
    struct program *program = program_find(programs, queue, number);

    if (!program)
        journal_damaged(programs->journal, "a version of a flow");
    return program;
}

struct program *program_named(struct programs *programs, const char *name)
{
    SCOPED_ARENA arena = {0};
    struct queue queue;
    bool found = queue_find(programs->journal, name, &queue, &arena) && queue.kind == QUEUE_FLOW;

    return found ? program_get(programs, queue.id, 0) : NULL;
}

void program_note_call(struct journal *journal, int64_t version)
{
    name_put(journal, &(struct name){NAME_CALLED, SPAN("flow"), .ref = version});
}

bool program_was_called(struct journal *journal, int64_t version)
{
    struct name name = {NAME_CALLED, SPAN("flow"), .ref = version - 1};
    SCOPED_ARENA arena = {0};

    return name_next(journal, &name, &arena) && name.ref == version;
}

struct worker_pool *program_pool(struct program *program, const struct worker_line *line,
                                 struct supervisor *supervisor)
{
    struct worker_pool *pool = program->pools;

    for (const struct worker_line *other = program->flow->workers; other != line;
         other = other->next)
        pool++;
    if (!pool->worker)
        pool->worker = worker_new(supervisor, line->name, line->command.items, program->directory);
    return pool;
}

void programs_release(struct programs *programs)
{
    for (struct program *program; (program = programs->first); free(program)) {
        programs->first = program->next;
        for (size_t i = 0; i < program->pool_count; i++)
            if (program->pools[i].worker)
                worker_free(program->pools[i].worker);
        arena_release(&program->arena);
    }
}
