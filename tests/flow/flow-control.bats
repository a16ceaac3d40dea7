#!/usr/bin/env bats
# What a person may do to a flow's instance: resume, skip, restart and terminate it.
# shellcheck disable=SC2016

load ../lib/flow

@test "--skip passes a step whose command cannot start" {
    flow <<<$'run ./missing\nrun note after'
    put 1
    run -1 scope-run f.flow
    poison-check f/1 --skip
    scope-run
    assert_did after
    assert_state completed
}

@test "--skip is refused where no step has failed, and changes nothing" {
    flow <<<'set x = 1 / 0'
    put 1
    run -1 scope-run f.flow
    run -1 --separate-stderr poison-check f/1 --skip
    assert_stderr 'f/1: has not stopped at a step, send or undo'
    assert_state suspended
}

@test "--skip after a 'suspend' goes on, and does not skip the next step" {
    flow <<<$'suspend "look"\nrun note next'
    put 1
    run -1 scope-run f.flow
    poison-check f/1 --skip
    scope-run
    assert_did next
}

@test "resuming gives a scope that has timed out its whole time again" {
    flow <<'END'
scope s --timeout 1h
    receive r = reply by .id = 1
    run note answered
end
END
    put 1
    scope-run f.flow
    time_travel 2h
    run -1 scope-run
    poison-check f/1 --resume
    scope-run
    time_travel 50m
    scope-run
    assert_state waiting
    put '{"id": 1}' reply
    scope-run
    assert_did answered
}

@test "an instance that is waiting, or has ended, is not restarted or terminated again" {
    flow <<<'delay 1h'
    put 1
    scope-run f.flow
    run -1 --separate-stderr poison-check f/1 --restart
    assert_stderr 'f/1: is waiting'
    mbox-ctl terminate f/1
    run -1 --separate-stderr mbox-ctl terminate f/1
    assert_stderr 'f/1: is terminated'
    run -1 poison-check f/1 --restart
    assert_state terminated
}

@test "an instance whose message has been purged is not restarted" {
    flow <<<$'run note a\nundo note undo-a'
    put 1
    scope-run f.flow
    compensate f/1
    mbox-ctl purge --older-than 0s
    run -1 --separate-stderr poison-check f/1 --restart
    assert_stderr 'its message has been purged'
    assert_state compensated
}

@test "a convoy's restarted instance is again the only one for its key" {
    cat >f.flow <<'END'
flow f
receive m = f by .key
run note began $m.n
undo note undo
receive next = f by .key
run note took $next.n
END
    put '{"key": "k", "n": 1}'
    scope-run f.flow
    compensate f/1
    poison-check f/1 --restart
    put '{"key": "k", "n": 2}'
    scope-run
    assert_did 'began 1' undo 'began 1' 'took 2'
    assert_state completed
    mbox-ctl verify
}

@test "terminating waits for a send that is leaving" {
    flow <<<$'port away \'exec:hang sent\'\nsend $m to away acked'
    put 1
    scope-run --no-send f.flow
    touch hang-sent
    background mbox-send
    eventually did sent
    run -75 --separate-stderr mbox-ctl terminate f/1
    assert_stderr 'is being delivered'
    rm hang-sent
    wait $!
    mbox-ctl terminate f/1
    mbox-ctl verify
}

@test "terminating withdraws the sends of every branch" {
    flow <<'END'
port a 'exec:note a'
port b 'exec:note b'
parallel
branch
    send $m to b acked
branch
    send $m to a acked
end
END
    put 1
    scope-run --no-send f.flow
    mbox-ctl terminate f/1
    mbox-send
    assert_did
    mbox-ctl verify
}

@test "terminating an instance whose runner died leaves its step in doubt" {
    flow <<<$'run hang a\nundo note undo-a'
    put 1
    touch hang-a
    kill_at a scope-run f.flow
    mbox-ctl terminate f/1
    assert_state terminated
    run -1 poison-check --json
    assert_equal "$(jq -r .kind <<<"$output")" in-doubt
}
