/*
 * Migrating a flow's instances, in slices. Each instance moves in one commit and then names its new
 * version, so nothing else is recorded: a run that is killed is finished by running it again.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "admin/admin.h"
#include "base/clock.h"
#include "flow/run/migrate.h"
#include "publish/slice.h"

/* Running instances are looked at again BUSY_ROUNDS times, with BUSY_PAUSE ms before each look. */
enum { BUSY_ROUNDS = 40, BUSY_PAUSE = 50 };

struct stretch {
    int64_t first, end; /* refs */
};

struct stretches {
    struct stretch *items;
    size_t count;
};

struct pass {
    struct migration migration;
    const struct change_request *request;
    struct migration_report *report;
    struct queue flow;
    struct stretches busy;
    bool is_last_round;
    bool is_in_history;
    bool is_outdated; /* a newer version was deployed after some instances had been seen to */
    struct arena arena;
};

static void count(struct pass *pass, const struct work *work, bool moved, const char *detail)
{
    struct migration_report *report = pass->report;
    const struct migration *migration = &pass->migration;
    struct migration_group *group = report->groups;

    while (group && (group->queue != pass->flow.id || group->from != migration->from ||
                     group->to != migration->target->version || group->moved != moved ||
                     strcmp(group->detail, detail) != 0))
        group = group->next;
    if (!group) {
        struct migration_group **last = &report->groups;
        while (*last && ((*last)->moved || !moved))
            last = &(*last)->next;
        group = arena_take(&report->arena, sizeof *group);
        *group = (struct migration_group){
            .queue = pass->flow.id,
            .flow = arena_text(&report->arena, span_of(pass->flow.name)),
            .from = migration->from,
            .to = migration->target->version,
            .moved = moved,
            .detail = arena_text(&report->arena, span_of(detail)),
            .example = label_of(pass->request->journal, work, &report->arena),
            .next = *last};
        *last = group;
    }
    group->count += work->n;
    report->suspended += moved && work->status == WORK_SUSPENDED;
}

static void visit(struct pass *pass, struct work *work)
{
    struct migration *migration = &pass->migration;
    const struct change_request *request = pass->request;
    enum migration_result result = migration_move(migration, work);

    /* A real run would take the instance from its dead runner, so a dry run treats it as ready. */
    if (result == MIGRATION_BUSY && request->dry && finding_is_abandoned(request->journal, work)) {
        work->status = WORK_READY;
        result = migration_move(migration, work);
    }
    if (result == MIGRATION_BUSY && !pass->is_last_round) {
        *APPEND(pass->busy.items, pass->busy.count) =
            (struct stretch){work->ref, work->ref + work->n};
    } else if (result == MIGRATION_BUSY) {
        count(pass, work, false, "it is running; try again when it waits");
        pass->report->has_busy = true;
    } else if (result == MIGRATION_LEFT) {
        count(pass, work, false, migration->reason);
        pass->report->has_left = true;
    } else if (result == MIGRATION_MOVED) {
        count(pass, work, true, migration->story ? migration->story : "");
    }
    if (result == MIGRATION_MOVED && !request->dry && !pass->is_in_history) {
        history_add(request->journal, EVENT_MIGRATED, pass->flow.name,
                    arena_printf(&pass->arena, "to version %" PRId64, migration->target->version),
                    request->note);
        pass->is_in_history = true;
    }
}

/*
 * Whether instances may move to the target now. Only the newest version is sure to have its routes,
 * and only once its deployment is finished.
 */
static bool is_ready(struct pass *pass)
{
    struct migration *migration = &pass->migration;
    struct journal *journal = pass->request->journal;
    struct program *newest = program_find(&migration->engine.programs, pass->flow.id, 0);

    pass->is_outdated = newest != migration->target;
    return !pass->is_outdated &&
           (pass->request->dry || !unfinished_holds_queue(journal, pass->flow.id));
}

/* Goes on through the stretches from *next for as long as one commit may take. */
static void take_slice(struct pass *pass, struct stretches stretches, size_t *next)
{
    struct journal *journal = pass->request->journal;
    struct slice slice = slice_new(NULL);
    SCOPED_ARENA arena = {0};
    struct work work;

    pass->migration.engine.now = pass->request->dry ? clock_now() : journal_time(journal);
    for (; *next < stretches.count && !slice_is_spent(&slice); arena_reset(&arena), slice.rows--) {
        struct stretch *stretch = &stretches.items[*next];
        if (stretch->first < stretch->end &&
            work_next(journal, ref_queue(stretch->first), stretch->first - 1, &work, &arena) &&
            work.ref < stretch->end) {
            stretch->first = work.ref + work.n;
            visit(pass, &work);
        } else {
            ++*next;
        }
    }
}

