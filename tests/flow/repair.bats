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

@test "an instance whose convoy key is corrected becomes the instance of the new key" {
    write 'receive a = f by .k' 'run note $a.n' 'receive b = f by .k' 'run note got $a.n $b.n'
    touch fail-a
    put '{"k":1,"n":"a"}'
    put '{"k":1,"n":"b"}'
    run -1 scope-run f.flow
    put '{"k":2,"n":"c"}'
    correct '{"k":2,"n":"A"}'
    scope-run
    put '{"k":1,"n":"d"}'
    scope-run
    assert_equal "$(sort did | grep got | paste -sd,)" 'got A c,got b d'
    assert_sound
}

@test "a correction is refused if its convoy key is missing, or belongs to another instance" {
    write 'receive a = f by .k' 'run note $a.n' 'receive b = f by .k'
    touch fail-a
    put '{"k":1,"n":"a"}'
    put '{"k":2,"n":"b"}'
    run -1 scope-run f.flow
    run -1 correct '{"n":"A"}'
    assert_output --partial 'has no convoy key'
    run -1 correct '{"k":2,"n":"A"}'
    assert_output --partial 'another instance or an older message has'
    correct '{"k":1,"n":"A"}'
    scope-run
    did A
    assert_sound
}

@test "or if the instance has received a message by the old key, until it is compensated" {
    write parallel branch 'receive a = paid by .k' branch 'receive b = packed by .k' end \
        'run note $a.n $b.n'
    touch fail-a
    put '{"k":1,"n":"a"}' paid
    put '{"k":1,"n":"b"}' packed
    run -1 scope-run f.flow
    run -1 correct '{"k":2,"n":"A"}'
    assert_output --partial 'compensate it first'
    compensate f/1
    correct '{"k":2,"n":"A"}'
    put '{"k":2,"n":"B"}' packed
    put '{"k":1,"n":"c"}' paid
    scope-run
    assert_equal "$(LC_ALL=C sort did | paste -sd,)" 'A B,a b,c b'
    assert_sound
}

# Leaves f/1 suspended, for a message of the type refund.
failed_refund() {
    write listen 'on receive m = order' 'run note order' 'on receive m = refund where .n > 0' \
        'run note refund' end
    touch fail-refund
    put '{"n":1}' refund
    run -1 scope-run f.flow
    rm fail-refund
}

@test "an instance is not restarted if none of several opening receives takes its message" {
    failed_refund
    cp f.flow first
    for edit in 's/= refund/= gift/' 's/> 0/> 1/' '/^listen/d; /refund/d; /^end/d; s/^on //'; do
        sed "$edit" first >f.flow
        scope-run --declare f.flow
        run -1 poison-check --restart f/1
        assert_output --partial 'no receive that starts the newest version takes its message'
    done
    cp first f.flow
    scope-run --declare f.flow
    poison-check -q --restart f/1
    scope-run
    assert_did refund refund
}

@test "one that was restarted before its type left the opening is suspended" {
    failed_refund
    cp f.flow first
    poison-check -q --restart f/1
    write parallel branch 'receive a = order by .n' branch 'receive b = gift by .n' end
    run -1 scope-run f.flow
    assert_output --partial 'takes the type refund'
    run -1 poison-check --restart f/1
    cp first f.flow
    scope-run --declare f.flow
    poison-check -q --restart f/1
    sed 's/= refund/= gift/' first >f.flow
    run -1 scope-run f.flow
    cp first f.flow
    scope-run --declare f.flow
    poison-check -q --restart f/1
    scope-run
    assert_did refund refund
}

@test "a flow with one opening receive restarts an instance whatever that now takes" {
    flow <<<'throw no'
    put '{}'
    run -1 scope-run f.flow
    write 'receive m = renamed' 'run note ran'
    scope-run --declare f.flow
    poison-check -q --restart f/1
    scope-run
    assert_did ran
}
