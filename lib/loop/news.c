#include "loop/news.h"

#include "base/file.h"
#include "publish/router.h"
#include "value/envelope.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_LINE = 64 * 1024 };

struct news {
    struct loop *loop;
    struct watch watch;
    bool open;
    struct buffer unread;
    struct arena scratch;
    int64_t line;
    struct ranges announced;
    struct error error;
};

static void end(struct news *news)
{
    news->open = false;
    events_remove(&news->loop->supervisor.events, &news->watch);
}

static void read_line(struct news *news, struct span line)
{
    const char *ours = journal_box(news->loop->journal);
    struct span box;
    int64_t id;

    news->line++;
    arena_reset(&news->scratch);
    if (!news_parse(line, &news->scratch, &box, &id))
        error_fill(&news->error, STATUS_MALFORMED,
                   "stdin: line %" PRId64 " is not news; messages enter the box through mbox-put, "
                   "as in `... | mbox-put | %s` (or give </dev/null)",
                   news->line, program_invocation_short_name);
    else if (!span_is(box, ours))
        error_fill(&news->error, STATUS_MALFORMED,
                   "stdin: line %" PRId64 " is news of the box %.*s, not of %s; move messages "
                   "between boxes with mbox-sub and mbox-put --envelopes",
                   news->line, SPAN_ARGS(box), ours);
    else if (id > 0 && id <= REF_LAST_MESSAGE)
        ranges_add(&news->announced, id);
}

static void read_some(void *context)
{
    struct news *news = context;
    ssize_t count = file_read_some(STDIN_FILENO, &news->unread, LONGEST_LINE);
    struct span rest = buffer_span(&news->unread);

    if (count < 0 && errno == EAGAIN)
        return;
    if (count < 0)
        error_fill_system(&news->error, "stdin");
    while (!news->error.status && rest.size > 0 &&
           (count == 0 || rest.size > LONGEST_LINE || span_has(rest, '\n')))
        read_line(news, span_cut(&rest, '\n'));
    buffer_drop(&news->unread, news->unread.size - rest.size);
    news->loop->woken = true;
    if (news->error.status)
        loop_stop(news->loop);
    if (count <= 0 || news->error.status)
        end(news);
}

bool news_is_coming(void)
{
    struct stat status;

    return !command_is_ours() && fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

struct news *news_open(struct loop *loop)
{
    if (!news_is_coming())
        return NULL;
    struct news *news = memory_new(sizeof *news);
    news->loop = loop;
    news->open = true;
    news->watch = (struct watch){.fd = STDIN_FILENO, .ready = read_some, .context = news};
    events_add(&loop->supervisor.events, &news->watch);
    return news;
}

bool news_is_open(const struct news *news)
{
    return news && news->open;
}

void news_resume(struct news *news)
{
    if (news_is_open(news))
        events_add(&news->loop->supervisor.events, &news->watch);
}

void news_catch_up(struct news *news)
{
    if (!news)
        return;
    struct loop *loop = news->loop;
    for (size_t i = 0; i < loop->consumer_count; i++)
        for (size_t j = 0; loop->consumers[i]->fresh && j < news->announced.count; j++)
            reroute_missed(loop->journal, loop->consumers[i]->queue, news->announced.items[j].first,
                           MIN(news->announced.items[j].end, loop->consumers[i]->start),
                           &loop->alerts);
    news->announced.count = 0;
}

bool news_close(struct news *news, struct error *error)
{
    bool ok = !news || !news->error.status;

    if (!news)
        return true;
    if (!ok)
        *error = news->error;
    end(news);
    buffer_release(&news->unread);
    arena_release(&news->scratch);
    free(news->announced.items);
    free(news);
    return ok;
}

bool news_skip(struct journal *journal, struct error *error)
{
    struct loop loop = {.journal = journal};
    struct news *news = news_open(&loop);

    for (; news_is_open(news); news->announced.count = 0)
        events_wait(&loop.supervisor.events, NEVER);
    bool ok = news_close(news, error);
    supervisor_release(&loop.supervisor);
    return ok;
}
