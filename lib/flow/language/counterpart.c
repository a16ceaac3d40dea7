#include "flow/language/counterpart.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/random.h"

/* How alike two statements are. Each grade outweighs many of the one below. */
enum likeness {
    UNLIKE = 0,
    SAME_KIND = 1,
    SIMILAR = 20, /* half of their words are the same */
    NAMESAKE = 400,
    SAME_LINE_WITHIN = 5000, /* for each line that two blocks have in common */
    SAME_LINE = 10000,
};

/* With more pairs than this to compare, nothing has a counterpart. */
enum { MOST_PAIRS = 1 << 20 };

/* Some digests, sorted. */
struct bag {
    uint64_t *items;
    size_t count;
};

struct sketch {
    struct bag words; /* of its own line */
    struct bag lines; /* of the statements that it holds */
};

struct matching {
    struct counterparts *map;
    struct sketch *old, *new; /* by id */
    struct arena *arena;
};

struct span statement_text(struct span source, const struct statement *statement)
{
    return (struct span){source.data + statement->offset,
                         MAX(statement->end, statement->offset) - statement->offset};
}

size_t statement_last_id(const struct statement *statement)
{
    const struct statement *const lists[] = {statement->body, statement->catches,
                                             statement->compensation};
    size_t id = statement->id;

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct statement *last = lists[i];
        while (last && last->next)
            last = last->next;
        size_t within = last ? statement_last_id(last) : 0;
        id = MAX(id, within);
    }
    return id;
}

static int by_digest(const void *a, const void *b)
{
    const uint64_t *first = a, *second = b;

    return (*first > *second) - (*first < *second);
}

static size_t count_shared(struct bag a, struct bag b)
{
    size_t shared = 0;

    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        int order = by_digest(&a.items[i], &b.items[j]);
        shared += order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    return shared;
}

/* The keyword is left out, since all statements of a kind have it. */
static struct bag words_of(struct span text, struct arena *arena)
{
    struct bag bag = {arena_take(arena, (text.size / 2 + 1) * sizeof *bag.items), 0};

    for (size_t start = 0, end = 0; end <= text.size; end++) {
        unsigned char byte = end < text.size ? (unsigned char)text.data[end] : ' ';
        if (isalnum(byte) || byte == '_' || byte > 127)
            continue;
        if (start > 0 && end > start)
            bag.items[bag.count++] =
                random_digest(0, (struct span){text.data + start, end - start});
        start = end + 1;
    }
    qsort(bag.items, bag.count, sizeof *bag.items, by_digest);
    return bag;
}

static struct sketch *sketch_all(struct flow_text text, struct arena *arena)
{
    const struct statement **statements = text.flow->statements;
    struct sketch *sketches = arena_new(arena, text.flow->statement_count * sizeof *sketches);

    for (size_t id = 0; id < text.flow->statement_count; id++) {
        if (!statements[id])
            continue;
        size_t last = statement_last_id(statements[id]);
        struct bag lines = {arena_take(arena, (last - id + 1) * sizeof *lines.items), 0};
        for (size_t within = id + 1; within <= last; within++)
            if (statements[within])
                lines.items[lines.count++] =
                    random_digest(0, statement_text(text.source, statements[within]));
        qsort(lines.items, lines.count, sizeof *lines.items, by_digest);
        sketches[id] =
            (struct sketch){words_of(statement_text(text.source, statements[id]), arena), lines};
    }
    return sketches;
}

/* Whether a statement's own line does nothing but arrange other statements. */
static bool is_frame(const struct statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_LISTEN:
    case STATEMENT_SCOPE:
    case STATEMENT_CATCH:
    case STATEMENT_COMPENSATION:
    case STATEMENT_IF:
    case STATEMENT_ARM:
    case STATEMENT_WHILE:
    case STATEMENT_FOR:
    case STATEMENT_PARALLEL:
    case STATEMENT_BRANCH:
        return true;
    default:
        return false;
    }
}

