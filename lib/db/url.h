/* The passwords in URLs: those of PostgreSQL boxes, and of users' databases and servers. */
#pragma once

#include "base/error.h"

bool url_is_postgres(const char *address);

/* In a URL's template, this stands for a part that is filled in later, such as its port. */
#define URL_UNKNOWN "\1"

struct url_password {
    struct span whole; /* from the colon, or from the ? or & before its parameter */
    struct span value;
};

/* Steps through a URL's passwords. *found starts zeroed. */
bool url_next_password(const char *url, struct url_password *found);

/*
 * The URL as it may be shown. The caller frees it. One in which libpq would take part of a password
 * for something else, and so repeat it in its errors, is refused with STATUS_USAGE.
 */
char *url_without_passwords(const char *url, struct error *error);
