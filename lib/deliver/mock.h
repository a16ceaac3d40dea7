/*
 * The mocks of sagabox-testing(7). A mock is a folder in $SAGABOX_MOCKS that is named after its
 * port. It is kept outside the box, where nothing that the job under test declares can replace it.
 */
#pragma once

#include "publish/settings.h"

bool mock_exists(const char *name);

/* If the port of this name is mocked, replaces each of its destinations with the mock's. */
void mock_apply(const char *name, struct port *port, struct arena *arena);
