#!/usr/bin/env bats
# mbox-put --envelopes: publishing and settling in one commit.

load ../lib/helper
load ../lib/intake

# lease COUNT: puts that many messages of type raw, and leases them into the file `leased`.
lease() {
    mbox-sub raw --declare
    seq "$1" | jq -c '{n: .}' | mbox-put -q -t raw -p from=test --split json
    mbox-sub raw >leased
}

assert_raw_is_settled() {
    SAGABOX_CLOCK=+1h run -0 mbox-sub raw --ack --body
    assert_output ''
}

@test "each envelope is published, and its receipt settled" {
    lease 2
    put 0 --envelopes -t order -p step=2 < <(jq -c '.body.vat = 19' leased)
    assert_messages 'select(.type == "order") | [.body, .props.from, .props.step, .props.record]' \
        '[{"n":1,"vat":19},"test","2",1]' '[{"n":2,"vat":19},"test","2",2]'
    assert_raw_is_settled
}

@test "an envelope whose receipt does not hold publishes nothing, and the others go on" {
    lease 3
    sed -n 2p leased | mbox-ack
    put 1 --envelopes -t order < <(cat leased && tail -n 1 leased)
    assert_stderr 'the receipt does nothing'
    put 1 --envelopes -t order leased
    assert_messages 'select(.type == "order") | .body.n' 1 3
    assert_raw_is_settled
}

@test "envelopes of another box, or with no receipt, are just published" {
    lease 1
    echo '{"body":"AP8=","format":"binary"}' >>leased
    put 0 -b other --envelopes leased
    run mbox-sub -b other both -t '*' --ack
    assert_equal "$(jq -c '[.type, .format, .body]' <<<"$output")" \
        $'["raw","json",{"n":1}]\n["message","binary","AP8="]'
    head -n 1 leased | mbox-ack
}

@test "-p overrides an envelope's property" {
    put 0 --envelopes -p a=new <<<'{"type":"t","props":{"a":"old","b":1},"body":{}}'
    assert_messages '[.type, .props.a, .props.b]' '["t","new",1]'
}

@test "a malformed envelope is status 65 with its line, and the good ones go on" {
    printf '%s\n' '{"body":[1]}' 'oops' '{"type":"a\u0007","body":[2]}' '{"body":[3]}' >in
    put 65 --envelopes < <(cat in)
    assert_stderr 'stdin: line 2: not an envelope'
    assert_stderr 'stdin: line 3: a type must be'
    assert_messages .body '[1]' '[3]'
}

@test "a malformed envelope in a spool is kept, since its file goes" {
    mkdir in
    printf '%s\n' '{"body":[1]}' 'oops' >in/a
    put 65 --envelopes --spool in --settle 0s
    assert_messages .body '[1]'
    assert_equal "$(refused_body)" oops
}

@test "from a pipe, envelopes are committed as they arrive" {
    mkfifo pipe
    background mbox-put -q --envelopes pipe
    exec 7>pipe
    echo '{"body":[1]}' >&7
    eventually has_messages 1
    exec 7>&-
    wait $!
}

@test "the limit 'hops' stops a loop of envelopes" {
    lease 1
    put 0 --limit hops=1 --envelopes leased
    mbox-sub raw >leased
    put 1 --limit hops=1 --envelopes leased
    assert_stderr "leased: line 1: past the limit 'hops'"
    assert_messages .id 1 2
}

@test "an envelope that jq has spread over lines is refused, with the remedy" {
    put 65 --envelopes < <(jq -n '{body: 1}')
    assert_stderr 'line 1: not an envelope: each must be on one line, as jq -c prints it'
}
