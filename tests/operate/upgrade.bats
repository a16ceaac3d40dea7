#!/usr/bin/env bats
# Boxes and backups that release 0.1.0 made, in format 1. Each test chooses its own kind of box.
# shellcheck disable=SC2016

load ../lib/postgres
load ../lib/fixture

setup_file() {
    start_postgres
    start_http
    start_sshd
}

setup() {
    directory_scratch_box
}

# rows JOURNAL: all that it holds. A copy is read, since sqlite3 would fold the WAL in.
rows() {
    rm -f read.db*
    cp "$1" read.db
    [[ ! -e $1-wal ]] || cp "$1-wal" read.db-wal
    sqlite3 read.db 'PRAGMA user_version' .dump
}

# SQLite rebuilds its index of the WAL, which holds no data, whenever it is the first to open it.
box_bytes() {
    find box -type f ! -name '*-shm' -exec cksum {} + | sort
}

dumped() {
    "$(pg_config --bindir)/pg_dump" "$@" "$SAGABOX" | grep -vE '^\\(un)?restrict '
}

# assert_all_work_finishes KIND
assert_all_work_finishes() {
    finish_fixture "$1" look work
    [[ $(id -un) != nobody ]] || skip "sshd refuses nobody, so the work on servers is left"
    unset SSH_AUTH_SOCK
    finish_fixture "$1" servers
}

assert_must_be_upgraded() {
    run -74 --separate-stderr "$@"
    assert_output ''
    assert_stderr 'has format 1'
    assert_stderr 'run mbox-ctl upgrade'
}

assert_looking_is_refused() {
    local command
    for command in mbox-ls 'mbox-ls messages' 'mbox-ls body 9' 'mbox-ls --metrics' 'mbox-trace 9' \
        poison-check 'poison-check --resume --all -n' 'compensate -n completed' \
        'mbox-sub shapes --peek' 'scope-run --draw order' 'mbox-ctl verify' 'mbox-ctl history' \
        'mbox-ctl retain' 'mbox-ctl pause -n note' 'mbox-ctl purge -n' 'mbox-ctl backup new.tar'; do
        echo "$command"
        # shellcheck disable=SC2086
        assert_must_be_upgraded $command
    done
}

# hold_open COMMAND...: a client that has asked its database something, and stays until let_go.
hold_open() {
    mkfifo asked
    exec {asking}<>asked
    "$@" <asked >answered 3>&- {asking}>&- &
    holder=$!
    echo 'SELECT count(*) FROM box;' >&"$asking"
    eventually test -s answered
}

let_go() {
    exec {asking}>&-
    wait "$holder"
}

# race COMMAND...: four at once, each of which must succeed. Each has its number in $RACER.
race() {
    local pids=() pid
    for RACER in 1 2 3 4; do
        RACER=$RACER background "$@"
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
}

@test "a directory is upgraded by the first tool that writes, and all its work finishes" {
    unpack_fixture directory
    test -s box/journal.db-wal
    mbox-sub old --declare
    assert_all_work_finishes directory
}

migrate_flows() {
    local flows
    tar --no-same-owner --strip-components 1 -xf "$(site_archive directory)" site
    mapfile -t flows < <(mbox-ctl upgrade && mbox-ls flows --json | jq -r .name)
    sed -i '1i # Every line has moved.' "${flows[@]/%/.flow}"
    exits '[01]' scope-run --declare "${flows[@]/%/.flow}"
    exits '[01]' mbox-ctl migrate --json "${flows[@]}"
}

@test "instances of format 1 migrate, and then do what they would have done" {
    unpack_fixture directory
    at_site migrate_flows >migrated
    assert_equal "$(jq -r 'select(.action == "left").example' migrated)" order/80
    mbox-ctl verify
    run_finish directory work
    # The fixture has one instance that began before its flow was edited.
    sed 's/first version: shipped by rail/second version: shipped by rail/' "$FIXTURE/expected/effects" |
        diff -u - results/effects
}

@test "a backup is upgraded as it is restored to a directory, and all its work finishes" {
    unpack_fixture backup
    restore_fixture
    assert_all_work_finishes backup
}

@test "a backup is upgraded as it is restored to PostgreSQL, and all its work finishes" {
    own_box
    unpack_fixture backup-in-postgres
    restore_fixture
    assert_all_work_finishes backup-in-postgres
}

@test "a PostgreSQL box is upgraded by mbox-ctl upgrade, and all its work finishes" {
    own_box
    unpack_fixture postgres
    mbox-ctl upgrade
    assert_all_work_finishes postgres
}

@test "another role keeps its rights on a PostgreSQL box that is upgraded" {
    own_box
    unpack_fixture postgres
    psql -qX "$SAGABOX" -c 'CREATE ROLE clerk' -c 'GRANT USAGE ON SCHEMA sagabox TO clerk' \
        -c 'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA sagabox TO clerk'
    mbox-ctl upgrade
    PGOPTIONS=-crole=clerk mbox-put -q -t new -k 1 <<<one
    PGOPTIONS=-crole=clerk run -0 mbox-put -t new -k 1 <<<one
    assert_output --partial '"duplicate":true'
}

@test "every tool that writes upgrades a directory" {
    local command
    for command in 'mbox-put /dev/null' 'mbox-sub old -- true' 'mbox-send resting' \
        'scope-run inner' 'scope-run new -- true' 'mbox-ctl pause old' 'mbox-ctl upgrade' \
        'poison-check --discard --in poison' 'compensate failed' 'mbox-ack 1-1-1'; do
        echo "$command"
        rm -rf box
        unpack_fixture directory
        # shellcheck disable=SC2086
        exits '[01]' $command
        mbox-ctl verify
    done
}

