/* A message as it is read. All that it points to belongs to whoever made it. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum format { FORMAT_BINARY, FORMAT_TEXT, FORMAT_JSON, FORMAT_XML };

/* A body is in memory, or else it is too large for that and `read` fetches parts of it. */
struct body {
    int64_t size;
    const char *bytes;
    bool (*read)(const struct body *body, int64_t from, char *to, size_t size, struct error *error);
    void *store; /* these three are for `read` */
    int64_t blob;
    int64_t offset;
    bool unchecked; /* its bytes have yet to be compared with `checksum` */
    uint32_t checksum;
};

struct message {
    int64_t id;   /* 0 until it is stored */
    int64_t time; /* when it was stored */
    struct span type;
    struct span key; /* of -k or --key-from, else empty */
    enum format format;
    bool columns;  /* it came from CSV, so its names match in any letter case */
    bool was_line; /* its body's last newline was cut off; a command gets it back */
    struct body body;

    /* Properties are JSON objects, or empty. Where both have a name, `own_props` wins. */
    struct span shared_props; /* the same for its neighbours: file, path, those of -p */
    struct span own_props;
    /* These three are properties too, where they are not 0. */
    int64_t input;
    int64_t record;
    int64_t records;

    int64_t line;  /* where it began in its file, or 0 */
    int64_t cause; /* the ref of the delivery or instance that published it, or 0 */
    int64_t hops;
    uint64_t nonce; /* with the id, tells it from every other message, in restored boxes too */

    /* These are for journal/answer.h. They are not properties, so no input can set them. */
    struct span asker; /* who waits for its answer, if it is a question; else empty */
    int64_t question;  /* the message that it answers, or 0 */
};

static inline struct body body_of(struct span bytes)
{
    return (struct body){.size = (int64_t)bytes.size, .bytes = bytes.data};
}

/*
 * Reads all of an unchecked body, and compares its checksum. If the body is lost or has changed,
 * this fails with STATUS_ATTENTION. The functions below make the same check before they give out
 * its first byte.
 */
bool body_check(struct body *body, struct error *error);

/* Works out a body's checksum, and ignores the one that it has. */
bool body_checksum(const struct body *body, uint32_t *checksum, struct error *error);

/* The bytes from `from` on, at most 256 KiB of them unless all are in memory. None at the end. */
bool body_part(const struct body *body, int64_t from, struct buffer *scratch, struct span *part,
               struct error *error);

/* Gives a whole body, read into the arena if need be. Fails past the limit `parsed`. */
bool body_load(const struct body *body, struct arena *arena, struct span *bytes,
               struct error *error);

/* Streams a whole body to a descriptor, which errors call `name`. */
bool body_write(const struct body *body, int fd, const char *name, struct error *error);

/* A body that is `size` bytes of an open file, from `offset`. */
struct body body_of_file(int fd, int64_t offset, int64_t size);

/* The same message, with its text and any body that is in memory in this arena. */
struct message message_copy(const struct message *message, struct arena *arena);

/* Appends every property, as one JSON object with no name twice. */
void message_add_props(const struct message *message, struct buffer *to);

/* Finds one property, as JSON that may be in the arena. False if the message lacks it. */
bool message_find_prop(const struct message *message, struct span name, struct arena *arena,
                       struct span *json);

const char *format_name(enum format format);
const char *format_extension(enum format format); /* for a file that holds it; with no dot */
bool format_named(struct span name, enum format *format);

/* json for a valid object or array, xml for an XML document, text for other UTF-8, else binary. */
enum format format_detect(struct span bytes);
