#!/usr/bin/env bats
# What poison-check finds, and how it says so.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

@test "with nothing stuck it prints nothing, and makes no box" {
    run -0 poison-check
    assert_output ''
    run -0 poison-check --new
    [[ ! -e $SAGABOX ]]
}

@test "a suspended delivery is listed with its reason and stderr" {
    poison order a
    run -1 poison-check --json
    assert_equal "$(jq -c 'del(.since, .cause)' <<<"$output")" \
        '{"ref":"1@order","kind":"delivery","in":"order","reason":"exit status 3","attempts":1,"stderr":"no stock\n","command":null}'
    assert_regex "$(jq -r .since <<<"$output")" '^[0-9-]{10}T[0-9:.]{12}Z$'
    run -1 poison-check
    assert_line '1 delivery is suspended in order: exit status 3'
    assert_line --partial 'it printed: no stock'
    assert_line --partial 'poison-check --resume 1@order'
    run -1 poison-check -q
    assert_output ''
}

@test "findings are grouped by cause, and the suggested command mends just that group" {
    mbox-sub order --declare --retry 0
    put order {1..14}
    run -1 mbox-sub order -- sh -c 'exit $(($(cat) > 12 ? 4 : 3))'
    run -1 poison-check
    assert_line '12 deliveries are suspended in order: exit status 3'
    assert_line '  and 2 more'
    assert_line --partial 'poison-check --resume 13@order 14@order'
    eval "$(sed -n 's/^  once the cause is fixed: //p' <<<"$output" | head -1)"
    assert_equal "$(findings .ref | xargs)" '13@order 14@order'
}

@test "bad rows are one cause, and a hostile name stays text in the command" {
    skip_if_postgres
    local name=$'it\'s $(touch gotcha) [x]*\e.csv'
    { echo a,b && echo 1,2 && seq -f '%g,2,3' 11; } >"$name"
    mbox-sub message --declare
    run -1 mbox-put --split csv --header-line 1 "$name"
    mv box elsewhere
    run -1 poison-check -b elsewhere
    assert_line --partial '11 inputs are suspended in sagabox.refused'
    refute_output --partial $'\e'
    eval "$(sed -n 's/^  or give up: //p' <<<"$output")"
    [[ ! -e gotcha ]]
    run -0 poison-check -b elsewhere
}

@test "REFs, --in and --reason narrow the list" {
    mbox-sub audit -t order --declare --retry 0
    poison order a b
    run -1 mbox-sub audit -- false
    assert_equal "$(findings .ref 1 | xargs)" '1@audit 1@order'
    assert_equal "$(findings .ref 2@order 2@order)" '2@order'
    assert_equal "$(findings .ref --in audit | xargs)" '1@audit 2@audit'
    assert_equal "$(findings .ref --reason '*status 3' | xargs)" '1@order 2@order'
    assert_equal "$(printf '2@audit\n\n{"id":1,"port":"order"}\n' | findings .ref - | xargs)" \
        '1@order 2@audit'
    run -0 poison-check --reason 'none such'
}

@test "unknown names and malformed options are refused" {
    poison order a
    run -66 --separate-stderr poison-check 9
    assert_stderr '9: no such message'
    run -66 poison-check 1@nowhere
    run -66 poison-check --in nowhere
    run -65 --separate-stderr poison-check - <<<'{"box":"/elsewhere","id":1}'
    assert_stderr 'stdin:1: it is about another box'
    run -65 poison-check - <<<'{"total":1}'
    run -64 poison-check --expect order
    run -64 poison-check --resume
    run -64 poison-check --resume --discard 1
    run -64 poison-check --all
    run -64 poison-check --new --resume 1
    run -64 poison-check --require true
    run -64 poison-check --filter --resume
}

@test "unrouted messages are findings only after the grace" {
    put lost a b
    run -0 poison-check
    assert_equal "$(SAGABOX_CLOCK=+11m findings '.ref + " " + .kind' | xargs)" \
        '1@sagabox.unrouted unrouted 2@sagabox.unrouted unrouted'
    run -1 poison-check --grace 0
    assert_line --partial 'mbox-sub NAME --declare -t lost'
}

@test "a command that cannot start is a finding at once, and news only once" {
    put order a
    run -1 mbox-sub order -- ./missing
    assert_equal "$(findings .kind --new)" stalled
    run -1 mbox-sub order -- ./missing
    run -0 poison-check --new
}

