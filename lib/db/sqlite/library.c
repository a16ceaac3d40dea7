#include "db/sqlite/library.h"

#include "base/memory.h"

#include <dlfcn.h>

struct libsqlite lite;

#define NAME(name) "sqlite3_" #name,

bool libsqlite_load(struct error *error)
{
    static const char names[][32] = {SQLITE_FUNCTIONS(NAME)};
    void *addresses[COUNT_OF(names)];

    if (lite.step)
        return true;
    /*
     * The functions are looked up globally, as a linked library's are, so that LD_PRELOAD works on
     * them.
     */
    bool is_loaded = dlopen("libsqlite3.so.0", RTLD_LAZY | RTLD_GLOBAL);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!is_loaded || !(addresses[i] = dlsym(RTLD_DEFAULT, names[i])))
            return error_set(error, STATUS_IO,
                             "needs SQLite 3.37 or later (%s); install the package libsqlite3-0",
                             dlerror());
    _Static_assert(sizeof addresses == sizeof lite, "every member is a function's address");
    memcpy(&lite, addresses, sizeof lite);
    lite.config(SQLITE_CONFIG_MEMSTATUS, 0);
    /* Otherwise SQLite touches twenty pages of cache at once, of which a short run needs few. */
    lite.config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);
    return true;
}
