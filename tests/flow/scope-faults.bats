#!/usr/bin/env bats
# Catching faults, and resuming what they suspend.
# shellcheck disable=SC2016

load ../lib/flow

@test "rule 4: the first catch that matches runs, and the flow goes on after the scope" {
    flow <<'END'
scope s
    throw declined "no funds"
catch timeout failed
    run note wrong
catch declined
    run note $error.message
catch
    run note wrong
end
scope t
    scope u
        shell 'echo why >&2; exit 7'
    catch
        throw
    end
catch failed
    run note $error.status $error.scope
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'no funds' '7 u'
}

@test "rule 5: with no catch, inner scopes compensate and the fault passes out" {
    flow <<'END'
run note a
undo note undo a
scope outer long-running
    run note b
    undo note undo b
    scope inner long-running
        run note c
        undo note undo c
        throw boom
    end
catch boom
    run note caught
end
run note d
END
    touch fail-d
    put 1
    run -1 scope-run f.flow
    assert_did a b c 'undo c' caught d 'undo a'
    assert_equal "$(poison-check --json | jq -r .stderr)" 'd is broken'
}

@test "rule 5: with nothing undone it resumes at the statement, with the same key" {
    flow <<'END'
run note a
shell 'echo $SAGABOX_KEY >>keys; note b'
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    rm fail-b
    run -0 poison-check --resume f/1
    run -0 scope-run
    assert_did a b b
    assert_equal "$(uniq keys | wc -l)" 1
}

@test "rule 5: once something is undone it can only be restarted, with new keys and version" {
    flow <<'END'
shell 'echo $SAGABOX_KEY >>keys'
undo note undo
run note b
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    run -1 --separate-stderr poison-check --resume f/1
    assert_stderr --restart
    sed -i 's/note b/note c/' f.flow
    scope-run --declare f.flow
    run -0 poison-check --restart f/1
    run -0 scope-run
    assert_did b undo c
    assert_equal "$(uniq keys | wc -l) $(instance .version)" '2 2'
}

@test "rule 5: --skip counts the step as done, and --replace corrects the message" {
    flow <<'END'
run note a
run note $m.name
END
    touch fail-a
    put '{}'
    run -1 scope-run f.flow
    run -0 poison-check --skip f/1
    run -1 scope-run
    echo '{"name": "mended"}' >fixed.json
    run -0 poison-check --replace fixed.json f/1
    run -0 scope-run
    assert_did a mended
}

@test "rule 5: a catch that compensates and throws again leaves it to be restarted" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo a
    run note b
catch
    compensate
    throw
end
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    run -1 poison-check --resume f/1
    assert_output --partial --restart
    rm fail-b
    run -0 poison-check --restart f/1
    run -0 scope-run
    assert_did a b 'undo a' a b
}

@test "rule 5: --skip of a failed step does not skip the branch that its fault stopped" {
    flow <<'END'
parallel
branch
    run hang slow
branch
    shell 'until grep -q slow did; do sleep 0.02; done; note failed; exit 1'
end
END
    touch hang-slow
    put 1
    run -1 scope-run -j 2 f.flow
    rm hang-slow
    run -0 poison-check --skip f/1
    run -0 scope-run
    assert_did slow failed slow
}

@test "resuming after a NACK sends only what was not delivered" {
    flow <<'END'
port a 'exec:note a'
port b 'exec:note b' --retry 0
port c 'exec:note c'
scope all atomic
    send 1 to a acked
    send 2 to b acked
    send 3 to c acked
end
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    rm fail-b
    run -0 mbox-send
    poison-check --resume f/1
    run -0 scope-run
    assert_did a b b c
    assert_state completed
}

@test "an acked send waits through retries and the backup, and --no-send leaves it to mbox-send" {
    flow <<'END'
port p 'exec:note main' --retry 1 --backup 'exec:note backup'
send $m to p acked
run note after
END
    touch fail-main
    put 1
    run -0 scope-run --no-send f.flow
    assert_did
    assert_equal "$(instance .waiting_for)" 'delivery to p'
    run -0 mbox-send --wait --fast-forward
    run -0 scope-run
    assert_did main main backup after
}
