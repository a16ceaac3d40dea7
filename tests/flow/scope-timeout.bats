#!/usr/bin/env bats
# A scope's time-out.
# shellcheck disable=SC2016

load ../lib/flow

@test "rule 12: a scope's time-out stops its command" {
    flow <<'END'
scope s long-running --timeout 200ms
    run note a
    undo note undo a
    run hang b
catch timeout
    compensate
    run note $error.name $error.scope
end
END
    touch hang-b
    put 1
    run -0 scope-run f.flow
    assert_did a b 'undo a' 'timeout s'
}

@test "rule 12: a time-out withdraws an acked send that has not left" {
    flow <<'END'
port away 'exec:note sent; exit 75'
scope s long-running --timeout 1h
    send $m to away acked
catch timeout
    run note late
end
END
    put 1
    run -0 scope-run f.flow
    SAGABOX_CLOCK=+2h scope-run --no-send
    SAGABOX_CLOCK=+3h mbox-send
    assert_did sent late
    assert_state completed
}

@test "rule 12: a late runner withdraws the sends that have timed out, and delivers the rest" {
    flow <<'END'
port away 'exec:note sent "$(cat)"'
scope s --timeout 1h
    send $m to away acked
catch timeout
    run true
end
END
    scope-run --declare f.flow
    seq 6 | mbox-put -q -t f --split lines
    run -0 scope-run --no-send
    export SAGABOX_CLOCK=+2h
    put 7
    run -0 scope-run -j 1
    assert_did 'sent 7'
    assert_equal "$(instance .state | sort -u)" completed
}

@test "rule 12: what counts is when a message arrived, not when the runner ran" {
    flow <<'END'
scope s long-running --timeout 1d
    receive r = reply by .id = $m.id
    run note in time $m.id
catch timeout
    run note late $m.id
end
END
    put '{"id": 1}'
    put '{"id": 2}'
    scope-run f.flow
    SAGABOX_CLOCK=+23h put '{"id": 1}' reply
    SAGABOX_CLOCK=+25h put '{"id": 2}' reply
    SAGABOX_CLOCK=+5d scope-run -j 1
    assert_equal "$(sort did | paste -sd ,)" 'in time 1,late 2'
    SAGABOX_CLOCK=+5d run -1 poison-check --json
    assert_equal "$(jq -r .ref <<<"$output")" 4@f
}

@test "rule 12: a flow's own time-out compensates and suspends it" {
    cat >f.flow <<'END'
flow f --timeout 1h
receive m = f
run note a
undo note undo a
delay 1d
run note never
END
    put 1
    run -1 scope-run --wait --fast-forward f.flow
    assert_did a 'undo a'
    assert_regex "$(instance .reason)" '^timeout'
}
