/* The room that a database takes. */
#pragma once

#include "db/db.h"

/* About how many bytes its rows take. */
int64_t space_used(struct db *db);

/* Outside a transaction: gives a little that is free back to the disk. True if it did. */
bool space_give_back(struct db *db);
