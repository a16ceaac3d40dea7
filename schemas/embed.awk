# Turns journal.sql and the migrations into C macros, so that each table is defined only once.
#
#     SQLITE_NAME, POSTGRES_NAME   the statements of NAME.sql, for each database
#     JOURNAL_TABLES               a TABLE(...) for each table that both have: see lib/journal/dump.c

function add_table(sql,    name, keys, count, columns, i, words, values, row, after) {
    split(sql, words, " ")
    name = words[3]
    sub(/^[^(]*\( */, "", sql)
    if (match(sql, /, PRIMARY KEY \([^)]*/)) {
        keys = substr(sql, RSTART + 15, RLENGTH - 15)
        sql = substr(sql, 1, RSTART - 1)
    }
    sub(/ *\).*/, "", sql)
    count = split(sql, columns, ", ")
    for (i = 1; i <= count; i++) {
        split(columns[i], words, " ")
        if (keys == "")
            keys = words[1]
        key_count = split(keys, after, ", ")
        values = values (i > 1 ? ", ?" : "?") i
        if (i == key_count)
            key_values = values
        row = row ", " words[2] "_COLUMN(" (words[3] == "DEFAULT" ? words[4] : 0) ")"
    }
    tables = tables sprintf(" \\\n    TABLE(\"%s\", \"%s\", \"%s\", \"%s\", \"?%d\", %d%s),",
                            name, values, keys, key_values, key_count + 1, key_count, row)
}

function add_statement(sql) {
    if (only == "SQLite") {
        macros["SQLITE_" file] = macros["SQLITE_" file] " \\\n    \"" sql "\","
        return
    }
    if (only == "") {
        macros["SQLITE_" file] = macros["SQLITE_" file] " \\\n    \"" sql "\","
        if (file == "JOURNAL" && sql ~ /^CREATE TABLE/)
            add_table(sql)
        gsub(/INTEGER/, "bigint", sql)
        gsub(/TEXT|BLOB/, "bytea", sql)
        sub(/ WITHOUT ROWID/, "", sql)
    }
    macros["POSTGRES_" file] = macros["POSTGRES_" file] " \\\n    \"" sql "\","
}

FNR == 1 {
    file = toupper(FILENAME)
    gsub(/.*\/|\.SQL$/, "", file)
    only = ""
}
/^-- Only in (SQLite|PostgreSQL):/ { only = $4; sub(/:/, "", only) }
{
    sub(/ *--.*/, "")
    sub(/^ */, "")
    statement = statement (statement == "" || $0 == "" ? "" : " ") $0
}
sub(/;$/, "", statement) {
    add_statement(statement)
    statement = ""
}
END {
    for (macro in macros)
        print "#define " macro macros[macro] " NULL"
    print "#define JOURNAL_TABLES" tables
}
