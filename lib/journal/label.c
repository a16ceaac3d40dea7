#include "journal/label.h"

#include "journal/chunk.h"
#include "journal/name.h"
#include "journal/queue.h"

void label_add(struct journal *journal, struct buffer *to, int64_t ref, bool instance)
{
    struct arena arena = {0};
    struct queue queue = {.name = "?"};

    if (ref_queue(ref) == QUEUE_SCRIPTS) {
        const struct message *script = messages_read(journal, ref_message(ref), 1, &arena);
        buffer_add(to, script ? script->key : SPAN("?"));
        arena_release(&arena);
        return;
    }
    queue_get(journal, ref_queue(ref), &queue, &arena);
    if (instance)
        buffer_printf(to, "%s/", queue.name);
    buffer_add_number(to, ref_message(ref));
    if (!instance && ref_queue(ref) != 0)
        buffer_printf(to, "@%s", queue.name);
    arena_release(&arena);
}

const char *label_of(struct journal *journal, const struct work *work, struct arena *arena)
{
    struct buffer label = {0};

    label_add(journal, &label, work->ref, work->flags & WORK_INSTANCE);
    const char *text = arena_text(arena, buffer_span(&label));
    buffer_release(&label);
    return text;
}

bool label_parse(struct journal *journal, const char *text, int64_t *ref, struct error *error)
{
    struct arena arena = {0};
    struct span number = span_of(text), name = {0};
    struct queue queue = {0};
    struct name script;
    int64_t id = 0;

    if (span_has(number, '/')) {
        name = span_cut(&number, '/');
    } else if (span_has(number, '@')) {
        name = number;
        number = span_cut(&name, '@');
    }
    bool numbered = span_to_count(number, &id) && id > 0 && id <= REF_LAST_MESSAGE;
    bool found =
        numbered && (!name.data || queue_find(journal, arena_text(&arena, name), &queue, &arena));
    *ref = found ? ref_make(queue.id, id) : 0;
    if (!numbered && *text &&
        (found = name_find(journal, NAME_SCRIPT, span_of(text), &script, &arena)))
        *ref = script.ref;
    arena_release(&arena);
    if (found || !journal_check(journal, error))
        return found;
    if (numbered)
        return error_set(error, STATUS_MISSING, "%s: no subscription, port or flow is named '%.*s'",
                         text, SPAN_ARGS(name));
    return error_set(error, STATUS_MISSING,
                     "%s: no such message (17), delivery (17@billing) or instance (order/17, or a "
                     "script's name)",
                     text);
}
