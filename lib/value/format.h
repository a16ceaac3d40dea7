/*
 * Finds the format of a body that comes in pieces, cut anywhere, in constant memory. The order is
 * sniffer_init, sniffer_feed for each piece, sniffer_finish, and then any questions. A sniffer owns
 * nothing. JSON and XML may begin with a byte order mark, and a NUL makes a body binary.
 */
#pragma once

#include "value/message.h"
#include "value/scan.h"

/*
 * This part of the sniffer tells an XML document from other text without libxml2, by a prolog, one
 * root and balanced tags. It does not check entities, repeated attributes or the encoding.
 */
struct markup {
    int64_t offset;      /* bytes taken; after a failure, where the culprit is */
    const char *problem; /* a constant, once it has failed */
    bool too_deep;

    /* The rest is private to markup.c. */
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

/* A sniffer's fields are private to format.c. */
struct sniffer {
    int64_t offset;
    int64_t bom_size;
    const char *not_text; /* why it is not text, or NULL; likewise `not_json` */
    int64_t not_text_at;
    const char *not_json;
    int64_t not_json_at;
    char first; /* the first byte that is not space, or 0 */
    bool json_ended;
    bool json_too_deep;
    struct utf8_check utf8;
    struct scan json;
    struct markup xml;
};

void sniffer_init(struct sniffer *sniffer);
void sniffer_feed(struct sniffer *sniffer, struct span piece);

/* Gives what format_detect gives for the whole. What is nested too deeply is text. */
enum format sniffer_finish(struct sniffer *sniffer);

/* Fails with STATUS_ATTENTION if the body was JSON or XML until it went past the limit `depth`. */
bool sniffer_check_depth(const struct sniffer *sniffer, struct error *error);

/*
 * Whether the body can have this format: any JSON value is json, scalars too, and anything is
 * binary. If not, the error says where and why: STATUS_MALFORMED, or STATUS_ATTENTION past the
 * limit `depth`.
 */
bool sniffer_check(const struct sniffer *sniffer, enum format format, struct error *error);

/* sniffer_check for a body that is in memory. */
bool format_check(struct span bytes, enum format format, struct error *error);

/* format_detect for a body of any size. */
bool body_detect(const struct body *body, enum format *format, struct error *error);
