#!/usr/bin/env bats
# scope-run --draw. The node of the statement on line N is n(2N); n0 is the flow's end.
# shellcheck disable=SC2016 # a $ in a flow is the flow's own

load ../lib/helper

# draw LINE...: draws a flow that has these lines from line 3 on.
draw() {
    printf '%s\n' 'flow t' 'receive m = order' "$@" >t.flow
    run -0 scope-run --draw t.flow
}

# assert_edges EDGE...: after the flow's start, the drawing has exactly these, as FROM-TO.
assert_edges() {
    assert_equal "$(sed -n '/invis/d; s/^ *n\([0-9]*\) -> n\([0-9]*\).*/\1-\2/p' <<<"$output" | sort)" \
        "$(printf '%s\n' 2-4 "$@" | sort)"
}

@test "statements are drawn in order, without comments, and no box is made" {
    draw 'run a $m.id # why' "run b \\" '    c'
    assert_edges 4-6 6-8 8-0
    assert_line --partial 'n6 [label="run a $m.id"]'
    assert_line --partial 'n8 [label="run b\nc"]'
    [[ ! -e $SAGABOX ]]
}

@test "the arms of an if part and meet again, unless one throws" {
    draw 'if $m.a' 'log 1' 'elif $m.b' 'throw odd' 'else' 'log 3' 'end' 'log 4'
    assert_edges 4-7 7-8 7-10 10-12 10-16 8-20 16-20 20-0
    assert_line --partial 'n7 -> n8 [label=" yes"]'
}

@test "a loop leads back to its head" {
    draw 'for i in $m.items' 'log $i' 'end' 'log 2'
    assert_edges 4-6 6-8 8-6 6-12 12-0
}

@test "parallel and listen fan out" {
    draw 'parallel' 'branch' 'log 1' 'branch' 'log 2' 'end' \
        'listen' 'on delay 1s' 'return' 'on receive r = reply by .id = 1' 'end'
    assert_edges 4-6 6-10 6-14 10-18 14-18 18-20 20-22 22-0 18-24 24-0
}

@test "a scope is a cluster; its catch leads on, and its compensation and undos do not" {
    draw 'scope s long-running' 'run a' 'undo b' 'catch' 'compensate' 'compensation' 'compensate' \
        'end' 'log 1'
    assert_edges 4-6 6-8 8-10 6-12 12-14 6-16 16-18 8-22 14-22 22-0
    assert_line --partial 'subgraph cluster_6 {'
    assert_line --regexp 'graph .*label="scope s long-running"'
    assert_line --regexp 'n8 -> n10 .*dashed'
    assert_line --regexp 'n6 -> n12 .*dashed'
}

@test "a BOM and CRLF draw the same" {
    draw 'if true' "run a \\" 'b' 'end'
    local expected=$output
    { printf '\xEF\xBB\xBF' && sed 's/$/\r/' t.flow; } >saved.flow
    run -0 scope-run --draw saved.flow
    assert_output "$expected"
}

@test "a flow's text is escaped, and Graphviz shows it as written" {
    draw "run a '\"]; \\N &lt; é'" $'run b \xFF'
    assert_line --partial "label=\"run a '\\\"]; \\\\N &amp;lt; é'\""
    command -v dot >/dev/null || skip 'Graphviz is not installed'
    run -0 --separate-stderr dot -Tsvg <<<"$output"
    assert_output --partial '&quot;]; \N &amp;lt; é'
    # shellcheck disable=SC2154
    assert_equal "$stderr" ''
}

@test "a flow with an error is not drawn" {
    printf 'flow t\nlog 1\n' >t.flow
    run -65 --separate-stderr scope-run --draw t.flow
    assert_output ''
    assert_stderr 't.flow:2:1: error: '
}

@test "a deployed flow is drawn and checked by its name, as it was deployed" {
    draw 'run a'
    drawing=$output
    run -66 scope-run --draw t
    run -66 scope-run --check t
    assert [ ! -e "$SAGABOX" ]
    run -0 scope-run --declare t.flow
    rm t.flow
    run -0 scope-run --draw t
    assert_output "$drawing"
    run -0 scope-run --check t
    run -0 scope-run --declare t
    run -66 scope-run --declare other
}
