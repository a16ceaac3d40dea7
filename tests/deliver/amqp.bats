#!/usr/bin/env bats
# Queues, both ways: mbox-put --from amqp://, and ports. One broker serves the whole file.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/helper
load ../lib/servers
load ../lib/rabbitmq

setup_file() {
    start_rabbitmq
}

teardown_file() {
    stop_servers
}

setup() {
    scratch_box
    name=q$BATS_TEST_NUMBER queue=$AMQP/q$BATS_TEST_NUMBER
}

# give DICT...: another program sends these messages.
give() {
    printf '%s\n' "${@//$'\n'/}" | peer send "$queue"
}

# assert_queue FILTER LINE...: empties the queue, whose messages jq turns into these lines.
assert_queue() {
    assert_equal "$(peer take "$queue" | jq -rcS "$1")" "$(printf '%s\n' "${@:2}")"
}

# assert_box FILTER LINE...: the same for the messages of the type m.
assert_box() {
    assert_equal "$(mbox-sub m --ack | jq -rcS "$1")" "$(printf '%s\n' "${@:2}")"
}

# take STATUS ARG...
take() {
    run "-$1" --separate-stderr mbox-put -t m --from "$queue" "${@:2}"
}

has_pending() {
    [[ $(mbox-sub m --peek | wc -l) == "$1" ]]
}

# Takes what is there, and is killed between its commit and the acceptance: it has more news to
# print in between than its pipe can hold.
die_before_accepting() {
    mbox-sub m --declare
    mkfifo news
    exec {reader}<>news
    head -c 65536 /dev/zero >&"$reader"
    background mbox-put -t m --from "$queue" >news
    local pid=$!
    eventually has_pending "$1"
    kill -KILL "$pid"
    wait "$pid" || true
    exec {reader}<&-
}

@test "messages come in order with their properties, and leave the queue" {
    give '{"body": b"{\"n\":1}", "id": "a", "subject": "order", "group_id": "g", "properties": {
        "text": "é\"", "long": -5, "big": ulong(2**53), "real": 19.99, "yes": True, "none": None,
        "at": timestamp(1500), "never": timestamp(-10**15), "raw": b"\0", "subject": "lost", "reply_port": "x", "site": "theirs"}}'
    give '{"body": "text", "id": uuid.UUID(int=1)}'
    take 0 -p site=ours
    assert_box '[.body, .props]' \
        '[{"n":1},{"at":"1970-01-01T00:00:01.500Z","big":9007199254740992,"group_id":"g","long":-5,"message_id":"a","never":-1000000000000000,"none":null,"raw":"AA==","real":19.99,"site":"ours","subject":"order","text":"é\"","yes":true}]' \
        '["text",{"message_id":{"uuid":"00000000-0000-0000-0000-000000000001"},"site":"ours"}]'
    take 0
    assert_output ''
}

# RabbitMQ 3.10 reverses the parts of a body, so these read the same both ways.
@test "every kind of body comes whole, and one that cannot be read is suspended" {
    give 'b"\0Su\xa0\2ab\0Su\xa0\2cd\0Su\xa0\2ab"' \
        'b"\0Sv\xc0\3\1T\1\0Sv\xc0\3\1T\2\0Sv\xc0\3\1T\1"' \
        '{"body": {"a": [1, 2.5], 7: None}}' '{"body": decimal32(1)}' '{"body": b"x" * 300000}'
    take 1
    assert_stderr 'the AMQP message cannot be read: it has a value of the type PN_DECIMAL32'
    assert_box '.body | if length > 99 then length else . end' abcdab '[1,2,1]' \
        '{"7":null,"a":[1,2.5]}' 300000
    assert_queue .
}

@test "a refused message keeps its properties when it is corrected" {
    give '{"body": b"{\"n\":", "properties": {"site": "york"}}'
    take 1
    echo '{"n":1}' >corrected
    poison-check --replace corrected "$(poison-check --json | jq -r .ref)"
    assert_box '[.body.n, .props.site]' '[1,"york"]'
}

@test "a message past the limit stays with the broker, and the others go on" {
    give '{"body": b"x" * 5000}' '{"body": b"small"}'
    take 1 --limit parsed=4K
    assert_stderr "past the limit 'parsed'"
    assert_box .body small
    take 0
    assert_box '.body | length' 5000
}

