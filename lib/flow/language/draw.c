/* A flow as a Graphviz graph. Each statement is a node, named after its id. */
#include "flow/language/syntax.h"

#include "flow/language/marks.h"
#include "value/utf8.h"

#include <stdlib.h>

/* A line breaks at the first space after WRAP_COLUMN, or else in a word at LAST_COLUMN. */
enum { WRAP_COLUMN = 32, LAST_COLUMN = 60, LONGEST_LABEL = 240 };

static void add_escaped(struct buffer *to, int32_t character)
{
    if (character == '"' || character == '\\')
        buffer_add_byte(to, '\\');
    if (character == '&')
        buffer_add_text(to, "&amp;");
    else
        utf8_add(to, character < 0 ? UTF8_REPLACEMENT : character);
}

/* Appends a statement's text: escaped, wrapped, unindented, and cut if very long. */
static void draw_label(struct buffer *to, struct span text)
{
    struct span rest = utf8_prefix(text, LONGEST_LABEL);
    bool cut = rest.size < text.size, space = false, newline = false;

    for (size_t column = 0; rest.size > 0;) {
        int32_t character = utf8_take(&rest);
        bool continues =
            character == '\\' && (span_starts(rest, SPAN("\n")) || span_starts(rest, SPAN("\r")));

        if (continues || (character >= 0 && character <= ' ') || character == 0x7F) {
            space = true;
            newline |= character == '\n';
            continue;
        }
        if (newline || column >= (space ? WRAP_COLUMN : LAST_COLUMN)) {
            buffer_add_text(to, "\\n");
            column = 0;
        } else if (space) {
            buffer_add_byte(to, ' ');
            column++;
        }
        add_escaped(to, character);
        column++;
        space = newline = false;
    }
    buffer_add_text(to, cut ? "..." : "");
}

#define CATCH_COLOURS "color=\"#b03a2e\", fontcolor=\"#b03a2e\""
#define UNDO_COLOURS "color=\"#7d3c98\", fontcolor=\"#7d3c98\""

/* The id of the node where the flow ends. No statement has it, as lines count from 1. */
enum { FINISH = 0 };

/* An edge that has left a node, and will lead to whatever is drawn next. */
struct loose_end {
    size_t from;
    const char *label;
    bool hidden; /* it only keeps what follows a loop below the loop's body */
    bool taken;  /* the instance that is drawn went this way */
};

/*
 * The loose ends are a stack. A function that takes a `base` continues the ends from that index on,
 * and leaves its own in their place; those below it belong to alternatives that are already drawn.
 */
struct drawing {
    const struct flow *flow;
    struct span source;
    const struct drawn_path *path; /* or NULL */
    struct buffer *nodes;
    struct buffer edges; /* written last: an edge in a cluster would pull both its nodes in */
    struct loose_end *ends;
    size_t end_count;
    int depth;
};

PRINTF(2, 3) static void add_line(struct drawing *drawing, const char *format, ...)
{
    va_list arguments;

    buffer_printf(drawing->nodes, "%*s", 4 * drawing->depth, "");
    va_start(arguments, format);
    buffer_vprintf(drawing->nodes, format, arguments);
    va_end(arguments);
}

static void add_label(struct drawing *drawing, const struct statement *statement)
{
    buffer_add_byte(drawing->nodes, '"');
    draw_label(drawing->nodes, (struct span){drawing->source.data + statement->offset,
                                             statement->end - statement->offset});
    if (drawing->path)
        marks_add_notes(drawing->nodes, drawing->path->visits, statement);
    buffer_add_byte(drawing->nodes, '"');
}

static void add_node(struct drawing *drawing, const struct statement *statement, const char *styles)
{
    add_line(drawing, "n%zu [%s%slabel=", statement->id, styles, *styles ? ", " : "");
    add_label(drawing, statement);
    if (drawing->path)
        buffer_printf(drawing->nodes, ", %s", marks_of_node(drawing->path->visits, statement));
    buffer_add_text(drawing->nodes, "];\n");
}

/* Gives the new end's index, which is the base of what follows from it alone. */
static size_t leave(struct drawing *drawing, const struct statement *from, const char *label)
{
    bool taken = drawing->path && marks_has_left(drawing->path->visits, from, label);

    *APPEND(drawing->ends, drawing->end_count) = (struct loose_end){from->id, label, false, taken};
    return drawing->end_count - 1;
}

