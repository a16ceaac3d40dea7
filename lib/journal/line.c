/*
 * The lines in which work with a key stands. A server takes a round trip for each query, so the
 * heads of many lines are looked up together: when a batch of work joins them, and when work has
 * left them.
 */
#include "journal/internal.h"
#include "journal/mail.h"

#include <stdlib.h>

enum { MOST_LEAVERS = 1024 };

/* Work that has left a line, in which the next work has yet to be unblocked. */
struct leaver {
    int64_t ref;
    struct span key;
};

/*
 * The oldest work with a key. A reply that is in an instance's mail blocks nothing, so is left out.
 */
struct line_head {
    int64_t ref; /* 0 if the line is empty */
    int64_t due;
    enum work_status status;
    unsigned flags;
};

static void read_head(void *heads, size_t index, struct db_rows *row)
{
    struct line_head *head = (struct line_head *)heads + index;

    head->ref = db_integer(row);
    head->due = db_integer(row);
    head->status = (enum work_status)db_integer(row);
    head->flags = (unsigned)db_integer(row);
}

/* Finds the head of each key's line in a queue. It ignores the work `but`, unless that is 0. */
static void find_heads(struct journal *journal, int64_t queue, int64_t but, struct db_key *keys,
                       size_t count, struct line_head *heads)
{
    const struct db_search search = {
        "SELECT ref, due, status, flags FROM work WHERE queue = ?1 AND ref <> ?2 AND "
        "status <> ?3 AND key = ?4 ORDER BY ref LIMIT 1",
        "SELECT key FROM work WHERE queue = ?1 AND key >= ?4 AND key <= ?5 ORDER BY key LIMIT 1",
        read_head, heads};

    db_search(journal->db, &search, keys, count,
              DB_ARGUMENTS(INTEGER(queue), INTEGER(but), INTEGER(WORK_MAILED)));
}

static struct line_head head_without(struct journal *journal, int64_t ref, struct span key)
{
    struct line_head head = {0};

    find_heads(journal, ref_queue(ref), ref, &(struct db_key){.bytes = INDEXED(key).span}, 1,
               &head);
    return head;
}

static void let_go(struct journal *journal, struct line_head head)
{
    struct work work = {head.ref, 1, head.status, head.flags, .due = head.due};

    if (!head.ref || head.status != WORK_BLOCKED)
        return;
    count_remember(journal, &work);
    count_out(journal, work.ref);
    work.status = work.due > 0 ? WORK_WAITING : WORK_READY;
    count_in(journal, work.ref, count_of(&work));
    db_update_fenced(journal->db, "work",
                     "status = ?2, due = CASE WHEN due > 0 THEN due ELSE " WORK_RANK " END",
                     "ref = ?1", INTEGER(work.ref), INTEGER(work.status));
}

void lines_advance(struct journal *journal)
{
    struct leavers *leavers = &journal->leavers;
    size_t count = leavers->count;

    if (count == 0)
        return;
    struct db_key *keys = arena_take(&leavers->arena, count * sizeof *keys);
    struct line_head *heads = arena_new(&leavers->arena, count * sizeof *heads), *head = heads;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct db_key){leavers->items[i].key, .index = i};
    find_heads(journal, ref_queue(leavers->items->ref), 0, keys, count, heads);
    for (size_t i = 0; i < count; i++) {
        const struct leaver *leaver = &leavers->items[keys[i].index];
        head = keys[i].is_repeat ? head : &heads[keys[i].index];
        /* The row of work that has only just left may still have its key, so look past that row. */
        if (head->ref == leaver->ref)
            *head = head_without(journal, leaver->ref, leaver->key);
        if (i + 1 == count || !keys[i + 1].is_repeat)
            let_go(journal, *head);
    }
    lines_forget(journal);
}

void lines_forget(struct journal *journal)
{
    free(journal->leavers.items);
    arena_release(&journal->leavers.arena);
    journal->leavers = (struct leavers){0};
}

void work_leave_line(struct journal *journal, struct work *work)
{
    struct leavers *leavers = &journal->leavers;

    if (work->key.size > 0 && work->status != WORK_BLOCKED && work->status != WORK_MAILED) {
        if (leavers->count == MOST_LEAVERS ||
            (leavers->count > 0 && ref_queue(leavers->items->ref) != ref_queue(work->ref)))
            lines_advance(journal);
        *APPEND(leavers->items, leavers->count) =
            (struct leaver){work->ref, arena_copy(&leavers->arena, INDEXED(work->key).span)};
    }
    work->key = (struct span){0};
}

