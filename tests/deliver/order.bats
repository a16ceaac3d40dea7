#!/usr/bin/env bats
# Order by key.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

# put_keyed NAME...: messages such as {"k":"A","name":"A1"}.
put_keyed() {
    printf '%s\n' "$@" | jq -Rc '{k: .[:1], name: .}' | mbox-put -q -t order --split json
}

# keyed_handler: as `handler`, with just the message's name as its body.
keyed_handler() {
    handler
    sed -i 's/^body=$(cat)/body=$(cut -d\\" -f8)/' handler
}

@test "F10: A1 is refused once; A2 waits, B1 goes, and nothing is sent twice" {
    put_keyed A1 A2 B1
    keyed_handler <<<'[ "$body $SAGABOX_ATTEMPT" != "A1 1" ]'
    send 0 order --to exec:./handler --order-by .k
    assert_outcomes 1:retry 3:ack
    SAGABOX_CLOCK=+1m send 0
    assert_outcomes 1:ack 2:ack
    assert_file seen A1 B1 A1 A2
}

@test "each key has one delivery in flight, across processes" {
    put_keyed A1 A2 B1 B2
    keyed_handler <<<'[ "$body" != A1 ] || await go'
    background mbox-sub order --order-by .k -j 4 -- ./handler
    eventually has_lines seen 3
    sub 0 order -j 4 -- ./handler
    assert_equal "$(sort seen | xargs)" 'A1 B1 B2'
    touch go
    assert_exits 0 $!
    assert_equal "$(tail -n +4 seen)" A2
}

@test "order holds for every key under parallel runs and failures" {
    local key
    put_keyed {A,B,C}{10..29}
    keyed_handler <<<'[ $((SAGABOX_ID % 7)) != 0 ] || [ "$SAGABOX_ATTEMPT" = 2 ]'
    mbox-sub order --order-by .k --retry-delay 1ms --declare
    background mbox-sub order --wait -j 2 -- ./handler
    sub 0 order --wait -j 2 -- ./handler
    assert_exits 0 $!
    for key in A B C; do
        assert_equal "$(grep $key seen | uniq)" "$(seq -f "$key%g" 10 29)"
    done
}

@test "a suspended delivery holds up its key only, until a person deals with it" {
    put_keyed A1 A2 B1
    keyed_handler <<<'[ "$body" != A1 ] || exit 65'
    sub 1 order --order-by .k -- ./handler
    put_keyed A3 B2
    sub 0 order -- ./handler
    assert_file seen A1 B1 B2
    poison-check 1@order --discard
    sub 0 order -- ./handler
    assert_file seen A1 B1 B2 A2 A3
}

@test "a killed runner's delivery is repeated before the next of its key" {
    put_keyed A1 A2
    keyed_handler <<<'[ "$body $SAGABOX_ATTEMPT" != "A1 1" ] || kill -KILL $PPID'
    sub 137 order --ordered -j 2 -- ./handler
    sub 0 order -j 2 -- ./handler
    assert_file seen A1 A1 A2
}

@test "an order can be given to a backlog, and taken away again" {
    mbox-sub order --declare
    put_keyed A1 A2 B1
    keyed_handler <<<'[ "$body" != A1 ]'
    sub 0 order --ordered -- ./handler
    assert_file seen A1
    sub 0 order --order-by .k -- ./handler
    assert_file seen A1 B1
    sub 0 order --reset -- ./handler
    assert_file seen A1 B1 A2
}

@test "down a pipe, the next of a key waits until the last is settled" {
    put_keyed A1 A2 B1
    mbox-sub order --order-by .k >leased
    assert_equal "$(jq -r .body.name leased | xargs)" 'A1 B1'
    sub 0 order
    assert_output ''
    mbox-ack <leased
    sub 0 order
    assert_output --partial A2
}

@test "a message whose key faults is suspended, and holds up nothing" {
    put_lines order '{"n":"x"}' '{"n":2}'
    sub 1 order --order-by '.n % 2' --ack --body
    assert_output '{"n":2}'
    assert_stuck .ref 1@order
}

@test "an outage is probed with the head of the line, since order allows no other" {
    put_lines order a b
    handler <<<'exit 75'
    sub 0 order --ordered -- ./handler
    SAGABOX_CLOCK=+1m sub 0 order -- ./handler
    assert_file seen a a
}

@test "a batch holds one message of each key" {
    put_keyed A1 A2 B1
    sub 0 order --order-by .k --batch 3 -- jq -s -c 'map(.body.name)'
    assert_output $'["A1","B1"]\n["A2"]'
}

@test "a delayed message keeps its place in its line" {
    mbox-sub order --ordered --declare
    echo a | mbox-put -q -t order --delay 1h
    put_lines order b
    sub 0 order --ack --body
    assert_output ''
    SAGABOX_CLOCK=+2h sub 0 order --ack --body
    assert_output $'a\nb'
}

# drain SUBSCRIPTION HEADS: prints its bodies. It must first offer so many, which is one for each key.
drain() {
    mbox-sub "$1" >leased
    assert_equal "$(wc -l <leased)" "$2"
    mbox-ack <leased
    jq -c .body leased
    mbox-sub "$1" --ack --body
}

@test "a large put joins old lines and begins new ones, in each of its subscriptions" {
    mbox-sub few -t order --order-by '.n % 30' --declare
    mbox-sub many -t order --order-by '.n % 1500' --declare
    seq -f '{"n":%.0f}' 1 7 700 >lines
    seq -f '{"n":%.0f}' 1001 2800 >later
    mbox-put -q -t order --split lines lines
    mbox-put -q -t order --split lines later
    for pair in few:30 many:1500; do
        drain "${pair%:*}" "${pair#*:}" >drained
        sort drained | cmp - <(sort lines later)
        awk -F '[:}]' -v keys="${pair#*:}" \
            '$2 < last[$2 % keys] { exit 1 } { last[$2 % keys] = $2 }' drained
    done
    mbox-ctl verify
}

@test "keys that are empty, odd or long each have a line of their own" {
    long=$(printf 'x%.0s' {1..3000})
    mbox-sub order --order-by .k --declare
    for _ in 1 2 3; do
        printf '{"k":"%s"}\n' '' a 'a\u0000' 'a\u0000a' é "${long}1" "${long}2"
    done >lines
    mbox-put -q -t order --split lines lines
    drain order 7 >drained
    cmp drained lines
    mbox-ctl verify
}
