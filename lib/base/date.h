/* Reading dates. Each C library has a strptime of its own, and musl's cannot read an offset. */
#pragma once

#include <time.h>

/*
 * Reads as glibc's strptime does with English names, but knows neither weeks nor %Z, and sets no
 * weekday. It gives what is left of the text, or NULL. Fields that are not read keep their values.
 */
const char *date_read(const char *text, const char *format, struct tm *fields);
