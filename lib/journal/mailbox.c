/*
 * The table `mail`. A runner reads the mail of each instance several times in a turn, so that of
 * many instances can be read ahead in one go. Every change to it is made here, and keeps that copy
 * right.
 */
#include "journal/foresight.h"
#include "journal/internal.h"
#include "journal/mail.h"

#include <stdlib.h>

/*
 * An instance with TOO_MUCH mail may have more, so its mail is read from the database each time. So
 * is that of an instance with a response larger than LARGEST_DATA.
 */
enum { TOO_MUCH = 4, LARGEST_DATA = 4096 };

struct mailbox {
    int64_t instance;
    struct mail *items; /* by ref */
    size_t count;
    bool is_stale;
};

/* The work of a reply that is in some mail. It is known until that work changes. */
struct mailed_reply {
    int64_t ref;
    struct work *work; /* or NULL */
};

struct mailboxes {
    struct journal *journal;
    struct mailbox *items; /* by instance */
    size_t count;
    struct mailed_reply *replies; /* by ref */
    size_t reply_count;
    struct foresight parked;
    struct arena arena;
};

/* Compares two mailboxes or two mailed replies, by the number that is the first member of each. */
static int by_number(const void *first, const void *second)
{
    const int64_t *a = first, *b = second;

    return (*a > *b) - (*a < *b);
}

static struct mailbox *known_mailbox(struct journal *journal, int64_t instance)
{
    const struct mailboxes *all = journal->mailboxes;
    struct mailbox *mailbox =
        all ? bsearch(&instance, all->items, all->count, sizeof *mailbox, by_number) : NULL;

    return mailbox && !mailbox->is_stale ? mailbox : NULL;
}

static struct mailed_reply *known_reply(struct journal *journal, int64_t ref)
{
    const struct mailboxes *all = journal->mailboxes;

    return all && all->reply_count > 0
               ? bsearch(&ref, all->replies, all->reply_count, sizeof *all->replies, by_number)
               : NULL;
}

static void read_mail(struct journal *journal, struct db_rows *row, struct mail *mail,
                      struct arena *arena)
{
    mail->ref = db_integer(row);
    mail->at = db_integer(row);
    mail->kind = (enum mail_kind)stored_enum(journal, row, "the kind of some mail", MAIL_KINDS);
    mail->ticket = db_integer(row);
    mail->data = db_copy(row, arena);
    stored_layout(journal, row, "some mail", LAYOUT_MAIL);
}

bool mail_next(struct journal *journal, struct mail *mail, struct arena *arena)
{
    const struct mailbox *mailbox = known_mailbox(journal, mail->instance);

    if (mailbox) {
        size_t i = 0;
        while (i < mailbox->count && mailbox->items[i].ref <= mail->ref)
            i++;
        if (i == mailbox->count)
            return false;
        *mail = mailbox->items[i];
        if (mail->data.size > 0)
            mail->data = arena_copy(arena, mail->data);
    } else {
        struct db_rows *row = db_query(journal->db,
                                       "SELECT ref, at, kind, ticket, data, layout FROM mail "
                                       "WHERE instance = ?1 AND ref > ?2 ORDER BY ref LIMIT 1",
                                       INTEGER(mail->instance), INTEGER(mail->ref));
        if (!row)
            return false;
        read_mail(journal, row, mail, arena);
        db_done(row);
    }
    return !db_has_failed(journal->db);
}

void mail_post(struct journal *journal, const struct mail *mail)
{
    struct mailbox *mailbox = known_mailbox(journal, mail->instance);

    if (mailbox)
        mailbox->is_stale = true;
    db_insert(journal->db, "mail", "?1, ?2, ?3, ?4, ?5, ?6, ?7", INTEGER(mail->instance),
              INTEGER(mail->ref), INTEGER(mail->at), INTEGER(mail->kind), INTEGER(mail->ticket),
              BYTES(mail->data), INTEGER(LAYOUT_MAIL));
    work_wake(journal, mail->instance);
}

void mailbox_delete(struct journal *journal, const struct mail *mail)
{
    struct mailbox *mailbox = known_mailbox(journal, mail->instance);
    size_t kept = 0;

    db_delete(journal->db, "mail", "instance = ?1 AND ref = ?2", INTEGER(mail->instance),
              INTEGER(mail->ref));
    if (!mailbox)
        return;
    for (size_t i = 0; i < mailbox->count; i++)
        if (mailbox->items[i].ref != mail->ref)
            mailbox->items[kept++] = mailbox->items[i];
    mailbox->count = kept;
}

void mailbox_empty(struct journal *journal, int64_t instance)
{
    struct mailbox *mailbox = known_mailbox(journal, instance);

    if (mailbox)
        mailbox->count = 0;
    db_delete(journal->db, "mail", "instance = ?1", INTEGER(instance));
}

