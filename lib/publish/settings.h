/* A queue's settings are the options that declared it. Each is unset until one gives it. */
#pragma once

#include "base/options.h"
#include "journal/queue.h"

struct selection {
    struct words types;
    const char *where;
    const char *order_by;
    bool ordered;
    bool tap;
};

/* How attempts are made and retried, for deliveries, steps and undos alike. */
struct policy {
    int64_t retry;
    int64_t retry_delay;
    int64_t retry_for;
    int64_t timeout;
    bool once;
    const char *unavailable_on; /* statuses that mean what 75 does */
    const char *unknown_on;     /* statuses that mean what 76 does */
};

/* How many attempts there may be, by all runs together, at deliveries or at one step. */
struct throttle {
    const char *rate;
    int64_t concurrency;
};

struct port {
    const char *to;
    const char *backup;
    const char *map;
    bool envelopes;
    const char *window;
    int64_t batch;
    bool gather;
    const char *through; /* these four are only for a port that gathers */
    struct words requires;
    struct words promotes;
    const char *at;
    struct span sink_options; /* packed, since only each sink knows its own */

    /*
     * No option gives these: they are where the destinations and the command were declared. For
     * files and archives, whose paths are absolute, that is their file system's mount point.
     */
    const char *to_directory;
    const char *backup_directory;
    const char *through_directory;
};

struct settings {
    struct selection selection;
    struct policy policy;
    struct throttle throttle;
    struct port port;
    int64_t max_instances; /* a flow's */
};

extern const struct option_row selection_options[];
extern const struct option_row policy_options[];
extern const struct option_row throttle_options[];
extern const struct option_row port_options[];
extern const struct option_row max_instances_options[]; /* it fills an int64_t */

/* The expression that orders its deliveries, or NULL. */
const char *selection_key(const struct selection *selection);

/* When a port's calendars first let it send what is due at an instant. */
int64_t port_first_chance(const struct port *port, int64_t instant);

/* Whether a flow has as many live instances as its --max-instances allows. */
bool queue_is_full(struct journal *journal, const struct queue *queue);

enum { SETTINGS_MOST_GROUPS = 12 };

/* Fills in a group for each table of options but those of the sinks, and gives their number. */
size_t settings_list_options(struct settings *settings,
                             struct option_group groups[SETTINGS_MOST_GROUPS]);

void settings_clear(struct settings *settings);
void settings_pack(struct settings *settings, struct buffer *to);

/* Lays packed settings over these. Their text goes in the arena. */
void settings_unpack(struct settings *settings, struct span packed, struct arena *arena);

/*
 * Gives the settings that a flow has declared for a queue, overridden by those of the command line.
 */
void queue_settings(const struct queue *queue, struct settings *settings, struct arena *arena);
