#include "mariadb_merge.h"

#include <regex.h>
#include <strings.h>

#define GAP "[ \t\r\n]"
#define NAME "`?([A-Za-z0-9_]+)`?"
#define TABLE "((" NAME "\\.)?" NAME ")"

/* The groups of the patterns. */
enum { WHOLE_NAME = 1, SCHEMA = 3, TABLE_NAME = 4, COLUMN = 5, ROW = 6, GROUPS };

static const char insertion[] =
    "^INSERT" GAP "+INTO" GAP "+" TABLE GAP "*(\\([A-Za-z0-9_`, \t\r\n]*\\))?" GAP "*VALUES" GAP
    "*(\\([?, \t\r\n]*\\))" GAP "*$";
static const char deletion[] =
    "^DELETE" GAP "+FROM" GAP "+" TABLE GAP "+WHERE" GAP "+" NAME GAP "*=" GAP "*\\?" GAP "*$";

static bool match(const char *pattern, const char *text, struct span *groups)
{
    regmatch_t found[GROUPS];
    regex_t compiled;

    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return false;
    bool matches = regexec(&compiled, text, GROUPS, found, 0) == 0;
    regfree(&compiled);
    for (size_t i = 0; matches && i < GROUPS; i++)
        groups[i] =
            (struct span){text + MAX(found[i].rm_so, 0), (size_t)(found[i].rm_eo - found[i].rm_so)};
    return matches;
}

#define HAS_TRIGGER                                                                                \
    "SELECT 1 FROM information_schema.triggers WHERE event_object_schema = "                       \
    "COALESCE(NULLIF(?, ''), DATABASE()) AND event_object_table = ?"
#define INTEGER_KEY                                                                                \
    "SELECT MIN(column_name) FROM information_schema.columns WHERE table_schema = "                \
    "COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ? AND column_key = 'PRI' "               \
    "HAVING COUNT(*) = 1 AND MIN(data_type) LIKE '%int' AND MIN(data_type) <> 'point'"

static enum sql_result ask_of_table(const char *query, const struct span *groups,
                                    struct buffer *answer, struct error *error)
{
    SCOPED_ARENA arena = {0};

    return odbc_ask(query,
                    (const char *[]){arena_text(&arena, groups[SCHEMA]),
                                     arena_text(&arena, groups[TABLE_NAME]), NULL},
                    answer, error);
}

static enum sql_result merge_deletion(const struct span *groups, struct merged_form *form,
                                      struct error *error)
{
    SCOPED_BUFFER key = {0};
    enum sql_result result = ask_of_table(INTEGER_KEY, groups, &key, error);

    if (result != SQL_DONE || key.size != groups[COLUMN].size ||
        strncasecmp(key.data, groups[COLUMN].data, key.size) != 0)
        return result;
    /*
     * With IN or OR, the server may scan all of a small table, and so wait for sessions that are
     * inserting into it. A join looks up each key. It is used only for integers, since it would
     * compare texts by another collation.
     */
    buffer_printf(&form->head, "DELETE %.*s FROM (", SPAN_ARGS(groups[WHOLE_NAME]));
    buffer_add_text(&form->term, "SELECT ? AS sagabox_id");
    form->separator = " UNION ALL ";
    buffer_printf(&form->tail,
                  ") AS sagabox_ids STRAIGHT_JOIN %.*s FORCE INDEX (PRIMARY) ON `%s` = sagabox_id",
                  SPAN_ARGS(groups[WHOLE_NAME]), buffer_text(&key));
    form->needs_integers = true;
    return SQL_DONE;
}

enum sql_result mariadb_merge(const char *text, struct merged_form *form, struct error *error)
{
    SCOPED_BUFFER trigger = {0};
    struct span groups[GROUPS];
    bool deletes = match(deletion, text, groups);

    if (!deletes && !match(insertion, text, groups))
        return SQL_DONE;
    /* A trigger could tell the difference, by the order of the rows or by LAST_INSERT_ID(). */
    enum sql_result result = ask_of_table(HAS_TRIGGER, groups, &trigger, error);
    if (result != SQL_DONE || trigger.size > 0)
        return result;
    if (deletes)
        return merge_deletion(groups, form, error);
    buffer_add(&form->head, (struct span){text, (size_t)(groups[ROW].data - text)});
    buffer_add(&form->term, groups[ROW]);
    form->separator = ", ";
    return SQL_DONE;
}