@test "an attempt whose runner died is an orphan after the grace, and a live one never" {
    put order a
    hang order
    run -0 poison-check --grace 0
    kill -KILL $!
    wait $! || true
    run -0 poison-check
    assert_equal "$(findings .kind --grace 0)" orphaned
    poison-check -q --resume 1
    run -1 grep -qs '^State:.[RS]' "/proc/$(cat pid)/status"
    assert_equal "$(drain order)" a
}

@test "a lease that keeps lapsing is a finding" {
    put order a
    mbox-sub order >/dev/null
    SAGABOX_CLOCK=+1h run -0 poison-check
    SAGABOX_CLOCK=+1h mbox-sub order >/dev/null
    assert_equal "$(SAGABOX_CLOCK=+2h findings .kind)" lease
}

@test "a backlog is one finding, once it is older than --max-age" {
    mbox-sub order --declare
    put order a b
    echo c | mbox-put -q -t later --delay 5d
    mbox-sub later --declare
    SAGABOX_CLOCK=+23h run -0 poison-check
    assert_equal "$(SAGABOX_CLOCK=+25h findings '[.ref, .kind, .in] | tojson')" \
        '[null,"backlog","order"]'
    mbox-ctl pause order
    SAGABOX_CLOCK=+2h run -1 poison-check --max-age 1h
    assert_line --partial 'mbox-ctl unpause order'
}

@test "--expect reports a feed that is silent, or never spoke" {
    put order a
    drain order
    run -0 poison-check --expect order=1h
    assert_equal "$(SAGABOX_CLOCK=+2h findings '.kind + " " + .in' --expect order=1h \
        --expect refund=1d | xargs)" 'silence order silence refund'
}

@test "--new reports each suspension once, and a plain look does not count" {
    poison order a
    run -1 poison-check
    assert_equal "$(findings .ref --new)" 1@order
    run -0 poison-check --new
    assert_output ''
    poison-check -q --resume 1
    poison order b
    assert_equal "$(findings .ref --new | xargs)" '1@order 2@order'
}

@test "--new does not count a report that could not be written" {
    poison order a
    run -75 sh -c 'poison-check --new >/dev/full'
    run -1 poison-check --new
}

@test "a reply that nobody claims is a finding after the grace" {
    flow order <<<'receive r = paid by .id = $m.id'
    put paid '{"id":7}'
    run -0 poison-check
    assert_equal "$(SAGABOX_CLOCK=+1h findings '.ref + " " + .kind')" '1@order reply'
}

@test "an interrupted script is listed with the command that goes on with it" {
    run -75 scope-run nightly -- sh -c 'test -e ready || exit 75'
    assert_equal "$(findings '.ref + " " + .kind')" 'nightly interrupted'
    run -1 poison-check
    touch ready
    sh -c "$(sed -n 's/^ *to continue it: //p' <<<"$output")"
    assert_clear
}

@test "each kind of finding is shown with the commands that suit it" {
    mbox-sub bad --declare
    mbox-sub idle --declare
    mbox-send once --to 'exec:exit 76' --once --declare
    mbox-send down --to 'exec:exit 75' --declare
    for type in bad idle once down; do put "$type" a; done
    run -1 mbox-sub bad -- sh -c 'exit 65'
    run -1 mbox-send
    mbox-put -q -t idle -k 7 <<<first
    run -1 mbox-put -t idle -k 7 <<<second
    SAGABOX_CLOCK=+2d run -1 poison-check
    assert_line '  to retry with a corrected body: poison-check --replace FILE 1@bad'
    assert_line '  to process the backlog: mbox-sub idle -- COMMAND'
    assert_line '  if it did not arrive: poison-check --resume 3@once'
    assert_line '  once the destination is back: mbox-send down'
    assert_line '  to accept it as another message: poison-check --resume 6@sagabox.refused'
}

@test "past a hundred causes, the rest are counted" {
    seq -f '{"type":"t%g"}' 103 | mbox-put -q --split json --type-from .type
    run -1 poison-check --grace 0
    assert_equal "$(grep -c '^1 message is held' <<<"$output")" 100
    assert_line 'and 3 with other causes; --json lists them all'
}

@test "--new tells of a backlog once, and forgets what has been settled" {
    skip_if_postgres
    poison order a
    put order b
    assert_equal "$(SAGABOX_CLOCK=+2d findings .kind --new | xargs)" 'delivery backlog'
    assert_equal "$(SAGABOX_CLOCK=+3d findings .kind --new)" ''
    local count='SELECT count(*) FROM name' before
    before=$(sqlite3 box/journal.db "$count")
    poison-check -q --discard 1
    poison-check --new
    assert_equal "$(sqlite3 box/journal.db "$count")" $((before - 1))
}
