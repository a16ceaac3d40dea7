#!/usr/bin/env bats
# scope-run --draw INSTANCE. The node of the statement on line N is n(2N); n0 is the flow's end.
# shellcheck disable=SC2016 # a $ in a flow is the flow's own

load ../lib/flow

# begin BODY STATUS: runs f.flow on one message, and draws its instance.
begin() {
    scope-run --declare f.flow
    mbox-put -q -t f <<<"$1"
    run "-$2" scope-run -q f
    run -0 scope-run --draw f/1
}

# assert_path EDGE...: after the flow's start, exactly these edges are drawn as taken.
assert_path() {
    assert_equal "$(sed -n '/invis/d; s/^ *n\([0-9]*\) -> n\([0-9]*\).*penwidth.*/\1-\2/p' <<<"$output" | sort)" \
        "$(printf '%s\n' 2-4 "$@" | sort)"
}

@test "a path shows the arms that were taken, and how often each loop went round" {
    flow <<'END'
for i in $m.items
    if $i > 5
        set a = 1
    elif $i > 1
        set a = 2
    else
        set a = 3
    end
end
set n = 0
while $n < 50000
    set n = $n + 1
end
END
    begin '{"items":[1,2,3]}' 0
    assert_path 4-6 6-9 9-12 12-14 12-18 14-6 18-6 6-24 24-26 26-28 28-26 26-0
    assert_line --partial 'label="for i in $m.items\n(3 passes)"'
    assert_line --partial '$i > 1\n(yes 2 of 3 times)"'
    assert_line --partial 'label="while $n < 50000\n(50000 passes)"'
    assert_line --partial 'label="set a = 1", color=gray75'
    assert_line --partial 'label="f/1, version 1\ncompleted"'
    refute_output --partial 'stands here'
}

@test "a path shows a failure, the undos that ran, and where each branch waits" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo-a
    run note b
    undo note undo-b
catch
    compensate
end
parallel
branch
    delay 1d
branch
    set x = 1
end
END
    touch fail-b
    begin '{}' 0
    assert_line --partial 'label="run note b\n(failed)"'
    assert_line --partial 'label="undo note undo-a\n(ran)"'
    assert_line --partial 'label="undo note undo-b", color=gray75'
    assert_line --partial 'label="delay 1d\n(stands here)"'
    assert_path 4-6 6-8 8-10 8-12 6-16 16-18 18-22 22-26 22-30
}

@test "a suspended instance stands at its failure, and its path goes on when it is resumed" {
    flow <<<$'run note a\nrun note b'
    touch fail-a
    begin '{}' 1
    assert_line --partial 'label="run note a\n(failed)\n(stands here)"'
    assert_path 4-6
    rm fail-a
    poison-check -q --resume f/1
    scope-run -q f
    run -0 scope-run --draw f/1
    assert_line --partial 'label="run note a\n(failed)"'
    assert_path 4-6 6-8 8-0
}

@test "an instance that is in another flow stands at its call, in its own version" {
    printf '%s\n' 'flow g' 'receive m' 'set a = 1' 'set b = 2' 'delay 1d' >g.flow
    scope-run --declare g.flow
    flow <<<$'call g $m\nset c = 3'
    begin '{}' 0
    flow <<<'set other = 1'
    scope-run --declare f.flow
    run -0 scope-run --draw f/1
    assert_line --partial 'label="call g $m\n(stands here)"'
    assert_path 4-6
}

@test "what is no instance of a flow is refused" {
    flow <<<'set a = 1'
    begin '{}' 0
    run -66 scope-run --draw f/2
    assert_output --partial 'f/2: no such instance has begun'
    run -66 scope-run --draw g/1
    scope-run -q job -- true
    run -66 scope-run --draw job/2
    assert_output --partial 'a script has no drawing'
}
