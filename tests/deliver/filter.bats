#!/usr/bin/env bats
# poison-check --filter.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

@test "good envelopes pass untouched, and the rest are suspended with the reason" {
    put raw '{"total":19.90}' '{"total":0}' '{"total":"x"}'
    mbox-sub raw >leased
    run -1 --separate-stderr poison-check --filter --require '.total > 0' <leased
    assert_output "$(head -1 leased)"
    assert_stderr '2@raw: suspended'
    mbox-ack <<<"$output"
    assert_equal "$(findings .ref | xargs)" '2@raw 3@raw'
    assert_equal "$(findings .reason 2)" "bad message: --require '.total > 0': it does not hold"
}

@test "with all good it exits 0, a line for each even if they came spread out" {
    put raw '{"a":1}' '{"a":2}'
    mbox-sub raw | jq . >spread
    run -0 poison-check --filter --require .a!=0 --require '@type == "raw"' <spread
    assert_equal "${#lines[@]}" 2
}

@test "--test gets the body and the environment; 75 gives the message back" {
    put raw good bad busy
    mbox-sub raw >leased
    run -1 --separate-stderr poison-check --filter <leased --test \
        'echo $SAGABOX_ID; case $(cat) in bad) echo smells >&2; exit 1;; busy) exit 75;; esac'
    assert_equal "$(jq -r .body <<<"$output")" good
    assert_equal "$(findings '.ref + " " + .reason')" '2@raw --test: exit status 1: smells'
    assert_equal "$(drain raw)" busy
}

@test "a test that cannot start blames no message" {
    put raw a
    mbox-sub raw >leased
    run -1 --separate-stderr poison-check --filter --test ./missing <leased
    assert_output ''
    assert_equal "$(drain raw)" a
}

@test "--max-attempts stops a message that keeps coming back" {
    put raw a
    mbox-sub raw | poison-check --filter --max-attempts 1 | mbox-ack --release
    mbox-sub raw >leased
    run -1 poison-check --filter --max-attempts 1 <leased
    assert_equal "$(findings .reason)" 'poison: attempt 2 is past --max-attempts 1'
}

@test "a bad envelope with no receipt is kept, and can be resumed" {
    mbox-sub raw --declare
    run -1 poison-check --filter --require .ok <<<'{"type":"raw","props":{"p":1},"body":{"ok":false}}'
    assert_equal "$(findings .kind)" input
    poison-check -q --resume --all
    assert_equal "$(mbox-sub raw --ack | jq -c '[.props.p, .body]')" '[1,{"ok":false}]'
}

@test "a line that is no envelope is named, and the others go on" {
    run -65 --separate-stderr poison-check --filter <<<$'nonsense\n{"body":1}'
    assert_output '{"body":1}'
    run -65 poison-check --filter <<<'{"box":"/elsewhere","body":1,"receipt":"1-1-1"}'
    run -65 --separate-stderr poison-check --filter --require '.a >'
    assert_stderr '--require'
}

@test "an envelope passes as soon as it comes" {
    mkfifo in
    background sh -c 'exec poison-check --filter <in >out'
    exec 4>in
    echo '{"body":1}' >&4
    eventually has_lines out 1
    exec 4>&-
    wait $!
}

@test "--xsd suspends what is not valid" {
    echo '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="n" type="int"/></schema>' >n.xsd
    put raw '<n>1</n>' '<n>x</n>'
    run -1 sh -c 'mbox-sub raw | poison-check --filter --xsd n.xsd >good'
    assert_equal "$(jq -r .body good)" '<n>1</n>'
    assert_equal "$(findings .ref)" 2@raw
}

@test "a regular expression with one repetition after another is refused" {
    run -65 mbox-sub order --declare --where 'matches(.a, "^x++++++++*+y+*++++++*+")'
    assert_output --partial 'no repetition follows another'
}
