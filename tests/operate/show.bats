#!/usr/bin/env bats
# mbox-ls show, and mbox-trace --output.
# shellcheck disable=SC2016

load ../lib/flow

# shown NAME JQ-FILTER: its JSON must also fit the schema.
shown() {
    mbox-ls --json show "$1" >shown.json
    /usr/bin/jsonschema -i shown.json "$BATS_TEST_DIRNAME/../../schemas/show.schema.json" 2>/dev/null ||
        echo 'it does not fit the schema'
    jq -c "$2" shown.json
}

@test "a queue's settings are shown as options, with no secret" {
    TOKEN=hunter2 mbox-send api --declare -t a -t 'b*' --retry 2 --timeout 90s --once \
        --to 'http://127.0.0.1:1/x' --header 'Authorization: Bearer {env("TOKEN")}'
    TOKEN=hunter2 run -0 mbox-ls show api
    assert_output "--type a
--type 'b*'
--retry 2
--timeout 1m30s
--once
--to http://127.0.0.1:1/x
--header 'Authorization: Bearer {env(\"TOKEN\")}'"
    assert_equal "$(shown api '.settings | [.type, .retry, .once]')" '[["a","b*"],2,true]'
    run -66 mbox-ls show nothing
    run -64 mbox-ls show
}

@test "a flow is shown as the text of its newest version" {
    flow <<<'run note a'
    scope-run --declare f.flow
    flow <<<$'\trun note b'
    scope-run --declare f.flow
    mbox-ls show f | cmp - f.flow
    assert_equal "$(shown f .version)" 2
}

@test "an instance is shown with its lines, variables and pending undos" {
    printf '%s\n' 'flow g' 'receive part = g' 'delay 1d' >g.flow
    flow <<<$'run note a\nundo note undo-a\nrun n = echo 5\nundo note undo-b\ncall g $n'
    put '{"id":7}'
    scope-run g.flow f.flow
    assert_equal "$(shown f/1 '.state, (.at[] | [.flow, .line, .text, .variables]), [.undos[].undo]')" \
        '"waiting"
["f",7,"call g $n",{"m":{"id":7},"n":"5"}]
["g",3,"delay 1d",{"part":"5"}]
["undo note undo-b","undo note undo-a"]'
    run -0 mbox-ls show f/1
    assert_line 'at line 7 of f, version 1: call g $n'
    assert_line '  $m = {"id":7}'
    mbox-ctl -q terminate f/1
    assert_equal "$(shown f/1 '[.state, .at, .undos]')" '["terminated",[],[]]'
    run -66 mbox-ls show 1
}

@test "a job's steps are shown with what they printed, but for secrets" {
    script job <<'END'
scope-run zeta --undo 'note undo' --hold -- printf 'one\n\033two\n' >/dev/null
scope-run token --secret --undo 'note hunter2' -- echo hunter2 >/dev/null
scope-run alpha -- seq 1000 >/dev/null
exit 75
END
    run -75 scope-run nightly -- ./job
    run -0 mbox-trace --output nightly
    assert_equal "$(head -n 6 <<<"$output")" 'nightly, step zeta, stdout
  one
  \x1btwo
nightly, step token, stdout: not shown, because the step is secret
nightly, step alpha, stdout
  1'
    assert_equal "$(mbox-trace --output --json nightly | jq -j 'select(.scope == "alpha").text')" "$(seq 1000)"
    assert_equal "$(shown nightly '[.undos[].undo]')" '["(secret)","note undo"]'
}

@test "the stderr of a flow's failed step is shown" {
    flow <<<'run note a'
    touch fail-a
    put 1
    run -1 scope-run f.flow
    run -0 mbox-trace --output 1
    assert_output $'f/1, stderr\n  a is broken'
}
