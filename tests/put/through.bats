#!/usr/bin/env bats
# A --through command is supervised: it ends with mbox-put, and what it cut short is not stored.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/intake

# It prints part of its output, and then it and a child of its own hang. Both ignore TERM.
STUBBORN='trap "" TERM; echo part; sleep 100 & echo $$ $! >pids; wait'
# It would pass for a success when it is stopped.
POLITE='trap "echo rest; exit 0" TERM; echo part; sleep 100 & echo $$ $! >pids; wait'

have_ended() {
    local pid
    for pid in $(<pids); do
        ! grep -qs '^State:.[^Z]' "/proc/$pid/status" || return
    done
}

# cut_short COMMAND 'SIGNAL...' ARG...: signals a put of in/a once its command is under way.
cut_short() {
    local signal
    mkdir -p in
    echo whole >in/a
    rm -f pids
    background env --default-signal=INT mbox-put -q --split lines --through "$1" "${@:3}"
    eventually test -s pids
    for signal in $2; do kill "-$signal" $!; done
    wait $! || true
    eventually have_ended
    assert_no_messages
    assert_none_refused
}

@test "a --through command and its children end with a plain put, however that ends" {
    for signal in TERM INT HUP KILL; do
        cut_short "$POLITE" $signal in/a
    done
    cut_short "$STUBBORN" KILL in/a
}

@test "they end with a follower too, and the next run takes the whole file" {
    for signals in 'TERM HUP' INT KILL; do
        cut_short "$POLITE" "$signals" --spool in --settle 0s -f
        put 0 --spool in --settle 0s --split lines --through 'cat >>taken'
    done
    cut_short "$STUBBORN" 'TERM HUP' --spool in --settle 0s -f
    put 0 --spool in --settle 0s --split lines
    assert_file taken whole whole whole
    assert_messages .body whole
}

@test "a command that fails because the whole service is being stopped suspends nothing" {
    mkdir in
    echo whole >in/a
    run mbox-put -q --spool in --settle 0s -f --through 'echo part; kill $PPID; exit 1'
    assert_no_messages
    assert_none_refused
    put 0 --spool in --settle 0s --split lines
    assert_messages .body whole
}

@test "the children of a command whose output is refused end too" {
    put 1 --limit body=1K --through 'sleep 100 & echo $$ $! >pids; yes' <<<input
    have_ended
}

@test "a --through command can ask the terminal for a password, for each input" {
    touch a b
    script ask <<<'read -r word </dev/tty; printf %s "$word"'
    run -0 timeout 20 /usr/bin/script -qec 'mbox-put -q --through ./ask a b' /dev/null <<<$'one\ntwo'
    assert_messages .body one two
}
