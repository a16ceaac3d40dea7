#!/usr/bin/env bats
# A file or row that kills or hangs mbox-put is set aside, and the others go on.
# shellcheck disable=SC2016

load ../lib/helper

CRASH='body=$(cat); case $body in *bad*) kill -ABRT $PPID; exit 75; esac; echo "$body"'

two_files() {
    mkdir in
    echo bad >in/1
    echo good >in/2
    touch -d 2020-01-01 in/1
}

assert_good_taken() {
    run -0 mbox-sub x --peek --body
    assert_equal "${#lines[@]}" 1
    assert_output --partial good
}

# outlive ARG...: the good input goes in the second run, and the bad one is set aside in the fourth.
outlive() {
    ulimit -c 0
    mbox-sub x --declare
    run -134 mbox-put -t x --through "$CRASH" "$@"
    run -134 mbox-put -t x --through "$CRASH" "$@"
    assert_good_taken
    run -134 mbox-put -t x --through "$CRASH" "$@"
    run -1 mbox-put -t x --through "$CRASH" "$@"
    run -0 mbox-put -t x --through "$CRASH" "$@"
    assert_good_taken
    run -1 poison-check --json
    assert_equal "${#lines[@]}" 1
    assert_output --partial 'set aside'
}

@test "a spool's file that crashes the run is set aside with its bytes" {
    two_files
    outlive --spool in --settle 0s --through "[ -e $PWD/mended ] && exec cat; $CRASH"
    assert_equal "$(ls in)" ''
    touch mended
    poison-check --resume "$(jq -r .ref <<<"$output")"
    assert_equal "$(mbox-sub x --ack --body | sort)" $'bad\ngood'
}

@test "so is a file that is kept" {
    two_files
    outlive --spool in --settle 0s --keep
}

@test "so is a row, once, whether or not it leaves the query" {
    sqlite3 db "CREATE TABLE t(v); INSERT INTO t VALUES ('bad'), ('good')"
    outlive --from sqlite:db --sql 'SELECT v FROM t' --key-from .v
    export SAGABOX=$PWD/other
    outlive --from sqlite:db --sql 'SELECT v FROM t' --key-from .v --after 'DELETE FROM t WHERE v = :v'
}

@test "a --through command that hangs is stopped, and its input suspended" {
    two_files
    run -1 mbox-put -t x --spool in --settle 0s --timeout 1s \
        --through 'grep good || exec sleep 100'
    assert_output --partial 'timed out'
    assert_good_taken
}

@test "a few kills neither blame a file nor change its turn, but many at one point do" {
    two_files
    local kill='grep good || kill -KILL $PPID'
    for _ in {1..8}; do run -137 mbox-put -t x --spool in --settle 0s --through "$kill"; done
    assert_equal "$(mbox-sub x --peek)" ''
    for _ in {9..24}; do run -137 mbox-put -t x --spool in --settle 0s --through "$kill"; done
    assert_good_taken
    run -1 mbox-put -t x --spool in --settle 0s --through "$kill"
    assert_output --partial 'set aside'
}

@test "a file that keeps the run itself computing past --timeout goes last" {
    mkdir in
    { echo v && seq 5000000; } >in/1
    printf 'v\ngood\n' >in/2
    touch -d 2020-01-01 in/1
    for _ in 1 2; do
        run -75 mbox-put -q -t x --spool in --settle 0s --timeout 100ms --split csv --map .v
        assert_output --partial 'too long'
    done
    assert_good_taken
}
