#!/usr/bin/env bats
# --where finds keys and properties by an index, and finds just what a scan would.
# shellcheck disable=SC2016

load ../lib/upkeep
load ../lib/fixture

ids() {
    mbox-ls messages --json --where "$1" | jq -r .id | paste -sd ' '
}

# finds EXPRESSION IDS: with the index, and without, since `not` hides a comparison from it.
finds() {
    assert_equal "$1: $(ids "$1")" "$1: $2"
    assert_equal "$1: $(ids "not (not ($1))")" "$1: $2"
}

@test "the index finds what a scan finds, however a value is spelled" {
    mbox-sub a --declare
    mbox-put -q -t a -k 007 <<<'{}'
    mbox-put -q -t a -k 7 -p c=x <<<'{}'
    printf '{"c":%s}\n' 7.0 '"7"' '"\u0078"' true '[7]' |
        mbox-put -q -t a --split lines --promote c=.c
    long=$(printf %0300d 0)
    mbox-put -q -t a -k "k${long}1" <<<'{}'
    mbox-put -q -t a -k "k${long}2" <<<'{}'
    finds '@key == 7' '1 2'
    finds '"007" == @key' 1
    finds '@c == 7' '3 4'
    finds '@c == "x"' '2 5'
    finds '@c == true' 6
    finds '@c == [7]' 7
    finds '@c == "x" and @key == 7' 2
    finds '@key == "007" or @c == "x"' '1 2 5'
    finds '@key == "007" or .c == true' '1 6'
    finds '@c in ["x", true]' '2 5 6'
    finds "@key == \"k${long}2\"" 9
    finds '@id == 3' 3
    finds '@record == 2' 4
    finds '@c == "none"' ''
}

@test "a put in slices is indexed, and a purge takes its entries with the trail" {
    mbox-sub a --declare
    seq -f '{"n":%.0f}' 5000 | mbox-put -q -t a --split lines --key-from .n --promote m=.n
    finds '@key == 4999 or @m == 2' '2 4999'
    settle a
    run -0 mbox-ctl resend a -n --where '@m == 3000'
    assert_output --partial 3000@a
    mbox-ctl -q purge --older-than 0
    finds '@key == 4999' 4999
    mbox-ctl -q purge --older-than 0 --trail 0
    finds '@key == 4999' ''
    assert_box_lacks 'm=.*4999'
}

@test "a message with more properties than are indexed is still found" {
    mbox-sub a --declare
    jq -nc '{type: "a", body: 1, props: ([range(9000) | {key: "p\(.)", value: .}] | from_entries)}' |
        mbox-put -q --envelopes
    finds '@p8999 == 8999' 1
}

@test "instances and traces are found by key" {
    flow <<<'log "hello"'
    scope-run f.flow
    for key in a b c; do mbox-put -q -t f -k "$key" <<<'{}'; done
    scope-run f.flow
    assert_equal "$(mbox-ls instances --json --where '@key == "b"' | jq -r .id)" f/2
    assert_equal "$(mbox-ls instances --json --state completed --where '@key in ["c", "a"]' |
        jq -r .id | paste -sd ' ')" 'f/1 f/3'
    assert_equal "$(mbox-trace --json --where '@key == "b"')" "$(mbox-trace --json 2)"
}

@test "an upgrade indexes the keys of a box in format 1" {
    skip_if_postgres
    unpack_fixture directory
    mbox-ctl upgrade
    key=$(mbox-ls messages --json | jq -s 'map(.key | values) | last')
    scanned=$(ids "not (not (@key == $key))")
    [[ $scanned ]]
    finds "@key == $key" "$scanned"
}

# Erase counts the purged bodies that its search has met, so it shows which messages were read.
@test "a list of values uses the index, as the same values joined by or do" {
    mbox-sub a --declare
    for c in 7 x other; do mbox-put -q -t a -k "$c" -p "c=$c" <<<'{}'; done
    finds '@c in [7.0, "x", false]' '1 2'
    finds '@key in ["x"] or @c in [7]' '1 2'
    finds '@c in []' ''
    finds '@c in [null, 7]' 1
    finds '@c in [["x"], "other"]' 3
    finds '@c in "another"' 3
    finds '@c in {x: 1}' 2
    settle a
    mbox-ctl -q purge --older-than 0
    run -0 mbox-ctl erase -n --where 'not (not (@c in [7, "x"]))'
    assert_output --partial 'could not look into 1 purged'
    run -0 mbox-ctl erase -n --where '@c in [7, "x"]'
    refute_output --partial purged
}