bool mailbox_find_reply(struct journal *journal, int64_t ref, struct work *work,
                        struct arena *arena)
{
    const struct mailed_reply *reply = known_reply(journal, ref);

    if (!reply || !reply->work)
        return work_find(journal, ref, work, arena);
    *work = work_copy(reply->work, arena);
    return true;
}

void mailbox_note_change(struct journal *journal, int64_t ref)
{
    struct mailed_reply *reply = known_reply(journal, ref);

    if (reply)
        reply->work = NULL;
}

static void add_mail(void *context, size_t index, struct db_rows *row)
{
    struct mailboxes *all = context;
    struct mailbox *mailbox = &all->items[index];

    if (!mailbox->items)
        mailbox->items = arena_take(&all->arena, TOO_MUCH * sizeof *mailbox->items);
    struct mail *mail = &mailbox->items[mailbox->count++];
    *mail = (struct mail){.instance = mailbox->instance};
    read_mail(all->journal, row, mail, &all->arena);
    mailbox->is_stale |= db_integer(row) > LARGEST_DATA || mailbox->count == TOO_MUCH;
}

static void read_mailboxes(struct mailboxes *all, const int64_t *instances, size_t count)
{
    const struct db_search search = {
        "SELECT ref, at, kind, ticket, CASE WHEN length(data) <= ?2 THEN data END, layout, "
        "length(data) FROM mail WHERE instance = ?3 ORDER BY ref LIMIT ?1",
        .found = add_mail, .context = all};
    struct db_key *keys = arena_take(&all->arena, count * sizeof *keys);

    all->items = arena_take(&all->arena, count * sizeof *all->items);
    all->count = count;
    for (size_t i = 0; i < count; i++)
        all->items[i] = (struct mailbox){.instance = instances[i]};
    qsort(all->items, count, sizeof *all->items, by_number);
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct db_key){.number = all->items[i].instance, .index = i};
    db_search(all->journal->db, &search, keys, count,
              DB_ARGUMENTS(INTEGER(TOO_MUCH), INTEGER(LARGEST_DATA)));
}

static void add_reply(void *context, size_t index, struct db_rows *row)
{
    struct mailboxes *all = context;
    struct work *work = arena_new(&all->arena, sizeof *work);

    if (work_read_row(all->journal, row, work, &all->arena) && work->status == WORK_MAILED)
        all->replies[index].work = work;
}

static void read_replies(struct mailboxes *all)
{
    const struct db_search search = {SELECT_WORK "WHERE ref = ?1 LIMIT 1", .found = add_reply,
                                     .context = all};

    for (const struct mailbox *mailbox = all->items; mailbox < all->items + all->count; mailbox++)
        for (size_t i = 0; i < mailbox->count; i++)
            if (mailbox->items[i].kind == MAIL_REPLY)
                *APPEND(all->replies, all->reply_count) =
                    (struct mailed_reply){.ref = mailbox->items[i].ref};
    if (all->reply_count == 0)
        return;
    qsort(all->replies, all->reply_count, sizeof *all->replies, by_number);
    struct db_key *keys = arena_take(&all->arena, all->reply_count * sizeof *keys);
    for (size_t i = 0; i < all->reply_count; i++)
        keys[i] = (struct db_key){.number = all->replies[i].ref, .index = i};
    db_search(all->journal->db, &search, keys, all->reply_count, DB_ARGUMENTS(NO_ARGUMENTS));
}

/* An instance that has a reply looks for any older one under the same key. */
static void read_parked(struct mailboxes *all, const struct mail_outlook *outlook)
{
    struct span *keys = NULL;
    size_t count = 0;

    for (size_t i = 0; i < outlook->key_count; i++)
        *APPEND(keys, count) = arena_copy(&all->arena, outlook->keys[i]);
    for (const struct mailbox *mailbox = all->items; mailbox < all->items + all->count; mailbox++)
        for (size_t i = 0; !outlook->saves && i < mailbox->count; i++)
            if (mailbox->items[i].kind == MAIL_REPLY && mailbox->items[i].data.size > 0)
                *APPEND(keys, count) = mailbox->items[i].data;
    foresight_begin(all->journal, &all->parked, NAME_PARKED, keys, count);
    free(keys);
}

void mail_foresee(struct journal *journal, const struct mail_outlook *outlook)
{
    if (outlook->count < 2)
        return;
    mailboxes_forget(journal);
    struct mailboxes *all = memory_new(sizeof *all);
    all->journal = journal;
    read_mailboxes(all, outlook->instances, outlook->count);
    if (outlook->saves)
        read_replies(all);
    read_parked(all, outlook);
    journal->mailboxes = all;
}

void mailboxes_forget(struct journal *journal)
{
    struct mailboxes *all = journal->mailboxes;

    if (!all)
        return;
    foresight_end(journal, &all->parked);
    free(all->replies);
    arena_release(&all->arena);
    free(all);
    journal->mailboxes = NULL;
}
