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

# paused_findings [OPTION]...: the ref and reason of each.
paused_findings() {
    poison-check --json --kind paused "$@" | jq -r '"\(.ref) \(.reason)"'
}

@test "an instance is a finding once the compensate that paused it is killed" {
    in_step
    background compensate f/1
    eventually is_paused f/1
    assert_equal "$(paused_findings)" ''
    kill -KILL $!
    wait $! || true
    rm hang-b
    wait "$runner"
    eventually eval '[[ $(paused_findings) ]]'
    assert_equal "$(paused_findings)" 'f/1 compensate paused it, and did not finish'
    run -1 poison-check
    assert_line '  to undo what it did: compensate f/1'
    assert_line '  or to let it continue: mbox-ctl unpause f/1'
    poison-check --resume --all
    compensate f/1
    assert_did a b undo-b undo-a
    assert_equal "$(paused_findings --max-age 0s)" ''
}

@test "so is each instance that a killed terminate has paused, running or not" {
    flow <<<$'if $m == 1\nrun hang b\nend\ndelay 1d'
    put 2
    scope-run f.flow
    put 1
    touch hang-b
    background scope-run f.flow
    local stopped=$!
    eventually did b
    kill -STOP "$stopped"
    background mbox-ctl terminate f/1 f/2
    eventually is_paused f/2
    kill -KILL $! "$stopped"
    wait $! "$stopped" || true
    eventually eval '[[ $(paused_findings) ]]'
    assert_equal "$(paused_findings)" "$(printf 'f/%d mbox-ctl terminate paused it, and did not finish\n' 1 2)"
    assert_equal "$(paused_findings f/2 | wc -l)" 1
    run -1 poison-check
    assert_line '  to end it: mbox-ctl terminate f/1'
    mbox-ctl pause f/1
    mbox-ctl -q terminate f/2
    assert_equal "$(paused_findings)" ''
    assert_state waiting terminated
    mbox-ctl verify
}

@test "a pause that is forgotten is a finding after --max-age, and is reported once" {
    flow <<<'delay 9d'
    put 1
    scope-run f.flow
    mbox-ctl pause f/1
    assert_equal "$(mbox-ls show f/1 | head -1)" 'f/1 is waiting: mbox-ctl unpause, since it is paused'
    poison-check
    SAGABOX_CLOCK=+2d run -1 poison-check --new
    assert_line --index 0 '1 instance is paused in f: a person paused it over 1d ago'
    SAGABOX_CLOCK=+2d poison-check --new
    mbox-ctl unpause f/1
    assert_equal "$(SAGABOX_CLOCK=+2d paused_findings)" ''
}

@test "no undo is suggested for a step in doubt of an instance that was terminated" {
    in_step
    mbox-ctl -q terminate f/1
    run -1 poison-check
    assert_line '  if it did not: poison-check --discard f/1'
    refute_output --partial compensate
}

@test "a caller is told that its instance was terminated" {
    flow <<<'delay 1d'
    scope-run --declare f.flow
    run -75 mbox-put -t f --ask -k 1 --timeout 1ms <<<1
    scope-run
    mbox-ctl -q terminate f/1 --note closed
    run -1 mbox-put -t f --ask -k 1 <<<1
    assert_output "mbox-put: f/1: failed: terminated by $(id -un): closed"
}

@test "an instance that waits for a place is said not to have begun, and its backlog says why" {
    printf '%s\n' 'flow f --max-instances 1' 'receive m = f' 'delay 9d' >f.flow
    put 1
    put 2
    scope-run f.flow
    for command in mbox-ctl:pause compensate:-q mbox-ls:show; do
        run -66 "${command%:*}" "${command#*:}" f/2
        assert_output --partial 'f/2: has not begun; mbox-trace 2@f says where its message is'
        run -66 "${command%:*}" "${command#*:}" f/9
        assert_output --partial 'f/9: '
    done
    SAGABOX_CLOCK=+2d run -1 poison-check
    assert_line '  to see the instances that fill the flow: mbox-ls instances --in f'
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
