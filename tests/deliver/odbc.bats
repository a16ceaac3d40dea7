#!/usr/bin/env bats
# Databases that ODBC reaches.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/flow
load ../lib/database

INSERT='INSERT INTO t (id) VALUES (:id)'

@test "values are bound and never pasted, and a refusal is one message's alone" {
    check() {
        put_lines out '{"id":1,"note":"x'"'"'); DROP TABLE t; -- ? \\"}' '{"id":-2,"note":""}' \
            '{"id":"3x","note":""}' '{"id":4,"note":19.90}' '{"id":5,"note":null}'
        send 1 out --to "$db" --sql "INSERT INTO t VALUES (9, '?:no;'); /* :no */ INSERT INTO t VALUES (:id, :note)"
        assert_outcomes 1:ack 2:nack 3:nack 4:ack 5:ack
        assert_sql "SELECT id, COALESCE(note, 'none') FROM t ORDER BY id" "1|x'); DROP TABLE t; -- ? \\" \
            '4|19.90' '5|none' '9|?:no;' '9|?:no;' '9|?:no;'
    }
    for_odbc check
}

@test "a batch that comes again from a restored box changes nothing" {
    check() {
        mbox-send out --to "$db" --sql "$INSERT" --declare
        put_ids out {1..70}
        save_box
        send 0 out --rate 37/1h
        rewind_box
        send 0 -q
        assert_ids {1..70}
    }
    for_odbc check
}

@test "an outage suspends nothing, and a follower goes on after it" {
    use_database mariadb
    put_ids out 1
    background mbox-send -f out --to "$db" --sql "$INSERT" --retry 0 --retry-delay 10ms >news 2>log
    eventually has_lines news 1
    crash_mariadb
    put_ids out 2
    eventually grep -q unavailable log
    start_mariadb
    eventually grep -q '"id":2,.*"ack"' news
    assert_ids 1 2
    assert_stuck .ref
}

