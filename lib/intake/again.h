/* Reading again what intake refused, for poison-check's --resume and --replace. */
#pragma once

#include "publish/parcel.h"

/*
 * Reads `body`, the refused message's own or a corrected one, into a parcel as mbox-put would have.
 * `packed` is the `state` of its work. A record keeps its properties and its place in its file. A
 * whole input may now give bad records, which are added as refusals of their own.
 *
 * On failure the parcel is as it was. STATUS_MALFORMED means that it was refused again, and
 * STATUS_ATTENTION that it is past a limit; the error says why. Unless `trusted`, a --through
 * command runs only if journal_check_trust allows it.
 */
bool intake_again(struct journal *journal, struct parcel *parcel, const struct message *refused,
                  struct span packed, const struct body *body, bool trusted, struct error *error);