static bool take_stretches(struct pass *pass, struct stretches stretches, struct error *error)
{
    struct journal *journal = pass->request->journal;
    bool dry = pass->request->dry, ok = true;

    for (size_t next = 0; ok && next < stretches.count && !pass->is_outdated;) {
        if (!dry && !journal_check_room_to_drain(journal, 0, error))
            return false;
        (dry ? journal_begin_reading : journal_begin)(journal);
        bool ready = is_ready(pass);
        if (ready)
            take_slice(pass, stretches, &next);
        if (dry)
            journal_end_reading(journal);
        ok = dry ? journal_check(journal, error) : journal_commit(journal, error);
        if (ok && !dry && !ready)
            slices_finish_telling(journal, pass->flow.id);
        if (!dry)
            slice_make_way();
    }
    return ok;
}

/* Migrates in rounds, since an instance that is running now will usually be waiting in a moment. */
static bool take_rounds(struct pass *pass, struct error *error)
{
    bool ok = true;

    for (int round = 0; ok && pass->busy.count > 0 && !pass->is_outdated; round++) {
        struct stretches stretches = pass->busy;
        pass->busy = (struct stretches){0};
        pass->is_last_round = pass->request->dry || round == BUSY_ROUNDS;
        if (round > 0)
            nanosleep(&(struct timespec){.tv_nsec = BUSY_PAUSE * 1000000L}, NULL);
        for (size_t i = 0; ok && round > 0 && i < stretches.count; i++)
            ok = work_reap(pass->request->journal, stretches.items[i].first, error);
        ok = ok && take_stretches(pass, stretches, error);
        free(stretches.items);
    }
    return ok;
}

static void add_queue(struct pass *pass, int64_t queue)
{
    *APPEND(pass->busy.items, pass->busy.count) =
        (struct stretch){ref_make(queue, 1), ref_make(queue + 1, 0)};
}

/* A flow that has been called runs inside the instances of other flows too. */
static void add_callers(struct pass *pass)
{
    struct journal *journal = pass->request->journal;
    bool was_called = false;

    for (int64_t version = 1; version < pass->migration.target->version; version++)
        was_called |= program_was_called(journal, ref_make(pass->flow.id, version));
    for (struct queue other = {0}; was_called && queue_next(journal, &other, &pass->arena);)
        if (other.kind == QUEUE_FLOW && other.id != pass->flow.id)
            add_queue(pass, other.id);
}

/* Finds the flow, and notes which refs are to be looked at. */
static bool choose(struct pass *pass, const char *operand, struct error *error)
{
    struct journal *journal = pass->request->journal;
    const char *name = arena_text(&pass->arena, (struct span){operand, strcspn(operand, "/")});
    struct work work;
    int64_t ref;

    if (!operate_find(journal, name, &pass->flow, &pass->arena, error))
        return false;
    if (pass->flow.kind != QUEUE_FLOW)
        return error_set(error, STATUS_USAGE, "%s: is a %s; only a flow has versions", name,
                         queue_kind_name(pass->flow.kind));
    migration_aim(&pass->migration,
                  program_get(&pass->migration.engine.programs, pass->flow.id, 0));
    if (!journal_check(journal, error))
        return false;
    if (!strchr(operand, '/')) {
        add_queue(pass, pass->flow.id);
        add_callers(pass);
        return true;
    }
    if (!label_parse(journal, operand, &ref, error))
        return false;
    if (!work_find(journal, ref, &work, &pass->arena) || !(work.flags & WORK_INSTANCE))
        return journal_check(journal, error) &&
               error_set(error, STATUS_MISSING, "%s: no such instance", operand);
    if (work_has_ended(work.status))
        return instance_refuse(journal, &work, error);
    *APPEND(pass->busy.items, pass->busy.count) = (struct stretch){ref, ref + 1};
    return true;
}

static bool migrate_one(const struct change_request *request, const char *operand, bool checks_only,
                        struct migration_report *report, struct error *error)
{
    struct pass pass = {.request = request, .report = report};

    migration_init(&pass.migration, request->journal, request->dry, request->note);
    bool ok = choose(&pass, operand, error) &&
              (checks_only || pass.migration.target->version == 1 || take_rounds(&pass, error));
    if (ok && pass.is_outdated)
        ok = error_set(error, STATUS_LATER,
                       "%s: a newer version was deployed during the migration; run this again to "
                       "migrate the rest",
                       pass.flow.name);
    free(pass.busy.items);
    migration_release(&pass.migration);
    arena_release(&pass.arena);
    return ok;
}

bool operate_migrate(struct change_request *request, const struct words *operands,
                     struct migration_report *report, struct error *error)
{
    bool ok = true;

    for (size_t i = 0; ok && i < operands->count; i++)
        ok = migrate_one(request, operands->items[i], true, report, error);
    for (size_t i = 0; ok && i < operands->count; i++)
        ok = migrate_one(request, operands->items[i], false, report, error);
    if (report->has_left || report->has_busy)
        request->status = report->has_left ? STATUS_ATTENTION : STATUS_LATER;
    return ok;
}
