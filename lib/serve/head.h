/*
 * The head of a request: its request line and its headers. libmicrohttpd has parsed it already.
 * This module refuses the heads that the library would misread, or would have no memory to answer.
 */
#pragma once

#include "serve/request.h"

struct MHD_Connection;

enum {
    LONGEST_HEAD = 8 << 10,
    CONNECTION_MEMORY = 20 << 10, /* a head, the index of its fields, and the response's head */
};

/*
 * Fills in the request's `fields`, and sets *length to its Content-Length or to 0. It returns false
 * if it has refused the request. None of the body may then be read, since its end is in doubt.
 */
bool head_read(struct http_request *request, struct MHD_Connection *connection, int64_t *length);

/* For MHD_OPTION_UNESCAPE_CALLBACK. It leaves a path with %00 encoded, so no NUL cuts it short. */
size_t head_decode_path(void *context, struct MHD_Connection *connection, char *path);
