/*
 * The layout of a fixed-width file, as sagabox-layout(5) defines it, and the totals of its
 * trailers. One layout serves for reading (format/fixed.c) and for writing (expr/encode_fixed.c).
 */
#pragma once

#include "base/options.h"

enum { LAYOUT_MOST_DIGITS = 18, LAYOUT_MOST_WIDTH = 65536, LAYOUT_MOST_GROUPS = 8 };

struct layout_field {
    const char *name; /* NULL for filler */
    size_t start, width;
    enum layout_type { LAYOUT_TEXT, LAYOUT_RIGHT, LAYOUT_DIGITS, LAYOUT_NUMBER } type;
    int places;
    const char *constant;       /* what is written if no value is given, or NULL */
    bool identifies;            /* a line is this record only if the field has that constant */
    struct layout_total *total; /* or NULL */
};

struct layout_record {
    const char *name;
    enum layout_role { LAYOUT_DETAIL, LAYOUT_HEADER, LAYOUT_TRAILER } role;
    size_t group; /* of a header or a trailer */
    struct layout_field *fields;
    size_t field_count;
    size_t width;
};

struct layout_total {
    enum layout_total_kind {
        LAYOUT_COUNT,
        LAYOUT_SUM,
        LAYOUT_HASH,
        LAYOUT_LINES,
        LAYOUT_BLOCKS
    } kind;
    size_t index; /* among the layout's totals */
    size_t group;
    struct words counted; /* the names of the records that it counts or sums */
    const struct layout_field *summed;
    const struct layout_field
        *tested; /* if it sums only records in which this has one of `values` */
    struct words values;
    struct layout_total *next;
};

struct layout {
    const char *path; /* absolute */
    struct layout_record *records;
    size_t record_count;
    /* A header and a trailer of one name, of which either may be NULL. The outermost is first. */
    struct layout_group {
        const struct layout_record *header, *trailer;
    } groups[LAYOUT_MOST_GROUPS];
    size_t group_count;
    struct layout_total *totals;
    size_t total_count;
    const char *line_end;
    int64_t block; /* lines of `filler` pad the file to a multiple of this many lines */
    char filler;
    bool allows_utf8;
    size_t width; /* of every record, or 0 if they differ */
};

/*
 * The layout in a file, which is read again when it changes. It lasts until the next call for that
 * path. Fails with STATUS_MISSING, or STATUS_MALFORMED and the line.
 */
const struct layout *layout_load(const char *path, struct error *error);

/* A field's characters in a line, which may be too short to have them all. */
struct span layout_cut(const struct layout_field *field, struct span line, bool is_ascii);
/* The same, less their padding. */
struct span layout_value(const struct layout_field *field, struct span line, bool is_ascii);
/* Reads a number's digits as an integer. The field implies where the decimal point is. */
bool layout_number(struct span digits, int64_t *number);

/* The totals of the groups that are open. Zero it, name the layout, and free `sums`. */
struct layout_tally {
    const struct layout *layout;
    int64_t *sums;
    int64_t lines;
};

/* Counts a line. A header starts its group's totals anew. False if a sum grows too large. */
bool layout_tally_add(struct layout_tally *tally, const struct layout_record *record,
                      struct span line, bool is_ascii);
/* What a trailer's field must hold, once the trailer's own line is counted. */
int64_t layout_tally_get(const struct layout_tally *tally, const struct layout_field *field);
