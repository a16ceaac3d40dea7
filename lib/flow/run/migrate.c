#include "flow/run/migrate.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "publish/rerouting.h"

void migration_init(struct migration *migration, struct journal *journal, bool dry,
                    const char *note)
{
    struct buffer signature = {0};

    *migration = (struct migration){
        .engine = {.journal = journal, .programs = {.journal = journal}}, .dry = dry};
    signature_add(&signature, note);
    migration->signature = arena_keep(&signature, &migration->arena).data;
}

void migration_aim(struct migration *migration, struct program *target)
{
    migration->target = target;
    migration->predecessors = NULL;
}

void migration_release(struct migration *migration)
{
    tdestroy(migration->claimed_keys, free);
    engine_release(&migration->engine);
    arena_release(&migration->arena);
}

bool migration_refuse(struct migration *migration, const char *format, ...)
{
    struct buffer reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    migration->reason = arena_keep(&reason, &migration->engine.pending).data;
    return false;
}

const struct predecessor *migration_predecessor(struct migration *migration,
                                                const struct variables *variables)
{
    const struct program *program = variables ? variables->program : NULL, *new = migration->target;
    struct predecessor *old = migration->predecessors;

    if (!program || program->queue != new->queue || program->version >= new->version)
        return NULL;
    migration->from = migration->from ? migration->from : program->version;
    while (old && old->program != program)
        old = old->next;
    if (old)
        return old;
    old = arena_take(&migration->arena, sizeof *old);
    *old = (struct predecessor){
        program,
        counterparts_find((struct flow_text){program->flow, program->source},
                          (struct flow_text){new->flow, new->source}, &migration->arena),
        migration->predecessors};
    return migration->predecessors = old;
}

const struct statement *migration_counterpart(struct migration *migration,
                                              const struct predecessor *old,
                                              const struct statement *statement, const char *what)
{
    const struct statement *new = old->map.forward[statement->id];

    if (!new)
        migration_refuse(migration, "%s line %zu, which has no sure counterpart", what,
                         statement->line);
    return new;
}

bool migration_check_variables(struct migration *migration, const struct predecessor *old,
                               const struct variables *variables, struct place place)
{
    const struct words *names = &migration->target->flow->variables;

    for (size_t slot = 0; slot < names->count; slot++) {
        size_t was = old->map.old_slots[slot];
        if (was != NO_VARIABLE && variables->values[was])
            continue;
        const struct statement *reader =
            place_find_reader(&old->map, place, slot, migration->instance->has_migrated);
        if (reader)
            return migration_refuse(migration,
                                    "the new line %zu reads $%s, and it is past where that is set",
                                    reader->line, names->items[slot]);
    }
    return true;
}

bool migration_check_delivered(struct migration *migration, const struct predecessor *old,
                               const struct statement *scope)
{
    const struct program *new = migration->target;
    const struct statement *block = old->map.forward[scope->id]->compensation;

    if (!block || !new->asks_delivered || (old->program->asks_delivered && scope->compensation))
        return true;
    for (size_t id = block->id, last = statement_last_id(block); id <= last; id++) {
        const struct statement *statement = new->flow->statements[id];
        if (!statement)
            continue;
        struct span text = statement_text(new->source, statement);
        if (memmem(text.data, text.size, "delivered(", strlen("delivered(")))
            return migration_refuse(
                migration, "the new line %zu asks delivered() about sends that it did not note",
                statement->line);
    }
    return true;
}

struct variables *migration_variables(struct migration *migration, const struct predecessor *old,
                                      struct variables *variables)
{
    struct variables *new = variables_new(migration->target, datum_share(variables->input));

    for (size_t slot = 0; slot < new->count; slot++)
        if (old->map.old_slots[slot] != NO_VARIABLE)
            new->values[slot] = datum_share(variables->values[old->map.old_slots[slot]]);
    variables_free(variables);
    return new;
}

/*
 * Checks that an undo still belongs to the same step. If a different step has merely taken the old
 * one's place, its undo is for different work.
 */
