#!/usr/bin/env bats
# Plain statements, which MariaDB runs for many messages at once.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/helper
load ../lib/database

setup_file() {
    start_mariadb
}

# statements COUNTER: how many of a kind the server has run.
statements() {
    sql "SELECT variable_value FROM information_schema.global_status WHERE variable_name = '$1'"
}

# fill COUNT: makes the table outbox.
fill() {
    sql "CREATE TABLE outbox (id INT PRIMARY KEY, twin INT);
        INSERT INTO outbox SELECT seq, seq FROM seq_1_to_$1"
}

# take STATUS ARG...
take() {
    run "-$1" --separate-stderr mbox-put -q -t row --from "$db" --sql 'SELECT * FROM outbox' \
        --key-from .id --after 'DELETE FROM outbox WHERE id = :id' "${@:2}"
}

@test "merged inserts store what single ones do, in their order" {
    use_database mariadb
    local notes=('""' null 19.90 7 true '"é'\''?\\"' '{"a":[1]}' '{"$base64":"QUI="}') i before
    for i in {1..200}; do echo "{\"id\":$i,\"note\":${notes[i % 8]}}"; done >rows
    sql 'ALTER TABLE t ADD place SERIAL; CREATE TABLE single LIKE t'
    mbox-put -q -t one --split lines <rows
    send 0 -q one --to "$db" --sql 'INSERT INTO single SET id = :id, note = :note'
    mbox-put -q -t out --split lines <rows
    before=$(statements Com_insert)
    send 0 -q out --to "$db" --sql 'insert into `test`.`t` (id, `note`) values (:id, :note)'
    assert [ $(($(statements Com_insert) - before)) -lt 100 ]
    assert_equal "$(sql 'SELECT id, HEX(note) FROM t ORDER BY place')" \
        "$(sql 'SELECT id, HEX(note) FROM single ORDER BY place')"
    assert_ids {1..200}
}

@test "a refusal among merged inserts is one message's alone" {
    use_database mariadb
    put_ids out {1..70} -1 {72..140}
    send 1 out --to "$db" --sql 'INSERT INTO t (id) VALUES (:id)'
    assert_equal "$(jq 'select(.outcome != "ack") | .id' <<<"$output")" 71
    assert_ids {1..70} {72..140}
}

@test "times with an offset are stored though their inserts cannot be merged" {
    use_database mariadb
    sql 'CREATE TABLE times (at TIMESTAMP)'
    printf '{"at":"2027-01-01 02:00:%02d+02:00"}\n' {1..40} | mbox-put -q -t out --split lines
    send 0 -q out --to "$db" --sql 'INSERT INTO times VALUES (:at)'
    assert_sql 'SELECT UNIX_TIMESTAMP(at) - 1798761600 FROM times ORDER BY 1' {1..40}
}

@test "merged deletions take their own rows, and wait for nobody who is adding one" {
    use_database mariadb
    fill 200
    hold_open 'INSERT INTO outbox VALUES (201, 201);'
    local before
    before=$(statements Com_delete_multi)
    take 0 --sql 'SELECT * FROM outbox WHERE id <> 100'
    assert [ "$(statements Com_delete_multi)" -gt "$before" ]
    let_commit
    assert_sql 'SELECT id FROM outbox ORDER BY id' 100 201
    assert_equal "$(mbox-sub row --peek --body | jq .id | xargs)" "$(echo {1..99} {101..200})"
}

@test "a row that stays among merged deletions is found out, even after many have gone" {
    use_database mariadb
    fill 1100
    sql 'UPDATE outbox SET twin = 0 WHERE id = 1050'
    take 74 --after 'DELETE FROM outbox WHERE id = :twin'
    assert_stderr 'row 1050: is in the box, but --after failed: it does not take the row out'
    assert_sql 'SELECT id FROM outbox' 1050
}

@test "a trigger sees the deletions one by one, in the query's order" {
    use_database mariadb
    fill 40
    sql 'ALTER TABLE t ADD place SERIAL;
        CREATE TRIGGER keep AFTER DELETE ON outbox FOR EACH ROW INSERT INTO t (id) VALUES (OLD.id)'
    take 0 --sql 'SELECT * FROM outbox ORDER BY id DESC'
    assert_sql 'SELECT id FROM t ORDER BY place' {40..1}
}
