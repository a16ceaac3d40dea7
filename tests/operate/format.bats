#!/usr/bin/env bats
# What a box stores is what sagabox-format(5) says, and anything else is an error that says so.
# shellcheck disable=SC2016

load ../lib/helper

alter_box() {
    if [[ $SAGABOX == *://* ]]; then
        PGOPTIONS=-csearch_path=sagabox psql -qX -v ON_ERROR_STOP=1 "$SAGABOX" -c "$1"
    else
        sqlite3 box/journal.db "$1"
    fi
}

# refused CHANGE WORDS COMMAND...: after that change the command fails, and says so.
refused() {
    rewind_box
    alter_box "$1"
    run -74 --separate-stderr "${@:3}"
    assert_stderr "$2"
}

@test "the manual has every stored number, and no other" {
    assert_equal \
        "$(sed -nE 's/^\.(It )?Dv ([A-Z_]+) (Ta|No) ([0-9]+).*/\2 \4/p' "$ROOT/man/sagabox-format.5" | sort)" \
        "$(sed -nE 's/^ +([A-Z_]+) = ([0-9]+).*/\1 \2/p' "$ROOT/lib/journal/format.h" | sort)"
    grep -q "reads and writes format $(sed -nE 's/.*BOX_FORMAT = ([0-9]+).*/\1/p' "$ROOT/lib/journal/format.h")\." \
        "$ROOT/man/sagabox-format.5"
}

@test "the manual has every table with its columns" {
    skip_if_postgres
    mbox-put -q <<<a
    tr '\n' ' ' <"$ROOT/man/sagabox-format.5" | sed 's/ \.Li / /g' >page
    sqlite3 box/journal.db "SELECT '.It Sy ' || t.name || ' ' || group_concat(c.name, ' , ') || ' .'
        FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'
        GROUP BY t.name" >tables
    grep -q 'Sy work' tables
    while read -r table; do
        grep -qF "$table" page || fail "the page lacks $table"
    done <tables
}

@test "a stored number that is unknown is an error, and nothing is delivered" {
    mbox-send order --declare --to 'file:out/{@id}' --once
    mbox-put -q -t order <<<a
    save_box
    refused 'UPDATE work SET status = 15' 'the status of some work is 15' mbox-ls
    refused 'UPDATE work SET flags = 256' 'a flag of some work is 256' mbox-send order
    refused 'UPDATE work SET cause = 99' 'the cause of some work is 99' mbox-send order
    refused 'UPDATE work SET n = 0' "the count of some work's messages is 0" mbox-send order
    refused 'UPDATE queue SET kind = 5' 'the kind of a queue is 5' mbox-send order
    refused 'UPDATE route SET role = 99' 'the role of a route is 99' mbox-put -t order /dev/null
    assert_equal "$(find out -type f)" ''
}

@test "a record of another version is an error" {
    mbox-send order --declare --to 'file:out/{@id}'
    mbox-put -q -t order -p site=x <<<a
    mbox-ctl pause order && mbox-ctl unpause order
    save_box
    refused 'UPDATE work SET layout = 9' 'the layout of some work is 9' mbox-send order
    refused 'UPDATE chunk SET layout = 9' 'the layout of a block of messages is 9' mbox-ls body 1
    refused 'UPDATE queue SET layout = 9' "the layout of a queue's settings is 9" mbox-send order
    refused 'UPDATE log SET layout = 9' 'the layout of some events is 9' mbox-ctl history
    refused 'UPDATE name SET layout = 9' 'in the table name is 9' \
        mbox-ls messages --where '@site == "x"'
    assert_equal "$(find out -type f)" ''
}

@test "a stored option that is unknown is an error, and is never dropped" {
    mbox-send order --declare --to 'file:out/{@id}'
    mbox-put -q -t order <<<a
    save_box
    local option="x'630000'"
    [[ $SAGABOX != *://* ]] || option="'\\x630000'"
    refused "UPDATE queue SET declared = $option" 'stored option that this sagabox does not know' \
        mbox-send order
    assert_equal "$(find out -type f)" ''
}
