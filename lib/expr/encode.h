/* The functions that read EDI, and those that write a value in a file format. Private to this
 * layer. */
#pragma once

#include "expr/operand.h"
#include "expr/tree.h"
#include "expr/xml.h"
#include "value/edi.h"

/* Whether the bytes that element_document gives are EDI: a document, or a part of one. */
bool edi_is_document(struct span bytes);
/* Whether such bytes are a part of an EDI document that has one or more whole segments. */
bool edi_is_segments(struct span bytes);
/* As the XML module's `select`. A name that is a number goes to a field, or to a component. */
bool edi_select(struct span bytes, const struct xml_step *steps, size_t count,
                struct xml_found *found, struct arena *arena, struct error *error);
/* Sets up a reader for the segments of a value, which are then in *rest. */
bool edi_open(struct value value, struct edi_reader *reader, struct span *rest, struct arena *arena,
              struct error *error);
/* Reads the next segment. False at the end, where error->status is 0, or if the document is bad. */
bool edi_step(struct edi_reader *reader, struct span *rest, struct error *error);
/* Appends a field as the JSON that the encoders take. */
void edi_add_json(const struct edi_marks *marks, enum edi_level level, struct span part,
                  struct buffer *to, struct arena *arena);
/* Writes an array of segments. `end`, unless it is empty, is what follows each. */
bool edi_encode(struct edi_marks marks, struct span end, struct value segments, struct arena *arena,
                struct value *result, struct error *error);

/* Fails unless the options are null, or an object with only these names, each with a space after
 * it. */
bool encode_check_options(struct value options, const char *names, struct arena *arena,
                          struct error *error);
/* An option, or null. */
struct value encode_option(struct value options, const char *name, struct arena *arena);
/* The text of a scalar. A number is spelled with no exponent, and null is empty. */
bool encode_text(struct value value, struct arena *arena, struct span *text, struct error *error);
/* Checks the layout file of fixed(). */
bool encode_check_layout(const char *path, struct error *error);

function_apply function_segments, function_loops, function_ack;
function_apply function_x12, function_edifact, function_hl7;
function_apply function_csv, function_xml, function_fixed;
function_apply function_substr, function_pad, function_base64;
