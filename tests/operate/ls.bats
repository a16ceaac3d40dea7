#!/usr/bin/env bats
# mbox-ls.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

@test "a missing box is an empty one, and is not made" {
    for what in subs flows messages instances --json; do
        run -0 mbox-ls "$what"
        assert_output ''
    done
    run -0 mbox-ls
    assert_output "$SAGABOX: no messages"
    [[ ! -e $SAGABOX ]]
}

@test "subs counts messages by where they stand" {
    poison order a
    put order b c d e
    mbox-sub order --max 1 --retry 1 -- false
    mbox-sub order --max 1 >/dev/null
    echo f | mbox-put -q -t order --delay 1h
    assert_equal "$(mbox-ls subs --json | jq -c 'del(.oldest)')" \
        '{"name":"order","ready":2,"leased":1,"retrying":1,"suspended":1,"delayed":1,"kind":"subscription","paused":false}'
    assert_equal "$(SAGABOX_CLOCK=+2h mbox-ls subs --json | jq -c '[.ready, .leased]')" '[4,0]'
    run -0 mbox-ls subs
    assert_line --regexp '^order +2 +1 +1 +1 '
}

@test "the glance shows what flows, waits and is stuck" {
    flow trip <<<'delay 1d'
    put trip a b
    scope-run
    poison order a
    mbox-ctl pause order
    run -0 mbox-ls
    assert_line --regexp '^trip +flow +0 +0 +2 +0 '
    assert_line --regexp '^order +subscription +0 +0 +0 +1 .* paused$'
    assert_line '1 thing needs a person; see poison-check'
}

@test "the glance counts a long backlog exactly" {
    mbox-sub order --declare --order-by @id
    seq 1500 | mbox-put -q -t order --split lines
    run -0 mbox-ls
    assert_line --regexp '^order +subscription +1500 '
    assert_equal "$(mbox-ls --json | jq .ready)" 1500
}

@test "one command says where an order is" {
    mbox-sub audit -t order --declare
    poison order '{"id":4470}' '{"id":4471}' 'not json'
    run -0 mbox-ls messages --where '.id == 4471'
    assert_equal "${#lines[@]}" 2
    assert_line --partial '2@audit ready, 2@order suspended'
    assert_equal "$(mbox-ls messages --json --where '.id > 4470' | jq -c 'del(.time, .props, .purged)')" \
        '{"id":2,"type":"order","format":"json","size":11,"key":null,"where":[{"ref":"2@audit","state":"ready"},{"ref":"2@order","state":"suspended"}]}'
    assert_equal "$(mbox-ls messages -t 'x*')" ''
}

@test "instances have their state, and what they wait for" {
    flow order <<<$'if $m.id == 2\nscope s --timeout 2d\nreceive r = paid by .id = $m.id\nend\nend'
    put order '{"id":1}' '{"id":2}'
    scope-run
    assert_equal "$(mbox-ls instances --json --state completed | jq -c 'del(.since)')" \
        '{"id":"order/1","flow":"order","version":1,"state":"completed","reason":null,"message":1,"waiting_for":null,"deadline":null,"undone":0}'
    run -0 mbox-ls instances --json --where '.id == 2' --in order
    assert_equal "$(jq -c '[.id, .state, (.waiting_for | test("paid")), .deadline > .since]' \
        <<<"$output")" '["order/2","waiting",true,true]'
    assert_equal "$(mbox-ls flows --json | jq -c '[.name, .version, .waiting, .completed]')" \
        '["order",1,1,1]'
    scope-run nightly -- true
    assert_equal "$(state_of nightly)" completed
}

@test "body gives the exact bytes, of a large message too" {
    head -c 3000000 /dev/urandom >bytes
    mbox-put -q bytes
    mbox-ls body 1 | cmp - bytes
}

@test "tables fit a terminal, and have colour only there" {
    poison order "$(printf '日本語%.0s' {1..40})"
    on_terminal 70 'NO_COLOR=1 mbox-ls messages; NO_COLOR=1 mbox-trace 1' >plain
    (($(LC_ALL=C.UTF-8 wc -L <plain) <= 70))
    run -1 grep -c $'\e' plain
    run -0 on_terminal 70 'mbox-ls messages'
    assert_output --partial $'\e[31m1@order'
    run -0 mbox-ls messages
    refute_output --partial $'\e'
}

@test "control characters are never printed raw" {
    printf 'a\033]0;title\007\302\233b\n' | mbox-put -q -k $'x\e[2J'
    run -0 on_terminal 200 'export NO_COLOR=1; mbox-ls messages; mbox-ls body 1; mbox-trace 1
        poison-check --grace 0; true'
    assert_line 'a\x1b]0;title\x07\x9bb'
    refute_output --regexp $'[\e\a]'
}

@test "--metrics is Prometheus text" {
    poison 'or"der' a
    run -0 mbox-ls --metrics
    assert_line 'sagabox_messages{queue="or\"der",state="suspended"} 1'
    assert_line 'sagabox_findings{kind="delivery"} 1'
    assert_line 'sagabox_stored_messages_total 1'
    run -1 grep -Ev '^# (HELP|TYPE) |^sagabox_[a-z_]+(\{.*"\})? [0-9]+$' <<<"$output"
}

@test "F19: a listing whose reader never reads does not hold back the log" {
    skip_if_postgres
    seq 20000 | mbox-put -q --split lines
    mkfifo pipe
    background sh -c 'exec mbox-ls messages --json >pipe'
    exec 4<pipe
    read -r -u 4 _
    head -c 40000 /dev/zero >filler
    for _ in {1..150}; do mbox-put -q filler; done
    kill -0 $!
    (($(stat -c %s "$SAGABOX/journal.db-wal") < 3000000))
    exec 4<&-
    wait $!
}

@test "misuse is refused" {
    put order a
    run -64 mbox-ls everything
    run -64 mbox-ls body
    run -64 mbox-ls subs 1
    run -64 mbox-ls subs --where true
    run -64 mbox-ls instances --state asleep
    run -65 mbox-ls messages --where '.a =='
    run -66 mbox-ls instances --in order
    run -66 mbox-ls body 2
    run -75 sh -c 'mbox-ls messages >/dev/full'
}

@test "promtool accepts the metrics" {
    command -v promtool >/dev/null || skip "no promtool"
    poison order a
    mbox-ls --metrics | promtool check metrics
}

@test "of many queues, the glance shows the busy ones" {
    for name in q{1..19}; do mbox-sub "$name" --declare; done
    put q7 a
    run -0 mbox-ls
    assert_line --index 2 --regexp '^q7 +subscription +1 '
    assert_line --index 3 '18 idle queues are not shown; see mbox-ls subs'
}

@test "bytes that are not UTF-8, and marks that reorder a line, are spelled out" {
    printf 'a\377b\342\200\256c' | mbox-put -q
    assert_equal "$(on_terminal 80 'mbox-ls body 1')" 'a\xffb\u202ec'
}
