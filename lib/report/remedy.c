#include "report/remedy.h"

#define ACTION(when, words)                                                                        \
    {                                                                                              \
        when, "poison-check", words, OBJECT_FINDINGS, NULL                                         \
    }
#define GIVE_UP ACTION("or give up", "--discard")
#define CORRECT(when)                                                                              \
    {                                                                                              \
        when, "poison-check", "--replace FILE", OBJECT_FIRST, NULL                                 \
    }
#define DELIVERIES "delivery is suspended in", "deliveries are suspended in"
#define INPUTS "input is suspended in", "inputs are suspended in"
#define INSTANCES "instance is suspended in", "instances are suspended in"
#define SCRIPTS "script is interrupted in", "scripts are interrupted in"
#define STEPS "step is in doubt in", "steps are in doubt in"
#define UNDO_ANYWAY                                                                                \
    {                                                                                              \
        "to undo it whether or not it happened", "compensate", "--in-doubt", OBJECT_FIRST, NULL    \
    }
#define UNDO                                                                                       \
    {                                                                                              \
        "to undo what it did", "compensate", NULL, OBJECT_FIRST, NULL                              \
    }
#define LET_GO(when)                                                                               \
    {                                                                                              \
        when, "mbox-ctl", "unpause", OBJECT_FIRST, NULL                                            \
    }
#define PAUSES "instance is paused in", "instances are paused in"
#define OUTAGE "outage is holding up", "outages are holding up"
#define BACKLOG "backlog is overdue in", "backlogs are overdue in"

const struct remedy_way remedy_details = ACTION("for the details", "--cause");

static const struct remedy usual[FINDING_KINDS] = {
    [FINDING_DELIVERY] = {DELIVERIES, {ACTION("once the cause is fixed", "--resume"), GIVE_UP}},
    [FINDING_INPUT] = {INPUTS,
                       {CORRECT("to retry with a corrected body"),
                        {"to see the body", "mbox-ls", "body", OBJECT_FIRST, NULL},
                        GIVE_UP}},
    [FINDING_INSTANCE] = {INSTANCES, {ACTION("once the cause is fixed", "--resume"), GIVE_UP}},
    [FINDING_DOUBT] = {STEPS,
                       {ACTION("if it did happen", "--skip"), ACTION("if it did not", "--discard"),
                        UNDO_ANYWAY}},
    [FINDING_INTERRUPTED] = {SCRIPTS, {UNDO, GIVE_UP}},
    [FINDING_STALLED] = {"command cannot start in",
                         "commands cannot start in",
                         {ACTION("once the command can start", "--resume")}},
    [FINDING_UNROUTED] = {"message is held in",
                          "messages are held in",
                          {{"to subscribe", "mbox-sub", "NAME --declare -t", OBJECT_TYPE, NULL},
                           GIVE_UP}},
    [FINDING_ORPHANED] = {"attempt has lost its runner in",
                          "attempts have lost their runners in",
                          {ACTION("to stop its command and try again", "--resume")}},
    [FINDING_LEASE] = {"delivery is never acknowledged in",
                       "deliveries are never acknowledged in",
                       {ACTION("if it was handled", "--skip"), GIVE_UP}},
    [FINDING_REPLY] = {"reply is unclaimed in",
                       "replies are unclaimed in",
                       {ACTION("if no instance will need it", "--discard"),
                        CORRECT("if its key is wrong")}},
    [FINDING_HUNG] = {"attempt has run too long in",
                      "attempts have run too long in",
                      {{"to see where it is", "mbox-trace", NULL, OBJECT_FIRST, NULL}}},

    [FINDING_SILENCE] = {"feed is silent for the type",
                         "feeds are silent for the type",
                         {{"to see the earlier messages", "mbox-ls", "messages -t", OBJECT_QUEUE,
                           NULL}}},
    [FINDING_FAILED_STEP] = {"failed step was ignored in",
                             "failed steps were ignored in",
                             {{"once you have dealt with it", "poison-check",
                               "--discard --kind failed-step", OBJECT_FINDINGS, NULL},
                              {"to undo the job", "compensate", NULL, OBJECT_FIRST, NULL}}},
    [FINDING_OVERDUE] = {"run is overdue for the job",
                         "runs are overdue for the job",
                         {{"to see its last run", "mbox-trace", NULL, OBJECT_QUEUE, NULL}}},
};

static const struct remedy backlogs[] = {
    [QUEUE_SUBSCRIPTION] = {BACKLOG,
                            {{"to process the backlog", "mbox-sub", NULL, OBJECT_QUEUE,
                              "-- COMMAND"}}},
    [QUEUE_PORT] = {BACKLOG, {{"to process the backlog", "mbox-send", NULL, OBJECT_QUEUE, NULL}}},
    [QUEUE_FLOW] = {BACKLOG, {{"to process the backlog", "scope-run", NULL, OBJECT_QUEUE, NULL}}},
    [QUEUE_BUILT_IN] = {BACKLOG, {{"to see it", "mbox-ls", "instances --in", OBJECT_QUEUE, NULL}}},
};

static const struct remedy outages[] = {
    [QUEUE_SUBSCRIPTION] = {OUTAGE,
                            {{"once the cause is fixed", "mbox-sub", NULL, OBJECT_QUEUE,
                              "-- COMMAND"}}},
    [QUEUE_PORT] = {OUTAGE,
                    {{"once the destination is back", "mbox-send", NULL, OBJECT_QUEUE, NULL}}},
    [QUEUE_FLOW] = {OUTAGE, {{"once the cause is fixed", "scope-run", NULL, OBJECT_QUEUE, NULL}}},
    [QUEUE_BUILT_IN] = {OUTAGE, {{"to see it", "mbox-ls", "instances --in", OBJECT_QUEUE, NULL}}},
};

