#include "publish/settings.h"

#include "base/schedule.h"
#include "journal/work.h"

#define SELECTION(name) offsetof(struct selection, name)
#define POLICY(name) offsetof(struct policy, name)
#define THROTTLE(name) offsetof(struct throttle, name)
#define PORT(name) offsetof(struct port, name)

const struct option_row selection_options[] = {
    {"type", 't', OPTION_LIST, SELECTION(types), "TYPE", "take this type, which may be a glob",
     SETTING_TYPE},
    {"where", 0, OPTION_TEXT, SELECTION(where), "EXPR", "take only messages that match",
     SETTING_WHERE},
    {"tap", 0, OPTION_FLAG, SELECTION(tap), NULL, "take copies, without counting as a route",
     SETTING_TAP},
    {"order-by", 0, OPTION_TEXT, SELECTION(order_by), "EXPR", "one at a time for each key",
     SETTING_ORDER_BY},
    {"ordered", 0, OPTION_FLAG, SELECTION(ordered), NULL, "one at a time, in order",
     SETTING_ORDERED},
    {0},
};

const struct option_row policy_options[] = {
    {"retry", 0, OPTION_COUNT, POLICY(retry), "N", "retry a failure N times", SETTING_RETRY},
    {"retry-delay", 0, OPTION_DURATION, POLICY(retry_delay), "D",
     "wait D (10s) before a retry, doubling up to 15m", SETTING_RETRY_DELAY},
    {"retry-for", 0, OPTION_DURATION, POLICY(retry_for), "D", "retry unavailability for D (3d)",
     SETTING_RETRY_FOR},
    {"timeout", 0, OPTION_DURATION, POLICY(timeout), "D", "stop an attempt after D",
     SETTING_TIMEOUT},
    {"once", 0, OPTION_FLAG, POLICY(once), NULL, "never repeat what may have happened",
     SETTING_ONCE},
    {"unavailable-on", 0, OPTION_STATUSES, POLICY(unavailable_on), "N,...",
     "these exit statuses mean: try later", SETTING_UNAVAILABLE_ON},
    {"unknown-on", 0, OPTION_STATUSES, POLICY(unknown_on), "N,...",
     "these mean: it may have happened", SETTING_UNKNOWN_ON},
    {0},
};

const struct option_row throttle_options[] = {
    {"rate", 0, OPTION_TEXT, THROTTLE(rate), "N/D", "start at most N attempts in any D",
     SETTING_RATE},
    {"concurrency", 0, OPTION_POSITIVE, THROTTLE(concurrency), "N",
     "have at most N under way, in all runs together", SETTING_CONCURRENCY},
    {0},
};

const struct option_row max_instances_options[] = {
    {"max-instances", 0, OPTION_POSITIVE, 0, "N", "have at most N live instances",
     SETTING_MAX_INSTANCES},
    {0},
};

const struct option_row port_options[] = {
    {"to", 0, OPTION_TEXT, PORT(to), "DESTINATION", "deliver there", SETTING_TO},
    {"backup", 0, OPTION_TEXT, PORT(backup), "DESTINATION", "or there, after the retries",
     SETTING_BACKUP},
    {"map", 0, OPTION_TEXT, PORT(map), "EXPR", "send this value instead", SETTING_MAP},
    {"envelopes", 0, OPTION_FLAG, PORT(envelopes), NULL, "send envelopes, for another box",
     SETTING_ENVELOPES},
    {"window", 0, OPTION_TEXT, PORT(window), "CALENDAR", "start attempts only in these hours",
     SETTING_WINDOW},
    {"gather", 0, OPTION_FLAG, PORT(gather), NULL, "send all that is due as one body",
     SETTING_GATHER},
    {"batch", 0, OPTION_POSITIVE, PORT(batch), "N", "put at most N in one body or archive",
     SETTING_BATCH},
    {"through", 0, OPTION_TEXT, PORT(through), "COMMAND", "gather: have this make the body",
     SETTING_THROUGH},
    {"require", 0, OPTION_LIST, PORT(requires), "EXPR",
     "gather: suspend a member unless this is true", SETTING_REQUIRE},
    {"promote", 0, OPTION_LIST, PORT(promotes), "NAME=EXPR", "gather: give each batch a property",
     SETTING_PROMOTE},
    {"at", 0, OPTION_TEXT, PORT(at), "CALENDAR", "gather: cut batches off at these times",
     SETTING_AT},
    {0},
};

