#!/usr/bin/env bats
# What the tools inherit from whoever runs them: signals, a terminal, a stdout that fails.
# shellcheck disable=SC2016

load ../lib/flow

@test "a helper's failure is noticed though SIGCHLD was left ignored" {
    head -c 600000 /dev/urandom | mbox-put -q
    mbox-ctl backup whole.tar
    run -74 env --ignore-signal=CHLD prlimit --fsize=$(($(stat -c %s whole.tar) - 2048)) \
        mbox-ctl backup cut.tar
    refute [ -e cut.tar ]
}

@test "a scope whose stdout cannot be written commits, fails, and prints it the next time" {
    run -75 --separate-stderr sh -c 'scope-run job -- sh -c "note ran; echo result" >/dev/full'
    assert_stderr 'stdout: No space left on device'
    run -0 --separate-stderr scope-run job -- sh -c 'note ran; echo result'
    assert_output result
    assert_did ran
}

@test "a command that asks the terminal fails, and does not hang" {
    mbox-put -q -t order <<<a
    run -1 timeout 20 /usr/bin/script -qec "mbox-sub order --retry 0 -- sh -c 'read answer </dev/tty'" /dev/null
    assert_output --partial 'it tried to use the terminal'
}

@test "a command that a person stops and continues is not charged" {
    mbox-put -q -t order <<<a
    run -0 mbox-sub order --retry 0 -- sh -c '
        (until grep -q "^State:.T" /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$'
}

@test "a signal that reaches a command as it starts is the command's" {
    run -143 traced -f -e trace=dup2 -e inject=dup2:signal=TERM scope-run job -- mkdir ran
    refute [ -e ran ]
}

@test "--ack syncs the name of its file before it settles" {
    mkdir out
    mbox-put -q -t order <<<a
    run -74 traced -P "$PWD/out" -e inject=fsync:error=EIO sh -c 'exec mbox-sub order --ack >out/new'
    run -0 mbox-sub order --peek --body
    assert_output a
}

@test "a failure that shows only when stdout is closed is reported" {
    mbox-put -q -t order <<<a
    : >out
    run -74 traced -P "$PWD/out" -e inject=close:error=EIO:when=2 sh -c 'exec mbox-ls >out'
    assert_output --partial 'stdout: Input/output error'
}

@test "a disk that is full as a scope's command starts is 75, and costs nothing" {
    run -75 traced -f -e inject=pipe2:error=ENOSPC scope-run job -- note ran
    run -0 scope-run job -- sh -c 'note $SAGABOX_ATTEMPT'
    assert_did 1
}

@test "a script's undo whose record is damaged is not passed over" {
    skip_if_postgres
    scope-run job --undo 'note undone' -- true
    sqlite3 "$SAGABOX/journal.db" 'UPDATE undo SET data = substr(data, 1, 4)'
    run -74 --separate-stderr compensate job
    assert_stderr 'is damaged'
}

@test "a flow's undo whose record is damaged holds up only its instance" {
    skip_if_postgres
    printf 'flow f\nreceive m = f\nrun true\nundo note undone $m\n' >f.flow
    printf 'a\nb\n' | mbox-put -t f --split lines | scope-run -q f.flow
    sqlite3 "$SAGABOX/journal.db" "UPDATE undo SET data = x'ff' WHERE ref = (SELECT min(ref) FROM undo)"
    run -1 --separate-stderr compensate f/1 f/2
    assert_stderr 'its record is damaged'
    assert_did 'undone b'
}

@test "a property is not hidden by another whose name becomes the same" {
    echo a | mbox-put -q -t order -p a-b=1 -p a_b=2 -p a.b=3 -p c-d=4 -p c.d=5
    run -0 mbox-sub order -- sh -c 'echo $SAGABOX_PROP_a_b $SAGABOX_PROP_c_d'
    assert_output '2 4'
}

@test "a kill in a port's last attempt leads to its backup" {
    echo a | mbox-put -q -t out
    run -137 mbox-send out --to 'exec:kill -KILL $SAGABOX_RUNNER' --backup 'file:unsent/{@id}' --retry 0
    run -0 mbox-send
    assert_equal "$(cat unsent/1)" a
}

@test "a closed stdin is an error, and not an empty message" {
    mbox-sub order --declare
    run -74 sh -c 'mbox-put -t order <&-'
    run -0 mbox-sub order --peek
    assert_output ''
}
