#!/usr/bin/env bats
# What another process does between poison-check's look and its commit is not overwritten.
# To come in between, it is run by a --through command, as a refused input is read again.

load ../lib/helper
load ../lib/operate

# refuse_input: stores a refused input. When it is read again, so is ./meanwhile.
refuse_input() {
    mbox-sub message --declare
    run -1 mbox-put --through 'test -e meanwhile && ./meanwhile >&2 && cat' <<<input
}

@test "a delivery that was settled or suspended anew meanwhile is left, and the rest is done" {
    poison order a b c
    refuse_input
    script meanwhile <<'END'
poison-check --discard 1@order
poison-check --resume 2@order
mbox-sub order -- false </dev/null || true
END
    run -75 --separate-stderr poison-check --resume --json 1 2 3 4
    assert_stderr '1@order: another process has just changed it'
    assert_stderr '2@order: another process has just changed it'
    assert_equal "$(jq -r .ref <<<"$output" | xargs)" '3@order 4@sagabox.refused'
    assert_equal "$(findings .ref)" 2@order
    assert_equal "$(drain order) $(drain message)" 'c input'
}

@test "an input that was discarded meanwhile is not published" {
    refuse_input
    script meanwhile <<<'poison-check --discard 1'
    run -75 --separate-stderr poison-check --resume 1
    assert_stderr '1@sagabox.refused: another process has just changed it'
    assert_equal "$(drain message)" ''
    assert_clear
}

@test "a step in doubt is not answered while its instance runs" {
    flow order <<'END'
scope try long-running
    shell 'exit 76'
    undo true
catch
    compensate
end
shell 'echo $$ >pid; exec sleep 30'
END
    put order a
    background scope-run
    eventually test -s pid
    run -75 --separate-stderr poison-check --skip --all
    assert_stderr 'order/1: it is being worked on'
    assert_equal "$(findings .kind)" in-doubt
    kill "$(cat pid)"
}
