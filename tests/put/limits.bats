#!/usr/bin/env bats
# Each limit at its very edge, with memory and processor time capped.
# shellcheck disable=SC2016,SC2317

load ../lib/limits

repeat() {
    yes -- "$1" | head -n "$2" | tr -d '\n'
}

@test "body, from a file and from a pipe" {
    file() { truncate -s "$1" input && mbox-put --limit body=3M input; }
    pipe() { head -c "$1" /dev/zero | mbox-put --limit body=3M; }
    at_edge body $((3 << 20)) file
    at_edge body $((3 << 20)) pipe
}

@test "body, as a member, a record, a command's output or a staged put" {
    most=(--limit body=1M)
    member() { letters "$1" | gzip >in.gz && mbox-put "${most[@]}" --unpack in.gz; }
    through() { mbox-put "${most[@]}" --through "head -c $1 /dev/zero" <<<x; }
    record() { { letters "$1" && echo; } | mbox-put "${most[@]}" --split lines; }
    handle() { mbox-put -t go <<<x && mbox-sub go --retry 0 "${most[@]}" "$@"; }
    printed() { handle --publish result -- head -c "$1" /dev/zero; }
    staged() { letters "$1" >input && handle -- mbox-put "${most[@]}" input; }
    for way in through record printed staged; do
        at_edge body $((1 << 20)) $way
    done
    MEMORY=262144 at_edge body $((1 << 20)) member
}

@test "a spool's file that is past a limit stays, and nothing of it is published" {
    mkdir in
    letters 2000 >long
    cp long longer && cp long longest
    tar -cf many.tar long longer longest
    printf '[[1],[[[2]]]]' >deep.json
    for try in long:body=1999 many.tar:members=2 many.tar:unpacked=5999 deep.json:depth=2; do
        cp "${try%:*}" in
        run -1 mbox-put --spool in --settle 0 --unpack --split auto --limit "${try#*:}"
        assert_output --partial "${try%:*}: "
        cmp "${try%:*}" "in/${try%:*}"
        rm in/*
    done
    assert_equal "$(mbox-ls messages --json)" ''
}

@test "body, as it is by default, refuses a file without reading it" {
    truncate -s $(((4 << 30) + 1)) input
    run -1 within mbox-put input
    assert_output --partial "limit 'body'"
}

@test "parsed, for a line, a value, a body that is looked into and a step's output" {
    line() { { letters "$1" && echo; } >input && mbox-put --limit parsed=1M --split lines input; }
    array() { echo -n "[\"$(letters $(($1 - 4)))\"]"; }
    value() { echo "[$(array "$1")]" >input && mbox-put --limit parsed=1M --split json input; }
    body() { array "$1" >input && mbox-put --limit parsed=1M --require 'length(.) == 1' input; }
    output() { mbox-put -q -t size <<<"$1" && scope-run --limit parsed=1M size.flow; }
    printf '%s\n' 'flow size' 'receive size = size' 'run zeros = head -c $size /dev/zero' >size.flow
    for way in line value body output; do
        at_edge parsed $((1 << 20)) $way
    done
}

@test "parsed, for a row as JSON, and a response" {
    row() { { echo id && letters "$1" && echo; } | mbox-put --limit parsed=1M --split csv; }
    response() { mbox-put -q -t ask <<<"$1" && scope-run --limit parsed=1M ask.flow; }
    printf '%s\n' 'flow ask' "port zeros 'exec:head -c \$(cat) /dev/zero' --retry 0" \
        'receive size = ask' 'ask answer = $size to zeros' >ask.flow
    at_edge parsed $(((1 << 20) - 9)) row
    at_edge parsed $((1 << 20)) response
}

@test "unpacked and members" {
    bytes() { head -c "$1" /dev/zero | gzip >in.gz && mbox-put --limit unpacked=2M --unpack in.gz; }
    members() {
        seq "$1" | xargs touch
        seq "$1" | tar -cf in.tar -T -
        mbox-put --limit members=300 --unpack in.tar
    }
    MEMORY=262144 at_edge unpacked $((2 << 20)) bytes
    MEMORY=262144 at_edge members 300 members
}

@test "depth, of JSON and of XML" {
    json() { echo "$(repeat [ "$1")$(repeat ] "$1")" | mbox-put; }
    xml() { echo "$(repeat '<a>' "$1")$(repeat '</a>' "$1")" | mbox-put; }
    at_edge depth 256 json
    at_edge depth 256 xml
    value() { echo "$(repeat '{"a":' "$1")1$(repeat '}' "$1")" | mbox-put --split json; }
    element() { echo "$(repeat '<a>' $(($1 - 1)))<b/>$(repeat '</a>' $(($1 - 1)))" | mbox-put --split xml:b; }
    at_edge depth 256 value
    MEMORY=262144 at_edge depth 256 element
}

@test "blocks" {
    blocks() {
        {
            printf '%s\n' 'flow deep' 'receive go = go'
            yes 'if true' | head -n "$1"
            echo 'log "here"'
            yes end | head -n "$1"
        } >deep.flow
        mbox-put -q -t go <<<1 && scope-run deep.flow
    }
    at_edge blocks 64 blocks
}

@test "blocks, of calls" {
    calls() { echo "{\"left\":$1}" | mbox-put -q -t down && scope-run -q down.flow; }
    printf '%s\n' 'flow down' 'receive it = down' 'if $it.left > 0' \
        'call down {left: $it.left - 1}' end >down.flow
    at_edge blocks 64 calls
}

@test "hops" {
    hops() { echo "{\"left\":$1}" | mbox-put -q -t hop && scope-run -q hop.flow; }
    printf '%s\n' 'flow hop' 'receive hop = hop' 'if $hop.left > 0' \
        'publish hop {left: $hop.left - 1}' end >hop.flow
    at_edge hops 100 hops
    relay() {
        mbox-put -q -t left <<<"$1"
        mbox-sub left --retry 0 -- sh -c 'read n; [ $n = 0 ] || echo $((n - 1)) | mbox-put -t left'
    }
    at_edge hops 100 relay
}