@test "a reused id drops nothing, even with the same body" {
    local twin='{"body": b"same", "id": "1"}'
    give "$twin" "$twin"
    take 0
    give "$twin"
    take 0
    assert_box .body same same same
}

@test "after a kill, a redelivery with an id is dropped, and its twin and one with no id are not" {
    local twin='{"body": b"same", "id": "1"}'
    give "$twin" "$twin" '{"body": b"nameless"}'
    die_before_accepting 3
    give "$twin" '{"body": b"other", "id": "1"}'
    background mbox-put -t m --from "$queue" -f
    eventually has_pending 6
    kill $!
    wait $!
    assert_equal "$(mbox-sub m --ack --body | sort | xargs)" 'nameless nameless other same same same'
    assert_queue .
}

@test "a port sends durable messages with their properties, and the key as the id" {
    echo '{"n":1,"p":{"a":[1]},"big":123456789012345678901,"r":19.99}' | mbox-put -q -t order \
        -p group=b -p correlation_id=c -p reply_to=back -p message_id=old --promote n=.n \
        --promote p=.p --promote big=.big --promote r=.r
    printf '\377\0' | mbox-put -q -t order -p subject=blob
    mbox-send order --to "$queue"
    assert_queue '[(.id | test("^[12]-[0-9a-f]{16}$")), .durable, .subject, .content_type,
            .correlation_id, .reply_to, .properties, (.body | length)]' \
        '[true,true,"order","application/json","'\'c\''","back",{"big":"123456789012345678901","group":"b","n":1,"p":"{\"a\":[1]}","r":19.99},60]' \
        '[true,true,"blob","application/octet-stream","None",null,null,2]'
}

@test "many messages, some large, go through a quorum queue in order" {
    queue=$AMQP/${EXISTING}quorum
    { seq 700 && for _ in 1 2 3; do printf '%03000000d\n' 0; done && seq 700; } >sent
    mbox-put -q -t out --split lines <sent
    mbox-send -q out --to "$queue"
    take 0 -q
    mbox-sub m --ack --body | cmp - sent
}

@test "a message may choose its address, and one that is refused holds up no other" {
    printf '{"to":"%s"}\n' nowhere amq.direct | mbox-put -q -t out --split json
    run -1 --separate-stderr mbox-send out --to "$AMQP/$EXCHANGE{.to}/k" --retry-delay 1h
    assert_equal "$(poison-check --json | jq -r .ref)" 1@out
    assert_stderr amqp:not-found
}

@test "a flow's reply goes to the reply-to, with the correlation id in its own type" {
    printf '%s\n' 'flow quote' 'receive q = m' 'reply {total: $q.n * 2}' >quote.flow
    mbox-send replies --declare -t sagabox.answer --where '@reply_to != null' --to "$AMQP/"
    scope-run --declare quote.flow
    local ask="\"reply_to\": \"back$name\", \"body\": b'{\"n\":21}'"
    give "{$ask, 'correlation_id': 'c', 'id': 'i'}" "{$ask, 'id': 'i'}" \
        "{$ask, 'correlation_id': uuid.UUID(int=1)}" "{$ask, 'correlation_id': b'\\1'}"
    take 0
    scope-run -q
    mbox-send -q
    queue=$AMQP/back$name
    assert_queue '"\(.correlation_id) \(.reply_to) \(.body)"' "'c' null {\"total\":42}" \
        "'i' null {\"total\":42}" "UUID('00000000-0000-0000-0000-000000000001') null {\"total\":42}" \
        "b'\\x01' null {\"total\":42}"
}

@test "ask gets its own reply, and leaves another's; an acked send waits for none" {
    cat >f.flow <<END
flow f
port service $queue?reply-to=back$name
port log $AMQP/log$name
receive q = f
ask a = \$q to service
send \$a to log acked
publish m \$a
END
    peer send "$AMQP/back$name" <<<'{"body": b"stranger", "correlation_id": "x"}'
    background peer answer "$queue" 2
    printf '%s\n' one two | mbox-put -q -t f --split lines
    scope-run -q f.flow
    assert_equal "$(mbox-sub m --ack --body | sort | xargs)" 'ONE TWO'
    queue=$AMQP/back$name
    assert_queue .body stranger
}

