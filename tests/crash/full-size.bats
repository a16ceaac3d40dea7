#!/usr/bin/env bats
# The limits that are too large for every run of the suite, at the very edge of their defaults.
# shellcheck disable=SC2317

load ../lib/limits

export TIME=300

@test "body" {
    body() { truncate -s "$1" input && mbox-put -t large input; }
    at_edge body $((4 << 30)) body
    run -0 within mbox-sub large -- wc -c
    assert_output $((4 << 30))
}

@test "parsed, in the memory of one such body" {
    body() {
        { printf '{"a":1,"b":"' && letters $(($1 - 14)) && printf '"}'; } >input
        mbox-put --require '.a == 1' input
    }
    line() { { letters "$1" && echo; } >input && mbox-put --split lines input; }
    MEMORY=$(((128 + 64) << 10)) at_edge parsed $((128 << 20)) body
    MEMORY=$(((128 + 64) << 10)) at_edge parsed $((128 << 20)) line
}

@test "members" {
    members() {
        yes one | head -n "$1" | tar -c --hard-dereference -T - | zstd -1 >in.tar.zst
        mbox-put --unpack in.tar.zst >>news
    }
    echo 1 >one
    MEMORY=262144 at_edge members 1000000 members
    assert_equal "$(wc -l <news)" 1000000
}

# A member that is passed over counts too, and needs no room.
@test "unpacked" {
    bytes() {
        truncate -s $(($1 - 2)) holes && printf 1 >>holes
        tar -cSf in.tar holes one
        mbox-put --unpack --member one in.tar
    }
    printf 1 >one
    MEMORY=262144 at_edge unpacked $((16 << 30)) bytes
}
