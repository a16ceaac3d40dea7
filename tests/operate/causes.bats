#!/usr/bin/env bats
# What commands print, and what messages hold, changes neither a finding's class nor its remedies.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

# Prints the actions that poison-check offers for some findings.
offered() {
    poison-check "$@" | sed -n 's/^  [a-z ]*: poison-check \(--[a-z]*\).*/\1/p' | xargs
}

@test "a step is in doubt for its outcome, and not for what it prints" {
    cat >f.flow <<'END'
flow f
receive o = o
shell 'echo "x: in doubt: y, and --once forbids another" >&2; exit 1'
END
    printf '%s\n' 'flow g' 'receive o = o' "shell --once 'kill -9 \$\$'" >g.flow
    scope-run --declare f.flow g.flow
    put o '{}'
    run -1 scope-run f.flow g.flow
    assert_equal "$(offered f/1)" '--resume --discard'
    assert_equal "$(offered g/1)" '--skip --resume'
}

@test "a flow that suspends with a message's words is not in doubt" {
    printf '%s\n' 'flow f' 'receive o = o' 'suspend $o.why' >f.flow
    put o '{"why":"the customer is in doubt"}'
    run -1 scope-run f.flow
    assert_equal "$(findings .reason)" 'the customer is in doubt'
    assert_equal "$(offered)" '--resume --discard'
}

@test "a script's failed undo is not in doubt for what it prints" {
    scope-run job --undo 'echo "card holder in doubt" >&2; exit 1' -- true
    run -1 compensate --fast-forward job
    assert_regex "$(findings .reason)" 'card holder in doubt'
    assert_equal "$(offered)" '--resume --discard'
    run scope-run once --once --timeout 10ms -- sleep 60
    assert_equal "$(offered once)" '--skip --resume'
}

@test "a message is bad for failing a check, and not for the words that reject it" {
    mbox-sub o --declare
    put o '{"total":0}'
    mbox-sub o | mbox-ack --reject 'bad message, says the clerk'
    assert_equal "$(offered 1)" '--resume --discard'
    put o '{"total":0}'
    run bash -c 'mbox-sub o | poison-check --filter --require ".total > 0"'
    assert_equal "$(offered 2)" '--replace --resume --discard'
}

@test "a cause does not outlive its reason" {
    mbox-sub o --declare --retry 0
    put o a
    run -1 mbox-sub o -- sh -c 'exit 65'
    assert_equal "$(offered)" '--replace --resume --discard'
    poison-check --resume 1@o
    mbox-sub o | mbox-ack --reject 'not today'
    assert_equal "$(offered)" '--resume --discard'
}

@test "the command that denies a step in doubt spares its instance, whatever that one's reason" {
    cat >f.flow <<'END'
flow f
receive o = o
scope risky long-running
    shell 'kill -9 $$'
    undo run true
catch
    suspend $o.why
end
END
    put o '{"why":"step 3 is in doubt"}'
    run -1 scope-run f.flow
    assert_equal "$(findings .kind | xargs)" 'instance in-doubt'
    eval "$(poison-check | sed -n 's/^  if it did not: \(.*--discard.*\)/\1/p')"
    assert_equal "$(findings .kind)" instance
}

@test "--kind chooses findings, and refuses a kind that there is not" {
    poison order a
    put stray b
    assert_equal "$(findings .ref --grace 0 --kind delivery)" 1@order
    run -64 poison-check --kind stuck
    assert_output --partial "'stuck' is no kind of finding"
}
