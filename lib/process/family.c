#include "process/family.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct member {
    pid_t pid;
    pid_t parent;
    bool belongs;
};

struct family_mark family_mark(int64_t mark)
{
    struct family_mark entry;

    snprintf(entry.text, sizeof entry.text, "SAGABOX_MARK=%016" PRIx64, (uint64_t)mark);
    return entry;
}

static bool is_marked(int proc, const char *pid, const char *mark, struct buffer *scratch)
{
    scratch->size = 0;
    buffer_printf(scratch, "%s/environ", pid);
    int fd = openat(proc, buffer_text(scratch), O_RDONLY | O_CLOEXEC);
    for (scratch->size = 0; fd >= 0 && file_read_some(fd, scratch, 1 << 16) > 0;)
        continue;
    file_close(&fd);
    for (struct span rest = buffer_span(scratch); rest.size > 0;)
        if (span_is(span_cut(&rest, '\0'), mark))
            return true;
    return false;
}

static struct member *list(const struct family *family, size_t *count)
{
    struct family_mark mark = family_mark(family->mark);
    struct member *members = NULL;
    struct buffer scratch = {0};
    DIR *proc = opendir("/proc");

    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        struct process_facts facts = {0};
        int64_t pid;
        if (!span_to_count(span_of(entry->d_name), &pid) || pid == getpid() ||
            !process_read_facts(dirfd(proc), entry->d_name, &facts) || facts.zombie)
            continue;
        bool belongs = (pid == family->head && facts.born <= family->born) ||
                       is_marked(dirfd(proc), entry->d_name, mark.text, &scratch);
        *APPEND(members, *count) = (struct member){(pid_t)pid, (pid_t)facts.parent, belongs};
    }
    if (proc)
        closedir(proc);
    buffer_release(&scratch);
    return members;
}

bool family_signal(const struct family *family, int signal)
{
    size_t count = 0;
    struct member *members = list(family, &count);
    bool lives = false;

    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; !members[i].belongs && j < count; j++)
                if (members[j].belongs && members[j].pid == members[i].parent)
                    grew = members[i].belongs = true;
    }
    for (size_t i = 0; i < count; i++) {
        lives |= members[i].belongs;
        if (members[i].belongs)
            kill(members[i].pid, signal);
    }
    free(members);
    return lives;
}
