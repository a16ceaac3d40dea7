#!/usr/bin/env bats
# Ports whose destination is a database.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/helper
load ../lib/database

INSERT='INSERT INTO t (id) VALUES (:id)'

@test "values are bound and never pasted, with their digits, from JSON and CSV" {
    check() {
        put_lines out '{"id":1,"note":"x'"'"'); DROP TABLE t; -- :id"}' '{"id":2,"note":19.90}' \
            '{"id":3,"note":123456789012345678901234567890}' '{"id":4,"note":null}' \
            '{"id":5,"note":{"a": [1.10]}}' '{"id":9007199254740993,"note":"é"}'
        printf 'ID,Note\n6,row\n' | mbox-put -q -t out --split csv
        send 0 out --to "$db" --sql "/* :no; */ INSERT INTO t VALUES (:id, :note || ':no;') -- :no"
        assert_sql 'SELECT * FROM t ORDER BY id' "1|x'); DROP TABLE t; -- :id:no;" '2|19.90:no;' \
            '3|123456789012345678901234567890:no;' '4|' '5|{"a":[1.10]}:no;' '6|row:no;' \
            '9007199254740993|é:no;'
    }
    for_both check
}

@test "PostgreSQL's casts, dollar quotes and slices are not taken for names" {
    use_database postgres
    put_ids out 1
    send 0 out --to "$db" --sql 'INSERT INTO t SELECT :id::int, $q$:a;$q$ || E'"'\\':b'"' ||
        (ARRAY[7,8])[n:n]::text FROM (VALUES (2)) v (n)'
    assert_sql 'SELECT * FROM t' "1|:a;':b{8}"
}

@test "a refused statement is a NACK at once, for its own message and all of its statements" {
    check() {
        put_ids out 1 2 -3 4 -5 -6 7
        put_lines out '{"di":8}'
        send 1 out --to "$db" --sql "INSERT INTO t VALUES (100, 'first'); $INSERT"
        assert_outcomes 1:ack 2:ack 3:nack 4:ack 5:nack 6:nack 7:ack 8:nack
        assert_stderr 'constraint'
        assert_stderr ':id: there is no such field'
        assert_ids 1 2 4 7 100 100 100 100
    }
    for_both check
}

@test "a constraint that fails only at the commit is blamed on its own message too" {
    check() {
        sql 'CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2), (4);
            CREATE TABLE c (id INT REFERENCES p DEFERRABLE INITIALLY DEFERRED)'
        put_ids out 1 2 3 4
        send 1 out --to "$db" --sql 'INSERT INTO c VALUES (:id)'
        assert_outcomes 1:ack 2:ack 3:nack 4:ack
        assert_sql 'SELECT id FROM c ORDER BY id' 1 2 4
    }
    for_both check
}

@test "a statement that rolls back the whole transaction takes no neighbour with it" {
    use_database sqlite
    put_ids out 1 -2 3
    send 1 out --to "$db" --sql 'INSERT OR ROLLBACK INTO t (id) VALUES (:id)'
    assert_outcomes 1:ack 2:nack 3:ack
    assert_ids 1 3
}

@test "a batch shares a transaction" {
    use_database postgres
    put_ids out {1..2000}
    send 0 out --to "$db" --sql "$INSERT" -q
    assert_sql 'SELECT count(*), count(DISTINCT xmin::text) < 100 FROM t' '2000|t'
}

@test "mistakes in the port are refused when it is declared" {
    send 64 out --to sqlite:x.db --declare
    assert_stderr 'needs a statement'
    send 64 out --to file:x/ --sql "$INSERT" --declare
    assert_stderr '--sql is for a destination that is sqlite: or postgres://'
    send 65 out --to sqlite:x.db --sql "$INSERT; commit" --declare
    assert_stderr 'COMMIT cannot be used'
    send 65 out --to sqlite:x.db --sql 'SELECT $1' --declare
    assert_stderr 'write each value as :name, not as $1'
    send 65 out --to sqlite:x.db --sql 'SELECT :"Unit Price"' --declare
    assert_stderr 'a :name cannot be quoted'
    send 0 out --to sqlite:x.db --sql "$INSERT" --declare
    send 65 out --sql "SELECT 'a" --declare
    assert_stderr 'never closed'
    assert [ ! -e x.db ]
}

