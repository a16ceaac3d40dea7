#!/usr/bin/env bats
# What the tools tell a person is true, and is told only when it is of use.

load ../lib/flow

@test "-q does not tell of a retry, but does of a suspension" {
    flow <<<'run --retry 1 false'
    scope-run --declare f.flow
    mbox-send down -t f --to 'exec:exit 75' --retry-for 1m --declare
    mbox-sub fails -t f --retry 1 --declare
    put 1
    for command in scope-run mbox-send 'mbox-sub fails -- false'; do
        read -ra words <<<"$command"
        run -0 "${words[0]}" -q "${words[@]:1}"
        assert_output ''
        SAGABOX_CLOCK=+1h run -1 "${words[0]}" -q "${words[@]:1}"
        assert_output --partial suspended
    done
}

@test "an acked send in doubt is never said not to have been delivered" {
    flow <<'END'
port bank 'exec:exit 76' --once
receive go = go by .id = 1
send $m to bank acked
END
    put 1
    scope-run f.flow
    put '{"id":1}' go
    run -1 scope-run
    assert_output --partial 'suspended: delivery to bank: in doubt: exit status 76; outcome unknown'
    assert_equal "$(trace 1 'select(.ref == "3@bank").event' | tail -n 1)" in-doubt
    run -0 mbox-trace 1
    refute_output --partial 'not delivered'
    run -0 --separate-stderr mbox-ctl resend bank --where true --json
    assert_output ''
}

@test "an instance's attempts are those of its step, however often it has waited" {
    flow <<'END'
delay 1h
delay 1h
run --retry 1 false
END
    put 1
    run -1 scope-run --wait --fast-forward f.flow
    assert_equal "$(poison-check --json | jq .attempts)" 2
}

@test "the backlog of a destination that is down is not offered as work to do now" {
    mbox-send down -t f --to 'exec:exit 75' --declare
    put 1
    mbox-send
    SAGABOX_CLOCK=+2d run -1 poison-check
    assert_line '  once the destination is back: mbox-send down'
}
