#!/usr/bin/env bats
# What poison-check's actions do.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

@test "--resume makes a delivery due with its retries back, and records who and why" {
    mbox-sub order --declare --retry 1 --retry-delay 0
    put order a
    run -1 mbox-sub order --wait -- false
    run -0 poison-check --resume 1@order --note 'disk mended' --json
    assert_output '{"ref":"1@order","action":"resumed","done":true}'
    mbox-sub order --wait -- sh -c 'echo $SAGABOX_ATTEMPT >>tries; test $SAGABOX_ATTEMPT = 4'
    assert_file tries 3 4
    assert_equal "$(events 1 'select(.event == "resumed") | .detail')" "by $(id -un): disk mended"
    assert_clear
}

@test "a resumed delivery keeps its key and the head of its line" {
    mbox-sub order --declare --ordered --retry 0
    put order a b
    run -1 mbox-sub order -- sh -c 'echo $SAGABOX_KEY >first; false'
    poison-check -q --resume 1
    mbox-sub order -- sh -c 'echo $(cat) $SAGABOX_KEY >>seen'
    assert_equal "$(head -1 seen)" "a $(cat first)"
    has_lines seen 2
}

@test "--resume ends an outage, and tries a retrying delivery now" {
    put order a
    mbox-sub order --retry-delay 1h -- sh -c 'exit 75'
    assert_equal "$(drain order)" ''
    poison-check -q --resume 1@order
    assert_equal "$(drain order)" a
}

@test "-n changes nothing, and neither does a list with one REF that does not suit" {
    poison order a b
    put order c
    run -0 poison-check -n --discard --all
    assert_line --regexp '^2@order +would be discarded$'
    run -66 --separate-stderr poison-check --discard 1 3
    assert_stderr '3: nothing about it is stuck'
    run -1 --separate-stderr poison-check --restart 1@order
    assert_stderr 'only an instance can be restarted'
    run -66 poison-check --replace missing.json 1
    run -64 poison-check --replace /dev/null --all
    assert_equal "$(findings .ref | xargs)" '1@order 2@order'
}

@test "--skip and --discard settle, and let the next with that key go" {
    mbox-sub order --declare --ordered
    poison order a b c
    poison-check -q --skip 1
    run -1 mbox-sub order -- false
    poison-check --json | poison-check -q --discard -
    assert_equal "$(drain order)" c
    assert_equal "$(events 1 .event | tail -2 | xargs)" 'skipped delivered'
    assert_equal "$(events 2 .event | tail -1)" discarded
    run -66 --separate-stderr poison-check --discard 2@order
    assert_stderr 'already finished'
    assert_clear
}

@test "--replace gives one delivery a corrected body and a new key" {
    mbox-sub audit -t order --declare
    mbox-sub order --declare
    put order wrong
    run -1 mbox-sub order -- sh -c 'echo $SAGABOX_KEY >first; exit 65'
    echo right | poison-check -q --replace - 1
    assert_equal "$(mbox-ls body 1@order)" right
    mbox-sub order -- sh -c 'cat >body; echo $SAGABOX_KEY >second'
    assert_file body right
    run -1 cmp -s first second
    assert_equal "$(drain audit)" wrong
    assert_clear
}

@test "running or leased work is not touched" {
    put order a b
    hang order
    run -75 poison-check --discard 1@order
    run -75 poison-check --resume 1
    mbox-sub order >envelope
    run -75 poison-check --skip 2@order
    mbox-ack <envelope
    kill "$(cat pid)"
}

@test "a corrected input with no records replaces nothing, and the row stays" {
    mbox-sub order --declare
    run -1 mbox-put -t order --split csv <<<$'id,total\n1,5\n2,6,7'
    for corrected in 'two,six' 'id,total' ''; do
        run -65 --separate-stderr poison-check --replace - 2 < <(printf %s "$corrected")
        assert_stderr 'not replaced'
    done
    assert_equal "$(poison-check --json | jq -r .ref)" 2@sagabox.refused
}

