/*
 * The one way in which a message's XML is parsed, whether to be split or made a tree. It refuses
 * entities, default attributes and XInclude, loads no DTD, and keeps to the limits.
 */
#pragma once

#include "complaint.h"

#include <libxml/parser.h>

struct parse {
    /* Set by the caller. The handlers' first argument is for parse_event. */
    struct span unread;
    bool (*read)(void *context, struct span *bytes, struct error *error); /* NULL: that is all */
    void *context;
    bool is_utf8; /* whatever it declares */
    xmlSAXHandler handlers;
    void *owner;

    /* For the handlers. */
    xmlParserCtxt *parser;
    struct complaint complaint;
    int depth;           /* in the handler of a start or an end tag, this counts that element */
    int64_t since_event; /* bytes read, all of which the parser may be holding */
};

/* If the handlers have built a tree and all is well, *tree gets it. `tree` may be NULL. */
bool parse_run(struct parse *parse, xmlDoc **tree, struct error *error);

/* Every handler begins with this. NULL once the parse has failed. */
struct parse *parse_event(void *parser);

/* Fails the parse unless `ok`, with the error that complaint.error has been given. */
bool parse_check(struct parse *parse, bool ok);

/* In the handler of a start tag: the line on which that began. */
int64_t parse_tag_line(const struct parse *parse);