static bool find_untried(struct journal *journal, int64_t ref, struct work *head,
                         struct arena *arena)
{
    return work_find(journal, ref, head, arena) &&
           (head->status == WORK_READY || head->status == WORK_WAITING) && head->attempts == 0 &&
           !(head->flags & WORK_INSTANCE);
}

/*
 * An older message joins a line after newer ones when it is adopted, routed again or given back. If
 * the line's head, `ref`, has not been tried yet, this blocks it so that the older message can go
 * first. True if it did.
 */
static bool gives_way(struct journal *journal, int64_t ref)
{
    SCOPED_ARENA arena = {0};
    struct work head;

    if (!find_untried(journal, ref, &head, &arena))
        return false;
    head.status = WORK_BLOCKED;
    work_update(journal, &head);
    reply_offer_again(journal, &head);
    return true;
}

/* Makes the work `ref` the head of a line if it can be. False if it must stand behind another. */
static bool passes(struct journal *journal, int64_t ref, int64_t head)
{
    return !head || (head > ref && gives_way(journal, head));
}

static int64_t head_of_line(struct journal *journal, int64_t ref, struct span key)
{
    lines_advance(journal);
    return key.size > 0 ? head_without(journal, ref, key).ref : 0;
}

static bool takes_lead(struct journal *journal, const struct work *work)
{
    return passes(journal, work->ref, head_of_line(journal, work->ref, work->key));
}

/* Blocks those of one queue's new works that must stand behind another. They are in order. */
static void block_followers(struct journal *journal, struct work *works, size_t work_count)
{
    SCOPED_ARENA arena = {0};
    struct db_key *keys = arena_take(&arena, work_count * sizeof *keys);
    struct line_head *heads = arena_new(&arena, work_count * sizeof *heads);
    int64_t head = 0;
    size_t count = 0;

    for (size_t i = 0; i < work_count; i++)
        if (works[i].key.size > 0)
            keys[count++] = (struct db_key){key_indexed(works[i].key, &arena), .index = i};
    find_heads(journal, ref_queue(works->ref), 0, keys, count, heads);
    for (const struct db_key *key = keys; key < keys + count; key++) {
        struct work *work = &works[key->index];
        head = key->is_repeat ? head : heads[key->index].ref;
        if (!passes(journal, work->ref, head))
            work->status = WORK_BLOCKED;
        head = head ? MIN(head, work->ref) : work->ref;
    }
}

static int by_ref(const void *first, const void *second)
{
    const struct work *a = first, *b = second;

    return (a->ref > b->ref) - (a->ref < b->ref);
}

void lines_admit(struct journal *journal, struct work *works, size_t count)
{
    bool is_sorted = true, has_keys = false;

    for (size_t i = 0; i < count; i++) {
        work_set(journal, &works[i], works[i].due ? WORK_WAITING : WORK_READY, works[i].due);
        is_sorted &= i == 0 || works[i - 1].ref < works[i].ref;
        has_keys |= works[i].key.size > 0;
    }
    if (!is_sorted)
        qsort(works, count, sizeof *works, by_ref);
    if (!has_keys)
        return;
    lines_advance(journal);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && ref_queue(works[end].ref) == ref_queue(works[start].ref))
            end++;
        block_followers(journal, works + start, end - start);
    }
}

void work_enqueue(struct journal *journal, struct work *work)
{
    lines_admit(journal, work, 1);
    work_insert_untried(journal, work, 1);
    expiry_review_stored(journal, work);
}

void work_join_line(struct journal *journal, struct work *work, struct span key)
{
    work->key = key;
    if (work_is_pending(work->status) && !takes_lead(journal, work))
        work->status = WORK_BLOCKED;
    work_update(journal, work);
}

bool work_can_lead(struct journal *journal, int64_t ref, struct span key)
{
    int64_t head = head_of_line(journal, ref, key);
    SCOPED_ARENA arena = {0};
    struct work work;

    return !head || (head > ref && find_untried(journal, head, &work, &arena));
}

void work_lead_line(struct journal *journal, struct work *work, struct span key)
{
    work_leave_line(journal, work);
    work->key = key;
    work->status = work->status == WORK_BLOCKED ? WORK_READY : work->status;
    work_update(journal, work);
    takes_lead(journal, work);
}