@test "a refused row is refused again, until it is replaced" {
    printf 'id,total\n1,5\n2,6,7\n' >orders.csv
    mbox-sub order --declare
    run -1 mbox-put -t order --split csv orders.csv
    run -1 --separate-stderr poison-check --resume 2
    assert_stderr '2@sagabox.refused: refused again'
    run -65 poison-check --replace orders.csv 2
    printf 'id,total\n2,6.7\n' >fixed
    poison-check -q --replace fixed 2
    run -0 mbox-sub order --ack
    assert_equal "$(jq -c '[.body.total, .props.file, .props.record]' <<<"$output" | tail -1)" \
        '["6.7","orders.csv",2]'
    assert_equal "$(events 2 '.ref + " " + .event' | tail -1)" '3@order delivered'
    assert_clear
}

@test "a refused input is read again once its cause is mended" {
    mbox-sub message --declare
    run -1 mbox-put --through 'test -e key && cat' --split lines <<<$'a\nb'
    touch key
    poison-check -q --resume --all
    assert_equal "$(drain message | xargs)" 'a b'
    assert_clear
}

@test "--resume accepts a conflict" {
    mbox-sub order --declare
    echo a | mbox-put -q -t order -k 7
    run -1 mbox-put -t order -k 7 <<<b
    poison-check -q --resume 2
    assert_equal "$(drain order | xargs)" 'a b'
    assert_clear
}

@test "a message that a filter faulted on is routed again, to that queue alone" {
    mbox-sub audit -t order --declare
    mbox-sub big -t order --where '.total > 5' --declare
    run -1 put order '{"total":"x"}' '{"total":"y"}'
    run -1 poison-check -q --resume 1
    echo '{"total":9}' >fixed
    poison-check -q --replace fixed 1
    mbox-sub big --where true --declare
    poison-check -q --resume --in big
    assert_equal "$(drain big | jq -r .total | xargs)" 'y 9'
    assert_equal "$(drain audit | jq -r .total | xargs)" 'x y'
    assert_clear
}

@test "one that the mended filter does not take is kept as unrouted" {
    mbox-sub order --where '.total > 5' --declare
    run -1 put order '{"total":"x"}'
    mbox-sub order --where false --declare
    poison-check -q --resume 1
    assert_equal "$(findings .kind --grace 0)" unrouted
}

@test "an unrouted message stays until it is replaced or discarded, and a tap gets it once" {
    mbox-sub all -t '*' --tap --declare
    mbox-sub order --where '.ok' --declare
    put order '{"ok":false}' '{"ok":false}'
    run -1 --separate-stderr poison-check --resume 1
    assert_stderr 'still no subscription matches'
    assert_equal "$(drain all | wc -l)" 2
    echo '{"ok":true}' | poison-check -q --replace - 1
    poison-check -q --discard 2
    assert_equal "$(drain order)" '{"ok":true}'
    assert_clear
}

@test "a bulk action goes through many batches" {
    mbox-sub order --where '.n > 0' --declare
    run -1 sh -c 'seq -f "{\"n\":\"x%g\"}" 3000 | mbox-put -q -t order --split lines 2>/dev/null'
    run -1 sh -c 'poison-check --resume --all --json 2>/dev/null >resumed'
    has_lines resumed 3000
    mbox-sub order --where true --declare
    poison-check -q --resume --all
    assert_equal "$(drain order | wc -l)" 3000
    assert_clear
}

@test "an instance is resumed where it stopped, or with the step skipped" {
    flow order <<<$'shell \'echo one >>log\'\nshell \'test -e ready\'\nshell \'echo two >>log\''
    put order a b
    run -1 scope-run -j 1
    assert_equal "$(findings '.ref + " " + .kind' | xargs)" 'order/1 instance order/2 instance'
    poison-check -q --skip order/1
    scope-run
    touch ready
    poison-check -q --resume --in order
    scope-run
    assert_file log one one two two
    assert_clear
}

