#include "intake/intake.h"

enum { DUE_COUNT = 1 << 17, DUE_SIZE = 16 << 20 };

static bool check_port(struct journal *journal, const char *name, struct error *error)
{
    struct arena arena = {0};
    struct queue queue;
    bool found = queue_find(journal, name, &queue, &arena);

    arena_release(&arena);
    if (!journal_check(journal, error))
        return false;
    if (!found)
        return error_set(error, STATUS_MISSING,
                         "%s: no such port; mbox-send%s %s --to DESTINATION --declare makes it",
                         name, journal_box_option(journal), name);
    if (queue.kind != QUEUE_PORT)
        return error_set(error, STATUS_USAGE, "%s: is a %s, not a port", name,
                         queue_kind_name(queue.kind));
    return true;
}

bool intake_start(struct intake *intake, struct error *error)
{
    const char *port = intake->recipe->options.port;

    intake->parcel = parcel_new(intake->journal);
    stage_origin(intake->journal, &intake->cause, &intake->hops);
    return !port || check_port(intake->journal, port, error);
}

void intake_release(struct intake *intake)
{
    parcel_free(intake->parcel);
}

void intake_raise(struct intake *intake, enum status status)
{
    intake->status = MAX(intake->status, status);
}

void intake_complain(struct intake *intake, const struct error *error)
{
    error_notice("%s", error->text);
    intake_raise(intake, error->status);
}

bool intake_is_due(const struct intake *intake)
{
    return parcel_count(intake->parcel) >= DUE_COUNT || parcel_size(intake->parcel) >= DUE_SIZE;
}

bool intake_commit(struct intake *intake, struct publication *publication, struct error *error)
{
    bool ok = true;

    if (parcel_count(publication->parcel) > 0 || publication->store)
        ok = intake->staged ? stage_parcel(intake->journal, publication->parcel, error)
                            : loop_publish(intake->loop, publication, error);
    parcel_reset(publication->parcel);
    return ok;
}