static const struct remedy pauses[PAUSE_PURPOSES] = {
    [PAUSE_TO_STAY] = {PAUSES, {LET_GO("to let it continue")}},
    [PAUSE_TO_TERMINATE] = {PAUSES,
                            {{"to end it", "mbox-ctl", "terminate", OBJECT_FIRST, NULL},
                             LET_GO("or to let it continue")}},
    [PAUSE_TO_COMPENSATE] = {PAUSES, {UNDO, LET_GO("or to let it continue")}},
};

static const struct remedy
    paused = {BACKLOG, {{"to let it continue", "mbox-ctl", "unpause", OBJECT_QUEUE, NULL}}},
    down = {BACKLOG, {{"once the destination is back", "mbox-send", NULL, OBJECT_QUEUE, NULL}}},
    full = {BACKLOG,
            {{"to see the instances that fill the flow", "mbox-ls", "instances --in", OBJECT_QUEUE,
              NULL}}},
    bad = {DELIVERIES,
           {CORRECT("to retry with a corrected body"), ACTION("to retry it unchanged", "--resume"),
            GIVE_UP}},
    unknown = {DELIVERIES,
               {ACTION("if it did not arrive", "--resume"), ACTION("if it did arrive", "--skip")}},
    conflict = {INPUTS, {ACTION("to accept it as another message", "--resume"), GIVE_UP}},
    spent = {INSTANCES, {ACTION("to start again from the beginning", "--restart"), GIVE_UP}},
    undecided = {INSTANCES,
                 {ACTION("if it did happen", "--skip"), ACTION("if it did not", "--resume")}},
    cut_short = {SCRIPTS,
                 {ACTION("first, if that step did happen", "--skip"), UNDO_ANYWAY, GIVE_UP}},
    changed = {SCRIPTS,
               {ACTION("first, to do that step again", "--resume"),
                ACTION("or to accept what it did", "--skip"), GIVE_UP}},
    set_aside = {INSTANCES, {UNDO, GIVE_UP}},
    /* A terminated instance cannot be compensated, so no undo is suggested. */
    last_step = {STEPS,
                 {ACTION("if it did happen", "--skip"), ACTION("if it did not", "--discard")}},
    /* A bare --discard would give up on the instance too. */
    passed_step = {
        STEPS,
        {ACTION("if it did happen", "--skip"),
         {"if it did not", "poison-check", "--discard --kind in-doubt", OBJECT_FIRST, NULL},
         UNDO_ANYWAY}};

const struct remedy *remedy_of(const struct finding *finding)
{
    unsigned flags = finding->work.flags;

    if (finding->kind == FINDING_PAUSED)
        return &pauses[finding->purpose];
    if (finding->kind == FINDING_OUTAGE)
        return &outages[finding->queue->kind];
    if (finding->kind == FINDING_BACKLOG && finding->queue->paused)
        return &paused;
    if (finding->kind == FINDING_BACKLOG && finding->is_full)
        return &full;
    if (finding->kind == FINDING_BACKLOG)
        return finding->queue->kind == QUEUE_PORT && finding->queue->outage.since
                   ? &down
                   : &backlogs[finding->queue->kind];
    if (finding->kind == FINDING_DELIVERY && (flags & WORK_DOUBT))
        return &unknown;
    if (finding->kind == FINDING_DELIVERY &&
        ((flags & WORK_UNMATCHED) || finding->work.cause == CAUSE_BAD_MESSAGE))
        return &bad;
    if (finding->kind == FINDING_INPUT && (flags & WORK_CONFLICT))
        return &conflict;
    if (finding->kind == FINDING_INSTANCE && ref_queue(finding->work.ref) == QUEUE_SCRIPTS &&
        finding_command(finding).size == 0)
        return &set_aside;
    if (finding->kind == FINDING_INTERRUPTED && finding->work.cause == CAUSE_CHANGED)
        return &changed;
    if (finding->kind == FINDING_INSTANCE && (flags & WORK_SPENT))
        return &spent;
    if (finding->kind == FINDING_INSTANCE &&
        (finding->work.cause == CAUSE_IN_DOUBT || finding->doubts == DOUBTS_HERE))
        return &undecided;
    if (finding->kind == FINDING_INTERRUPTED && finding->doubts == DOUBTS_HERE)
        return &cut_short;
    if (finding->kind == FINDING_DOUBT && work_is_stuck(finding->work.status))
        return &passed_step;
    if (finding->kind == FINDING_DOUBT && finding->work.status == WORK_TERMINATED)
        return &last_step;
    return &usual[finding->kind];
}

void remedy_add_command(struct buffer *to, const struct remedy_way *way,
                        const struct remedy_objects *objects)
{
    const struct span by_object[] = {objects->findings, objects->first, objects->queue,
                                     objects->type};

    buffer_add_text(to, way->tool);
    if (objects->box) {
        buffer_add_text(to, " -b ");
        buffer_add_shell_word(to, span_of(objects->box));
    }
    if (way->words)
        buffer_printf(to, " %s", way->words);
    buffer_printf(to, " %.*s", SPAN_ARGS(by_object[way->object]));
    if (way->rest)
        buffer_printf(to, " %s", way->rest);
}
