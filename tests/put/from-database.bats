#!/usr/bin/env bats
# mbox-put --from a database.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/helper
load ../lib/database

outbox=(-t row --sql 'SELECT * FROM t ORDER BY id' --key-from .id)
DELETE='DELETE FROM t WHERE id = :id'

# take STATUS ARG...
take() {
    run "-$1" --separate-stderr mbox-put --from "$db" "${outbox[@]}" --after "$DELETE" "${@:2}"
}

assert_taken() {
    assert_equal "$(mbox-sub row --ack --body | jq -r .id | xargs)" "$*"
}

@test "each row becomes a message and is then removed; a key that comes again is a new row" {
    check() {
        sql "INSERT INTO t VALUES (1, 'a''b'), (9007199254740993, NULL)"
        take 0
        assert_equal "${#lines[@]}" 2
        assert_equal "$(mbox-sub row --ack --body)" \
            $'{"id":1,"note":"a\'b"}\n{"id":9007199254740993,"note":null}'
        assert_ids
        take 0
        assert_output ''
        sql "INSERT INTO t VALUES (1, 'a''b')"
        take 0
        assert_taken 1
    }
    for_both check
}

@test "without --after the rows stay, and the key drops repeats" {
    use_database sqlite
    sql 'INSERT INTO t (id) VALUES (1)'
    mbox-put --from "$db" "${outbox[@]}"
    sql 'INSERT INTO t (id) VALUES (2)'
    mbox-put --from "$db" "${outbox[@]}"
    assert_taken 1 2
    assert_sql 'SELECT name FROM sqlite_schema' t
}

@test "F1: a row that is not yet committed is not taken" {
    check() {
        hold_open 'INSERT INTO t (id) VALUES (1);'
        take 0
        let_commit "UPDATE t SET note = 'whole';"
        take 0
        assert_equal "$(mbox-sub row --ack --body)" '{"id":1,"note":"whole"}'
    }
    for_both check
}

@test "F2: a bad row is suspended, and another with its key is a message" {
    check() {
        sql 'INSERT INTO t (id) VALUES (1)'
        take 1 --require '.note != null'
        sql "INSERT INTO t VALUES (1, 'good')"
        take 0 --require '.note != null'
        assert_taken 1
        assert_stuck '.reason | test("^(sqlite|postgres):.*--require")' true
        assert_ids
    }
    for_both check
}

@test "a row with no key, or that --after could not find again, is left where it is" {
    use_database sqlite
    sql 'INSERT INTO t (id) VALUES (NULL), (2)'
    take 1 --after 'DELETE FROM t WHERE id = :di'
    assert_stderr ':di: there is no such field'
    assert_taken
    take 1
    assert_stderr 'a row is left where it is: --key-from'
    assert_taken 2
    assert_sql 'SELECT count(*) FROM t' 1
}

@test "F3: killed at any point, it takes each row exactly once, and new rows with old keys too" {
    reset() { sql "DELETE FROM t; INSERT INTO t (id) VALUES (1), (2)"; }
    finish() {
        local again
        again=$(sql "INSERT INTO t SELECT 1, 'new' WHERE NOT EXISTS (SELECT * FROM t) RETURNING id")
        mbox-put --from "$db" "${outbox[@]}" --after "$DELETE" -q && assert_taken 1 2 ${again:+1} &&
            assert_ids
    }
    check() {
        mbox-sub row --declare
        at_every_kill "$(telling_calls)" reset finish \
            mbox-put --from "$db" "${outbox[@]}" --after "$DELETE"
    }
    for_both check
}

@test "F4: if --after fails there is one message, and later runs retry only that" {
    check() {
        sql 'INSERT INTO t (id) VALUES (1)'
        for _ in 1 2 3; do
            take 74 --after 'UPDATE t SET id = -id WHERE id = :id'
            assert_stderr 'row 1: is in the box, but --after failed'
        done
        take 0
        assert_taken 1
        assert_ids
    }
    for_both check
}

@test "runs that overlap take each of many rows once" {
    check() {
        sql 'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
            INSERT INTO t (id) SELECT i FROM n; CREATE INDEX ON_ID ON t (id)'
        mbox-sub row --declare
        background mbox-put --from "$db" "${outbox[@]}" --after "$DELETE" -q
        take 0 -q
        assert_exits 0 $!
        assert_taken "$(seq 2500 | xargs)"
    }
    for_both check
}

@test "a database that is down is status 75, and a follower waits for it" {
    check() {
        sql 'INSERT INTO t (id) VALUES (1)'
        take_down
        take 75
        background mbox-put --from "$db" "${outbox[@]}" --after "$DELETE" -f --poll 20ms >news 2>log
        local follower=$!
        eventually has_lines log 1
        bring_up
        eventually has_lines news 1
        kill "$follower"
        assert_exits 0 "$follower"
        take 0
        assert_taken 1
    }
    for_both check
}

@test "a query may only read, and options that make no sense are refused" {
    check() {
        sql 'INSERT INTO t (id) VALUES (1)'
        run -65 mbox-put --from "$db" --sql 'SELECT * FROM missing'
        run mbox-put --from "$db" --sql 'DELETE FROM t RETURNING id'
        assert_failure 65
        assert_ids 1
    }
    for_both check
    run -64 mbox-put --from "$db"
    run -64 mbox-put --sql 'SELECT 1'
    run -64 mbox-put --from "$db" --sql 'SELECT 1' --after "$DELETE"
    run -64 mbox-put --from "$db" --sql 'SELECT 1' --keep
    run -64 mbox-put -b own --from sqlite:own/journal.db --sql 'SELECT 1'
    assert_output --partial "one of the box's own files"
}

@test "an --after that leaves its row in the query is an error, and the row is taken only once" {
    check() {
        sql "INSERT INTO t VALUES (1, 'a'), (2, 'a')"
        for after in 'DELETE FROM t WHERE id = -1' "UPDATE t SET note = 'b' WHERE id = :id"; do
            take 74 --after "$after"
            assert_stderr "row 2: is in the box, but --after failed: it does not take the row out of the query's"
        done
        assert_sql 'SELECT note FROM t' a a
        take 74 --after 'DELETE FROM t WHERE id = :id AND id < 2'
        assert_ids 2
        # A row that someone else has removed is no error.
        sql 'DELETE FROM t'
        take 0
        assert_taken 1 2
    }
    for_kinds 'sqlite postgres mariadb psqlodbc' check
}

@test "a row is removed by a key that is bytes" {
    check() {
        if [[ $kind == p* ]]; then
            sql "CREATE TABLE outbox (id BYTEA); INSERT INTO outbox VALUES ('\\x00ff')"
        else
            sql "CREATE TABLE outbox (id BLOB); INSERT INTO outbox VALUES (x'00ff')"
        fi
        take 0 --sql 'SELECT * FROM outbox' --after 'DELETE FROM outbox WHERE id = :id'
        assert_equal "$(mbox-sub row --ack --body)" '{"id":{"$base64":"AP8="}}'
        assert_sql 'SELECT count(*) FROM outbox' 0
    }
    for_kinds 'sqlite postgres mariadb psqlodbc' check
}