@test "ask gets a reply's properties, and another flow's failure is a NACK and not an answer" {
    cat >f.flow <<END
flow f
port service $queue?reply-to=back$name
receive q = f
scope asking
    ask a = \$q to service
    publish m {price: \$a.price, unit: \$a@unit}
catch delivery
    publish m {fault: \$error.message}
end
END
    printf '%s\n' 'flow quote' "port replies $AMQP/ -t sagabox.answer" 'receive q = quote' \
        'if $q.count == 0' 'terminate "none"' end 'reply {price: 5} with {unit: "EUR"}' >quote.flow
    scope-run -b other --declare quote.flow
    background mbox-put -b other -qf -t quote --from "$queue"
    background scope-run -b other -qf
    background mbox-send -b other -qf
    printf '{"count":%s}\n' 0 1 | mbox-put -q -t f --split lines
    scope-run -q f.flow
    run -0 mbox-sub m --ack --body
    assert_line '{"price":5,"unit":"EUR"}'
    assert_line --regexp '^\{"fault":".*the flow that was asked is terminated: .*none'
}

@test "with no reply-to in the URL, ask uses a temporary queue, or says that there is none" {
    printf '%s\n' 'flow f' "port service $queue" 'receive q = f' 'ask a = $q to service' \
        'publish m $a' >f.flow
    background peer answer "$queue" 1
    printf one | mbox-put -q -t f
    run --separate-stderr scope-run f.flow
    if [[ $EXISTING == /amq/* ]]; then
        assert_stderr 'add ?reply-to=ADDRESS to the URL'
    else
        assert_box .body ONE
    fi
}

@test "an ask that nobody answers times out, and with --once is in doubt" {
    printf '%s\n' 'flow f' "port service $queue?reply-to=back$name --once --timeout 1s" \
        'receive q = f' 'ask a = $q to service' >f.flow
    printf one | mbox-put -q -t f
    run -1 --separate-stderr scope-run f.flow
    assert_stderr 'in doubt'
}

@test "TLS checks the certificate and its name" {
    queue=$AMQPS/$name
    take 75
    assert_stderr 'certificate verify failed'
    export SSL_CERT_FILE=$SERVERS/rabbitmq/certificate.pem
    printf safe | mbox-put -q -t out
    mbox-send -q out --to "$queue"
    run -75 mbox-put --from "${queue/localhost/127.0.0.1}"
    take 0
    assert_box .body safe
}

@test "a password comes from the environment or ~/.netrc, and is neither stored nor shown" {
    export PASSWORD=s3cret/p@ss HOME=$PWD
    printf hello | mbox-put -q -t out
    mbox-send -q out --to "amqp://ann:{env(\"PASSWORD\")}@${AMQP#*//}/$name?vhost=other"
    queue="amqp://ann:{env(\"PASSWORD\")}@${AMQP#*//}/$name?vhost=other"
    PASSWORD=wrong-one take 75
    assert_stderr 'Authentication failed'
    [[ $stderr != *wrong-one* ]]
    printf 'macdef init\nmachine 127.0.0.1 login x password y\n\nmachine 127.0.0.1 login ann password "%s"\n' \
        "$PASSWORD" >.netrc
    queue="$AMQP/$name?vhost=other" take 0
    assert_box .body hello
    assert_box_lacks s3cret
}

@test "a URL that will not do is refused before anything is done" {
    local url
    for url in "amqp://ann:plain@${AMQP#*//}/q" amqp:///q "$AMQP" "$AMQP/q?x=1" "$AMQP/{.q}" \
        amqp://127.0.0.1:x/q; do
        run -64 mbox-put --from "$url"
        refute_output --partial plain
    done
    run -64 mbox-send out --to "$AMQP/q?vhost={.v}"
}

@test "a broker that is killed loses nothing it accepted, and both sides sit out the outage" {
    printf before | mbox-put -q -t out
    mbox-send -q out --to "$AMQP/kept$name"
    mbox-sub m --declare
    background mbox-put -t m --from "$queue" -f --poll 100ms 2>errors
    give '{"body": b"first", "id": "1"}'
    eventually has_pending 1
    stop_rabbitmq
    eventually grep -q 'trying again' errors
    printf during | mbox-put -q -t out
    run --separate-stderr mbox-send out --to "$queue" --retry 0
    assert_stderr 'cannot connect: Connection refused; unavailable'
    start_rabbitmq
    time_travel 1m
    mbox-send -q
    eventually bash -c 'mbox-sub m --peek --body | grep -qx during'
    queue=$AMQP/kept$name
    assert_queue .body before
}