@test "looking at a directory changes no byte of it, and says what to run" {
    unpack_fixture directory
    before=$(box_bytes)
    assert_looking_is_refused
    assert_equal "$(box_bytes)" "$before"
}

@test "no tool but mbox-ctl upgrade changes a PostgreSQL box, and each says to run that" {
    own_box
    unpack_fixture postgres
    dumped >before
    assert_looking_is_refused
    assert_must_be_upgraded mbox-put /dev/null
    assert_must_be_upgraded mbox-sub old -- true
    assert_must_be_upgraded mbox-send resting
    assert_must_be_upgraded scope-run inner
    assert_must_be_upgraded mbox-ctl pause old
    dumped | diff before -
}

@test "the old journal is kept in one file, with the commits that were only in its WAL" {
    unpack_fixture directory
    rows box/journal.db >before
    cp box/journal.db without-wal.db
    rows without-wal.db >partial
    run -1 cmp -s before partial
    mbox-ctl upgrade
    cp box/journal.format-1.db kept.db
    rows kept.db | diff before -
    assert_equal "$(stat -c %a box/journal.format-1.db)" 600

    mbox-put -t note /dev/null
    mbox-ctl upgrade
    cmp kept.db box/journal.format-1.db
}

@test "the old journal can be put back, and all its work still finishes" {
    unpack_fixture directory
    mbox-ctl upgrade
    rm -f box/journal.db*
    mv box/journal.format-1.db box/journal.db
    assert_must_be_upgraded mbox-ls
    mbox-ctl upgrade
    finish_fixture directory look work
}

@test "an upgraded box has the tables, columns and indexes of a new one" {
    local shape="SELECT m.name, c.name, c.type, c.dflt_value, c.pk
                 FROM sqlite_schema AS m, pragma_table_info(m.name) AS c ORDER BY 1, c.cid;
                 SELECT m.name, c.name FROM sqlite_schema AS m, pragma_index_info(m.name) AS c
                 ORDER BY 1, c.seqno;
                 PRAGMA user_version; PRAGMA journal_mode; PRAGMA auto_vacuum"
    unpack_fixture directory
    mbox-ctl upgrade
    mbox-sub -b new any --declare
    diff <(sqlite3 new/journal.db "$shape") <(sqlite3 box/journal.db "$shape")

    own_box
    mbox-sub any --declare
    dumped --schema-only >new.sql
    own_box
    unpack_fixture postgres
    mbox-ctl upgrade
    dumped --schema-only | diff new.sql -
}

@test "a directory is not upgraded while an older tool has it open" {
    unpack_fixture directory
    rows box/journal.db >before
    hold_open sqlite3 box/journal.db
    run -75 --separate-stderr mbox-put -t note /dev/null
    assert_stderr 'an older sagabox is still using it'
    rows box/journal.db | diff before -
    let_go
    mbox-put -t note /dev/null
    mbox-ctl verify
}

@test "a PostgreSQL box is not upgraded while an older tool is connected" {
    own_box
    unpack_fixture postgres
    dumped >before
    hold_open env PGAPPNAME=sagabox PGOPTIONS=-csearch_path=sagabox psql -qAtX "$SAGABOX"
    run -75 --separate-stderr mbox-ctl upgrade
    assert_stderr 'an older sagabox is still using it'
    dumped | diff before -
    let_go
    mbox-ctl upgrade
    mbox-ctl verify
}

@test "tools that race to upgrade a directory all do their work, and keep the old journal once" {
    unpack_fixture directory
    rows box/journal.db >before
    race sh -c 'echo "$RACER" | mbox-put -q -t old'
    assert_equal "$(mbox-sub old --peek --body | sort | paste -sd ' ')" '1 2 3 4'
    rows box/journal.format-1.db | diff before -
    mbox-ctl verify
}

@test "hosts that race to upgrade a PostgreSQL box all succeed" {
    own_box
    unpack_fixture postgres
    race mbox-ctl upgrade
    finish_fixture postgres look
}

@test "a box of a newer format is refused, by mbox-ctl upgrade too, and left as it is" {
    refused() {
        local command
        for command in mbox-ls 'mbox-put /dev/null' 'mbox-ctl upgrade'; do
            # shellcheck disable=SC2086
            run -74 --separate-stderr $command
            assert_stderr 'format 99'
            assert_stderr 'upgrade sagabox'
        done
    }
    unpack_fixture directory
    sqlite3 box/journal.db 'PRAGMA user_version = 99'
    rows box/journal.db >before
    refused
    rows box/journal.db | diff before -

    own_box
    unpack_fixture postgres
    sql 'UPDATE sagabox.identity SET version = 99'
    dumped >before
    refused
    dumped | diff before -
}

# What the mark does is in tests/flow/upgraded.bats.
@test "the upgrade marks the instances of flows, and no other work" {
    local marks='SELECT DISTINCT kind = (SELECT kind FROM queue WHERE name = "order") AND flags & 1,
                 (flags & 1048576) <> 0 FROM work LEFT JOIN queue ON queue.id = work.queue'
    unpack_fixture directory
    mbox-ctl upgrade
    run -0 sqlite3 box/journal.db "${marks//\"/\'}"
    assert_line '1|1'
    refute_line '1|0'
    refute_line '0|1'
}
