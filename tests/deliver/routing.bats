#!/usr/bin/env bats
# Routing, and keys, among many subscriptions and messages.
# shellcheck disable=SC2016

load ../lib/helper

@test "a glob matches however much of the type it spells out" {
    local count=0 pattern
    for pattern in '*' 'a*' 'a.*' 'a.b*' 'a.?.c.d' 'a.b.*' 'a.b.c.*' '*.d' 'a[.]b.c.d'; do
        mbox-sub "all$((++count))" -t "$pattern" --declare
    done
    mbox-sub none -t 'a.c.*' -t 'b.*' -t 'a.b.d.*' --declare
    echo 1 | mbox-put -q -t a.b.c.d
    for ((; count > 0; count--)); do
        run -0 mbox-sub "all$count" --ack --body
        assert_output 1
    done
    run -0 mbox-sub none --ack --body
    refute_output
}

@test "interleaved filters and keys each get their own messages, in order, across chunks" {
    mbox-sub all -t n --declare
    mbox-sub even -t n --where '.n % 2 == 0' --declare
    mbox-sub most -t n --where '.n % 7 != 0' --declare
    mbox-sub keyed -t n --order-by .n --declare
    # The first put's bodies stand in rows, and the second's in a blob.
    seq 3000 | awk '{ printf "{\"n\":%d,\"pad\":\"%*s\"}\n", $1, $1 * 37 % 150, "" }' >small
    seq 3000 | awk '{ printf "{\"n\":%d,\"pad\":\"%*s\"}\n", $1 + 4200, $1 * 37 % 999, "" }' >large
    mbox-put -q -t n --split lines small
    mbox-put -q -t n --split lines large
    mbox-sub all --ack --body | cmp - <(cat small large)
    mbox-sub keyed --ack --body | cmp - <(cat small large)
    mbox-sub even --ack --body | cmp - <(awk 'FNR % 2 == 0' small large)
    mbox-sub most --ack --body | cmp - <(awk 'FNR % 7 != 0' small large)
    mbox-ctl verify
}

@test "a batch of keyed messages takes little memory" {
    mbox-sub keyed -t n --order-by . --declare
    seq 20000 | mbox-put -q -t n --split lines --key-from .
    /usr/bin/time -f %M -o peak mbox-sub keyed --ack --body | cmp - <(seq 20000)
    [[ -n ${SANITIZE:-} ]] || (($(<peak) < 64 * 1024))
}

@test "each of a key's many bodies is known again, by its type, until it is purged" {
    mbox-sub all -t '*' --declare
    seq 300 >lines
    run -1 mbox-put -q -t a --split lines --key-from '"same"' lines
    mbox-put -t a --split lines --key-from '"same"' lines >news
    assert_equal "$(jq 'select(.duplicate).id' news)" "$(seq 300)"
    mbox-put -q -t b -k same <<<other
    run -1 mbox-put -q -t b --split lines --key-from '"same"' <<<2
    assert_output --partial conflict

    poison-check --all --discard
    mbox-sub all --ack >/dev/null
    mbox-ctl purge --older-than 0s --trail 0s
    mbox-put -q -t a -k same <<<other
    run -1 mbox-put -q -t a --split lines --key-from '"same"' <<<2
    assert_output --partial conflict
}

@test "a new order suspends what in the backlog has no key, and lines up the rest" {
    mbox-sub n --declare
    printf '%s\n' '{"k":1}' '{"k":"one"}' '{"k":1}' | mbox-put -q -t n --split lines
    run -1 mbox-sub n --order-by '.k + 1' --declare
    assert_output --partial "2@n: suspended: key '.k + 1'"
    assert_equal "$(mbox-sub n | jq .id)" 1
}

@test "an acked send joins its port's line, and is a NACK if it has no key" {
    printf '%s\n' 'flow f' 'port out' 'receive m = f' 'send $m to out acked' >f.flow
    mbox-send out --to 'exec:cat >>sent; echo >>sent' --order-by '.k + 1' --declare
    printf '%s\n' '{"k":1,"n":1}' '{"k":"one"}' '{"k":1,"n":2}' | mbox-put -q -t f --split lines
    run -1 scope-run f.flow
    assert_output --partial "key '.k + 1'"
    assert_equal "$(jq .n sent)" $'1\n2'
    assert_equal "$(mbox-ls instances --json | jq -r .state)" $'completed\nsuspended\ncompleted'
}

@test "globs of types and of files work on characters" {
    mkdir in
    echo spring >in/März.csv
    mbox-sub months -t 'M?rz.[а-я]' --declare
    mbox-put -q -t März.б --spool in --settle 0 --glob 'M?rz.csv'
    assert_equal "$(mbox-sub months --ack --body)" spring
}
