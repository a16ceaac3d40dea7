#include "repair/export_members.h"

#include "base/clock.h"
#include "journal/label.h"
#include "process/members.h"
#include "repair/member.h"

#include <ctype.h>
#include <inttypes.h>

/* A name that any system can unpack. An instance may have several steps in doubt. */
static const char *folder_of(const struct finding *finding, struct arena *arena)
{
    struct buffer name = {0};

    buffer_printf(&name, "%" PRId64 "@", ref_message(finding->work.ref));
    for (const char *at = finding->queue->name; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        buffer_printf(&name, isalnum(byte) || strchr("._-", byte) ? "%c" : "%%%02X", byte);
    }
    if (finding->kind == FINDING_DOUBT)
        buffer_printf(&name, "@step-%" PRId64, finding->step);
    const char *folder = arena_text(arena, buffer_span(&name));
    buffer_release(&name);
    return folder;
}

static void add_reason(struct buffer *to, const char *label, const struct finding *finding,
                       const struct message *message)
{
    buffer_add_text(to, "{\"ref\":");
    json_add_string(to, span_of(label));
    members_add_text(to, "kind", span_of(finding_kind_name(finding->kind)));
    members_add_text(to, "in", span_of(finding->queue->name));
    members_add_text(to, "reason", finding->reason);
    members_add_number(to, "attempts", finding->work.attempts);
    members_add_text(to, "stderr", finding->work.stderr_tail);
    if (finding->since) {
        buffer_add_text(to, ",\"since\":\"");
        clock_add_instant(to, finding->since);
        buffer_add_byte(to, '"');
    }
    if (message) {
        members_add_text(to, "type", message->type);
        buffer_add_text(to, ",\"props\":");
        message_add_props(message, to);
    }
    buffer_add_text(to, "}\n");
}

bool export_add_members(struct packer *packer, struct chunk_cache *chunk_cache,
                        const struct finding *finding, struct error *error)
{
    const struct work *work = &finding->work;
    const struct message *message =
        chunk_cache_get(chunk_cache, work->substitute ? work->substitute : ref_message(work->ref));
    struct buffer reason = {0};
    struct arena arena = {0};
    const char *folder = folder_of(finding, &arena);

    add_reason(&reason, label_of(chunk_cache->journal, work, &arena), finding, message);
    bool ok = journal_check(chunk_cache->journal, error) &&
              packer_add(packer, span_of(arena_printf(&arena, "%s/reason.json", folder)),
                         buffer_span(&reason), clock_now(), error);
    if (ok && message) {
        const char *name =
            arena_printf(&arena, "%s/body.%s", folder, format_extension(message->format));
        ok = member_add(packer, span_of(name), &message->body, message->time, error);
    }
    buffer_release(&reason);
    arena_release(&arena);
    return ok;
}
