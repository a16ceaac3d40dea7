#include "repair/cause.h"

#include <inttypes.h>

#include "base/checksum.h"
#include "process/complaint.h"
#include "repair/mask.h"
#include "value/utf8.h"

enum { MOST_READ = 4096, MOST_KEPT = 400 };

/* The text is cut after it is masked, so that the length of an id does not move the cut. */
static void add_masked(struct buffer *to, struct span text, bool keeps_lines)
{
    size_t start = to->size;

    mask_add(to, utf8_prefix(text, MOST_READ), keeps_lines);
    to->size = start + utf8_prefix(span_after(buffer_span(to), start), MOST_KEPT).size;
}

/* How much of the text comes before the first `part`; or all of it. */
static size_t size_before(struct span text, struct span part)
{
    const char *found = text.size > 0 ? memmem(text.data, text.size, part.data, part.size) : NULL;

    return found ? (size_t)(found - text.data) : text.size;
}

static void add_reason(struct buffer *to, const struct finding *finding, struct span complaint)
{
    struct span reason = finding->reason;
    bool of_flow = finding->kind == FINDING_INSTANCE && finding->queue->kind == QUEUE_FLOW;
    SCOPED_BUFFER quoted = {0};

    /*
     * These reasons are not masked. They name a type, which is just what tells their causes apart.
     */
    if (finding->kind == FINDING_UNROUTED || finding->kind == FINDING_REPLY) {
        buffer_add(to, reason);
        return;
    }
    /*
     * A step's reason quotes the start of its complaint on stderr. Cut that off, since the whole
     * complaint is added later.
     */
    buffer_add_text(&quoted, ": ");
    buffer_add(&quoted, utf8_prefix(complaint, COMPLAINT_MOST_QUOTED));
    if (complaint.size > 0)
        reason.size = size_before(reason, buffer_span(&quoted));
    /*
     * The text before the exit status names the step. It is not masked, since a digit there is not
     * an id.
     */
    size_t step = size_before(reason, SPAN(": exit status "));
    if (step == reason.size || !of_flow)
        step = 0;
    buffer_add(to, (struct span){reason.data, step});
    add_masked(to, span_after(reason, step), of_flow);
}

void cause_of_finding(const struct finding *finding, struct finding_cause *cause)
{
    const struct work *work = &finding->work;
    bool of_step = finding->kind == FINDING_DOUBT || finding->kind == FINDING_FAILED_STEP;
    struct span complaint = of_step ? (struct span){0} : complaint_of(work->stderr_tail);
    struct buffer *text = &cause->text;

    text->size = 0;
    add_reason(text, finding, complaint);
    cause->reason_size = text->size;
    if (complaint.size > 0) {
        buffer_add_text(text, ": ");
        add_masked(text, complaint, false);
    }
    /*
     * The name also covers everything that decides the remedy, so that one action suits all the
     * findings with that name.
     */
    size_t size = text->size;
    buffer_printf(text, "\n%s %d %u %d %d %d %d", finding->queue->name, (int)finding->kind,
                  work->flags & (WORK_DOUBT | WORK_UNMATCHED | WORK_CONFLICT | WORK_SPENT),
                  (int)work->cause, (int)finding->doubts, work_is_stuck(work->status),
                  finding_command(finding).size > 0);
    if (work->status == WORK_TERMINATED)
        buffer_add_text(text, " terminated");
    snprintf(cause->name, sizeof cause->name, "%08" PRIx32, checksum_of(buffer_span(text)));
    text->size = size;
}

bool cause_is_name(const char *text)
{
    return strlen(text) == CAUSE_NAME_LENGTH &&
           strspn(text, "0123456789abcdef") == CAUSE_NAME_LENGTH;
}
