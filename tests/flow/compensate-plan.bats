#!/usr/bin/env bats
# compensate -n lists what compensate does, even where the instance has yet to learn of it.
# shellcheck disable=SC2016

load ../lib/flow

# sent_unseen DESTINATION [OPTION]: the port has tried the send, and the instance has not run since.
sent_unseen() {
    flow <<END
port away 'exec:$1' ${2-}
run note first
undo note undo-first
send \$m to away acked
undo note unsend
END
    put 1
    scope-run --no-send f.flow
    mbox-send || true
    : >did
}

# assert_plan OPTIONS UNDO...: these are planned, planning changes nothing, and then these run.
# shellcheck disable=SC2086
assert_plan() {
    trace f/1 .event >before
    run -0 compensate -n $1 f/1
    assert_equal "$(awk '{ print $NF }' <<<"$output")" "$(printf '%s\n' "${@:2}")"
    trace f/1 .event | cmp - before
    compensate $1 f/1 || assert_equal $? 1
    assert_did "${@:2}"
}

@test "an acked send that was delivered is in the plan" {
    sent_unseen true
    assert_plan '' unsend undo-first
}

@test "and --scope knows it" {
    sent_unseen true
    assert_plan '--scope away' unsend
}

@test "one that was refused is not" {
    sent_unseen 'exit 65'
    assert_plan --in-doubt undo-first
}

@test "one whose outcome is unknown is, with --in-doubt" {
    sent_unseen 'exit 76' --once
    assert_plan --in-doubt unsend undo-first
}

@test "also while it waits for a retry" {
    sent_unseen 'exit 76'
    assert_plan --in-doubt unsend undo-first
}

@test "so is a step whose runner died" {
    flow <<<$'run note a\nundo note undo-a\nrun hang b\nundo note undo-b'
    put 1
    touch hang-b
    kill_at b scope-run f.flow
    : >did
    assert_plan --in-doubt undo-b undo-a
}

@test "and a send whose port's runner died" {
    flow <<<$'port away \'exec:hang sent\'\nsend $m to away acked\nundo note unsend'
    put 1
    scope-run --no-send f.flow
    touch hang-sent
    kill_at sent mbox-send
    rm hang-sent
    : >did
    assert_plan --in-doubt unsend
}