static bool check_same_step(struct migration *migration, const struct predecessor *old,
                            const struct statement *block)
{
    const struct statement *to = block->parent, *from = old->map.backward[to->id];

    return to->kind == STATEMENT_SCOPE || span_is(span_of(from->label), to->label) ||
           counterpart_is_namesake(&old->map, from, to) ||
           counterpart_is_unchanged(&old->map, block->body) ||
           migration_refuse(migration, "it may have to undo line %zu, which is now another step",
                            from->line);
}

/* A step's record is named after its label, which an edit may change. */
static bool move_undo(struct migration *migration, const struct predecessor *old,
                      struct undo_record record, struct undo_plan *plan)
{
    struct instance *instance = migration->instance;
    const struct statement *block =
        migration_counterpart(migration, old, plan->block, "it may have to run the undo at");

    if (!block || !check_same_step(migration, old, block) ||
        !migration_check_delivered(migration, old, plan->block->parent) ||
        !migration_check_variables(migration, old, plan->variables, (struct place){block, false}))
        return false;
    plan->block = block;
    plan->variables = migration_variables(migration, old, plan->variables);
    change_add(instance, CHANGE_UNRECORD)->record = record;
    if (block->parent->kind != STATEMENT_SCOPE)
        record.name = span_of(block->parent->label);
    record.how = undo_pack(instance, plan);
    change_add(instance, CHANGE_RECORD)->record = record;
    return true;
}

/*
 * The record of a scope or call that has no compensation of its own is known only by its name, so
 * that name must still have a counterpart.
 */
static bool check_name(struct migration *migration, const struct predecessor *old, struct span name)
{
    const struct flow *flow = old->program->flow;

    for (size_t id = 0; id < flow->statement_count; id++) {
        const struct statement *statement = flow->statements[id], *new = old->map.forward[id];
        if (!statement || (statement->kind != STATEMENT_SCOPE && statement->kind != STATEMENT_CALL))
            continue;
        bool is_call = statement->kind == STATEMENT_CALL;
        if (span_is(name, is_call ? statement->label : statement->name) &&
            (!new || (is_call && !span_is(name, new->label))))
            return migration_refuse(migration,
                                    "it may have to undo line %zu, which has no sure counterpart",
                                    statement->line);
    }
    return true;
}

