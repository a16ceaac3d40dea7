#!/usr/bin/env bats
# Long work shows its rate and the time left, on a terminal alone.
# shellcheck disable=SC2016

load ../lib/upkeep

# on_terminal COMMAND: starts it, with what it shows going to the file `screen`.
on_terminal() {
    background env script -qefc "$1" screen >/dev/null
}

# shows REGEX: once it does, lets the command end, which must take the line away.
shows() {
    eventually grep -qsE "$1" screen
    touch seen
    wait $!
    grep -q $'\r\033\\[K' screen
}

@test "a long put shows its progress" {
    truncate -s 40M large
    on_terminal "mbox-put -q large --through 'until [ -e seen ]; do head -c 200K; sleep 0.1; done'"
    shows 'large: [0-9.]+ of 40 MiB, [0-9.]+ MiB/s, [0-9]+[smh] left'
}

@test "a long drain shows its progress, but only on a terminal" {
    script slowly <<<'[ -e seen ] || sleep 0.2'
    mbox-sub quiet -t a --declare
    mbox-sub a --declare
    seq 200 | mbox-put -q -t a --split lines
    background mbox-sub quiet --max 100 -- slowly 2>said
    quiet=$!
    on_terminal 'mbox-sub a -- slowly'
    shows 'a: [0-9]+ of 200 messages, [0-9.]+/s, [0-9]+[smh] left'
    wait "$quiet"
    assert_file said
}

@test "a long backup shows its progress" {
    head -c 3000000 /dev/zero | mbox-put -q
    on_terminal "ASAN_OPTIONS=detect_leaks=0 strace -o trace -e trace=write \
        -e inject=write:delay_enter=1100ms:when=3 mbox-ctl backup b.tar"
    shows 'b.tar: [0-9.]+ of [0-9.]+ MiB, [0-9.]+ MiB/s, [0-9]+[smh] left'
}

@test "short work shows none" {
    on_terminal 'seq 1000 | mbox-put -q -t a --split lines && mbox-sub a --ack >/dev/null'
    wait $!
    run -1 grep -E ' left|/s' screen
}
