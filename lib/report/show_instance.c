/* An instance's lines, variables and pending undos. They are gathered first, and then printed. */
#include <inttypes.h>

#include "flow/run/control.h"
#include "repair/finding.h"
#include "report/show.h"
#include "report/status.h"
#include "undo/halt.h"
#include "value/json.h"
#include "value/scan.h"
#include "value/utf8.h"

enum { MOST_SHOWN = 1000 };

/* What is shown of an instance. It is built as text or as JSON, as the screen asks. */
struct portrait {
    bool json;
    struct buffer text;
    struct arena arena;
};

static void add_variables(struct portrait *portrait, struct instance *instance,
                          const struct variables *variables)
{
    const struct words *names = &variables->program->flow->variables;
    SCOPED_BUFFER json = {0};
    struct error error;

    for (size_t slot = 0; slot < variables->count; slot++, json.size = 0) {
        struct datum *datum = variables->values[slot];
        if (!datum)
            continue;
        /*
         * A binary or damaged variable cannot be written as JSON, but the others must still be
         * shown.
         */
        bool readable =
            datum_check(instance, datum, &error) &&
            value_add_json(datum_value(instance, datum), &json, &portrait->arena, &error);
        struct span shown = utf8_prefix(buffer_span(&json), MOST_SHOWN);
        if (portrait->json) {
            json_member_named(&portrait->text, span_of(names->items[slot]));
            buffer_add(&portrait->text, readable ? buffer_span(&json) : SPAN("null"));
        } else if (readable) {
            buffer_printf(&portrait->text, "  $%s = %.*s%s\n", names->items[slot], SPAN_ARGS(shown),
                          shown.size < json.size ? " ..." : "");
        } else {
            buffer_printf(&portrait->text, "  $%s cannot be shown: %s\n", names->items[slot],
                          error.text);
        }
    }
}

static void add_place(struct portrait *portrait, struct instance *instance,
                      const struct statement *statement, const struct variables *variables,
                      bool leaving)
{
    const struct program *program = variables->program;
    struct span source = span_after(program->source, statement->offset);
    struct span line = scan_trim(span_cut(&source, '\n'));
    struct buffer *to = &portrait->text;

    if (!portrait->json) {
        buffer_printf(to, "at %sline %zu of %s, version %" PRId64 ": %.*s\n",
                      leaving ? "the end of " : "", statement->line, program->flow->name,
                      program->version, SPAN_ARGS(line));
        add_variables(portrait, instance, variables);
        return;
    }
    json_element(to);
    buffer_add_byte(to, '{');
    json_member_text(to, "flow", span_of(program->flow->name));
    json_member_number(to, "version", program->version);
    json_member_number(to, "line", (int64_t)statement->line);
    json_member_text(to, "text", line);
    json_member_raw(to, "variables", SPAN("{"));
    add_variables(portrait, instance, variables);
    buffer_add_text(to, "}}");
}

/*
 * Adds where a thread is, and also each `call` that it is inside, with the variables of the calling
 * flow.
 */
static void add_thread(struct portrait *portrait, struct thread *thread)
{
    const struct variables *around = thread->parent ? thread->parent->variables : NULL;

    for (const struct thread_frame *frame = thread->frames; frame < thread->frames + thread->depth;
         frame++) {
        if (frame->kind == FRAME_FLOW && frame->statement && around)
            add_place(portrait, thread->instance, frame->statement, around, false);
        if (frame->variables && frame->kind != FRAME_SCOPE)
            around = frame->variables;
    }
    if (thread->child_count == 0 && thread->state != THREAD_DONE && thread->statement &&
        thread->variables)
        add_place(portrait, thread->instance, thread->statement, thread->variables,
                  thread->leaving);
}

static bool add_places(struct portrait *portrait, struct journal *journal, const struct work *work,
                       struct error *error)
{
    struct stored_instance stored;

    if (!instance_type_of(work->ref)->message_driven || work_has_ended(work->status))
        return true;
    bool ok = stored_open(&stored, journal, work, error);
    EACH_THREAD (thread, ok ? stored.instance->root : NULL)
        add_thread(portrait, thread);
    stored_close(&stored);
    return ok;
}

/*
 * The pending undos come from the plan of compensate(1), whose lines have a label, a scope and an
 * undo.
 */
static bool add_undos(struct portrait *portrait, struct journal *journal, const struct work *work,
                      struct error *error)
{
    struct buffer *to = &portrait->text;
    SCOPED_BUFFER plan = {0};

    if (work->status != WORK_TERMINATED &&
        !instance_type_of(work->ref)->plan(
            journal, work->ref, &(struct order){.in_doubt = true, .force = true}, &plan, error))
        return false;
    if (!portrait->json && plan.size > 0)
        buffer_add_text(to, "pending undos, in the order in which they would run:\n");
    for (struct span rest = buffer_span(&plan); rest.size > 0;) {
        struct span undo = span_cut(&rest, '\n');
        span_cut(&undo, '\t');
        struct span scope = span_cut(&undo, '\t');
        if (!portrait->json) {
            buffer_printf(to, "  %.*s: %.*s\n", SPAN_ARGS(scope), SPAN_ARGS(undo));
            continue;
        }
        json_element(to);
        buffer_add_byte(to, '{');
        json_member_text(to, "scope", scope);
        json_member_text(to, "undo", undo);
        buffer_add_byte(to, '}');
    }
    return true;
}

static void add_heading(struct portrait *portrait, struct journal *journal, const struct work *work)
{
    const char *label = label_of(journal, work, &portrait->arena);
    bool paused = !work_has_ended(work->status) && halt_is_asked(journal, work);
    struct buffer *to = &portrait->text;
    struct queue queue;

    if (portrait->json) {
        buffer_add_byte(to, '{');
        json_member_text(to, "id", span_of(label));
        json_member_text(to, "state", span_of(status_word(journal, work)));
        json_member_raw(to, "paused", span_of(paused ? "true" : "false"));
        json_member_text(to, "reason", work->reason);
        return;
    }
    /* If the instance is waiting, its reason already says that it is paused. */
    buffer_printf(to, "%s is %s", label,
                  paused && work->status != WORK_WAITING ? "paused, and " : "");
    if (!work_has_ended(work->status) &&
        queue_get(journal, ref_queue(work->ref), &queue, &portrait->arena))
        status_describe(journal, &queue, work, to);
    else
        buffer_add_text(to, status_word(journal, work));
    buffer_add_byte(to, '\n');
}

bool show_instance(struct journal *journal, int64_t ref, struct screen *screen, struct error *error)
{
    struct portrait portrait = {.json = screen->json};
    struct work work;

    /*
     * One snapshot is read, since a runner may at any moment save the instance and drop the values
     * that its old state names.
     */
    journal_begin_reading(journal);
    bool ok = instance_find(journal, ref, &work, &portrait.arena, error);
    if (ok)
        add_heading(&portrait, journal, &work);
    buffer_add_text(&portrait.text, portrait.json ? ",\"at\":[" : "");
    ok = ok && add_places(&portrait, journal, &work, error);
    journal_end_reading(journal);
    buffer_add_text(&portrait.text, portrait.json ? "],\"undos\":[" : "");
    ok = ok && add_undos(&portrait, journal, &work, error);
    ok = journal_check(journal, error) && ok;
    if (ok && portrait.json) {
        buffer_printf(&screen->pending, "%s]}", buffer_text(&portrait.text));
        screen_end_line(screen);
    } else if (ok) {
        show_lines(screen, buffer_span(&portrait.text), 0);
    }
    buffer_release(&portrait.text);
    arena_release(&portrait.arena);
    return ok;
}