@test "the box's own journal is refused, under any name" {
    skip_if_postgres
    send 0 out --to sqlite:link --sql 'DELETE FROM work' --declare
    ln -s box/journal.db link
    send 64 other --to sqlite:link --sql 'DELETE FROM work' --declare
    put_ids out 1
    send 1
    assert_stderr "one of the box's own files"
    assert_equal "$(mbox-ls messages --json | wc -l)" 1
}

@test "an outage in mid-backlog suspends nothing and loses nothing" {
    check() {
        put_ids out {1..6}
        send 0 out --to "$db" --sql "$INSERT" --rate 2/1h --retry 0
        take_down
        SAGABOX_CLOCK=+2h send 0
        assert_outcomes 3:retry 4:retry
        SAGABOX_CLOCK=+9h send 0
        assert_stuck .ref
        assert [ ! -e user.db ]
        bring_up
        SAGABOX_CLOCK=+11h send 0 --wait --fast-forward
        assert_ids {1..6}
    }
    for_both check
}

@test "a follower goes on when the database has been restarted or replaced" {
    check() {
        mbox-send out --to "$db" --sql "$INSERT" --declare
        background mbox-send -f >sent
        put_ids out 1
        eventually has_lines sent 1
        if [[ $kind == sqlite ]]; then
            sql "VACUUM INTO 'new.db'"
            rm user.db*
            mv new.db user.db
        else
            sql "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity
                WHERE application_name = 'sagabox'"
        fi
        put_ids out 2
        eventually has_lines sent 2
        assert_ids 1 2
        kill $!
        assert_exits 0 $!
    }
    for_both check
}

