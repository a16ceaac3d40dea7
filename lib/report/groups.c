/* Gathers findings by cause, and prints the groups. */
#include <inttypes.h>
#include <stdlib.h>

#include "process/complaint.h"
#include "report/continuation.h"
#include "report/findings.h"
#include "report/table.h"
#include "value/utf8.h"

enum { MOST_GROUPS = 1000, MOST_SHOWN = 100, MOST_QUOTED = 1000, INDENT = 2 };

struct group_member {
    const char *label;
    int64_t since;
    int64_t attempts;
    struct span reason;
    struct span last_words; /* the complaint that is quoted from its stderr */
    struct span command;
};

struct group {
    const struct remedy *remedy;
    const char *in;
    struct span cause; /* as in a `struct finding_cause`, like the next two */
    struct span type;
    bool varied; /* the reasons differ */
    size_t reason_size;
    const char *name;
    enum finding_kind kind;
    bool known; /* some of it has been reported before */
    int64_t count;
    struct group_member members[GROUP_MOST_MEMBERS];
};

static struct group *group_for(struct groups *groups, const struct finding *finding)
{
    const struct remedy *remedy = remedy_of(finding);
    struct arena *arena = &groups->arena;

    cause_of_finding(finding, &groups->cause);
    for (size_t i = groups->count; i-- > 0;)
        if (groups->items[i].remedy == remedy &&
            strcmp(groups->items[i].name, groups->cause.name) == 0)
            return &groups->items[i];
    if (groups->count == MOST_GROUPS)
        return NULL;
    const struct message *message =
        chunk_cache_get(groups->chunk_cache, ref_message(finding->work.ref));
    struct group *group = APPEND(groups->items, groups->count);
    *group = (struct group){remedy,
                            arena_text(arena, span_of(finding->queue->name)),
                            arena_copy(arena, buffer_span(&groups->cause.text)),
                            .reason_size = groups->cause.reason_size,
                            .name = arena_text(arena, span_of(groups->cause.name)),
                            .kind = finding->kind,
                            .type = arena_copy(arena, message ? message->type : SPAN("TYPE"))};
    return group;
}

void groups_add(struct groups *groups, const struct finding *finding, const char *label)
{
    struct span reason = utf8_prefix(finding->reason, MOST_QUOTED);
    struct span last_words = utf8_prefix(complaint_of(finding->work.stderr_tail), MOST_QUOTED);
    struct group *group = group_for(groups, finding);
    struct arena *arena = &groups->arena;

    groups->ungrouped += group ? 0 : finding->work.n;
    if (!group)
        return;
    if (group->count < GROUP_MOST_MEMBERS)
        group->members[group->count] =
            (struct group_member){label ? arena_text(arena, span_of(label)) : NULL,
                                  finding->since,
                                  finding->work.attempts,
                                  arena_copy(arena, reason),
                                  arena_copy(arena, last_words),
                                  continuation_of(groups->chunk_cache->journal, finding, arena)};
    group->varied |= !span_equal(group->members[0].reason, reason);
    group->count += finding->work.n;
}

void groups_add_known(struct groups *groups, const struct finding *finding)
{
    struct group *group = group_for(groups, finding);

    if (group)
        group->known = true;
}

bool groups_have_news(const struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        if (!groups->items[i].known)
            return true;
    return groups->ungrouped > 0;
}

/* Commands are never wrapped, so that they can be pasted. */
static void print_command(struct screen *screen, size_t indent, const char *when,
                          struct span command)
{
    screen_pad(screen, indent);
    screen_printf(screen, TONE_FAINT, "%s: ", when);
    screen_add(screen, TONE_GOOD, command);
    screen_end_line(screen);
}

static void print_member(struct screen *screen, const struct group *group,
                         const struct group_member *member, size_t label_width)
{
    struct output_table_cell age = cell_age(member->since);
    SCOPED_BUFFER text = {0};

    buffer_add_text(&text, member->label || !member->since ? "" : "last progress ");
    cell_add(&text, &age);
    if (member->attempts > 0)
        buffer_printf(&text, ", %" PRId64 " attempt%s", member->attempts,
                      member->attempts == 1 ? "" : "s");
    if (group->varied)
        buffer_printf(&text, ": %.*s", SPAN_ARGS(member->reason));
    if (member->last_words.size > 0 &&
        !(group->varied && memmem(member->reason.data, member->reason.size, member->last_words.data,
                                  member->last_words.size)))
        buffer_printf(&text, "; it printed: %.*s", SPAN_ARGS(member->last_words));
    if (text.size > 0) {
        size_t indent = INDENT + (label_width ? label_width + 2 : 0);
        screen_pad(screen, INDENT);
        screen_add(screen, TONE_STRONG, span_of(member->label));
        screen_pad(screen, indent - INDENT - text_width(span_of(member->label)));
        screen_wrap(screen, TONE_PLAIN, buffer_span(&text), indent);
        screen_end_line(screen);
    }
    if (member->command.size > 0)
        print_command(screen, 2 * (size_t)INDENT, "to continue it", member->command);
}

static struct span quote(struct span text, struct arena *arena)
{
    struct buffer quoted = {0};

    buffer_add_shell_word(&quoted, text);
    return arena_keep(&quoted, arena);
}

