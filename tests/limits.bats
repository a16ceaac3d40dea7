#!/usr/bin/env bats
# Each limit at its very edge, with memory and processor time capped.
# shellcheck disable=SC2016

load helper

# at_edge NAME MOST TRY: `TRY MOST` is accepted, and with one more the limit is named.
at_edge() {
    run -0 within "$3" "$2"
    run within "$3" $(($2 + 1))
    assert_failure
    assert_output --partial "limit '$1'"
}

within() (
    [[ ${SANITIZE:-} ]] || ulimit -v "${MEMORY:-65536}" -t 30
    "$@"
)

repeat() {
    yes -- "$1" | head -n "$2" | tr -d '\n'
}

@test "body, from a file and from a pipe" {
    file() { truncate -s "$1" input && mbox-put --limit body=3M input; }
    pipe() { head -c "$1" /dev/zero | mbox-put --limit body=3M; }
    at_edge body $((3 << 20)) file
    at_edge body $((3 << 20)) pipe
}

@test "body, as it is by default, refuses a file without reading it" {
    truncate -s $(((4 << 30) + 1)) input
    run -1 within mbox-put input
    assert_output --partial "limit 'body'"
}

@test "parsed, for a line, a value, a body that is looked into and a step's output" {
    line() { { repeat x "$1" && echo; } >input && mbox-put --limit parsed=1M --split lines input; }
    array() { echo -n "[\"$(repeat x $(($1 - 4)))\"]"; }
    value() { echo "[$(array "$1")]" >input && mbox-put --limit parsed=1M --split json input; }
    body() { array "$1" >input && mbox-put --limit parsed=1M --require 'length(.) == 1' input; }
    output() { mbox-put -q -t size <<<"$1" && scope-run --limit parsed=1M size.flow; }
    printf '%s\n' 'flow size' 'receive size = size' 'run zeros = head -c $size /dev/zero' >size.flow
    for way in line value body output; do
        at_edge parsed $((1 << 20)) $way
    done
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

@test "hops" {
    hops() { echo "{\"left\":$1}" | mbox-put -q -t hop && scope-run -q hop.flow; }
    printf '%s\n' 'flow hop' 'receive hop = hop' 'if $hop.left > 0' \
        'publish hop {left: $hop.left - 1}' end >hop.flow
    at_edge hops 100 hops
}
