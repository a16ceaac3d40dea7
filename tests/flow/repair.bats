#!/usr/bin/env bats
# What --restart, --resume and --replace do to expiry, convoys and openings of several receives.
# shellcheck disable=SC2016,SC2030,SC2031

load ../lib/flow

write() { printf '%s\n' 'flow f' "$@" >f.flow; }
brief() { printf '%s\n' "${@:2}" | mbox-put -q -t "$1" --split lines --expires 1m; }
correct() { poison-check -q --replace - f/1 <<<"$1"; }

assert_sound() {
    run -0 poison-check --grace 0
    run -0 mbox-ctl verify
}

@test "what a restart gives back does not expire, even if a new version routes it again" {
    write 'receive a = f by .k' 'receive b = f by .k' 'receive c = go by .k = 1' \
        'run note $a.n $b.n $c.n'
    touch fail-1
    brief f '{"k":1,"n":1}' '{"k":1,"n":2}'
    brief go '{"k":1,"n":3}'
    run -1 scope-run f.flow
    export SAGABOX_CLOCK=+1h
    poison-check -q --restart f/1
    run -1 scope-run
    rm fail-1
    poison-check -q --restart f/1
    sed -i 's/^receive c.*/& where .n > 0/' f.flow
    scope-run f.flow
    assert_did '1 2 3' '1 2 3' '1 2 3'
    assert_sound
}

@test "a reply that was suspended does not expire once it is resumed" {
    flow <<<$'receive r = go by .k = 1\nrun note got'
    scope-run f.flow
    run -1 brief go '{"j":1}'
    export SAGABOX_CLOCK=+1h
    sed -i 's/by .k/by .j/' f.flow
    scope-run f.flow
    poison-check -q --resume 1@f
    put '{}'
    scope-run
    assert_did got
    assert_sound
}

@test "nor does a message that a filter failed on, though its neighbours do" {
    write 'receive m = f where .n > 0' 'run note $m.n'
    scope-run f.flow
    run -1 brief f '{"n":1}' '{"n":"two"}' '{"n":"three"}' '{"n":4}'
    export SAGABOX_CLOCK=+1h
    write 'receive m = f where .n != null' 'run note $m.n'
    scope-run --declare f.flow
    poison-check -q --resume --all
    flow <<<'run note $m.n'
    scope-run -j 1 f.flow
    assert_did two three
    assert_equal "$(trace 4 .event | tail -1)" expired
    assert_sound
}

@test "nor does a conflict that is accepted" {
    flow <<<'run note $m.n'
    echo '{"n":1}' | mbox-put -q -t f -k key
    scope-run f.flow
    run -1 mbox-put -q -t f -k key --expires 1m <<<'{"n":2}'
    export SAGABOX_CLOCK=+1h
    poison-check -q --resume --all
    scope-run
    assert_did 1 2
}