/* Ends the line of an edge, which shows whether the instance that is drawn went along it. */
static void end_edge(struct drawing *drawing, bool has_left, size_t to)
{
    const struct drawn_path *path = drawing->path;

    if (path) {
        bool has_arrived = to == FINISH ? path->has_completed
                                        : marks_times(path->visits, drawing->flow->statements[to]);
        buffer_printf(&drawing->edges, " [%s]", marks_of_edge(has_left && has_arrived));
    }
    buffer_add_text(&drawing->edges, ";\n");
}

static void add_edges(struct drawing *drawing, size_t base, size_t to, const char *styles)
{
    for (size_t i = base; i < drawing->end_count; i++) {
        const char *label = drawing->ends[i].label;

        buffer_printf(&drawing->edges, "    n%zu -> n%zu", drawing->ends[i].from, to);
        if (drawing->ends[i].hidden)
            buffer_add_text(&drawing->edges, " [style=invis]");
        else if (label)
            buffer_printf(&drawing->edges, " [label=\" %s\"]", label);
        if (styles)
            buffer_printf(&drawing->edges, " [%s]", styles);
        end_edge(drawing, drawing->ends[i].taken, to);
    }
}

static void arrive(struct drawing *drawing, size_t base, size_t to, const char *styles)
{
    add_edges(drawing, base, to, styles);
    drawing->end_count = base;
}

static const char *styles_of(const struct statement *statement)
{
    static const char *const styles[] = {
        [STYLE_PLAIN] = "",
        [STYLE_WAIT] = "fillcolor=\"#fcf3cf\"",
        [STYLE_MESSAGE] = "fillcolor=\"#d5f5e3\"",
        [STYLE_CHOICE] = "shape=hexagon, style=filled, margin=0.03",
        [STYLE_FLOW] = "peripheries=2",
        [STYLE_FAULT] = CATCH_COLOURS,
        [STYLE_UNDO] = UNDO_COLOURS,
    };

    return styles[statement->type->style];
}

static void enter(struct drawing *drawing, const struct statement *statement, size_t base)
{
    add_node(drawing, statement, styles_of(statement));
    arrive(drawing, base, statement->id, NULL);
}

static void draw_statement(struct drawing *drawing, const struct statement *statement, size_t base);

static void draw_body(struct drawing *drawing, const struct statement *block, size_t base)
{
    for (const struct statement *inner = block->body; inner; inner = inner->next)
        draw_statement(drawing, inner, base);
}

static void open_cluster(struct drawing *drawing, const struct statement *block, const char *styles)
{
    add_line(drawing, "subgraph cluster_%zu {\n", block->id);
    drawing->depth++;
    add_line(drawing, "graph [%s, label=", styles);
    if (block->kind == STATEMENT_SCOPE)
        add_label(drawing, block);
    else
        buffer_add_text(drawing->nodes, "\"\"");
    buffer_add_text(drawing->nodes, "];\n");
}

static void close_cluster(struct drawing *drawing)
{
    drawing->depth--;
    add_line(drawing, "}\n");
}

/* A catch or compensation block, beside its scope. Only a catch leads on to what follows. */
static void draw_handler(struct drawing *drawing, const struct statement *handler)
{
    bool catches = handler->kind == STATEMENT_CATCH;
    size_t base = drawing->end_count, scope = handler->parent->id;

    open_cluster(drawing, handler,
                 catches ? "style=dashed, " CATCH_COLOURS : "style=dashed, " UNDO_COLOURS);
    add_node(drawing, handler, styles_of(handler));
    draw_body(drawing, handler, leave(drawing, handler, NULL));
    close_cluster(drawing);
    buffer_printf(&drawing->edges, "    n%zu -> n%zu [ltail=cluster_%zu, style=dashed, %s]", scope,
                  handler->id, scope, styles_of(handler));
    end_edge(drawing, true, handler->id);
    if (!catches)
        drawing->end_count = base;
}

static void draw_scope(struct drawing *drawing, const struct statement *scope, size_t base)
{
    static const char *const styles[] = {
        [SCOPE_PLAIN] = "style=\"rounded,dotted\", color=gray40, fontcolor=black",
        [SCOPE_ATOMIC] = ("style=\"bold,filled\", fillcolor=\"#eaf2f8\", color=\"#1f618d\", "
                          "fontcolor=black"),
        [SCOPE_LONG_RUNNING] = "style=rounded, color=gray40, fontcolor=black",
    };

    open_cluster(drawing, scope, styles[scope->scope_kind]);
    add_line(drawing, "n%zu [shape=point, width=0.1, fillcolor=black];\n", scope->id);
    arrive(drawing, base, scope->id, "arrowhead=none");
    draw_body(drawing, scope, leave(drawing, scope, NULL));
    close_cluster(drawing);
    for (const struct statement *catch = scope->catches; catch; catch = catch->next)
        draw_handler(drawing, catch);
    if (scope->compensation)
        draw_handler(drawing, scope->compensation);
}

