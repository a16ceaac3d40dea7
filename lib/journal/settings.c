#include "journal/settings.h"

#include "base/memory.h"

#define SELECTION(name) offsetof(struct selection, name)
#define POLICY(name) offsetof(struct policy, name)
#define PORT(name) offsetof(struct port, name)

const struct option_row selection_options[] = {
    {"type", 't', OPTION_LIST, SELECTION(types), "TYPE", "take this type, which may be a glob"},
    {"where", 0, OPTION_TEXT, SELECTION(where), "EXPR", "take only messages that match"},
    {"tap", 0, OPTION_FLAG, SELECTION(tap), NULL, "take copies, without counting as a route"},
    {"order-by", 0, OPTION_TEXT, SELECTION(order_by), "EXPR", "one at a time for each key"},
    {"ordered", 0, OPTION_FLAG, SELECTION(ordered), NULL, "one at a time, in order"},
    {0},
};

const struct option_row policy_options[] = {
    {"retry", 0, OPTION_COUNT, POLICY(retry), "N", "retry a failure N times"},
    {"retry-delay", 0, OPTION_DURATION, POLICY(retry_delay), "D",
     "wait D (10s) before a retry, doubling up to 15m"},
    {"retry-for", 0, OPTION_DURATION, POLICY(retry_for), "D", "retry unavailability for D (3d)"},
    {"timeout", 0, OPTION_DURATION, POLICY(timeout), "D", "stop an attempt after D"},
    {"once", 0, OPTION_FLAG, POLICY(once), NULL, "never repeat what may have happened"},
    {0},
};

const struct option_row port_options[] = {
    {"to", 0, OPTION_TEXT, PORT(to), "DESTINATION", "deliver there"},
    {"backup", 0, OPTION_TEXT, PORT(backup), "DESTINATION", "or there, after the retries"},
    {"map", 0, OPTION_TEXT, PORT(map), "EXPR", "send this value instead"},
    {"overwrite", 0, OPTION_FLAG, PORT(overwrite), NULL, "replace a file that exists"},
    {"envelopes", 0, OPTION_FLAG, PORT(envelopes), NULL, "send envelopes, for another box"},
    {"rate", 0, OPTION_TEXT, PORT(rate), "N/D", "start at most N attempts in any D"},
    {"sql", 0, OPTION_TEXT, PORT(sql), "STATEMENT", "database: run this, with :name bound"},
    {"header", 0, OPTION_LIST, PORT(headers), "TEMPLATE", "URL: send this 'Name: value'"},
    {"batch", 0, OPTION_POSITIVE, PORT(batch), "N", "archive: put at most N in one"},
    {"member", 0, OPTION_TEXT, PORT(member), "TEMPLATE", "archive: name its members so"},
    {0},
};

static const struct option_row directory_options[] = {
    {"to-directory", 0, OPTION_TEXT, PORT(to_directory), NULL, NULL},
    {"backup-directory", 0, OPTION_TEXT, PORT(backup_directory), NULL, NULL},
    {0},
};

static const struct {
    const struct option_row *rows;
    size_t offset;
} parts[] = {
    {selection_options, offsetof(struct settings, selection)},
    {policy_options, offsetof(struct settings, policy)},
    {port_options, offsetof(struct settings, port)},
    {directory_options, offsetof(struct settings, port)},
};

const char *selection_key(const struct selection *selection)
{
    return selection->ordered ? "0" : selection->order_by;
}

static struct option_group part_of(struct settings *settings, size_t i)
{
    return (struct option_group){parts[i].rows, (char *)settings + parts[i].offset};
}

void settings_clear(struct settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        options_clear(part_of(settings, i));
}

void settings_pack(struct settings *settings, struct buffer *to)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        options_pack(part_of(settings, i), to);
}

void settings_unpack(struct settings *settings, struct span packed, struct arena *arena)
{
    struct selection before = settings->selection, *after = &settings->selection;

    /* The two ways to give an order are one setting. */
    after->order_by = NULL;
    after->ordered = false;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        options_unpack(part_of(settings, i), packed, arena);
    if (!after->order_by && !after->ordered) {
        after->order_by = before.order_by;
        after->ordered = before.ordered;
    }
}
