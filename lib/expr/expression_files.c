/* The files that an expression names: the stylesheets of xslt(). */
#include "base/file.h"
#include "expr/function.h"
#include "expr/tree.h"
#include "expr/xml.h"
#include "value/json.h"

struct fixing {
    const char *directory;
    const char *copied; /* the source is in `fixed` up to here */
    struct buffer fixed;
    struct arena *arena;
};

static bool fix_file(struct fixing *fixing, const struct expression *file, struct error *error)
{
    const char *name = arena_text(fixing->arena, file->value.text);
    const char *path = file_absolute(fixing->directory, name, fixing->arena);
    const struct xml_module *xml = xml_load(error);

    buffer_add(&fixing->fixed,
               (struct span){fixing->copied, (size_t)(file->source.data - fixing->copied)});
    json_add_string(&fixing->fixed, span_of(path));
    fixing->copied = file->source.data + file->source.size;
    return xml && xml->transform(NULL, path, NULL, error);
}

/* Operands are in the order of their source. */
static bool fix_files(struct fixing *fixing, const struct expression *node, struct error *error)
{
    size_t i = 0;

    for (const struct expression *operand = node->operands; operand; operand = operand->next, i++) {
        bool is_file =
            node->kind == EXPRESSION_CALL && node->function->parameters[i] == PARAMETER_FILE;
        if (!(is_file ? fix_file : fix_files)(fixing, operand, error))
            return false;
    }
    return true;
}

bool expression_fix_files(const char **source, const char *directory, struct arena *arena,
                          struct error *error)
{
    struct fixing fixing = {directory, *source, .arena = arena};
    size_t offset = 0;

    if (!*source)
        return true;
    const struct expression *expression =
        expression_parse_enclosed(span_of(*source), &offset, false, arena, error);
    bool ok = expression && fix_files(&fixing, expression, error);
    if (ok && fixing.fixed.size > 0)
        *source = arena_printf(arena, "%s%s", buffer_text(&fixing.fixed), fixing.copied);
    buffer_release(&fixing.fixed);
    return ok;
}
