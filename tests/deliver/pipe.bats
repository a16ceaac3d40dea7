#!/usr/bin/env bats
# What goes through pipes: news, envelopes, leases and receipts.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

@test "a pipeline works the first time, though another subscription has the message" {
    mbox-sub earlier -t order --declare
    put_lines order old
    echo new | mbox-put -t order >news
    run -0 mbox-sub order --ack --body < <(cat news)
    assert_output new
    run -0 mbox-send out -q -t order --to exec:'cat >sent' < <(cat news)
    assert_file sent new
}

@test "work is done as news arrives, and the backlog when it ends" {
    handler
    mkfifo pipe
    background sh -c 'exec mbox-sub order -- ./handler <pipe'
    exec 8>pipe
    echo a | mbox-put -t order >&8
    eventually has_lines seen 1
    put_lines order unannounced
    exec 8>&-
    assert_exits 0 $!
    assert_file seen a unannounced
}

@test "anything but this box's news is status 65, and points to mbox-put" {
    local tool
    for tool in 'mbox-sub order --ack' 'mbox-sub order --peek' mbox-send; do
        run -65 sh -c "echo '{\"id\":1}' | $tool"
        assert_output --partial mbox-put
        run -65 sh -c "echo a | mbox-put -b other | $tool"
        assert_output --regexp 'news of the box .*/other.*mbox-put'
    done
}

@test "stdin is left alone with --declare, and under another tool" {
    run -0 sh -c 'echo data | { mbox-sub order --declare; mbox-send p --declare; cat; }'
    assert_output data
    put_lines order a
    sub 0 order -- sh -c 'echo data | { mbox-sub inner --ack; mbox-send; cat; }'
    assert_output data
}

@test "an envelope has the whole message, in each format" {
    printf '{"total": 19.90}\n' | mbox-put -q -t order -p shop=a
    printf '<a/>' | mbox-put -q -t order
    printf 'two\nlines' | mbox-put -q -t order
    printf '\377\0' | mbox-put -q -t order
    sub 0 order
    assert_line -n 0 --regexp '^\{"box":"[^"]*","id":1,"type":"order","props":\{"shop":"a"\},'
    assert_line -n 0 --regexp '"format":"json","body":\{"total": ?19\.90\},"attempt":1,"receipt":"'
    assert_line -n 1 --partial '"format":"xml","body":"<a/>"'
    assert_line -n 2 --partial '"format":"text","body":"two\nlines"'
    assert_line -n 3 --partial '"format":"binary","body":"/wA="'
}

@test "--body puts JSON on one line" {
    printf '{\n  "a": "b c"\n}\n' | mbox-put -q -t order
    echo text | mbox-put -q -t order
    sub 0 order --ack --body
    assert_output $'{"a":"b c"}\ntext'
}

@test "what is not settled comes back once its lease has lapsed" {
    put_count order 3
    mbox-sub order >leased
    sed 2d leased | mbox-ack
    SAGABOX_CLOCK=+4m sub 0 order
    assert_output ''
    SAGABOX_CLOCK=+6m sub 0 order
    assert_equal "$(jq -c '[.id, .attempt]' <<<"$output")" '[2,2]'
}

@test "a lease lasts while its process lives, and --lease after that" {
    put_lines order a
    background mbox-sub order --follow --lease 1h >leased
    eventually has_lines leased 1
    SAGABOX_CLOCK=+1d sub 0 order
    assert_output ''
    kill -KILL $!
    assert_exits 137 $!
    SAGABOX_CLOCK=+50m sub 0 order
    assert_output ''
    SAGABOX_CLOCK=+61m sub 0 order --ack --body
    assert_output a
}

@test "a follower takes over the lapsed lease of a process that is killed" {
    put_lines order a
    background mbox-sub order --follow --lease 0s >leased
    local first=$!
    eventually has_lines leased 1
    background mbox-sub order --follow --ack --body >taken
    eventually is_asleep $!
    kill -KILL "$first"
    eventually has_lines taken 1
}

@test "a receipt works once" {
    put_lines order a
    mbox-sub order >leased
    run -0 mbox-ack "$(jq -r .receipt leased)"
    run -1 mbox-ack --release <leased
    assert_output --partial '1@order: the receipt does nothing'
    SAGABOX_CLOCK=+1d assert_pending order
}

@test "F13: a lapsed receipt cannot settle, before or after the message goes out again" {
    put_lines order a
    mbox-sub order >first
    export SAGABOX_CLOCK=+6m
    run -1 mbox-ack <first
    mbox-sub order >second
    run -1 mbox-ack <first
    run -0 mbox-ack - <second
}

@test "--reject suspends, and --release gives back" {
    put_lines order bad later
    mbox-sub order >leased
    grep '"bad"' leased | mbox-ack --reject 'no such customer'
    grep '"later"' leased | mbox-ack --release
    assert_stuck '"\(.ref) \(.reason)"' '1@order no such customer'
    assert_pending order later
}

@test "a run does not take back what it has just had released" {
    put_count order 3000
    run -0 bash -o pipefail -c 'mbox-sub order --max 9000 | tee leased | mbox-ack --release'
    has_lines leased 3000
    sub 0 order --ack --body
    assert_output "$(seq 3000)"
}

@test "a follower offers what was released again, after the retry delay" {
    put_lines order a
    background mbox-sub order --follow --retry-delay 20ms >leased
    eventually has_lines leased 1
    mbox-ack --release <leased
    eventually has_lines leased 2
    assert_equal "$(jq .attempt leased | xargs)" '1 2'
}

@test "what is not a receipt of this box is status 65, and the good ones are settled" {
    put_count order 2
    mbox-sub order >leased
    run -65 mbox-ack -b other <leased
    run -65 mbox-ack nonsense
    run -65 mbox-ack < <(sed '1s/.*/not json/' leased)
    run -64 mbox-ack --release --reject why <leased
    SAGABOX_CLOCK=+6m assert_pending order 1
}

@test "a blocked stderr does not hold the box's lock" {
    put_count order 3000
    mbox-sub order >leased
    mbox-ack <leased
    mkfifo pipe
    background sh -c 'exec mbox-ack <leased 2>pipe'
    exec 8<pipe
    read -r -u 8
    eventually grep -q '^State:.S' "/proc/$!/status"
    run -0 timeout 10 mbox-put -q -t order /dev/null
}

@test "--ack syncs a file before it settles" {
    put_lines order a
    traced -P "$PWD/out" -e inject=fdatasync:error=EIO mbox-sub order --ack >out || failed=$?
    assert_equal "${failed:-}" 74
    assert_pending order a
}

@test "a broken or full stdout settles nothing, and charges nothing" {
    put_lines order a
    mkfifo pipe
    exec 7<>pipe
    exec 8>pipe 7<&-
    run -74 sh -c 'mbox-sub order --retry 0 --ack >&8'
    run -75 sh -c 'mbox-sub order --ack >/dev/full'
    sub 0 order --ack
    assert_output --partial '"body":"a","attempt":1'
}

@test "a large body goes down a pipe and comes back whole" {
    head -c 3000000 /dev/urandom >large
    mbox-put -q -t raw large
    mbox-sub raw | mbox-put -q --envelopes -t order
    sub 0 order -- cmp - large
    SAGABOX_CLOCK=+1h assert_pending raw
    assert_pending order
}

@test "a lease that lapses is never charged, so the message is never dropped" {
    local hour
    put_lines order a
    for hour in {1..6}; do
        SAGABOX_CLOCK=+${hour}h sub 0 order --retry 0
        assert_equal "$(jq .attempt <<<"$output")" "$hour"
    done
}
