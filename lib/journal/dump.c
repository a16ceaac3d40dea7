#include "journal/dump.h"

#include "base/pack.h"
#include "journal/chunk.h"
#include "journal/internal.h"
#include "journal/name.h"
#include "journal/unfinished.h"
#include "schema.h"

enum { MOST_COLUMNS = 32, PART_SIZE = 1 << 20 };

/* schemas/embed.awk describes every table of the schema with these macros, so none is left out. */
#define INTEGER_COLUMN(usual)                                                                      \
    {                                                                                              \
        DB_INTEGER, .integer = (usual)                                                             \
    }
#define TEXT_COLUMN(usual)                                                                         \
    {                                                                                              \
        .kind = DB_TEXT                                                                            \
    }
#define BLOB_COLUMN(usual)                                                                         \
    {                                                                                              \
        .kind = DB_BYTES                                                                           \
    }
#define TABLE(name, values, key, after, limit, key_count, ...)                                     \
    {                                                                                              \
        name, DB_INSERT(name, values), "SELECT * FROM " name " ORDER BY " key " LIMIT ?1",         \
            "SELECT * FROM " name " WHERE (" key ") > (" after ") ORDER BY " key " LIMIT " limit,  \
            key_count, (const struct db_value[])                                                   \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                .kind = DB_END                                                                     \
            }                                                                                      \
        }                                                                                          \
    }

static const struct dump_table {
    const char *name;
    struct db_write insert;
    const char *first_page, *next_page;
    size_t key_count;                /* its key is its first columns */
    const struct db_value *defaults; /* a row, which also gives each column's kind */
} tables[] = {JOURNAL_TABLES};

enum { CHUNK_FIRST = 0, CHUNK_N = 1, CHUNK_BLOB = 6, CHUNK_PLACE = 7, CHUNK_ENTRIES = 10 };
enum { NAME_SPACE = 0 };

struct dumping {
    struct journal *journal;
    const struct dump_target *target;
    struct buffer part;
    int64_t blob, number, size; /* the last chunk's blob, and its number and size in the dump */
    struct db_value key[MOST_COLUMNS];
};

static bool is_table(const struct dump_table *table, const char *name)
{
    return strcmp(table->name, name) == 0;
}

/* Tables are read in pages, since a database may fetch all of a query's rows at once. */
static int64_t page_size(const struct dump_table *table)
{
    if (is_table(table, "stash"))
        return 4;
    return is_table(table, "flow") || is_table(table, "mail") || is_table(table, "chunk") ? 16
                                                                                          : 256;
}

static bool renumber_blob(struct dumping *dumping, struct db_value *row)
{
    struct chunk chunk = {.n = row[CHUNK_N].integer,
                          .blob = row[CHUNK_BLOB].integer,
                          .place = row[CHUNK_PLACE].integer,
                          .entries = row[CHUNK_ENTRIES].span};

    if (!chunk.blob)
        return true;
    /*
     * A purge expects the chunks of one blob to be neighbours. So a purged chunk keeps the number
     * of the blob that is being dumped, if it named that blob.
     */
    if (chunk_is_purged(&chunk)) {
        row[CHUNK_BLOB].integer = chunk.blob == dumping->blob ? dumping->number : 0;
        return true;
    }
    if (chunk.blob != dumping->blob) {
        dumping->blob = chunk.blob;
        dumping->number++;
        dumping->size = 0;
    }
    struct body bodies = chunk_bodies(dumping->journal, &chunk);
    row[CHUNK_BLOB].integer = dumping->number;
    row[CHUNK_PLACE].integer = dumping->size;
    dumping->size += bodies.size;
    return dumping->target->add_bodies(dumping->target->context, dumping->number, &bodies);
}

static bool add_row(struct dumping *dumping, const struct dump_table *table, struct db_rows *from)
{
    struct db_value row[MOST_COLUMNS] = {0};

    for (size_t i = 0; table->defaults[i].kind != DB_END; i++)
        row[i] = table->defaults[i].kind == DB_INTEGER ? INTEGER(db_integer(from))
                 : table->defaults[i].kind == DB_TEXT  ? TEXT(db_span(from))
                                                       : BYTES(db_span(from));
    memcpy(dumping->key, row, table->key_count * sizeof *row);
    /*
     * These two name spaces are about this box's own blobs and processes, so they are not dumped.
     */
    if (is_table(table, "name") &&
        (row[NAME_SPACE].integer == NAME_BLOB || row[NAME_SPACE].integer == NAME_UPKEEP))
        return true;
    if (is_table(table, "chunk") && !renumber_blob(dumping, row))
        return false;
    if (dumping->part.size == 0)
        pack_span(&dumping->part, span_of(table->name));
    for (size_t i = 0; table->defaults[i].kind != DB_END; i++) {
        if (row[i].kind == DB_INTEGER)
            pack_number(&dumping->part, row[i].integer);
        else
            pack_span(&dumping->part, row[i].span);
    }
    return true;
}

