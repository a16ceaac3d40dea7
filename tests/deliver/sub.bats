#!/usr/bin/env bats
# Subscriptions: what they take, and the run modes.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/delivery

@test "a new subscription adopts what was unrouted, and takes each message once, in order" {
    put_lines order a b c
    handler
    sub 0 order -- ./handler
    sub 0 order -- ./handler
    assert_file seen a b c
    assert_output ''
    assert_equal "$stderr" ''
}

@test "every matching subscription gets the message, by glob and filter" {
    mbox-sub all -t 'order.*' --declare
    mbox-sub large -t order.new -t invoice --where '.total > 100' --declare
    put_lines order.new '{"total":5}' '{"total":500}'
    put_lines invoice '{"total":101}' '{"other":1}'
    assert_pending all '{"total":5}' '{"total":500}'
    assert_pending large '{"total":500}' '{"total":101}'
    assert_pending invoice '{"other":1}'
}

@test "settings that are given are updated, the others stay, and --reset forgets them" {
    mbox-sub some -t order --where '.n > 1' --declare
    mbox-sub some --where '.n > 2' --declare
    put_lines order '{"n":2}' '{"n":3}'
    sub 0 some --ack --body
    assert_output '{"n":3}'
    mbox-sub some --reset --declare
    put_lines order '{"n":4}'
    put_lines some plain
    assert_pending some plain
}

@test "a tap gets copies, and the message still waits for a route" {
    mbox-sub archive -t '*' --tap --declare
    put_lines order a
    sub 0 archive --ack --body
    assert_output a
    sub 0 order --ack --body
    assert_output a
}

@test "--from-start takes retained messages, once" {
    put_lines order a b
    mbox-sub order --ack >/dev/null
    sub 0 late -t order --ack --body
    assert_output ''
    sub 0 late --from-start --ack --body
    assert_output $'a\nb'
    sub 0 late --from-start --ack --body
    assert_output ''
}

@test "a filter that faults suspends that delivery alone" {
    mbox-sub large -t order --where '.total > 100' --declare
    mbox-sub order --declare
    run -1 put_lines order '{"total":"lots"}' '{"total":200}'
    assert_stuck .ref 1@large
    assert_pending large '{"total":200}'
    assert_pending order '{"total":"lots"}' '{"total":200}'
}

@test "--max takes no more than that, even with --follow" {
    put_count order 5
    handler
    sub 0 order --max 0 -- ./handler
    sub 0 order --max 2 -j 4 --follow -- ./handler
    sub 0 order --max 1 --ack --body
    assert_output 3
    assert_pending order 4 5
}

@test "--peek declares nothing, updates nothing and takes nothing" {
    sub 0 order --peek
    assert [ ! -e box ]
    put_lines order '{"n":1}' '{"n":2}'
    sub 0 order --peek --body --where '.n == 2'
    assert_output '{"n":2}'
    mbox-sub other -t order --declare
    sub 0 other --peek --body -t nothing
    assert_output ''
    put_lines order '{"n":3}'
    assert_pending other '{"n":1}' '{"n":2}' '{"n":3}'
    assert_pending order
}

@test "on a terminal, --peek is the default" {
    put_lines order a
    run -0 command script -qec 'mbox-sub order' /dev/null
    assert_output --partial '"body":"a"'
    refute_output --partial receipt
    assert_pending order a
}

@test "names are one namespace, but a port with no destination can be read" {
    mbox-sub order --declare
    mbox-send out --to file:out/ --declare
    mbox-send bare --declare
    send 64 order --to file:out/
    assert_stderr 'order: is a subscription, not a port'
    sub 64 out --ack
    assert_stderr 'out: is a port with a destination'
    echo a | mbox-put -q --port bare
    sub 0 bare --ack --body
    assert_output a
}

@test "bad names, options and filters are refused before a box is made" {
    local words
    for words in '' '1st' 'a/b' 'a@b' 'sagabox.mine' 'a b' 'a --' 'a --body' 'a --ack -- true' \
        'a --publish b' 'a --batch 2' 'a --ack --peek' 'a --peek -f' 'a -q' 'a -j 0 -- true' \
        'a --ordered --order-by .k' 'a --retry-delay soon' 'a --retry -1' 'a --no-such'; do
        # shellcheck disable=SC2086
        sub 64 $words
        assert_stderr 'mbox-sub: '
    done
    sub 65 a --where '.total >'
    assert_stderr '--where'
    assert [ ! -e box ]
}

@test "--help has examples, and --version the version" {
    local tool
    for tool in mbox-sub mbox-ack mbox-send; do
        run -0 "$tool" --help
        assert_line 'Examples:'
        run -0 "$tool" --version
        assert_output --regexp "^$tool \(sagabox\) [0-9]"
    done
}

@test "-j runs that many commands at once" {
    put_count order 3
    handler <<<'await go'
    background mbox-sub order -j 2 -- ./handler
    eventually has_lines seen 2
    assert_pending order 3
    touch go
    assert_exits 0 $!
    has_lines seen 3
}

@test "overlapping runs share the work" {
    local pids=() pid
    put_count order 200
    for _ in 1 2 3; do
        background mbox-sub order -j 2 -- sh -c 'echo "$SAGABOX_ID" >>seen'
        pids+=($!)
    done
    for pid in "${pids[@]}"; do assert_exits 0 "$pid"; done
    assert_equal "$(sort -n seen)" "$(seq 200)"
}

@test "--follow is woken by commits, and ends on SIGTERM" {
    handler
    background mbox-sub order --follow -- ./handler
    eventually is_asleep $!
    put_lines order a
    eventually has_lines seen 1
    put_lines order b
    eventually has_lines seen 2
    kill -TERM $!
    assert_exits 0 $!
    assert_pending order
}

@test "an idle --follow does not poll, and --for ends it" {
    mbox-sub order --declare
    run -0 traced -y -e trace=poll,ppoll mbox-sub order --follow --for 500ms --ack
    # Those on one socket alone wait for a server's answer.
    assert [ "$(grep -cvE '^poll\(\[\{fd=[0-9]+<socket:[^{]*\}\], 1,' trace)" -le 5 ]
}

@test "a delayed message waits, and --wait sits that out" {
    echo a | mbox-put -q -t order --delay 2d
    sub 0 order --ack --body
    assert_output ''
    sub 0 order --ack --body --wait --for 50ms
    assert_output ''
    sub 0 order --ack --body --wait --fast-forward
    assert_output a
}

@test "--batch gives a command envelopes, or bodies" {
    put_count order 5
    sub 0 order --batch 2 --max 3 -- jq -s -c 'map(.body)'
    assert_output $'["1","2"]\n["3"]'
    sub 0 order --batch 10 --body -- xargs
    assert_output '4 5'
}

@test "a failed batch is halved until the culprit is found" {
    put_count order 40
    script load <<<'all=$(cat); echo "$all" | grep -qx 23 && exit 1; echo "$all" >>loaded'
    sub 1 order --batch 16 --body --retry 0 -- ./load
    assert_equal "$(cat loaded)" "$(seq 40 | grep -vx 23)"
    assert_stuck .ref 23@order
}

@test "a subscription can become a tap" {
    mbox-sub archive -t order --declare
    mbox-sub archive --tap --declare
    put_lines order a
    assert_pending archive a
    assert_pending order a
}

@test "--from-start takes only the retained messages that its types and filter match" {
    put_lines order '{"n":1}' '{"n":2}'
    put_lines invoice '{"n":3}'
    mbox-sub order --ack >/dev/null
    sub 0 late -t 'ord*' --where '.n > 1' --from-start --ack --body
    assert_output '{"n":2}'
}
