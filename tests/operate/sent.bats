#!/usr/bin/env bats
# mbox-trace --sent: did it leave, when, and to where?
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

# answers ARG...: each as REF OUTCOME.
answers() {
    mbox-trace --sent --json "$@" | jq -r '.ref + " " + .outcome' | paste -sd,
}

# bank [PORT-OPTION]...: a flow that pays through ./bank, which ends as the file `status` says.
bank() {
    script bank <<<'exit $(cat status)'
    flow pay "port bank exec:./bank $*" <<<$'receive ok = go by .id = $m.id\nsend $m to bank acked'
    put pay '{"id":1}'
    put go '{"id":1}'
}

@test "it says when what came of an order left, and for where" {
    flow order 'port out file:out/{.id}.json' <<<'send $m to out'
    put order '{"id":4470}' '{"id":4471}'
    assert_equal "$(answers -t order)" '1 not sent,2 not sent'
    scope-run -q --no-send
    assert_equal "$(answers --where '.id == 4471')" '4@out not sent'
    mbox-send -q
    run -0 mbox-trace --sent --json --where '.id == 4471'
    assert_equal "$(jq -c 'del(.at)' <<<"$output")" \
        '{"of":"2","ref":"4@out","in":"out","outcome":"sent","detail":"file:'"$PWD"'/out/4471.json"}'
    assert_equal "$(jq -r .at <<<"$output")" "$(events 4@out 'select(.event == "delivered").at')"
    run -0 mbox-trace --sent order/1 order/2
    assert_line --index 2 --regexp "^order/2 +4@out +sent .* file:$PWD/out/4471.json$"
}

@test "each queue has its own answer, and so has each time that it was sent" {
    mbox-sub audit -t order --declare
    mbox-send out -t order --to exec:true --declare
    put order a
    mbox-send -q
    mbox-ctl -q resend out --where true
    assert_equal "$(answers 1)" '1@out sent,1@out not sent,1@audit not sent'
    mbox-send -q
    assert_equal "$(answers 1 --in out)" '1@out sent,1@out sent'
    run -66 mbox-trace --sent 1 --in nowhere
    run -64 mbox-trace 1 --in out
    run -64 mbox-trace 1 --sent --html
}

@test "a refusal is not sent, and an attempt with no answer is unknown even once given up" {
    mbox-send out -t order --to 'exec:exit $(cat)' --retry 0 --declare
    put order 1 76 75
    run -1 mbox-send
    assert_equal "$(answers 1 2 3)" '1@out not sent,2@out unknown,3@out not sent'
    poison-check -q --discard 1@out 2@out
    assert_equal "$(answers 1 2)" '1@out not sent,2@out unknown'
}

@test "it is unknown during an attempt, after its runner's death, and while it is leased" {
    put order a b
    hang order
    assert_equal "$(answers 1)" '1@order unknown'
    kill -KILL $! "$(cat pid)"
    wait $! || true
    assert_equal "$(answers 1)" '1@order unknown'
    mbox-sub order >envelopes
    assert_equal "$(answers 2)" '2@order unknown'
    mbox-ack <envelopes
    assert_equal "$(answers 2)" '2@order sent'
}

@test "an acked send in doubt is unknown until a person says that it did not arrive" {
    bank --once --retry 0
    echo 76 >status
    run -1 scope-run
    assert_equal "$(answers pay/1)" '3@bank unknown'
    echo 75 >status
    poison-check -q --resume pay/1
    scope-run -q
    assert_equal "$(answers pay/1)" '3@bank not sent'
}

@test "or that it did" {
    bank --once
    echo 76 >status
    run -1 scope-run
    poison-check -q --skip pay/1
    scope-run -q
    assert_equal "$(answers pay/1)" '3@bank sent'
}

@test "what had not left at a backup is unknown in the restored box" {
    bank
    mbox-send out --to exec:true --declare
    put out a
    mbox-ctl backup b.tar
    export SAGABOX=$PWD/restored
    mbox-ctl restore b.tar
    put out b
    assert_equal "$(answers 1 3 4)" '1 unknown,3@out unknown,4@out not sent'
}

@test "an acked send that is refused is not sent, but one given up in doubt stays unknown" {
    bank
    echo 65 >status
    run -1 scope-run
    assert_equal "$(answers pay/1)" '3@bank not sent'
    echo 76 >status
    poison-check -q --resume pay/1
    scope-run -q
    poison-check -q --discard 3@bank
    assert_equal "$(answers pay/1)" '3@bank unknown'
}
