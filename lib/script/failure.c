/*
 * What a scope knows of the failures within it. A script can turn any status into any other, as in
 * `step || exit 1`, so its own status cannot tell a real failure from a refusal or an interruption.
 */
#include "base/pack.h"
#include "journal/job.h"
#include "script/instance.h"

static bool has_run(struct span runs, int64_t run)
{
    for (struct unpacker from = {.rest = runs}; from.rest.size > 0;)
        if (unpack_number(&from) == run)
            return true;
    return false;
}

void script_note_refusal(struct script *script, struct span why, bool halts)
{
    struct script_state *state = &script->state;
    struct buffer runs = {0};
    struct error unrecorded;

    if (!script->nested || !journal_check(script->journal, &unrecorded))
        return;
    script_begin(script);
    if (state->refusal.size == 0 || (halts && state->halted.size == 0))
        state->refusal = why;
    if (halts && !has_run(state->halted, script->around.run)) {
        buffer_add(&runs, state->halted);
        pack_number(&runs, script->around.run);
        state->halted = arena_keep(&runs, &script->arena);
    }
    script_end(script, script_run_lives(script), &unrecorded);
}

void script_refuse_call(struct journal *journal, const char *why)
{
    struct script script = {.journal = journal};

    script.nested = script_context_read(journal, &script.around);
    script.ref = script.around.ref;
    script_note_refusal(&script, span_of(why), true);
    script_release(&script);
}

bool script_is_halted(const struct script *script, int64_t run)
{
    return script->nested ? has_run(script->state.halted, run) : script->state.halted.size > 0;
}

struct span script_interruption_within(struct script *script, int64_t run)
{
    SCOPED_ENTRY_SCAN children = {script->journal, script->ref, .parent = script->entry.scope};
    struct script_entry child;

    if (script->state.refusal.size > 0)
        return script->state.refusal;
    while (entry_scan_next(&children, &child))
        if (child.interrupted && child.run == run && child.state != ENTRY_COMMITTED)
            return span_of(arena_printf(&script->arena, "step '%.*s' was interrupted: %.*s",
                                        SPAN_ARGS(child.name), SPAN_ARGS(child.failure)));
    return (struct span){0};
}

/* Finds the step of a scope that failed last. With a `run` other than 0, only in that run. */
static bool find_last_failure(struct script *script, int64_t scope, int64_t run,
                              struct script_entry *last)
{
    SCOPED_ENTRY_SCAN children = {script->journal, script->ref, .parent = scope};
    bool found = false;

    for (struct script_entry child; entry_scan_next(&children, &child);) {
        if (child.state == ENTRY_COMMITTED || child.failure.size == 0 || (run && child.run != run))
            continue;
        if (found && (child.at != last->at ? child.at < last->at : child.scope < last->scope))
            continue;
        *last = (struct script_entry){.name = arena_copy(&script->arena, child.name),
                                      .at = child.at,
                                      .scope = child.scope,
                                      .interrupted = child.interrupted};
        found = true;
    }
    return found;
}

/* It says "after" and not "because", since a script may go past a step and fail by itself. */
struct span script_name_failed_step(struct script *script, int64_t run, struct span reason)
{
    struct script_entry step;
    struct buffer text = {0};

    if (!find_last_failure(script, script->entry.scope, run, &step))
        return reason;
    buffer_printf(&text, "%.*s, after step '%.*s", SPAN_ARGS(reason), SPAN_ARGS(step.name));
    while (find_last_failure(script, step.scope, 0, &step))
        buffer_printf(&text, "/%.*s", SPAN_ARGS(step.name));
    buffer_add_text(&text, step.interrupted ? "' was interrupted" : "' failed");
    return arena_keep(&text, &script->arena);
}

void entry_fail(struct script_entry *entry, struct span why, bool interrupted)
{
    entry->failure = entry->may_fail ? (struct span){0} : why;
    entry->interrupted = interrupted && !entry->may_fail;
}

void script_list_failures(struct script *script)
{
    SCOPED_ENTRY_SCAN children = {script->journal, script->ref, .parent = script->entry.scope};
    struct script_entry child;

    while (entry_scan_next(&children, &child)) {
        /* A step in doubt is listed as in doubt, and not also as failed. */
        if (child.state == ENTRY_COMMITTED || child.failure.size == 0 || child.doubt)
            continue;
        const char *reason = arena_printf(&script->arena, "step '%.*s' failed: %.*s",
                                          SPAN_ARGS(child.name), SPAN_ARGS(child.failure));
        failed_step_add(script->journal,
                        &(struct failed_step){script->ref, child.scope, .reason = span_of(reason)});
        alerts_add(&script->alerts, 0, "%s: went on after %s", script->label, reason);
    }
}

bool script_catch_failures(struct script *script, struct error *error)
{
    SCOPED_ENTRY_SCAN children = {script->journal, script->ref, .parent = script->around.scope};
    struct script_entry child;

    script_begin(script);
    while (entry_scan_next(&children, &child)) {
        if (child.failure.size == 0)
            continue;
        entry_fail(&child, (struct span){0}, false);
        entry_write(script->journal, &child);
    }
    return script_end(script, true, error);
}
