/*
 * The story of some messages, deliveries or instances: where each came from, what happened to it
 * and to all that it published, and where whatever is unsettled stands now.
 */
#pragma once

#include "journal/chunk.h"
#include "journal/log.h"
#include "report/screen.h"

struct story_line {
    int64_t seq; /* lines are sorted by this, and then by `order` */
    size_t order;
    int64_t ref;
    const char *label;
    bool of_instance;
    const char *name;    /* of its event, for programs */
    const char *phrase;  /* the same, for people */
    const char *preface; /* what people read before its detail, or NULL */
    enum tone tone;
    struct event event;
};

/*
 * Whether a line says where something stands now, and is not an event of the trail. Such lines come
 * last.
 */
static inline bool line_is_now(const struct story_line *line)
{
    return line->seq == INT64_MAX;
}

/* Zero it, and set `journal`. A failure to read sticks to the journal. */
struct story {
    struct journal *journal;
    struct story_line *lines;
    size_t count;
    struct lead *leads; /* the messages and refs that it follows */
    size_t lead_count;
    bool cut; /* there was more to follow than a story has room for */
    struct chunk_cache chunk_cache;
    struct arena arena;
};

/* Fills an empty story with the lines of a ref, in order. Tells stderr if it is cut. */
void story_gather(struct story *story, int64_t ref);
void story_release(struct story *story);

/* Appends a line's detail, as people read it. */
void story_add_detail(struct buffer *to, const struct story_line *line);

/* A ref as people write it, in the story's arena. */
const char *story_label(struct story *story, int64_t ref);

/* Stories as one HTML page, which has no script and fetches nothing. */
void page_begin(struct screen *screen, const char *title);
void page_add(struct screen *screen, const struct story *story, const char *title);
void page_end(struct screen *screen, const char *box);