@test "a connection that is lost during the commit is found out, whichever way that went" {
    check() {
        for when in before after; do
            rm -rf relay
            cut_commit "$when"
            put_ids out ${#when}
            send 0 out --to "$relayed" --sql "$INSERT"
            assert_equal "$(jq -r .outcome <<<"$output")" ack
        done
        assert_ids 5 6
    }
    for_odbc check
}

@test "until that can be found out it is in doubt, and does not go to the backup" {
    check() {
        cut_commit after refuse
        put_ids out 1
        send 1 out --to "$relayed" --sql "$INSERT" --backup file:spare/ --wait --fast-forward
        assert_stuck '.reason | test("outcome unknown")' true
        assert_equal "$(ls spare)" ''
        touch mended
        poison-check --resume --all
        SAGABOX_CLOCK=+1h send 0
        assert_ids 1
    }
    for_odbc check
}

@test "a locked row makes the database unavailable, and a slow statement is a failure" {
    check() {
        sql 'INSERT INTO t (id) VALUES (1)'
        put_ids out 1
        hold_open "UPDATE t SET note = 'held';"
        send 0 out --to "$db" --sql 'DELETE FROM t WHERE id = :id' --timeout 2s --retry 0
        assert_stderr unavailable
        let_commit
        SAGABOX_CLOCK=+1h send 1 out --timeout 50ms --sql "DELETE FROM t WHERE id = :id;
            SELECT $([[ $kind == mariadb ]] || echo pg_)sleep(60)"
        assert_stuck '.reason | test("time") and (test("unknown") | not)' true
        assert_ids 1
    }
    for_odbc check
}

@test "the victim of a deadlock is run again, at no charge" {
    is_waiting() { [[ $(sql "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'UPDATE k%id = 2'") ]]; }
    use_database mariadb
    sql 'CREATE TABLE k (id INT PRIMARY KEY, n INT); INSERT INTO k VALUES (1, 0), (2, 0)'
    put_ids out 1
    # The server spares the transaction that has written more.
    hold_open 'UPDATE k SET n = n + 10 WHERE id = 2; INSERT INTO t (id) SELECT seq FROM seq_1_to_100;'
    background mbox-send out --to "$db" --retry 0 >news 8>&- \
        --sql 'UPDATE k SET n = n + 1 WHERE id = :id; UPDATE k SET n = n + 1 WHERE id = 2'
    local sender=$!
    eventually is_waiting
    let_commit 'UPDATE k SET n = n + 10 WHERE id = 1;'
    assert_exits 0 "$sender"
    assert_sql 'SELECT n FROM k' 11 11
    assert_sql "SELECT variable_value > 0 FROM information_schema.global_status WHERE variable_name = 'innodb_deadlocks'" 1
}

@test "MariaDB is never let commit half of a message's statements" {
    use_database mariadb
    sql 'CREATE PROCEDURE hasty() COMMIT; CREATE PROCEDURE builder() CREATE TABLE made (id INT)'
    for second in 'CREATE TABLE made (id INT)' 'TRUNCATE t' 'CALL hasty()' 'CALL builder()' \
        'LOCK TABLES t WRITE' 'SET autocommit = 1'; do
        put_ids out 1
        send 1 out --to "$db" --sql "$INSERT; $second"
        assert_stderr 'would commit'
        assert_ids
    done
}

@test "a procedure that fails in the middle of a later result commits nothing" {
    use_database mariadb
    sql 'DELIMITER //
        CREATE FUNCTION fussy(n INT, id INT) RETURNS INT BEGIN
            IF n = 2 AND id = 2 THEN SIGNAL SQLSTATE "45000" SET MESSAGE_TEXT = "not two"; END IF;
            RETURN n;
        END//
        CREATE PROCEDURE twice(INOUT id INT) BEGIN
            INSERT INTO t (id) VALUES (id);
            SELECT 1;
            SELECT fussy(seq, id) FROM seq_1_to_3;
            INSERT INTO t (id) VALUES (id);
        END//'
    put_ids out 1 2 3
    send 1 out --to "$db" --sql 'CALL twice(:id)'
    assert_outcomes 1:ack 2:nack 3:ack
    assert_stderr 'not two'
    assert_ids 1 1 3 3
}

@test "in PostgreSQL a WITH that changes rows, or a procedure, may return a time" {
    use_database psqlodbc
    sql "CREATE PROCEDURE noon(INOUT at timestamptz) LANGUAGE sql AS 'SELECT at'"
    flow <<END
database d $db
sql made = d 'WITH one (id) AS (INSERT INTO t (id) VALUES (1) RETURNING id), update AS (SELECT (2)) INSERT INTO t (id) SELECT id + 1 FROM one RETURNING :at::timestamptz AS at' with {at: "2024-02-01 12:00:00.5Z"}
sql got = d 'WITH gone AS (DELETE FROM t WHERE id = 1 RETURNING id) /* ) */ (SELECT id, :day::date AS day FROM gone)' with {day: "infinity"}
sql called = d 'CALL noon(:at)' with {at: "2024-02-01 12:00:00.5Z"}
publish done [\$made[0].at, \$got[0].day, \$called[0].at]
END
    scope-run --declare f.flow
    mbox-sub 'done' --declare
    put '{}'
    PGTZ=Asia/Kolkata run -0 scope-run
    assert_equal "$(bodies 'done')" '["2024-02-01 17:30:00.5+05:30","infinity","2024-02-01 17:30:00.5+05:30"]'
    assert_ids 2
}

@test "a table that has no transactions may be read, but not written" {
    use_database mariadb
    sql 'CREATE TABLE old (id INT) ENGINE = MyISAM; INSERT INTO old VALUES (7)'
    for statement in 'INSERT INTO old VALUES (:id)' 'replace `test`.`old` (id) values (:id)' \
        'UPDATE t, old SET old.id = :id' 'DELETE FROM old'; do
        put_ids out 1
        send 1 out --to "$db" --sql "$statement"
        assert_stderr 'the table old is MyISAM, which has no transactions'
    done
    put_ids out 1
    send 0 out --sql 'INSERT INTO t SELECT id, NULL FROM old'
    assert_ids 7
    sql 'ALTER TABLE sagabox_keys ENGINE = Aria'
    put_ids out 1
    send 0 out
    assert_stderr 'the table sagabox_keys is Aria'
    assert_ids 7
}

@test "a value that does not fit is refused, even by a server that is set to cut it" {
    use_database mariadb
    sql 'CREATE TABLE short (note VARCHAR(2), choice ENUM("a"), big LONGTEXT)'
    put_lines out '{"note":"abc","choice":"a","big":""}' '{"note":"","choice":"b","big":""}'
    { printf '{"note":"","choice":"a","big":"' && head -c 17M /dev/zero | tr '\0' x && echo '"}'; } | mbox-put -q -t out
    send 1 out --to "$db;INITSTMT=SET sql_mode = ''" --sql 'INSERT INTO short VALUES (:note, :choice, :big)'
    assert_outcomes 1:nack 2:nack 3:nack
    assert_stderr 'the server takes only'
    assert_sql 'SELECT count(*) FROM short' 0
}

@test "keys are told apart by their bytes, whatever the database's collation" {
    use_database mariadb
    put_ids out 1
    send 0 out --to "$db" --sql "$INSERT"
    assert_sql 'SELECT collation(`key`) FROM sagabox_keys' ascii_bin
    sql "INSERT INTO sagabox_keys VALUES ('old', 1, NULL); CREATE TABLE outbox (id VARCHAR(9));
        INSERT INTO outbox VALUES ('a'), ('A'), ('a ')"
    mbox-put -q -t row --from "$db" --sql 'SELECT * FROM outbox' --key-from .id --after 'DELETE FROM outbox WHERE id = :id'
    assert_equal "$(bodies row | jq -sc 'map(.id)')" '["a","A","a "]'
    assert_sql 'SELECT count(*), min(at) > 1 FROM sagabox_keys' '4|1'
}

@test "a follower sees a column that is added to its table" {
    has_rows() { [[ $(mbox-sub row --peek --body | wc -l) == "$1" ]]; }
    check() {
        mbox-sub row --declare
        sql 'INSERT INTO t (id) VALUES (1)'
        background mbox-put -t row --from "$db" --sql 'SELECT * FROM t' --key-from .id -f --poll 20ms >news
        eventually has_rows 1
        sql "ALTER TABLE t ADD more INT; INSERT INTO t VALUES (2, NULL, 7)"
        eventually has_rows 2
        kill $!
        assert_equal "$(bodies row)" $'{"id":1,"note":null}\n{"id":2,"note":null,"more":7}'
    }
    for_odbc check
}

@test "a query is run again if its table gains a column between its preparation and its run" {
    is_waiting() {
        [[ $(sql 'SHOW PROCESSLIST') == *'|Execute|'*'metadata lock'* ]]
    }
    use_database mariadb
    sql 'INSERT INTO t (id) VALUES (1)'
    hold_open 'LOCK TABLES t WRITE;'
    background mbox-put -q -t row --from "$db" --sql 'SELECT * FROM t' 8>&-
    local reader=$!
    eventually is_waiting
    let_commit 'ALTER TABLE t ADD extra INT DEFAULT 5; UNLOCK TABLES;'
    assert_exits 0 "$reader"
    assert_equal "$(mbox-sub row --ack --body)" '{"id":1,"note":null,"extra":5}'
}

@test "a query may only read" {
    check() {
        sql 'INSERT INTO t (id) VALUES (1)'
        run -65 mbox-put -t row --from "$db" --sql 'DELETE FROM t RETURNING id'
        assert_output --regexp '(READ ONLY|read-only) transaction'
        assert_ids 1
    }
    for_odbc check
}

@test "a flow gets rows, also in an atomic scope, and the same ones when it is repeated" {
    check() {
        flow <<END
database d $db
sql made = d 'INSERT INTO t VALUES (:id, :note) RETURNING id, note' with {id: 7, note: "é😀"}
scope both atomic
    sql seen = d 'SELECT max(id) AS most FROM t'
    sql d '$INSERT' with {id: \$seen[0].most + 1}
end
publish done [\$made, \$seen]
END
        scope-run --declare f.flow
        mbox-sub 'done' --declare
        put '{}'
        save_box
        for _ in 1 2; do
            rewind_box
            run -0 scope-run
            assert_equal "$(bodies 'done')" '[[{"id":7,"note":"é😀"}],[{"most":7}]]'
            assert_ids 7 8
        done
    }
    for_odbc check
}

@test "a password comes from the environment, stays one value, and is never stored or shown" {
    check() {
        export SECRET='p;w}d{=%41+ x'
        if [[ $kind == mariadb ]]; then
            sql "CREATE USER clerk@'127.0.0.1' IDENTIFIED BY '$SECRET'; GRANT ALL ON test.* TO clerk@'127.0.0.1'"
        else
            sql "CREATE ROLE clerk LOGIN SUPERUSER PASSWORD '$SECRET'"
        fi
        put_ids out 1
        SECRET='' send 0 out --to "$db;UID=clerk;PWD={env(\"SECRET\")}" --sql "$INSERT"
        assert_stderr unavailable
        SAGABOX_CLOCK=+1h send 0
        assert_ids 1
        assert_box_lacks 'p;w'
    }
    for_odbc check
}

@test "mistakes in the address or the statement are named" {
    use_database mariadb
    for address in 'x;PWD=hunter2' 'Driver=x; password = {{hunter2}}' 'x;pqopt=password=hunter2' 'x;PWD={hunter2}' \
        //me:hunter2@here; do
        send 64 out --to "odbc:$address" --sql "$INSERT" --declare
        [[ $stderr != *hunter2* ]]
    done
    send 64 out --to odbc: --sql "$INSERT" --declare
    assert_stderr 'odbc:DSN'
    send 65 out --to odbc:x --sql 'SELECT ?' --declare
    assert_stderr 'write each value as :name'
    put_ids out 1
    send 0 out --to odbc:nowhere --sql "$INSERT"
    assert_stderr 'Data source name not found'
    SAGABOX_CLOCK=+1h send 0 out --to "odbc:DRIVER=MariaDB Unicode;SERVER=127.0.0.1;PORT=$MARIADB_PORT;UID=root;DATABASE=test"
    assert_ids 1
    mkdir bin
    cp "$BUILD/bin/mbox-send" bin/
    run -66 bin/mbox-send out --to "$db"
    assert_output --partial 'install unixodbc-dev'
}