static bool flush(struct dumping *dumping, const struct dump_table *table, size_t least)
{
    struct span part = buffer_span(&dumping->part);

    if (part.size < least)
        return true;
    dumping->part.size = 0;
    return dumping->target->add_part(dumping->target->context, table->name, part);
}

static bool dump_rows(struct dumping *dumping, const struct dump_table *table)
{
    struct db *db = dumping->journal->db;
    struct db_value key[MOST_COLUMNS] = {0};
    struct db_rows *row = db_query(db, table->first_page, INTEGER(page_size(table)));
    /*
     * A query's arguments must last while its page is read and the next key is copied, so two
     * arenas take turns.
     */
    struct arena arenas[2] = {0};
    bool ok = true;

    key[table->key_count] = INTEGER(page_size(table));
    for (size_t page = 0; ok && row; page++) {
        struct arena *arena = &arenas[page % 2];
        while (row && (ok = add_row(dumping, table, row) && flush(dumping, table, PART_SIZE))) {
            arena_reset(arena);
            for (size_t i = 0; i < table->key_count; i++) {
                key[i] = dumping->key[i];
                if (key[i].span.size > 0)
                    key[i].span = arena_copy(arena, key[i].span);
            }
            row = db_next(row);
        }
        row = ok ? db_query_with(db, table->next_page, key) : row;
    }
    db_done(row);
    arena_release(&arenas[0]);
    arena_release(&arenas[1]);
    return ok && flush(dumping, table, 1);
}

bool dump_write(struct journal *journal, const struct dump_target *target)
{
    struct dumping dumping = {journal, .target = target};
    bool ok = true;

    SCOPED_ARENA arena = {0};
    journal_begin_reading(journal);
    while (ok && unfinished_next(journal, &(struct unfinished){0}, &arena)) {
        journal_end_reading(journal);
        ok = target->await_changes(target->context);
        arena_reset(&arena);
        journal_begin_reading(journal);
    }
    for (size_t i = 0; ok && i < COUNT_OF(tables); i++)
        ok = dump_rows(&dumping, &tables[i]);
    journal_end_reading(journal);
    buffer_release(&dumping.part);
    return ok;
}

int64_t dump_size(struct journal *journal)
{
    return db_size(journal->db);
}

bool dump_box_is_empty(struct journal *journal)
{
    return chunk_next_id(journal) == 1 &&
           !db_only(db_query(journal->db, "SELECT 1 FROM queue LIMIT 1", NO_ARGUMENTS));
}

void dump_clear(struct journal *journal)
{
    journal->counts.floor_read = 0; /* the dump brings its own floor, so read it again */
    db_send(journal->db, "DELETE FROM box", NO_ARGUMENTS);
    db_delete(journal->db, "name", "space NOT IN (?1, ?2)", INTEGER(NAME_BLOB),
              INTEGER(NAME_UPKEEP));
}

static bool place_blob(struct journal *journal, struct db_value *row, struct dump_blobs *blobs)
{
    uint64_t number = (uint64_t)row[CHUNK_BLOB].integer;

    if (number == 0 || number > blobs->count)
        return number == 0;
    row[CHUNK_BLOB].integer = blobs->ids[number - 1];
    if (number > blobs->adopted)
        blob_adopt(journal, blobs->ids[blobs->adopted++], row[CHUNK_FIRST].integer);
    return true;
}

bool dump_load(struct journal *journal, int64_t format, struct span part, struct dump_blobs *blobs,
               struct error *error)
{
    struct unpacker from = {.rest = part};
    struct span name = unpack_span(&from);
    const struct dump_table *table = NULL;

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table = span_is(name, tables[i].name) ? &tables[i] : table;
    size_t stored =
        !table || format == BOX_FORMAT ? MOST_COLUMNS : migrate_column_count(table->name);
    table = stored > 0 ? table : NULL;
    while (table && from.rest.size > 0) {
        struct db_value row[MOST_COLUMNS + 1] = {0};
        for (size_t i = 0; table->defaults[i].kind != DB_END; i++) {
            row[i] = table->defaults[i];
            if (i < stored && row[i].kind == DB_INTEGER)
                row[i].integer = unpack_number(&from);
            else if (i < stored)
                row[i].span = unpack_span(&from);
        }
        if (from.damaged || (is_table(table, "chunk") && !place_blob(journal, row, blobs)))
            table = NULL;
        else
            db_write(journal->db, &table->insert, row);
    }
    return journal_check(journal, error) &&
           (table || error_set(error, STATUS_MALFORMED, "its rows cannot be read"));
}

void dump_upgrade(struct journal *journal, int64_t format)
{
    if (format != BOX_FORMAT)
        migrate_rows(journal);
}
