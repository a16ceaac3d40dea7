/*
 * URLs and headers that are templates. A piece that does not look at the message, as {env("NAME")}
 * does not, is a secret: it is filled in for each use, and only the template is stored or shown.
 * Message data stays within one segment of the path, one value of the query, or one header's value.
 *
 * Filling fails with STATUS_ATTENTION if the message is at fault, and with STATUS_MISSING if a
 * secret is not set. It adds the secrets that it has used to `secrets`.
 */
#pragma once

#include "base/options.h"
#include "expr/expression.h"

/* Fails with STATUS_USAGE for a password in plain text, or message data where it may not stand. */
const struct template_piece *address_compile(const char *url, bool takes_message,
                                             struct arena *arena, struct error *error);

/* Where the path of a URL that has compiled begins, or its end. */
const char *address_path(const char *url);

const char *address_fill(const struct template_piece *pieces, const struct message *message,
                         struct words *secrets, struct arena *arena, struct error *error);

/*
 * What follows odbc: is a data source's name, or KEY=VALUE, and then any more of those after
 * semicolons. It is filled in as an ODBC connection string, in which a secret stays one value.
 */
const struct template_piece *data_source_compile(const char *source, struct arena *arena,
                                                 struct error *error);
const char *data_source_fill(const struct template_piece *pieces, struct words *secrets,
                             struct arena *arena, struct error *error);

/* "Name: TEMPLATE". */
const struct template_piece *header_compile(const char *header, struct arena *arena,
                                            struct error *error);
/* Fails with STATUS_USAGE if a header that carries credentials has them written out. */
bool header_check_credential(const char *header, struct error *error);
const char *header_fill(const struct template_piece *pieces, const struct message *message,
                        struct words *secrets, struct arena *arena, struct error *error);