/* `own` is the older version that the instance itself runs, or NULL. */
static bool move_records(struct migration *migration, const struct predecessor *own)
{
    struct instance *instance = migration->instance;
    struct engine *engine = &migration->engine;
    struct undo_record record = {instance->work.ref, .parent = -1};
    struct error error;
    bool ok = true;

    while (ok && record_after(engine->journal, &record, &engine->pending)) {
        struct undo_plan plan;
        if (record.how.size == 0) {
            ok = !own || check_name(migration, own, record.name);
            continue;
        }
        if (!undo_unpack(instance, &record, &plan, &error))
            return migration_refuse(migration, "%s", error.text);
        const struct predecessor *old = migration_predecessor(migration, plan.variables);
        ok = !old || move_undo(migration, old, record, &plan);
        variables_free(plan.variables);
    }
    return ok;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* A dry run writes nothing, so it must remember which keys it has given out. */
static bool claim_dry(struct migration *migration, struct span key)
{
    struct buffer text = {0};

    error_add_printable(&text, key);
    const char *claim = buffer_text(&text);
    bool is_new = *(const char **)tsearch(claim, &migration->claimed_keys, by_text) == claim;
    if (!is_new)
        buffer_release(&text);
    return is_new;
}

/*
 * Finds the instance's key in the new version's convoy. It must be the only instance with that key.
 */
static bool find_convoy(struct migration *migration, const struct work *work, struct span *key)
{
    struct engine *engine = &migration->engine;

    *key = rerouting_convoy_key(engine->journal, work, &engine->pending);
    if (key->size == 0)
        return !migration->target->flow->activation->key ||
               migration_refuse(migration,
                                "the message that began it has no key for the new convoy");
    if (span_equal(*key, work->key))
        return true;
    if (work_can_lead(engine->journal, work->ref, *key) &&
        (!migration->dry || claim_dry(migration, *key)))
        return true;
    return migration_refuse(migration,
                            "another instance or an older message has its new convoy key");
}

static void store(struct migration *migration, struct work *work, const struct span *convoy)
{
    struct instance *instance = migration->instance;
    struct engine *engine = &migration->engine;
    const struct program *target = migration->target;
    bool is_own = ref_queue(work->ref) == target->queue;

    log_event(engine->journal, work->ref, 1, EVENT_MIGRATED,
              span_of(arena_printf(&engine->pending, "%s%sversion %" PRId64 " to %" PRId64 ", %s",
                                   is_own ? "" : target->flow->name, is_own ? "" : ", ",
                                   migration->from, target->version, migration->signature)));
    changes_apply(instance);
    /*
     * Take the lead of the convoy's line before settling the waits, since a message that then
     * stands behind the instance may be what it waits for.
     */
    if (convoy)
        work_lead_line(engine->journal, work, *convoy);
    if (migration->waits_anew || convoy)
        instance_settle(instance, work);
    instance->has_migrated = true;
    state_pack(instance, false, &engine->bytes);
    work->state = buffer_span(&engine->bytes);
    work->version = is_own ? target->version : work->version;
    work_update(engine->journal, work);
    changes_apply(instance);
}

/* Gives the older version of the instance's own flow, if it runs one. */
static const struct predecessor *find_own(struct migration *migration, const struct work *work)
{
    struct program *program =
        ref_queue(work->ref) == migration->target->queue
            ? program_get(&migration->engine.programs, ref_queue(work->ref), work->version)
            : NULL;

    return migration_predecessor(migration, &(struct variables){.program = program});
}

static enum migration_result move(struct migration *migration, struct work *work)
{
    const char *damage = state_unpack(migration->instance, work->state);
    const struct predecessor *own = find_own(migration, work);
    bool new_convoy = own && !counterparts_share_convoy(&own->map);
    struct span convoy;

    if (damage)
        migration_refuse(migration, "%s", damage);
    else if (work->flags & WORK_SPENT)
        migration_refuse(migration,
                         "it has undone its work; poison-check --restart begins it anew");
    bool ok = !migration->reason && migrate_keys(migration) && migrate_threads(migration, work) &&
              move_records(migration, own);
    if (!migration->from)
        return MIGRATION_NEEDLESS;
    if (work->status == WORK_RUNNING)
        return MIGRATION_BUSY;
    if (!ok || (new_convoy && !find_convoy(migration, work, &convoy)))
        return MIGRATION_LEFT;
    if (own)
        visits_migrate(&migration->instance->visits, own->map.forward,
                       own->program->flow->statement_count);
    if (!migration->dry)
        store(migration, work, new_convoy && !span_equal(convoy, work->key) ? &convoy : NULL);
    return MIGRATION_MOVED;
}

enum migration_result migration_move(struct migration *migration, struct work *work)
{
    struct engine *engine = &migration->engine;

    arena_reset(&engine->scratch);
    arena_reset(&engine->pending);
    migration->from = 0;
    migration->story = migration->reason = NULL;
    migration->waits_anew = false;
    /*
     * Work that a runner has just claimed may be beginning on an older version, so it counts as
     * busy.
     */
    if (!(work->flags & WORK_INSTANCE) || !work->version || work_has_ended(work->status))
        return work->status == WORK_RUNNING && ref_queue(work->ref) == migration->target->queue
                   ? MIGRATION_BUSY
                   : MIGRATION_NEEDLESS;
    /* Its message is read only if an expression must be evaluated. */
    migration->instance =
        instance_new(engine, work, &(struct message){.id = ref_message(work->ref)});
    enum migration_result result = move(migration, work);
    instance_free(migration->instance);
    migration->instance = NULL;
    return result;
}
