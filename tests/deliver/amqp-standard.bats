#!/usr/bin/env bats
# Sending to a broker that does what AMQP allows, but the RabbitMQ of amqp.bats never does.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper

setup() {
    scratch_box
    background /usr/bin/python3 "$BATS_TEST_DIRNAME/../lib/amqp-broker.py" >heard
    eventually has_lines heard 1
    broker=amqp://127.0.0.1:$(<heard)
}

# put_for ADDRESS...: a message for each.
put_for() {
    printf '{"to":"%s"}\n' "$@" | mbox-put -q -t out --split json
}

# assert_heard ADDRESS...: the broker has got messages for exactly these, in this order.
assert_heard() {
    assert_equal "$(sed '1d; s/ .*//' heard | xargs)" "$*"
}

@test "one batch may go to more addresses than the broker allows sessions" {
    put_for {1..20} 1
    run -0 mbox-send -q out --to "$broker/{.to}" --timeout 20s
    assert_output ''
    assert_heard {1..20} 1
}

@test "a message that is settled with no outcome is in doubt at once" {
    put_for mute open
    run -1 timeout 30 mbox-send out --to "$broker/{.to}" --once --timeout 1h
    assert_output --partial 'settled it with no outcome'
    assert_equal "$(poison-check --json | jq -r .ref)" 1@out
    assert_heard mute open
}

@test "once the time is up, nothing more is sent and put in doubt" {
    put_for open shut open
    run mbox-send out --to "$broker/{.to}" --timeout 1s --retry-delay 1h
    refute_output --partial 'sent, but not accepted'
    assert_heard open
}