/* Fills in the commands that mend a group, and gives how many there are. */
static size_t suggest(struct groups *groups, const struct group *group, struct suggestion *ways)
{
    struct arena *arena = &groups->arena;
    size_t count = 0;
    struct remedy_objects objects = {
        groups->box, .first = quote(span_of(group->members[0].label), arena),
        .queue = quote(span_of(group->in), arena), .type = quote(group->type, arena)};
    struct buffer words = {0};

    if (group->count > GROUP_MOST_MEMBERS)
        buffer_printf(&words, " --cause %s", group->name);
    for (int64_t i = 0; group->count <= GROUP_MOST_MEMBERS && i < group->count; i++)
        buffer_printf(&words, " %.*s", SPAN_ARGS(quote(span_of(group->members[i].label), arena)));
    objects.findings = span_after(arena_keep(&words, arena), 1);
    for (size_t i = 0; i < REMEDY_MOST_WAYS && group->remedy->ways[i].tool; i++) {
        remedy_add_command(&words, &group->remedy->ways[i], &objects);
        ways[count++] = (struct suggestion){group->remedy->ways[i].when, arena_keep(&words, arena)};
    }
    return count;
}

static int by_size(const void *a, const void *b)
{
    const struct group *one = a, *other = b;

    if (one->count != other->count)
        return one->count > other->count ? -1 : 1;
    return strcmp(one->name, other->name);
}

void groups_sort(struct groups *groups)
{
    if (groups->count > 1)
        qsort(groups->items, groups->count, sizeof *groups->items, by_size);
}

struct group_summary groups_summarize(struct groups *groups, size_t index)
{
    const struct group *group = &groups->items[index];
    struct group_summary summary = {group->count,
                                    group->count == 1 ? group->remedy->one : group->remedy->many,
                                    group->in,
                                    {group->cause.data, group->reason_size},
                                    group->members[0].label,
                                    .since = group->members[0].since};
    struct buffer command = {0};

    /* A backlog's reason is shown unmasked: it quotes no data, and its number is what matters. */
    if (group->kind == FINDING_BACKLOG)
        summary.reason = group->members[0].reason;
    remedy_add_command(&command, &remedy_details,
                       &(struct remedy_objects){groups->box, .findings = span_of(group->name)});
    summary.ways[0] =
        (struct suggestion){remedy_details.when, arena_keep(&command, &groups->arena)};
    summary.way_count = 1 + suggest(groups, group, summary.ways + 1);
    return summary;
}

static void print_group(struct screen *screen, struct groups *groups, const struct group *group)
{
    const struct group_member *end = group->members + MIN(group->count, GROUP_MOST_MEMBERS);
    struct span cause = group->varied ? (struct span){group->cause.data, group->reason_size}
                                      : group->members[0].reason;
    size_t label_width = 0;

    screen_wrap(screen, TONE_BAD,
                span_of(arena_printf(&groups->arena, "%" PRId64 " %s %s: %.*s", group->count,
                                     group->count == 1 ? group->remedy->one : group->remedy->many,
                                     group->in, SPAN_ARGS(cause))),
                0);
    screen_end_line(screen);
    screen_pad(screen, INDENT);
    screen_printf(screen, TONE_STRONG, "cause %s", group->name);
    screen_wrap(screen, TONE_PLAIN, span_after(group->cause, group->reason_size),
                INDENT + strlen("cause ") + CAUSE_NAME_LENGTH);
    screen_end_line(screen);
    for (const struct group_member *member = group->members; member < end; member++)
        label_width = MAX(label_width, text_width(span_of(member->label)));
    for (const struct group_member *member = group->members; member < end; member++)
        print_member(screen, group, member, label_width);
    if (group->count > GROUP_MOST_MEMBERS) {
        screen_pad(screen, INDENT);
        screen_printf(screen, TONE_PLAIN, "and %" PRId64 " more",
                      group->count - GROUP_MOST_MEMBERS);
        screen_end_line(screen);
    }
    struct suggestion ways[REMEDY_MOST_WAYS];
    for (size_t i = 0, count = suggest(groups, group, ways); i < count; i++)
        print_command(screen, INDENT, ways[i].when, ways[i].command);
}

static void print_json(const struct groups *groups, struct screen *screen)
{
    static const struct output_table_column columns[] = {{.field = "cause"},
                                                         {.field = "count"},
                                                         {.field = "kind"},
                                                         {.field = "in"},
                                                         {.field = "reason"},
                                                         {.field = "ref"},
                                                         {0}};
    struct output_table table = {.screen = screen, .columns = columns};
    const struct output_table_cell none = {0};

    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = &groups->items[i];
        if (!group->known)
            table_add(&table, (struct output_table_cell[]){
                                  cell_word(group->name, TONE_PLAIN), cell_number(group->count),
                                  cell_word(finding_kind_name(group->kind), TONE_PLAIN),
                                  cell_word(group->in, TONE_PLAIN), cell_text(group->cause),
                                  cell_optional(span_of(group->members[0].label))});
    }
    if (groups->ungrouped > 0)
        table_add(&table, (struct output_table_cell[]){none, cell_number(groups->ungrouped), none,
                                                       none, none, none});
    table_end(&table);
}

static void print_groups(struct groups *groups, struct screen *screen)
{
    int64_t shown = 0;

    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = &groups->items[i];
        if (group->known)
            continue;
        if (shown == MOST_SHOWN) {
            groups->ungrouped += group->count;
            continue;
        }
        if (shown++ > 0)
            screen_end_line(screen);
        print_group(screen, groups, group);
    }
    if (groups->ungrouped > 0) {
        screen_end_line(screen);
        screen_printf(screen, TONE_BAD, "and %" PRId64 " with other causes; --json lists them all",
                      groups->ungrouped);
        screen_end_line(screen);
    }
}

void groups_end(struct groups *groups, struct screen *screen)
{
    if (screen->json)
        print_json(groups, screen);
    else
        print_groups(groups, screen);
    groups_release(groups);
}

void groups_release(struct groups *groups)
{
    free(groups->items);
    buffer_release(&groups->cause.text);
    arena_release(&groups->arena);
}
