#include "flow/language/marks.h"

#include <inttypes.h>

/* An arm is tested on each visit to its `if` that no earlier arm has taken. */
static struct visit visit_of_arm(const struct visits *visits, const struct statement *arm)
{
    struct visit visit = visits_get(visits, arm->id), choice = visits_get(visits, arm->parent->id);

    visit.reached = choice.reached;
    for (const struct statement *other = arm->parent->body; other != arm; other = other->next)
        visit.reached -= visits_get(visits, other->id).entered;
    /* A fault at the `if` itself, or a thread standing there, is shown on its first arm. */
    if (arm == arm->parent->body) {
        visit.failed += choice.failed;
        visit.is_here |= choice.is_here;
    } else {
        visit.reached -= choice.failed + choice.is_here;
    }
    return visit;
}

static bool is_undo_line(const struct statement *statement)
{
    return statement->kind == STATEMENT_COMPENSATION && statement->parent->kind != STATEMENT_SCOPE;
}

/* The counts for a node, which may stand for more than one statement. */
static struct visit visit_of(const struct visits *visits, const struct statement *statement)
{
    struct visit visit = visits_get(visits, statement->id);

    if (statement->kind == STATEMENT_ARM)
        return visit_of_arm(visits, statement);
    if (is_undo_line(statement) && statement->body) {
        struct visit step = visits_get(visits, statement->body->id);
        visit.failed += step.failed;
        visit.is_here |= step.is_here;
    }
    /* A clause, or a way of a `listen`, is entered without being reached. */
    if (visit.reached == 0)
        visit.reached = visit.entered;
    return visit;
}

int64_t marks_times(const struct visits *visits, const struct statement *statement)
{
    struct visit visit = visit_of(visits, statement);

    return MAX(visit.reached, visit.is_here);
}

static bool is_loop(const struct statement *statement)
{
    return statement->kind == STATEMENT_WHILE || statement->kind == STATEMENT_FOR;
}

bool marks_has_left(const struct visits *visits, const struct statement *statement,
                    const char *label)
{
    struct visit visit = visit_of(visits, statement);
    struct span way = span_of(label);
    int64_t left = visit.reached - visit.failed - visit.is_here;

    if (span_is(way, "yes") || span_is(way, "each"))
        return visit.entered > 0;
    if (statement->kind == STATEMENT_ARM || statement->kind == STATEMENT_WHILE)
        return left > visit.entered;
    /* A step that failed has gone on all the same if a person resumed it. */
    bool was_resumed = visit.failed > 0 && !visit.is_here && statement->next &&
                       visits_get(visits, statement->next->id).reached > 0;
    return left > 0 || visit.entered > 0 || was_resumed;
}

void marks_add_notes(struct buffer *to, const struct visits *visits,
                     const struct statement *statement)
{
    struct visit visit = visit_of(visits, statement);

    if (is_loop(statement) && visit.reached > 0)
        buffer_printf(to, "\\n(%" PRId64 " pass%s)", visit.entered, visit.entered == 1 ? "" : "es");
    else if (statement->kind == STATEMENT_ARM && visit.reached > 1)
        buffer_printf(to, "\\n(yes %" PRId64 " of %" PRId64 " times)", visit.entered,
                      visit.reached);
    else if (visit.reached > 1)
        buffer_printf(to, "\\n(%" PRId64 " times)", visit.reached);
    else if (statement->kind == STATEMENT_COMPENSATION && visit.reached > 0 && !visit.is_here &&
             !visit.failed)
        buffer_add_text(to, "\\n(ran)");
    if (visit.failed == 1)
        buffer_add_text(to, "\\n(failed)");
    if (visit.failed > 1)
        buffer_printf(to, "\\n(failed %" PRId64 " times)", visit.failed);
    if (visit.is_here)
        buffer_add_text(to, "\\n(stands here)");
}

#define NOT_TAKEN "color=gray75, fontcolor=gray55"

const char *marks_of_node(const struct visits *visits, const struct statement *statement)
{
    struct visit visit = visit_of(visits, statement);

    if (visit.is_here && visit.failed)
        return "penwidth=4, color=\"#b03a2e\", fontcolor=black, fillcolor=\"#fadbd8\"";
    if (visit.is_here)
        return "penwidth=4, color=\"#d68910\", fontcolor=black, fillcolor=\"#fdebd0\"";
    if (visit.failed)
        return "penwidth=2, color=\"#b03a2e\", fontcolor=black, fillcolor=\"#fadbd8\"";
    if (visit.reached <= 0)
        return NOT_TAKEN ", fillcolor=white";
    if (statement->type->style == STYLE_UNDO || statement->type->style == STYLE_FAULT ||
        statement->kind == STATEMENT_COMPENSATION)
        return "penwidth=2";
    return "penwidth=2, color=\"#1f618d\", fillcolor=\"#d6eaf8\"";
}

const char *marks_of_edge(bool taken)
{
    return taken ? "penwidth=2" : NOT_TAKEN;
}
