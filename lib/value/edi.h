/*
 * The one reader of X12, EDIFACT and HL7 version 2. Each is a list of segments, whose fields are
 * cut by delimiters that the document's own header declares. Nothing here knows what a segment
 * means, apart from those of the envelopes.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum edi_syntax { EDI_NONE, EDI_X12, EDI_EDIFACT, EDI_HL7 };

/* The parts of a segment, from the largest. Each has a delimiter, unless its syntax lacks it. */
enum edi_level { EDI_FIELD, EDI_REPEAT, EDI_COMPONENT, EDI_SUBCOMPONENT, EDI_LEVELS };

/*
 * A document's delimiters, or marks. All are bytes, so that a value can carry them. A mark that the
 * document does not have is 0.
 */
struct edi_marks {
    char syntax;
    char terminator; /* '\n' stands for any line end */
    char separators[EDI_LEVELS];
    char escape;
    char decimal;
};

enum { EDI_INTERCHANGE, EDI_GROUP, EDI_SET, EDI_ENVELOPES };

struct edi_envelope {
    const char *header;
    const char *trailer; /* has a count, then the control number; NULL for MSH */
    int64_t control;     /* the field of the header that has that number, or 0 */
    bool optional;
};

const struct edi_envelope *edi_envelopes(enum edi_syntax syntax);
const char *edi_syntax_name(enum edi_syntax syntax);
/* The marks that a syntax has when nothing declares others. */
struct edi_marks edi_usual_marks(enum edi_syntax syntax);
/* The syntax of a text that begins with a header. */
enum edi_syntax edi_detect(struct span start);

/* Zero it. For a fragment, which has no header, also set `marks` and `inside`. */
struct edi_reader {
    struct edi_marks marks;
    bool inside;         /* `marks` also apply to the next segment */
    struct span segment; /* the latest, less its terminator and any line breaks within it */
    struct span tag;
    struct span end; /* its terminator and the line end after it, as they were written */
    struct buffer unwrapped;
};

enum edi_result { EDI_SEGMENT, EDI_MORE, EDI_END, EDI_BAD };

/*
 * Takes the next segment from *rest. Unless the input has `ended`, it may ask for more bytes
 * instead. EDI_BAD is STATUS_MALFORMED. The segment lasts until the next call.
 */
enum edi_result edi_next(struct edi_reader *reader, struct span *rest, bool ended,
                         struct error *error);
void edi_reader_release(struct edi_reader *reader);

/* Moves the first part at a level from *rest to *part, and says whether more follow. */
bool edi_cut(const struct edi_marks *marks, enum edi_level level, struct span *rest,
             struct span *part);
/* A segment's field as it is written, by its syntax's own numbering. A missing one is empty. */
struct span edi_field(const struct edi_marks *marks, struct span segment, int64_t number);
/* Whether a field holds delimiters as plain characters, so that it has no parts and no escapes. */
bool edi_field_is_literal(const struct edi_marks *marks, struct span tag, int64_t number);
/* The text of a part, with its escapes undone. */
struct span edi_text(const struct edi_marks *marks, struct span part, struct arena *arena);
/* Appends text with its delimiters escaped. False if one cannot be escaped, as in X12. */
bool edi_add_text(const struct edi_marks *marks, struct span text, struct buffer *to);
/* Appends an envelope's trailer, less its terminator. */
void edi_add_trailer(const struct edi_marks *marks, const struct edi_envelope *envelope,
                     int64_t count, struct span control, struct buffer *to);
