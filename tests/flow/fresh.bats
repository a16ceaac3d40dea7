#!/usr/bin/env bats
# Approvals that cannot go astray: receive --fresh, mbox-put --if-awaited, and who put a message.
# shellcheck disable=SC2016

load ../lib/flow

approving() {
    flow <<<$'receive --fresh ok = approval by .order = $m.id\nrun note $m.id $ok.n'
    scope-run --declare f.flow
}

# approve ORDER NOTE [OPTION]...
approve() {
    mbox-put -t approval "${@:3}" <<<"{\"order\": $1, \"n\": \"$2\"}"
}

# origin ID: what the trail says of where a message came from.
origin() {
    mbox-trace --json "$1" | jq -rs '.[0].detail'
}

@test "--fresh leaves what came before the instance's message, which is reported" {
    approving
    approve 7 mistyped
    put '{"id": 7}'
    scope-run
    assert_state waiting
    approve 7 meant
    scope-run
    assert_did '7 meant'
    SAGABOX_CLOCK=+1h run -1 poison-check --json
    assert_equal "$(jq -r .ref <<<"$output")" 1@f
    run -0 mbox-ctl verify
}

@test "--fresh goes by the order within one put, and takes what came before the instance ran" {
    approving
    printf '%s\n' '{"t":"approval","order":1,"n":"before"}' '{"t":"f","id":1}' \
        '{"t":"approval","order":1,"n":"after"}' | mbox-put -q --split lines --type-from .t
    scope-run
    assert_did '1 after'
}

@test "--fresh is not misled by a clock that was wrong" {
    approving
    SAGABOX_CLOCK=+1h approve 1 before
    put '{"id": 1}'
    SAGABOX_CLOCK=-1h approve 1 after
    scope-run
    assert_did '1 after'
}

@test "for --fresh, a delayed message arrives when it is due" {
    approving
    approve 1 delayed --delay 1h
    put '{"id": 1}'
    mbox-put -q -t f --delay 2h <<<'{"id": 2}'
    approve 2 early
    SAGABOX_CLOCK=+3h scope-run
    assert_did '1 delayed'
    assert_state completed waiting
}

@test "what one instance finds stale, an older one may take" {
    flow <<<$'delay $m.wait\nreceive --fresh ok = approval by .order = 1\nrun note $m.wait $ok.n'
    scope-run --declare f.flow
    put '{"wait": "1h"}'
    approve 1 between
    put '{"wait": "0s"}'
    scope-run
    assert_did
    SAGABOX_CLOCK=+2h scope-run
    assert_did '1h between'
}

@test "in a listen, a way without --fresh gets the stale message, which holds up no time-out" {
    flow <<'END'
for pass in [1, 2]
    listen
    on receive --fresh ok = approval by .order = 1
        run note fresh
    on receive old = approval by .order = 1 where .n == "wanted"
        run note stale
    on delay 0s
        run note none
    end
end
END
    scope-run --declare f.flow
    approve 1 other
    approve 1 wanted
    put x
    scope-run
    assert_did stale none
}

@test "--if-awaited stores a message only while an instance waits for it" {
    approving
    mbox-sub copies -t approval --declare
    run -1 approve 7 early --if-awaited -k ok
    assert_output --partial 'no instance waits for this message, so it was not stored'
    put '{"id": 7}'
    scope-run
    run -1 approve 8 mistyped --if-awaited
    run -1 mbox-put -t approval --if-awaited <<<'{}'
    run -1 mbox-put -t f --if-awaited <<<'{"id": 9}'
    run -1 mbox-put -t unknown --if-awaited <<<x
    run -64 approve 7 later --if-awaited --delay 1h
    run -0 approve 7 meant --if-awaited -k ok
    run -1 approve 7 second --if-awaited
    scope-run
    run -0 approve 7 meant --if-awaited -k ok
    assert_output --partial '"duplicate":true'
    assert_did '7 meant'
    assert_equal "$(bodies copies | jq -r .n)" meant
    assert_equal "$(mbox-ls messages --json | jq -r .id | xargs)" '1 2'
    run -0 poison-check
    run -0 mbox-ctl verify
}

@test "--if-awaited stores nothing of a large body or a long key, or once the wait is over" {
    flow <<<$'scope s --timeout 1h\nreceive ok = approval by @order = "7"\nend'
    put x
    scope-run f.flow
    head -c 3000000 /dev/zero >large
    run -1 mbox-put -t approval -p order=8 --if-awaited large
    run -1 mbox-put -t approval -p "order=$(printf %030000d 1)" --if-awaited <<<x
    SAGABOX_CLOCK=+2h run -1 mbox-put -t approval -p order=7 --if-awaited <<<x
    assert_equal "$(mbox-ls messages --json | jq -r .id)" 1
    run -0 mbox-ctl verify
}

@test "of many who answer one wait at once, --if-awaited lets one through" {
    local n pids=() passed=0
    approving
    put '{"id": 7}'
    scope-run
    for n in 1 2 3 4 5 6; do
        approve 7 "$n" -q --if-awaited 2>/dev/null 3>&- &
        pids+=($!)
    done
    for n in "${pids[@]}"; do
        if wait "$n"; then passed=$((passed + 1)); fi
    done
    assert_equal "$passed" 1
}

@test "--if-awaited takes one message, and cannot be staged" {
    local options
    for options in '--split lines' --envelopes --unpack 'did did' '--spool .' '--port p'; do
        # shellcheck disable=SC2086
        run -64 mbox-put --if-awaited $options </dev/null
        assert_output --partial '--if-awaited'
    done
    flow <<<'run mbox-put -t approval --if-awaited'
    put x
    run -1 scope-run f.flow
    assert_output --partial '--if-awaited cannot be used here'
}

@test "the trail says who put a message, whatever the environment or its properties say" {
    local me
    me=$(id -un 2>/dev/null) || me="user $(id -u)"
    flow <<<$'receive ok = approval by .order = $m.id\nrun mbox-put -t staged\npublish own 1'
    mbox-sub rest -t staged -t own --declare
    put '{"id": 7}'
    scope-run f.flow
    USER=boss LOGNAME=boss approve 7 yes -p caller=boss -p user=boss
    scope-run
    assert_equal "$(origin 2)" "approval, 25 bytes of json, put by $me"
    assert_equal "$(origin 3)" "staged by f/1, 9 bytes of json, put by $me"
    assert_equal "$(origin 4)" 'own by f/1, 1 byte of json'
    run -0 trace f/1 .detail
    assert_line "approval, 25 bytes of json, put by $me"
}
