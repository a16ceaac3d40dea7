#include "serve/head.h"

#include <microhttpd.h>

#include "value/scan.h"

enum {
    INDEX_ENTRY = 64,     /* what libmicrohttpd takes for each header, cookie and query parameter */
    WORKING_MEMORY = 2048 /* what it needs besides, to read the body and to write the response */
};

struct head {
    struct http_request *request;
    size_t index_size; /* of the connection's memory, beyond the text of the head itself */
    bool is_misread;
};

/*
 * libmicrohttpd 1.0 refuses or mends these three, but 0.9.75 passes them on. It keeps a space
 * before the colon as a part of the name. It appends a continuation line to the name, not to the
 * value, and moves that name to a place after the value. And it does not see that a body is chunked
 * if a space follows that word.
 */
static bool is_misread(struct span name, struct span value)
{
    return span_has(name, ' ') || span_has(name, '\t') ||
           (uintptr_t)name.data > (uintptr_t)value.data ||
           (field_is(name, "Transfer-Encoding") && scan_trim(value).size < value.size);
}

static enum MHD_Result add_field(void *context, enum MHD_ValueKind kind, const char *name_text,
                                 size_t name_size, const char *value_text, size_t value_size)
{
    struct head *head = context;
    struct span name = {name_text, name_size}, value = {value_text, value_size};

    head->index_size += INDEX_ENTRY;
    if (kind != MHD_HEADER_KIND)
        return MHD_YES;
    /* libmicrohttpd copies this header in order to cut it into cookies. */
    if (field_is(name, "Cookie"))
        head->index_size += value.size;
    head->is_misread |= is_misread(name, value);
    fields_add(&head->request->fields, name, value, &head->request->arena);
    return MHD_YES;
}

bool head_read(struct http_request *request, struct MHD_Connection *connection, int64_t *length)
{
    struct head head = {.request = request};
    size_t size =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;

    MHD_get_connection_values_n(
        connection, MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND, add_field, &head);
    const struct span *values = request->fields.values;
    struct span coding = values[HEADER_TRANSFER_ENCODING], stated = values[HEADER_CONTENT_LENGTH];

    *length = 0;
    if (size > LONGEST_HEAD)
        request_refuse(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                       "The request line and the headers may have at most %d bytes.", LONGEST_HEAD);
    else if (size + head.index_size + WORKING_MEMORY > CONNECTION_MEMORY)
        request_refuse(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                       "The request has too many headers, cookies or query parameters.");
    else if (head.is_misread)
        request_refuse(request, MHD_HTTP_BAD_REQUEST,
                       "A header has a stray space, or is continued on a second line.");
    else if (request->fields.repeated)
        request_refuse(request, MHD_HTTP_BAD_REQUEST, "The header %s is given twice.",
                       request->fields.repeated);
    else if (stated.data && (coding.data || !span_to_count(stated, length)))
        request_refuse(request, MHD_HTTP_BAD_REQUEST,
                       "Content-Length must be a number, and cannot be given with "
                       "Transfer-Encoding.");
    else if (coding.data && !field_is(coding, "chunked"))
        request_refuse(request, MHD_HTTP_NOT_IMPLEMENTED, "Transfer-Encoding can only be chunked.");
    return !request->status;
}

size_t head_decode_path(void *context, struct MHD_Connection *connection, char *path)
{
    (void)context, (void)connection;
    return strstr(path, "%00") ? strlen(path) : MHD_http_unescape(path);
}
