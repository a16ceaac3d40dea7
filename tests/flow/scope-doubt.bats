#!/usr/bin/env bats
# Steps and acked sends whose outcome is unknown.
# shellcheck disable=SC2016

load ../lib/flow

@test "rule 9: a step in doubt is listed, not undone, until a person says that it happened" {
    flow <<'END'
shell 'exit 76'
undo note undo
END
    put 1
    run -1 scope-run f.flow
    assert_did
    run -1 poison-check --json
    assert_output --partial 'in doubt'
    run -0 poison-check --skip f/1
    run -0 scope-run
    run -0 poison-check
    run -0 compensate f/1
    assert_did undo
}

@test "rule 9: --skip of a step in doubt does not skip the branch that failed" {
    flow <<'END'
parallel
branch
    run hang slow
    undo note undo slow
branch
    shell 'until grep -q slow did; do sleep 0.02; done; note other'
end
END
    touch hang-slow fail-other
    put 1
    run -1 scope-run -j 2 f.flow
    rm hang-slow fail-other
    run -0 poison-check --skip f/1
    run -0 scope-run
    run -0 compensate f/1
    assert_did slow other other 'undo slow'
}

@test "rule 9: each branch's --once step in doubt needs an answer of its own" {
    flow <<'END'
for -j 2 name in ["a", "b"]
    run --once hang $name
end
END
    touch hang-a hang-b
    put 1
    background scope-run -j 2 f.flow
    eventually has_lines did 2
    kill -KILL $!
    wait $! || true
    run -1 scope-run
    rm hang-a hang-b
    : >did
    run -0 poison-check --resume f/1
    run -1 scope-run
    assert_output --partial 'in doubt'
    run -0 poison-check --skip f/1
    run -0 scope-run
    assert_did a
}

@test "rule 9: a step that did happen can be undone, though its scope has faulted since" {
    flow <<'END'
run note a
undo note undo a
scope s long-running
    shell 'exit 76'
    undo note undo doubtful
end
END
    put 1
    run -1 scope-run f.flow
    run -0 poison-check --skip f/1
    run -0 compensate f/1
    assert_did a 'undo a' 'undo doubtful'
}

@test "rule 9: undo --in-doubt runs like the others, and is told" {
    flow <<'END'
run note a
undo shell 'note undo a "${SAGABOX_IN_DOUBT-}"'
shell 'kill -SEGV $$'
undo --in-doubt shell 'note undo b $SAGABOX_IN_DOUBT'
END
    put 1
    run -1 scope-run f.flow
    assert_did a 'undo b 1' 'undo a '
}

@test "rule 9: a --once step that a kill leaves in doubt is not repeated, and nothing is undone" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo a
    shell --once 'note pay; kill -KILL $PPID'
catch
    compensate
end
run note after
END
    put 1
    run -137 scope-run f.flow
    run -1 --separate-stderr scope-run
    assert_stderr 'in doubt'
    assert_did a pay
    poison-check --skip f/1
    run -0 scope-run
    assert_did a pay after
}

@test "resuming a step in doubt says that it did not happen, even if it then fails" {
    flow <<'END'
shell 'note step; [ $SAGABOX_ATTEMPT != 1 ] || exit 76; exit 1'
undo note undo
END
    put 1
    run -1 scope-run f.flow
    run -1 poison-check
    assert_output --partial 'in doubt'
    poison-check --resume f/1
    run -1 scope-run
    run -1 poison-check
    refute_output --partial 'in doubt'
    assert_did step step
}

@test "rule 9: an acked send that is withdrawn after its sender died is said to be in doubt" {
    flow <<'END'
port slow 'exec:hang sent'
scope s --timeout 1h
    send $m to slow acked
end
END
    touch hang-sent
    put 1
    kill_at sent scope-run f.flow
    mbox-ctl pause slow
    SAGABOX_CLOCK=+2h run -1 scope-run --wait
    assert_regex "$(instance .reason)" '^delivery to slow: in doubt: it was withdrawn'
}

@test "rule 9: an acked send that ends in doubt suspends, and a resume repeats its key" {
    flow <<'END'
port bank 'exec:echo $SAGABOX_KEY >>keys; [ -e up ] || exit 76' --once
run note a
undo note undo a
send $m to bank acked
END
    put 1
    run -1 scope-run f.flow
    assert_did a
    assert_regex "$(instance .reason)" 'in doubt'
    touch up
    poison-check --resume f/1
    run -0 scope-run
    assert_state completed
    assert_equal "$(wc -l <keys) $(uniq keys | wc -l)" '2 1'
}

@test "an acked send that a person says did happen is delivered, in the trail and for delivered()" {
    flow <<'END'
port bank 'exec:exit 76' --once
scope pay long-running
    send $m to bank acked
compensation
    run note undo ${delivered("bank")}
end
END
    put 1
    run -1 scope-run f.flow
    poison-check f/1 --skip
    scope-run
    compensate f/1
    assert_did 'undo true'
    run -0 trace f/1 'select(.event == "delivered") | "\(.ref) \(.detail)"'
    assert_line --partial 'f/1 bank'
}
