#!/usr/bin/env bats
# A scope in a script behaves as timeout(1) or flock(1) would, under dash and bash alike.
# shellcheck disable=SC2016

load ../lib/flow

@test "the exit status is the command's" {
    for code in 0 1 65 200; do
        run -"$code" scope-run "job-$code" -- sh -c "exit $code"
    done
    run -139 scope-run crash -- sh -c 'kill -SEGV $$'
    run -127 --separate-stderr scope-run absent -- ./nope
    assert_stderr 'cannot start ./nope'
    run -126 scope-run plain -- ./did
}

@test "stdin is the command's, and what it leaves is still there" {
    for shell in dash bash; do
        for options in '' '--retry 1'; do
            run -0 "$shell" -c 'printf "a\nb\nc\nd\n" | while read -r x; do
                scope-run "$0$1-$x" $1 -- sh -c "read -r y; echo $x\$y"; done' "$shell" "$options"
            assert_output $'ab\ncd'
        done
    done
}

@test "a retry gets stdin again, from a pipe or a file, and only the last attempt's stdout" {
    script flaky <<<'if [ $SAGABOX_ATTEMPT = 1 ]; then head -c 70000 | wc -c; exit 1; fi; md5sum'
    seq 100000 >input
    run -0 --separate-stderr scope-run file --retry 1 --retry-delay 0 -- ./flaky <input
    assert_output "$(md5sum <input)"
    run -0 --separate-stderr bash -c 'seq 100000 | scope-run pipe --retry 1 --retry-delay 0 -- ./flaky'
    assert_output "$(md5sum <input)"
    assert_stderr 'retry 1 of 1'
}

@test "a pipe that never ends holds up nothing" {
    mkfifo open
    exec 5<>open
    run -0 scope-run a --retry 1 -- echo over <&5
    assert_output over
}

@test "stdout passes as it comes" {
    touch hang-a
    background scope-run a -- sh -c 'echo early; hang a' >out
    eventually has_lines out 1
}

@test "a background child that the command leaves holds up nothing, and is left alone" {
    touch hang-daemon
    run -0 scope-run a -- sh -c 'hang daemon 3>&- & echo $! >pid'
    eventually did daemon
    run ! has_ended "$(cat pid)"
}

@test "SIGTERM reaches the command, undoes nothing, and leaves the instance interrupted" {
    script job <<<$'set -e\nscope-run a --undo "note undo" -- true\nscope-run b -- sh -c "echo \\$\\$ >pid; hang b"'
    touch hang-b
    background scope-run nightly -- ./job
    eventually did b
    kill -TERM $!
    wait $! || assert_equal $? 143
    has_ended "$(cat pid)"
    assert_did b
    assert_state interrupted
}

# on_terminal SHELL-TEXT: runs it with a terminal, on which descriptor 5 types.
on_terminal() {
    mkfifo keys
    exec 5<>keys
    background env --default-signal=INT /usr/bin/script -qec "$1" /dev/null <keys >screen
}

@test "the command can read the terminal" {
    on_terminal 'scope-run a -- sh -c "test -t 0 && test -t 2 && read -r x </dev/tty && note \$x"'
    echo typed >&5
    wait $!
    assert_did typed
}

ctrl_c() {
    printf 'scope-run a --undo "note undo" -- true\nfor n in 1 2; do scope-run b$n -- hang b; done\n' >job
    touch hang-b
    on_terminal "exec scope-run nightly -- $1 job"
    eventually did b
    printf '\003' >&5
    wait $! || assert_equal $? 130
    assert_did b
    assert_state interrupted
}

@test "Ctrl-C stops a dash script's loop, and undoes nothing" {
    ctrl_c dash
}

@test "Ctrl-C stops a bash script's loop, and undoes nothing" {
    ctrl_c bash
}
