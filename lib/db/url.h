/* The URL of a PostgreSQL box. */
#pragma once

#include "base/error.h"

bool url_is_postgres(const char *address);

/*
 * The URL as it may be shown. The caller frees it. One in which libpq would take part of a password
 * for something else, and so repeat it in its errors, is refused with STATUS_USAGE.
 */
char *url_without_passwords(const char *url, struct error *error);