@test "a SQLite file is written only under its lock; while it is held, other ports go on" {
    use_database sqlite
    mbox-send out --to "$db" --sql "$INSERT" --declare
    mbox-send other --to file:other/ --declare
    put_ids out 1
    exec 8>user.db.lock
    flock 8
    background mbox-send -f >sent 8>&-
    eventually grep -q -- "-> FLOCK .*:$(stat -c %i user.db.lock) " /proc/locks
    put_ids other 2
    eventually has_lines sent 1
    assert_ids
    exec 8>&-
    eventually has_lines sent 2
    kill $!
    assert_exits 0 $!

    # Closing checkpoints it, which is a write too.
    put_ids out 2
    SAGABOX_CLOCK=+1m traced -o trace -f -y -e trace=flock,pwrite64 mbox-send
    assert_ids 1 2
    run -0 awk '/flock\(.*user.db.lock/ { held = /LOCK_EX/ }
        /pwrite64\(.*user.db(-wal)?>/ { print held }' trace
    assert_equal "$(sort -u <<<"$output")" 1
}

@test "a database that is locked is unavailable" {
    check() {
        put_ids out 1
        hold_open 'INSERT INTO t (id) VALUES (2);' "$([[ $kind == sqlite ]] || echo 'LOCK t;')"
        send 0 out --to "$db" --sql "$INSERT" --timeout 200ms --retry 0
        assert_stderr 'lock'
        assert_stderr 'unavailable'
        let_commit
        if [[ $kind == sqlite ]]; then
            SAGABOX_CLOCK=+1m run -0 flock user.db.lock mbox-send
            assert_output --partial 'another process holds'
        fi
        SAGABOX_CLOCK=+1h send 0 out --timeout 1m
        assert_ids 1 2
    }
    for_both check
}

@test "a commit is durable even where the server's own setting is otherwise" {
    use_database postgres
    put_ids out 1
    PGOPTIONS=-csynchronous_commit=off send 0 out --to "$db" \
        --sql "INSERT INTO t VALUES (:id, current_setting('synchronous_commit'))"
    assert_sql 'SELECT note FROM t' on
}

@test "a statement past --timeout is rolled back, and is a failure" {
    check() {
        put_ids out 1
        send 1 out --to "$db" --timeout 50ms --retry 0 --sql "$INSERT;
            WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
        assert_stuck '.reason | test("time") and (test("unknown") | not)' true
        assert_ids
    }
    for_both check
}

@test "killed at any point, it runs each statement exactly once, even with --once" {
    reset() { sql 'DELETE FROM t; DROP TABLE IF EXISTS sagabox_keys'; }
    finish() { SAGABOX_CLOCK=+1m mbox-send -q && assert_ids 1 2; }
    check() {
        mbox-send out --to "$db" --sql "$INSERT" --once --declare
        put_ids out 1 2
        at_every_kill "$(telling_calls)" reset finish mbox-send -q
    }
    for_both check
}

@test "a connection that is lost during COMMIT is found out, whichever way that went" {
    use_database postgres
    for when in before after; do
        rm -rf relay
        cut_commit "$when"
        put_ids out ${#when}
        send 0 out --to "$relayed" --sql "$INSERT"
        assert_equal "$(jq -r .outcome <<<"$output")" ack
    done
    assert_ids 5 6
}

@test "until it can be found out, it is in doubt, and does not go to the backup" {
    use_database postgres
    cut_commit after refuse
    put_ids out 1
    send 1 out --to "$relayed" --sql "$INSERT" --backup file:spare/ --wait --fast-forward
    assert_stuck '.reason | test("outcome unknown")' true
    assert_equal "$(ls spare)" ''
    send 0 out --to "$db" --declare
    poison-check --resume --all
    SAGABOX_CLOCK=+1h send 0
    assert_outcomes 1:ack
    assert_ids 1
}

@test "old keys are removed" {
    check() {
        put_ids out 1 2
        send 0 out --to "$db" --sql "$INSERT"
        sql "UPDATE sagabox_keys SET at = at - 86400 * CASE WHEN key LIKE '1-%' THEN 401 ELSE 399 END"
        put_ids out 3
        send 0
        assert_sql 'SELECT substr(key, 1, 2) FROM sagabox_keys ORDER BY key' 2- 3-
    }
    for_both check
}

@test "F10: A2 waits for A1, B1 goes, and nothing is sent twice" {
    check() {
        sql 'CREATE TABLE seen (id INT)'
        put_lines out '{"k":"A","id":-1}' '{"k":"A","id":2}' '{"k":"B","id":3}'
        send 1 out --to "$db" --sql "$INSERT" --order-by .k
        assert_ids 3
        send 0 out --sql 'INSERT INTO seen VALUES (:id)' --declare
        poison-check --resume --all
        send 0
        assert_outcomes 1:ack 2:ack
        assert_sql 'SELECT id FROM seen' -1 2
    }
    for_both check
}

@test "a password comes from the environment or .pgpass, and is never stored or shown" {
    use_database postgres
    sql "CREATE ROLE clerk LOGIN SUPERUSER PASSWORD 'p@ss/w:rd'"
    for url in clerk:hunter2@here/db clerk:hunter2/x@here/db 'here/db?password=hunter2'; do
        send 64 out --to "postgres://$url" --sql "$INSERT" --declare
        assert_stderr 'write {env("NAME")} in its place'
        [[ $stderr != *hunter2* ]]
    done
    put_ids out 1
    send 1 out --to "postgres://clerk:{env(\"SECRET\")}@$POSTGRES_HOST/postgres" --sql "$INSERT"
    assert_stderr '{env("SECRET")}: is not set'
    SECRET=p@ss/w:rd traced -o trace -f -s 999 -e trace=execve mbox-send
    run -1 grep -e p@ss -e p%40ss trace
    assert_box_lacks 'p\(@\|%40\)ss'

    put_ids out 2
    export PGPASSFILE=$PWD/pgpass
    send 0 out --to "postgres://clerk@$POSTGRES_HOST/postgres"
    assert_outcomes 2:retry
    (umask 077 && echo '*:*:*:clerk:p@ss/w\:rd' >pgpass)
    SAGABOX_CLOCK=+1m send 0
    assert_ids 1 2
}

@test "a sagabox that was built without libpq names the package" {
    mkdir bin
    cp "$BUILD/bin/mbox-send" bin/
    run -66 bin/mbox-send out --to "$POSTGRES" --sql "$INSERT"
    assert_output --partial 'install libpq-dev'
}

@test "a statement that sets the search path does not move the keys" {
    use_database postgres
    sql 'DROP SCHEMA IF EXISTS shop CASCADE; CREATE SCHEMA shop; CREATE TABLE shop.t (id INT)'
    put_ids out 1 2 3
    send 0 out --to "$db" --sql "SET search_path = shop; $INSERT" --ordered --wait --fast-forward
    assert_outcomes 1:ack 2:ack 3:ack
    assert_sql 'SELECT count(*) FROM shop.t UNION ALL SELECT count(*) FROM public.sagabox_keys' 3 3
}

@test "a follower makes the key table again if it is dropped" {
    use_database postgres
    background mbox-send out --to "$db" --sql "$INSERT" --retry-delay 10ms -f >sent
    put_ids out 1
    eventually has_lines sent 1
    sql 'DROP TABLE sagabox_keys'
    put_ids out 2
    eventually grep -q '"id":2.*"ack"' sent
    assert_ids 1 2
}

@test "an extension's error, or the server's own time-out, is one message's and no outage" {
    use_database postgres
    sql "CREATE FUNCTION f(id INT) RETURNS INT LANGUAGE plpgsql AS 'BEGIN
        IF id = 2 THEN RAISE internal_error; ELSIF id = 4 THEN RAISE query_canceled; END IF;
        RETURN id; END'"
    put_ids out 1 2 3 4 5
    send 1 out --to "$db" --sql 'INSERT INTO t (id) VALUES (f(:id))' --retry 0
    assert_outcomes 1:ack 2:nack 3:ack 4:nack 5:ack
}

@test "of the servers that a URL names, the one that can be written is used" {
    use_database postgres
    local standby=$SERVERS/postgres/standby
    stop_postgres
    cp -a "$SERVERS/postgres/data" "$standby"
    touch "$standby/standby.signal"
    start_postgres
    postgres_tool pg_ctl -s -D "$standby" -l "$standby/log" start \
        -o "-k $standby -c listen_addresses=" 3>&-
    put_ids out 1
    run mbox-send out --to "postgres://tester@${standby//\//%2F},$POSTGRES_HOST/postgres" --sql "$INSERT"
    postgres_tool pg_ctl -s -D "$standby" -m immediate stop
    assert_ids 1
}

@test "a commit that is turned down is in no doubt, so the message may go to the backup" {
    check() {
        if [[ $kind == sqlite ]]; then
            sql 'PRAGMA journal_mode = DELETE'
            hold_open 'SELECT * FROM t;'
        else
            sql "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN RAISE serialization_failure; END';
                CREATE CONSTRAINT TRIGGER f AFTER INSERT ON t INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION f()"
        fi
        put_ids out 1
        send 0 out --to "$db" --sql "$INSERT" --timeout 1s --retry-for 0s --backup file:spare/
        assert_equal "$(cat spare/*)" '{"id":1}'
        [[ $kind != sqlite ]] || let_commit
        assert_ids
    }
    for_both check
}

@test "with --timeout, a server process that has frozen is given up on" {
    use_database postgres
    mbox-send out --to "$db" --sql "$INSERT" --timeout 1s --declare
    background mbox-send -f >sent
    put_ids out 1
    eventually grep -q '"id":1.*"ack"' sent
    local backend
    backend=$(sql "SELECT pid FROM pg_stat_activity WHERE application_name = 'sagabox'")
    kill -STOP "$backend"
    put_ids out 2
    run eventually grep -q '"id":2.*"ack"' sent
    kill -CONT "$backend"
    assert_success
    assert_ids 1 2
}

@test "SQLite gets every 64-bit number as one, and takes no misspelt name for a string" {
    use_database sqlite
    put_lines out '{"n":-9223372036854775808}' '{"n":9223372036854775808}'
    send 0 out --to "$db" --sql 'INSERT INTO t VALUES (1, typeof(:n))'
    assert_sql 'SELECT note FROM t' integer text
    put_ids out 1
    send 1 out --sql 'UPDATE t SET note = "notes"'
    assert_regex "$stderr" 'no such column: "?notes'
}
