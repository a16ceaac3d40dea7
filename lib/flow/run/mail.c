/* An instance's mail: replies, and the outcomes of acked sends. */
#include "flow/run/instance.h"

#include "base/memory.h"

void mail_load(struct instance *instance)
{
    struct journal *journal = instance->engine->journal;

    instance->mail_count = 0;
    arena_reset(&instance->mail_arena);
    for (struct mail mail = {.instance = instance->work.ref};
         mail_next(journal, &mail, &instance->mail_arena);)
        *APPEND(instance->mail, instance->mail_count) = mail;
}

static bool expects(const struct thread *thread, const struct mail *mail)
{
    if (mail->kind == MAIL_REPLY)
        return thread->state == THREAD_WAITING && thread->ticket == mail->ticket;
    return thread->out && thread->sends->message > 0 && mail->ref == send_ref(thread->sends);
}

struct mail *mail_expected(const struct thread *thread)
{
    const struct instance *instance = thread->instance;
    struct mail *first = NULL;

    for (size_t i = 0; i < instance->mail_count; i++) {
        struct mail *mail = &instance->mail[i];
        if (expects(thread, mail) &&
            (!first || mail->at < first->at || (mail->at == first->at && mail->ref < first->ref)))
            first = mail;
    }
    return first;
}

void mail_settle(struct instance *instance, struct mail *mail, bool taken)
{
    change_add(instance, taken ? CHANGE_TAKE_MAIL : CHANGE_RETURN_MAIL)->mail = *mail;
    *mail = instance->mail[--instance->mail_count];
}

void mail_sort(struct instance *instance)
{
    mail_load(instance);
    for (size_t i = instance->mail_count; i-- > 0;) {
        struct thread *thread = instance->root;
        while (thread && !expects(thread, &instance->mail[i]))
            thread = thread_after(thread, instance->root);
        if (!thread)
            mail_settle(instance, &instance->mail[i], false);
    }
    changes_apply(instance);
}
