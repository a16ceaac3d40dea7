/*
 * Tells an XML document from other text, in pieces and without libxml2: a prolog, one root and
 * balanced tags. It does not check entities, repeated attributes or the encoding.
 */
#pragma once

#include "value/scan.h"

struct markup {
    int64_t offset;      /* bytes taken; after a failure, where the culprit is */
    const char *problem; /* a constant, once it has failed */
    bool too_deep;

    /* The rest is its own. */
    int state;
    int after; /* the state that follows the current quotation, comment or keyword */
    int depth;
    bool rooted;
    const char *wanted; /* the keyword that must come next, or the text that ends a section */
    uint32_t recent;    /* the last bytes of a section */
    uint32_t name;      /* names are kept as hashes, so that their length costs no memory */
    uint32_t open[SCAN_DEEPEST];
};

void markup_init(struct markup *markup);

/* Both are false once the input cannot be a document. */
bool markup_feed(struct markup *markup, struct span piece);
bool markup_finish(struct markup *markup);