static void draw_if(struct drawing *drawing, const struct statement *choice, size_t base)
{
    for (const struct statement *arm = choice->body; arm; arm = arm->next) {
        if (!arm->value) {
            draw_body(drawing, arm, base);
            return;
        }
        enter(drawing, arm, base);
        draw_body(drawing, arm, leave(drawing, arm, "yes"));
        base = leave(drawing, arm, "no");
    }
}

static void draw_undo(struct drawing *drawing, const struct statement *undo)
{
    add_node(drawing, undo, "style=\"rounded,dashed\", " UNDO_COLOURS);
    add_line(drawing, "{ rank=same; n%zu; n%zu; }\n", undo->parent->id, undo->id);
    arrive(drawing, leave(drawing, undo->parent, NULL), undo->id, "style=dashed, " UNDO_COLOURS);
}

/* The ways of a flow's opening say whether an instance needs any of their messages, or all. */
static const char *label_of_way(const struct statement *way)
{
    if (way->kind == STATEMENT_BRANCH)
        return way->body && way->body->opens ? "all of" : NULL;
    return way->opens ? "any of" : NULL;
}

/* What follows from a statement whose own node is drawn. */
static void draw_sequel(struct drawing *drawing, const struct statement *statement, size_t base)
{
    switch (statement->kind) {
    case STATEMENT_WHILE:
    case STATEMENT_FOR:
        draw_body(drawing, statement, leave(drawing, statement, "each"));
        add_edges(drawing, base, statement->id, "constraint=false, color=gray50");
        for (size_t i = base; i < drawing->end_count; i++)
            drawing->ends[i].hidden = true;
        leave(drawing, statement, "done");
        break;
    case STATEMENT_PARALLEL:
    case STATEMENT_LISTEN:
        for (const struct statement *way = statement->body; way; way = way->next)
            draw_statement(drawing, way, leave(drawing, statement, label_of_way(way)));
        break;
    case STATEMENT_RETURN:
        arrive(drawing, leave(drawing, statement, NULL), FINISH, NULL);
        break;
    default:
        if (statement->compensation)
            draw_undo(drawing, statement->compensation);
        if (statement->type->style != STYLE_FAULT)
            draw_body(drawing, statement, leave(drawing, statement, NULL));
    }
}

static void draw_statement(struct drawing *drawing, const struct statement *statement, size_t base)
{
    if (statement->kind == STATEMENT_SCOPE) {
        draw_scope(drawing, statement, base);
    } else if (statement->kind == STATEMENT_IF) {
        draw_if(drawing, statement, base);
    } else if (statement->kind == STATEMENT_BRANCH) {
        draw_body(drawing, statement, base);
    } else {
        enter(drawing, statement, base);
        draw_sequel(drawing, statement, base);
    }
}

void flow_draw(const struct flow *flow, struct span source, const struct drawn_path *path,
               struct buffer *to)
{
    struct drawing drawing = {flow, source, path, .nodes = to, .depth = 1};

    buffer_add_text(to, "digraph flow {\n"
                        "    graph [compound=true, newrank=true, fontname=Helvetica, fontsize=11, "
                        "labeljust=l, ranksep=0.3];\n"
                        "    node [shape=box, style=\"rounded,filled\", fillcolor=white, "
                        "fontname=Helvetica, fontsize=11, height=0.3];\n"
                        "    edge [fontname=Helvetica, fontsize=9, arrowsize=0.7];\n");
    draw_scope(&drawing, flow->root, 0);
    add_line(&drawing, "n%d [shape=point, width=0.12, peripheries=2, fillcolor=black];\n", FINISH);
    arrive(&drawing, 0, FINISH, NULL);
    buffer_add(to, buffer_span(&drawing.edges));
    /* The caption comes last, since each cluster after it would inherit its settings. */
    if (path) {
        buffer_add_text(to, "    graph [labelloc=t, labeljust=c, fontsize=13, label=\"");
        draw_label(to, path->caption);
        buffer_add_text(to, "\"];\n");
    }
    buffer_add_text(to, "}\n");
    buffer_release(&drawing.edges);
    free(drawing.ends);
}
