/*
 * A step's key comes from its statement's id, and from how many statements its thread has run. A
 * step that has been tried must have the same key when it is tried again, so the instance keeps the
 * old ids of such statements. Where a whole block will be repeated, the number of statements run in
 * it must not change either.
 */
#include <stdlib.h>

#include "flow/run/migrate.h"

static void keep_key(struct migration *migration, const struct predecessor *old,
                     const struct statement *statement, struct key_aliases *kept)
{
    const struct statement *new = old->map.forward[statement->id];
    const struct program *target = migration->target;
    int64_t id = step_key_id(migration->instance, old->program, statement);

    if (new &&id != (int64_t) new->id)
        *APPEND(kept->items, kept->count) =
            (struct key_alias){ref_make(target->queue, target->version), (int64_t) new->id, id};
}

static bool is_keyed(const struct statement *statement)
{
    return statement->kind == STATEMENT_RUN || statement->kind == STATEMENT_SQL ||
           statement->scope_kind == SCOPE_ATOMIC;
}

/* Whether every statement in a block, and in its counterpart, has a counterpart. */
static bool has_same_shape(const struct counterparts *map, const struct statement *block)
{
    const struct statement *new = map->forward[block->id];

    for (size_t id = block->id, last = statement_last_id(block); id <= last; id++)
        if (map->old.flow->statements[id] && !map->forward[id])
            return false;
    for (size_t id = new->id, last = statement_last_id(new); id <= last; id++)
        if (map->new.flow->statements[id] && !map->backward[id])
            return false;
    return true;
}

/*
 * Keeps the keys of a block's steps. Returns false if a command in the block, or with `all` any
 * step, would get a different key when the block is repeated.
 */
static bool keep_block(struct migration *migration, const struct predecessor *old,
                       const struct statement *block, bool all, struct key_aliases *kept)
{
    bool matters = false;

    for (size_t id = block->id, last = statement_last_id(block); id <= last; id++) {
        const struct statement *statement = old->program->flow->statements[id];
        if (!statement || !is_keyed(statement))
            continue;
        matters |= all || statement->kind == STATEMENT_RUN;
        keep_key(migration, old, statement, kept);
    }
    return !matters || has_same_shape(&old->map, block);
}

/* The atomic scope that the thread is in, or has rolled back and will begin again; or NULL. */
static const struct statement *find_repeated(struct thread *thread)
{
    if (thread == thread->instance->atomic)
        return thread->frames[atomic_depth(thread->instance) - 1].statement;
    return thread->restarts > 0 && thread->statement && !thread->leaving &&
                   thread->statement->scope_kind == SCOPE_ATOMIC
               ? thread->statement
               : NULL;
}

/* A transaction that has begun must be finished, or asked about, in the same database. */
static bool check_databases(struct migration *migration, const struct predecessor *old,
                            const struct statement *block)
{
    for (size_t id = block->id, last = statement_last_id(block); id <= last; id++) {
        const struct statement *sql = old->program->flow->statements[id];
        const struct statement *new = old->map.forward[id];
        if (sql && new && sql->database &&
            (strcmp(sql->database->url, new->database->url) != 0 ||
             strcmp(old->program->directory, migration->target->directory) != 0))
            return migration_refuse(
                migration,
                "the transaction of line %zu is unfinished, and its database has changed",
                sql->line);
    }
    return true;
}

static bool keep_thread(struct migration *migration, struct thread *thread,
                        struct key_aliases *kept)
{
    const struct predecessor *old = migration_predecessor(migration, thread->variables);
    const struct statement *at = thread->statement, *atomic = find_repeated(thread);

    if (!old)
        return true;
    if (at && is_keyed(at))
        keep_key(migration, old, at, kept);
    if (atomic && !keep_block(migration, old, atomic, false, kept))
        return migration_refuse(migration,
                                "it has tried the atomic scope at line %zu, whose commands would "
                                "be repeated with other keys",
                                atomic->line);
    if (atomic && thread == migration->instance->atomic)
        return check_databases(migration, old, atomic);
    return !at || !sql_may_have_committed(thread) || check_databases(migration, old, at);
}

/*
 * After a restore, any step that lies ahead may already have run since the backup was made, so
 * every step must keep its key.
 */
static bool keep_all(struct migration *migration, struct key_aliases *kept)
{
    const struct predecessor *seen = NULL;

    EACH_THREAD (thread, migration->instance->root) {
        for (size_t i = 0; i < thread->depth; i++) {
            const struct predecessor *old =
                migration_predecessor(migration, thread->frames[i].variables);
            if (old && old != seen &&
                !keep_block(migration, old, old->program->flow->root, true, kept))
                return migration_refuse(migration,
                                        "it was restored from a backup, and steps that may have "
                                        "run since would be repeated with other keys");
            seen = old ? old : seen;
        }
    }
    return true;
}

bool migrate_keys(struct migration *migration)
{
    struct instance *instance = migration->instance;
    const struct program *target = migration->target;
    struct key_aliases kept = {0};
    bool ok = !(instance->work.flags & WORK_RESTORED) || keep_all(migration, &kept);

    EACH_THREAD (thread, instance->root)
        ok = ok && keep_thread(migration, thread, &kept);
    for (size_t i = 0; i < instance->aliases.count; i++) {
        int64_t version = instance->aliases.items[i].version;
        if (ref_queue(version) != target->queue || ref_message(version) == target->version)
            *APPEND(kept.items, kept.count) = instance->aliases.items[i];
    }
    free(instance->aliases.items);
    instance->aliases = kept;
    return ok;
}