static bool are_same_name(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static const char *variable_of(const struct flow *flow, const struct statement *statement)
{
    return statement->variable == NO_VARIABLE ? NULL : flow->variables.items[statement->variable];
}

bool counterpart_is_namesake(const struct counterparts *map, const struct statement *old,
                             const struct statement *new)
{
    /* Every `shell` has that label, so it tells nothing. */
    return are_same_name(old->name, new->name) ||
           (are_same_name(old->label, new->label) && strcmp(old->label, "shell") != 0) ||
           are_same_name(variable_of(map->old.flow, old), variable_of(map->new.flow, new));
}

static bool have_same_line(const struct counterparts *map, const struct statement *old,
                           const struct statement *new)
{
    return span_equal(statement_text(map->old.source, old), statement_text(map->new.source, new));
}

bool counterpart_is_unchanged(const struct counterparts *map, const struct statement *new)
{
    return map->backward[new->id] && have_same_line(map, map->backward[new->id], new);
}

bool counterparts_share_convoy(const struct counterparts *map)
{
    const struct statement *old = map->old.flow->activation, *new = map->new.flow->activation;

    if (!old->key || !new->key)
        return old->key == new->key;
    for (; old && new; old = old->next_opener, new = new->next_opener)
        if (!are_same_name(old->name, new->name) ||
            !span_equal(expression_source(old->key), expression_source(new->key)))
            return false;
    return !old && !new;
}

/* A `receive` becomes a way of a `listen` when it is given a time-out. */
static bool listens_for(const struct statement *listen, const struct statement *receive)
{
    if (listen->kind != STATEMENT_LISTEN || receive->kind != STATEMENT_RECEIVE)
        return false;
    for (const struct statement *way = listen->body; way; way = way->next)
        if (are_same_name(way->name, receive->name))
            return true;
    return false;
}

static int64_t likeness_of(const struct matching *matching, const struct statement *old,
                           const struct statement *new)
{
    const struct counterparts *map = matching->map;
    struct bag before = matching->old[old->id].words, after = matching->new[new->id].words;

    if ((old->opens || old == map->old.flow->opening) !=
        (new->opens || new == map->new.flow->opening))
        return UNLIKE;
    if (listens_for(old, new) || listens_for(new, old))
        return NAMESAKE;
    if (old->kind != new->kind || old->scope_kind != new->scope_kind ||
        (old->jobs > 0) != (new->jobs > 0) ||
        (old->kind == STATEMENT_SCOPE && !are_same_name(old->name, new->name)))
        return UNLIKE;
    if (have_same_line(map, old, new))
        return is_frame(old) && old->kind != STATEMENT_SCOPE ? 2 * NAMESAKE : SAME_LINE;
    return SAME_KIND + (counterpart_is_namesake(map, old, new) ? NAMESAKE : 0) +
           (4 * count_shared(before, after) >= before.count + after.count ? SIMILAR : 0);
}

static int64_t weigh(const struct matching *matching, const struct statement *old,
                     const struct statement *new)
{
    int64_t likeness = likeness_of(matching, old, new);
    size_t shared = count_shared(matching->old[old->id].lines, matching->new[new->id].lines);

    return likeness == UNLIKE ? UNLIKE : likeness + SAME_LINE_WITHIN * (int64_t)shared;
}

struct list {
    const struct statement **items;
    size_t count;
};

static struct list list_of(const struct statement *first, struct arena *arena)
{
    struct list list = {0};

    for (const struct statement *each = first; each; each = each->next)
        list.count++;
    list.items = arena_take(arena, (list.count + 1) * sizeof(const struct statement *));
    for (size_t i = 0; first; first = first->next)
        list.items[i++] = first;
    return list;
}

/*
 * There is a cell for each pair of a position in the old list and one in the new, counting the ends
 * of the lists.
 */
struct cell {
    int64_t weight; /* of the two statements that come next */
    int64_t before; /* of the best alignment of all that comes before */
    int64_t after;  /* of the best alignment of the rest */
};

static int64_t best_of(int64_t a, int64_t b, int64_t c)
{
    return MAX(MAX(a, b), c);
}

static struct cell *tabulate(const struct matching *matching, struct list old, struct list new,
                             struct arena *arena)
{
    size_t width = new.count + 1;
    struct cell *cells = arena_new(arena, (old.count + 1) * width * sizeof *cells);

    for (size_t i = 0; i < old.count; i++) {
        for (size_t j = 0; j < new.count; j++) {
            struct cell *at = &cells[i * width + j];
            at->weight = weigh(matching, old.items[i], new.items[j]);
            at[width + 1].before = best_of(at->before + at->weight, at[1].before, at[width].before);
        }
    }
    for (size_t i = old.count; i-- > 0;) {
        for (size_t j = new.count; j-- > 0;) {
            struct cell *at = &cells[i * width + j];
            at->after = best_of(at[width + 1].after + at->weight, at[1].after, at[width].after);
        }
    }
    return cells;
}

/*
 * The partner that every best alignment gives to a row's old statement, or NULL if they disagree.
 */
static const struct statement *sure_partner(const struct cell *row, struct list new, int64_t best)
{
    const struct cell *below = row + new.count + 1;
    const struct statement *partner = NULL;

    for (size_t j = 0; j <= new.count; j++) {
        bool pairs =
            row[j].weight > 0 && row[j].before + row[j].weight + below[j + 1].after == best;
        if (row[j].before + below[j].after == best || (pairs && partner))
            return NULL;
        partner = pairs ? new.items[j] : partner;
    }
    return partner;
}

static void align(struct matching *matching, const struct statement *first_old,
                  const struct statement *first_new)
{
    SCOPED_ARENA arena = {0};

    if (!first_old || !first_new)
        return;
    struct list old = list_of(first_old, &arena), new = list_of(first_new, &arena);
    if (old.count * new.count > MOST_PAIRS)
        return;
    const struct cell *cells = tabulate(matching, old, new, &arena);
    for (size_t i = 0; i < old.count; i++) {
        const struct statement *from = old.items[i];
        const struct statement *to = sure_partner(&cells[i * (new.count + 1)], new, cells->after);
        if (!to)
            continue;
        matching->map->forward[from->id] = to;
        matching->map->backward[to->id] = from;
        align(matching, from->body, to->body);
        align(matching, from->catches, to->catches);
        align(matching, from->compensation, to->compensation);
    }
}

static void unpair(struct counterparts *map, const struct statement *old)
{
    for (size_t id = old ? old->id : 1, last = old ? statement_last_id(old) : 0; id <= last; id++) {
        if (map->forward[id])
            map->backward[map->forward[id]->id] = NULL;
        map->forward[id] = NULL;
    }
}

/*
 * Lists the statements that do something, and that have no counterpart with exactly the same line.
 */
static struct list find_loose(const struct counterparts *map, bool in_new, struct arena *arena)
{
    const struct flow *flow = in_new ? map->new.flow : map->old.flow;
    struct list loose = {arena_take(arena, flow->statement_count * sizeof(struct statement *)), 0};

    for (size_t id = 0; id < flow->statement_count; id++) {
        const struct statement *statement = flow->statements[id];
        const struct statement *new = in_new ? statement : map->forward[id];
        if (statement && !is_frame(statement) && statement->kind != STATEMENT_LOG &&
            !(new &&counterpart_is_unchanged(map, new)))
            loose.items[loose.count++] = statement;
    }
    return loose;
}

static bool is_better_pair(const struct matching *matching, const struct statement *old,
                           const struct statement *new)
{
    const struct statement *to = matching->map->forward[old->id];
    const struct statement *from = matching->map->backward[new->id];
    int64_t likeness = likeness_of(matching, old, new);

    return likeness >= SIMILAR && to != new->parent &&from != old->parent &&
           (!to || likeness > likeness_of(matching, old, to)) &&
           (!from || likeness > likeness_of(matching, from, new));
}

/*
 * Finds the statements that have moved. An alignment keeps the order, so it mistakes two statements
 * that have changed places for edits.
 */
static void find_relocations(struct matching *matching, struct arena *scratch)
{
    struct counterparts *map = matching->map;
    struct list old = find_loose(map, false, scratch), new = find_loose(map, true, scratch);

    if (old.count * new.count > MOST_PAIRS) {
        unpair(map, map->old.flow->root);
        return;
    }
    for (size_t i = 0; i < old.count; i++) {
        for (size_t j = 0; j < new.count; j++) {
            if (!is_better_pair(matching, old.items[i], new.items[j]))
                continue;
            struct relocation *found = arena_take(matching->arena, sizeof *found);
            *found = (struct relocation){old.items[i], new.items[j], map->relocations};
            map->relocations = found;
        }
    }
    for (const struct relocation *each = map->relocations; each; each = each->next) {
        unpair(map, map->forward[each->from->id] ? each->from : NULL);
        unpair(map, map->backward[each->to->id]);
    }
}

/* Variables go by their names, but each catch has an $error of its own. */
static void match_variables(struct counterparts *map)
{
    const struct words *old = &map->old.flow->variables, *new = &map->new.flow->variables;

    for (size_t slot = 0; slot < new->count; slot++) {
        map->old_slots[slot] = NO_VARIABLE;
        for (size_t i = 0; i < old->count && strcmp(new->items[slot], "error") != 0; i++)
            if (strcmp(old->items[i], new->items[slot]) == 0)
                map->old_slots[slot] = i;
    }
    for (size_t id = 0; id < map->new.flow->statement_count; id++)
        if (map->backward[id] && map->backward[id]->kind == STATEMENT_CATCH)
            map->old_slots[map->new.flow->statements[id]->variable] = map->backward[id]->variable;
}

struct counterparts counterparts_find(struct flow_text old, struct flow_text new,
                                      struct arena *arena)
{
    SCOPED_ARENA scratch = {0};
    struct counterparts map = {
        .old = old,
        .new = new,
        .forward = arena_new(arena, old.flow->statement_count * sizeof(struct statement *)),
        .backward = arena_new(arena, new.flow->statement_count * sizeof(struct statement *)),
        .old_slots = arena_take(arena, (new.flow->variables.count + 1) * sizeof(size_t))};
    struct matching matching = {&map, sketch_all(old, &scratch), sketch_all(new, &scratch), arena};

    align(&matching, old.flow->root, new.flow->root);
    find_relocations(&matching, &scratch);
    match_variables(&map);
    return map;
}
