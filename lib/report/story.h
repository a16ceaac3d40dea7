/*
 * The story of some messages, deliveries or instances: where each came from, what happened to it
 * and to all that it published, and where whatever is unsettled stands now.
 */
#pragma once

#include "journal/chunk_cache.h"
#include "journal/log.h"
#include "report/screen.h"

struct line {
    int64_t seq; /* with `order`, where it stands */
    size_t order;
    int64_t ref;
    const char *label;
    bool of_instance;
    const char *name;    /* of its event, for programs */
    const char *phrase;  /* and for people */
    const char *preface; /* what people read before its detail, or NULL */
    enum tone tone;
    struct event event;
};

/* Whether it says where something stands, and is no event of the trail. These come last. */
static inline bool line_is_now(const struct line *line)
{
    return line->seq == INT64_MAX;
}

/* Zero it, and name the journal. A failure to read is the journal's. */
struct story {
    struct journal *journal;
    struct line *lines;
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

/* In story_words.c: the words for a stored event, and for a message's first line. */
void story_word_event(struct story *story, struct line *line);
void story_word_origin(struct story *story, const struct message *message, struct line *line);

/* Appends a line's detail, as people read it. */
void story_add_detail(struct buffer *to, const struct line *line);

/* A ref as people write it, in the story's arena. */
const char *story_label(struct story *story, int64_t ref);
