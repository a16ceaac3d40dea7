#!/usr/bin/env bats
# Pausing, terminating and compensating one instance, even while it runs.
# shellcheck disable=SC2016

load ../lib/flow

is_paused() {
    [[ $(mbox-ls --json show "$1" | jq .paused) == true ]]
}

# in_step: leaves f/1 in its step b, with a committed. The runner's id is $runner.
in_step() {
    flow <<<$'run note a\nundo note undo-a\nrun hang b\nundo note undo-b\npublish after $m\nrun note c'
    mbox-sub after --declare
    put 1
    touch hang-b
    background scope-run f.flow
    runner=$!
    eventually did b
}

# in_script_step: the same for the script `nightly`.
in_script_step() {
    script job <<'END'
set -e
scope-run a --undo 'note undo-a' -- note a
scope-run b --undo 'note undo-b' -- hang b
scope-run c -- note c
END
    touch hang-b
    background scope-run nightly -- ./job
    runner=$!
    eventually did b
}

@test "a paused instance keeps its mail and its timer, and holds up no other" {
    flow <<<$'receive r = paid by .id = $m.id\nrun note $m.id\ndelay 1d\nrun note late'
    put '{"id":1}'
    put '{"id":2}'
    scope-run f.flow
    mbox-ctl pause f/1 --note wait
    put '{"id":1}' paid
    put '{"id":2}' paid
    scope-run --wait --fast-forward
    assert_did 2 late
    mbox-ctl unpause f/1
    scope-run
    mbox-ctl pause f/1
    mbox-ctl unpause f/1
    scope-run
    assert_did 2 late 1
    scope-run --wait --fast-forward
    assert_state completed completed
    assert_equal "$(trace f/1 'select(.event == "paused").detail' | head -1)" "by $(id -un): wait"
    run -1 mbox-ctl pause f/1
    run -66 mbox-ctl pause f/9
    mbox-ctl verify
}

@test "an instance that is paused in a step finishes it, and starts no other" {
    in_step
    mbox-ctl pause f/1
    rm hang-b
    wait "$runner"
    scope-run
    assert_did a b
    mbox-ctl unpause f/1
    scope-run
    assert_did a b c
    assert_equal "$(bodies after)" 1
}

@test "a pause outlasts a runner that is killed before it has seen it" {
    in_step
    kill -STOP "$runner"
    mbox-ctl pause f/1
    kill -KILL "$runner"
    wait "$runner" || true
    scope-run
    assert_did a b
    rm hang-b
    mbox-ctl unpause f/1
    scope-run
    assert_did a b b c
}

@test "terminate stops a running step, and nothing follows it" {
    in_step
    mbox-ctl -q terminate -n f/1
    run -66 mbox-ctl terminate f/1 f/9
    assert_state running
    mbox-ctl -q terminate f/1
    wait "$runner"
    assert_state terminated
    assert_did a b
    assert_equal "$(bodies after)" ''
    assert_equal "$(poison-check --json | jq -r .kind)" in-doubt
    mbox-ctl verify
}

@test "terminate stops the branches of a called flow, one of which is in an atomic scope" {
    printf '%s\n' 'flow g' 'receive m = g' parallel branch 'run hang a' branch 'scope s atomic' \
        'publish after $m' 'run hang b' end end >g.flow
    flow <<<'call g $m'
    mbox-sub after --declare
    put 1
    touch hang-a hang-b
    background scope-run -j 2 g.flow f.flow
    eventually did b
    mbox-ctl -q terminate f/1
    wait $!
    assert_state terminated
    assert_equal "$(bodies after)" ''
}

@test "compensate lets a running step finish, and undoes it too, even after a kill" {
    in_step
    background compensate f/1
    eventually is_paused f/1
    kill -KILL $!
    wait $! || true
    background compensate f/1
    rm hang-b
    wait $!
    assert_did a b undo-b undo-a
    assert_state compensated
    mbox-ctl verify
}

@test "compensate does not halt an instance that is past its point of no return" {
    flow <<<$'run note a\nundo note undo-a\nhold\nrun hang b'
    put 1
    touch hang-b
    background scope-run f.flow
    eventually did b
    run -1 compensate f/1
    rm hang-b
    wait $!
    assert_state completed
}

@test "a paused script stops before its next step, and goes on when it is run again" {
    in_script_step
    mbox-ctl pause nightly
    rm hang-b
    wait "$runner" || true
    assert_state interrupted
    assert_did a b
    scope-run nightly -- ./job
    assert_did a b c
}

@test "a running script is terminated" {
    in_script_step
    mbox-ctl -q terminate nightly
    wait "$runner" || true
    assert_state terminated
    assert_did a b
}

@test "a running script is compensated" {
    in_script_step
    background compensate nightly
    eventually is_paused nightly
    rm hang-b
    wait $!
    assert_state compensated
    assert_did a b undo-b undo-a
}

@test "a worker's request is given up when its instance is terminated" {
    flow <<<$'worker w hang b\nrun w\nrun note c'
    put 1
    touch hang-b
    background scope-run f.flow
    eventually did b
    mbox-ctl -q terminate f/1
    wait $!
    assert_state terminated
    assert_did b
}

@test "a box that does not exist fails verify" {
    run -66 --separate-stderr mbox-ctl verify
    assert_stderr 'no box'
}