static const struct option_row directory_options[] = {
    {"to-directory", 0, OPTION_TEXT, PORT(to_directory), NULL, NULL, SETTING_TO_DIRECTORY},
    {"backup-directory", 0, OPTION_TEXT, PORT(backup_directory), NULL, NULL,
     SETTING_BACKUP_DIRECTORY},
    {"through-directory", 0, OPTION_TEXT, PORT(through_directory), NULL, NULL,
     SETTING_THROUGH_DIRECTORY},
    {0},
};

#define GROUPS(settings)                                                                           \
    ((const struct option_group[]){{selection_options, &(settings)->selection},                    \
                                   {policy_options, &(settings)->policy},                          \
                                   {throttle_options, &(settings)->throttle},                      \
                                   {max_instances_options, &(settings)->max_instances},            \
                                   {port_options, &(settings)->port},                              \
                                   {directory_options, &(settings)->port},                         \
                                   {0}})

const char *selection_key(const struct selection *selection)
{
    return selection->ordered ? "0" : selection->order_by;
}

int64_t port_first_chance(const struct port *port, int64_t instant)
{
    SCOPED_ARENA arena = {0};
    struct schedule schedule;
    struct error error;

    if (port->at &&
        schedule_load(span_of(port->at), SCHEDULE_TIMES, NULL, &schedule, &arena, &error))
        instant = schedule_next(&schedule, instant);
    if (port->window &&
        schedule_load(span_of(port->window), SCHEDULE_HOURS, NULL, &schedule, &arena, &error))
        instant = schedule_opens(&schedule, instant);
    return instant;
}

size_t settings_list_options(struct settings *settings,
                             struct option_group groups[SETTINGS_MOST_GROUPS])
{
    size_t count = 0;

    for (const struct option_group *group = GROUPS(settings); group->rows; group++)
        groups[count++] = *group;
    return count;
}

void settings_clear(struct settings *settings)
{
    for (const struct option_group *group = GROUPS(settings); group->rows; group++)
        options_clear(*group);
    settings->port.sink_options = (struct span){0};
}

void settings_pack(struct settings *settings, struct buffer *to)
{
    SCOPED_BUFFER all = {0};

    /*
     * Only a flow's file sets --max-instances. No tool's command line has it, so their parsers
     * leave it zero rather than UNSET.
     */
    if (settings->max_instances == 0)
        settings->max_instances = UNSET;
    options_pack(GROUPS(settings), &all);
    buffer_add(&all, settings->port.sink_options);
    options_merge(buffer_span(&all), SETTING_IDS, to);
}

void settings_unpack(struct settings *settings, struct span packed, struct arena *arena)
{
    struct selection before = settings->selection, *after = &settings->selection;
    struct buffer others = {0};

    /* --order-by and --ordered are one setting, so a layer that gives either replaces both. */
    after->order_by = NULL;
    after->ordered = false;
    buffer_add(&others, settings->port.sink_options);
    options_unpack(GROUPS(settings), packed, &others, arena);
    settings->port.sink_options = arena_keep(&others, arena);
    if (!after->order_by && !after->ordered) {
        after->order_by = before.order_by;
        after->ordered = before.ordered;
    }
}

/* Nothing can tell whether an upload in place has happened, so --in-place implies --once. */
static bool is_in_place(const struct port *port, struct arena *arena)
{
    static const struct option_row rows[] = {
        {"in-place", 0, OPTION_FLAG, 0, NULL, NULL, SETTING_IN_PLACE}, {0}};
    SCOPED_BUFFER others = {0};
    bool in_place = false;

    options_unpack((struct option_group[]){{rows, &in_place}, {0}}, port->sink_options, &others,
                   arena);
    return in_place;
}

void queue_settings(const struct queue *queue, struct settings *settings, struct arena *arena)
{
    settings_clear(settings);
    settings_unpack(settings, queue->declared, arena);
    settings_unpack(settings, queue->bound, arena);
    settings->policy.once |= is_in_place(&settings->port, arena);
}

bool queue_is_full(struct journal *journal, const struct queue *queue)
{
    SCOPED_ARENA arena = {0};
    struct settings settings;

    queue_settings(queue, &settings, &arena);
    return settings.max_instances != UNSET &&
           tally_live(journal, queue->id) >= settings.max_instances;
}
