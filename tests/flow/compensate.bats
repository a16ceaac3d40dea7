#!/usr/bin/env bats
# compensate(1) on the instances of flows.
# shellcheck disable=SC2016

load ../lib/flow

three_steps() {
    flow <<END
run a = note a
undo hang undo-a
scope middle long-running
    run b = note b
    undo hang undo-b
end
run c = note c
undo hang undo-c
${1-}
END
    put 1
    scope-run f.flow || true
    : >did
}

@test "a completed instance is undone last first, and a second call does nothing" {
    three_steps
    run -0 compensate f/1
    assert_output ''
    run -0 compensate f/1
    assert_did undo-c undo-b undo-a
    assert_equal "$(instance '"\(.state) \(.undone)"')" 'compensated 3'
    run -0 mbox-ctl verify
}

@test "-n prints the plan and changes nothing" {
    three_steps
    run -0 compensate -n f/1
    assert_output $'f/1\tc\tundo hang undo-c\nf/1\tb\tundo hang undo-b\nf/1\ta\tundo hang undo-a'
    assert_did
    assert_state completed
}

@test "--scope undoes one scope, at any depth, and leaves the rest to be undone later" {
    three_steps
    run -0 compensate --scope b f/1
    assert_did undo-b
    assert_state completed
    run -0 compensate f/1
    assert_did undo-b undo-c undo-a
}

@test "--scope with a name that is not there is 66" {
    three_steps
    run -66 compensate --scope nope f/1
    assert_state completed
}

@test "a waiting instance stops waiting, and its reply is left unclaimed" {
    three_steps $'receive r = reply by .id = 1\nrun note never'
    run -0 compensate f/1
    put '{"id": 1}' reply
    scope-run
    assert_did undo-c undo-b undo-a
    assert_state compensated
    run -0 mbox-ctl verify
}

@test "a suspended instance is undone" {
    three_steps 'suspend "look"'
    run -0 compensate f/1
    assert_did undo-c undo-b undo-a
    run -0 poison-check
}

@test "an interrupted instance's step is stopped first, and left in doubt" {
    flow <<<$'run note a\nundo note undo-a\nrun hang b\nundo note undo-b'
    put 1
    touch hang-b
    kill_at b scope-run f.flow
    run -0 compensate f/1
    assert_did a b undo-a
    run -1 poison-check
    run -0 compensate --in-doubt f/1
    assert_did a b undo-a undo-b
}

@test "a crash midway loses nothing, and repeats only the undo that was cut short" {
    three_steps
    touch hang-undo-b
    kill_at undo-b compensate f/1
    rm hang-undo-b
    run -0 compensate f/1
    assert_did undo-c undo-b undo-b undo-a
    assert_state compensated
}

@test "F15: two processes that compensate one instance at once run each undo once" {
    three_steps
    touch hang-undo-c
    background compensate f/1
    eventually did undo-c
    run -75 compensate f/1
    rm hang-undo-c
    wait $!
    assert_did undo-c undo-b undo-a
}

@test "F15: so do eight that race" {
    three_steps
    local pids=() pid
    for _ in {1..8}; do
        compensate f/1 2>/dev/null 3>&- &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || assert_equal $? 75
    done
    assert_did undo-c undo-b undo-a
    assert_state compensated
}

@test "an undo that fails for good suspends the instance, and a later call goes on from it" {
    flow <<<$'run note a\nundo note undo-a\nrun note b\nundo --retry 1 note undo-b'
    put 1
    scope-run f.flow
    touch fail-undo-b
    run -1 compensate --fast-forward f/1
    assert_state suspended
    rm fail-undo-b
    run -0 compensate f/1
    assert_did a b undo-b undo-b undo-b undo-a
    assert_state compensated
}

@test "an undo may send, and wait for the delivery" {
    flow <<'END'
port cancel 'exec:note cancel $(cat)'
scope s long-running
    run ref = echo R-1
compensation
    send $ref to cancel acked
    run note told
end
END
    put 1
    scope-run f.flow
    run -0 compensate f/1
    assert_did 'cancel R-1' told
}

@test "instances may be named on stdin, as a listing prints them" {
    three_steps
    mbox-ls instances --json | compensate -
    assert_state compensated
}

@test "--force for one scope leaves the point of no return in place for the rest" {
    three_steps hold
    run -0 compensate --force --scope a f/1
    run -1 compensate f/1
    assert_did undo-a
    run -0 compensate --force f/1
    assert_did undo-a undo-c undo-b
}

@test "an acked send that has not left is withdrawn, not delivered and then undone" {
    flow <<'END'
port away 'exec:note sent'
send $m to away acked
undo note undo
END
    put 1
    run -0 scope-run --no-send f.flow
    run -0 compensate f/1
    assert_did
    assert_state compensated
}

@test "what is no instance is 66, and no instance at all is 64" {
    three_steps
    run -66 compensate f/9
    run -66 compensate nope
    run -66 compensate 1
    run -64 compensate
}