@test "an instance that has undone its work is restarted, with a corrected body if need be" {
    flow order <<<$'run true\nundo true\nrun test $m.ok = yes'
    put order '{"ok":"no"}'
    run -1 scope-run
    run -1 poison-check
    assert_line --partial 'poison-check --restart order/1'
    run -1 --separate-stderr poison-check --resume order/1
    assert_stderr '--restart'
    poison-check -q --restart order/1
    run -1 scope-run
    echo '{"ok":"yes"}' | poison-check -q --replace - order/1
    scope-run
    assert_equal "$(state_of order/1)" completed
    assert_clear
}

@test "--discard terminates a suspended instance, but not a waiting one" {
    flow order <<<$'if $m.wait\ndelay 1d\nend\nsuspend "look"'
    put order '{"wait":false}' '{"wait":true}'
    run -1 scope-run
    poison-check -q --discard order/1
    assert_equal "$(state_of order/1)" terminated
    run -1 --separate-stderr poison-check --discard order/2
    assert_stderr 'mbox-ctl terminate'
    assert_clear
}

@test "a step in doubt that the flow went past is confirmed, or forgotten" {
    flow order <<<$'scope try long-running\nshell \'exit 76\'\nundo shell \'echo $1 >>undone\' $m\ncatch\ndelay 1h\ncompensate\nend'
    put order a b
    scope-run
    assert_equal "$(findings 'select(.reason | contains("in doubt")) | .ref' | xargs)" \
        'order/1 order/2'
    poison-check -q --skip order/1
    poison-check -q --discard order/2
    assert_clear
    SAGABOX_CLOCK=+2h scope-run
    assert_file undone a
}

@test "--skip takes an instance past the step in doubt at which it stopped" {
    flow order <<<$'shell --once \'echo pay >>log; exit 76\'\nundo true\nshell \'echo ship >>log\''
    put order a
    run -1 scope-run
    poison-check -q --skip order/1
    assert_clear
    scope-run
    assert_file log pay ship
    assert_equal "$(compensate -n order/1 | wc -l)" 1
}

@test "discarding an awaited delivery is a NACK to its instance" {
    flow order 'port out' <<<$'scope try\nsend $m to out acked\ncatch delivery\nshell \'touch told\'\nend'
    put order a
    scope-run -q
    poison-check -q --discard 2@out
    scope-run
    [[ -e told ]]
    assert_clear
}

@test "an unclaimed reply is parked again, corrected, or discarded" {
    flow order <<<'receive r = paid by .id = $m.id'
    put paid '{"id":1}' '{"id":99}' '{"id":3}'
    export SAGABOX_CLOCK=+8d
    run -1 scope-run
    poison-check -q --resume 1 3
    echo '{"id":2}' | poison-check -q --replace - 2
    poison-check -q --discard 3
    put order '{"id":1}' '{"id":2}' '{"id":3}'
    scope-run
    assert_equal "$(mbox-ls instances --json | jq -r .state | xargs)" 'completed completed waiting'
    assert_clear
}

@test "a delivery that waits for a retry can be replaced by its own REF, and a ready one not" {
    mbox-sub order --declare --retry-delay 1h
    put order wrong
    mbox-sub order -q -- false
    put order fine
    echo right >fixed
    run -1 poison-check --replace fixed 2@order
    poison-check -q --replace fixed 1@order
    assert_equal "$(drain order | xargs)" 'right fine'
}

@test "--export by REF takes just those, and writes nothing if one is not stuck" {
    poison order a b
    put order c
    run -66 --separate-stderr poison-check --export all.tar 1 3
    assert_stderr '3: nothing about it is stuck'
    poison-check -q -n --export all.tar 1
    [[ ! -e all.tar ]]
    poison-check -q --export all.tar 2
    assert_equal "$(tar -tf all.tar | xargs)" '2@order/reason.json 2@order/body.txt'
    assert_equal "$(tar -xOf all.tar 2@order/body.txt)" b
    assert_equal "$(findings .ref | xargs)" '1@order 2@order'
}
