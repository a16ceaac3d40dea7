#!/usr/bin/env bats
# Flows that start from any of several types, or from all of them in any order.
# shellcheck disable=SC2016

load ../lib/flow

# any_of [BY-FOR-WEB BY-FOR-PHONE]: writes f.flow, with stdin after its opening.
any_of() {
    printf '%s\n' 'flow f' listen "on receive w = web where .n > 9 ${1-}" 'run note big $w.n' \
        "on receive w = web ${1-}" 'run note web $w.n' "on receive p = phone ${2-}" \
        'run note phone $p.n' end | cat - "${REST:-/dev/null}" >f.flow
}

# all_of [LINE]...: writes f.flow, with these lines after its opening.
all_of() {
    printf '%s\n' 'flow f' parallel branch 'receive a = paid by .order' branch \
        'receive b = packed by .id' end "$@" >f.flow
}

paid() { put "{\"order\": $1, \"n\": \"$2\"}" paid; }
packed() { put "{\"id\": $1, \"n\": \"$2\"}" packed; }
assert_statuses() { assert_equal "$(instance .state | sort | xargs)" "$*"; }

assert_all_accounted_for() {
    run -0 poison-check
    run -0 mbox-ctl verify
}

# refused PLACE TEXT LINE...: the flow of these lines has that error, and no other.
refused() {
    printf '%s\n' 'flow f' "${@:3}" >f.flow
    run -65 scope-run --check f.flow
    assert_equal "$(grep -c ': error: ' <<<"$output")" 1
    assert_line --index 0 --partial "f.flow:$1: error: "
    assert_output --partial "$2"
}

@test "an opening listen starts an instance for each message, under the first way that takes it" {
    any_of
    put '{"n": 1}' phone
    scope-run --declare f.flow
    put '{"n": 2}' web
    put '{"n": 30}' web
    run -0 scope-run -j 1
    assert_did 'phone 1' 'web 2' 'big 30'
    assert_statuses completed completed completed
    assert_all_accounted_for
}

@test "an opening listen with keys is one convoy over its types" {
    REST=<(printf '%s\n' 'receive last = close by .who' 'run note closed') any_of 'by .user' 'by .caller'
    scope-run --declare f.flow
    put '{"n": 1, "caller": "x"}' phone
    put '{"n": 2, "user": "x"}' web
    scope-run
    assert_did 'phone 1'
    put '{"who": "x"}' close
    scope-run
    assert_did 'phone 1' closed 'web 2'
}

@test "an atomic flow may open with a listen" {
    printf '%s\n' 'flow f atomic' listen 'on receive m = web' 'on receive m = phone' end \
        'run note $m' >f.flow
    put one web
    put two phone
    scope-run -j 1 f.flow
    assert_did one two
}

@test "what is called or started goes to the way of its type, or else to the first" {
    any_of
    printf '%s\n' 'flow g' 'receive m = phone' 'call f $m' 'call f {n: 3}' 'start f $m' >g.flow
    scope-run --declare g.flow
    put '{"n": 1}' phone
    scope-run -j 1 f.flow g.flow
    assert_did 'phone 1' 'big 3' 'phone 1'
}

@test "a parallel convoy has one instance for a key, whichever message comes first" {
    all_of 'run note $a.n $b.n'
    scope-run --declare f.flow
    paid 1 a1
    packed 2 b2
    scope-run
    assert_statuses waiting waiting
    paid 2 a2
    scope-run
    packed 1 b1
    scope-run
    assert_did 'a2 b2' 'a1 b1'
    assert_statuses completed completed
    assert_all_accounted_for
}

@test "the messages of a parallel convoy may come in one put, and before it is deployed" {
    all_of 'run note $a.n $b.n'
    both() {
        printf '{"t": "%s", "%s": %d, "n": "%s"}\n' packed id "$1" "b$1" paid order "$2" "a$2" \
            paid order "$1" "a$1" packed id "$2" "b$2" | mbox-put -q --split lines --type-from .t
    }
    both 1 2
    scope-run --declare f.flow
    both 3 4
    scope-run
    assert_equal "$(sort did | xargs)" 'a1 b1 a2 b2 a3 b3 a4 b4'
    assert_statuses completed completed completed completed
    assert_all_accounted_for
}

@test "a message that comes twice begins the key's next instance" {
    all_of 'run note $a.n $b.n'
    paid 1 first
    paid 1 second
    scope-run f.flow
    assert_statuses waiting
    packed 1 b1
    scope-run
    assert_statuses completed waiting
    packed 1 b2
    scope-run
    assert_did 'first b1' 'second b2'
    assert_all_accounted_for
}

@test "a message that never comes is a time-out, and a restart takes the others again" {
    printf '%s\n' 'flow f --timeout 1h' parallel branch 'receive a = paid by .order' branch \
        'receive b = packed by .id' branch 'receive c = label by .id' end \
        'run note $a.n $b.n $c.n' >f.flow
    packed 1 b
    paid 1 a
    scope-run f.flow
    SAGABOX_CLOCK=+2h run -1 scope-run
    assert_statuses suspended
    put '{"id": 1, "n": "c"}' label
    scope-run
    assert_statuses suspended
    poison-check --restart f/1
    scope-run
    assert_did 'a b c'
    assert_statuses completed
    assert_all_accounted_for
}

@test "a restarted instance keeps the key of its own message's type" {
    all_of 'run note done $a.n $b.n'
    touch fail-done
    packed 1 b1
    paid 1 a1
    paid 1 a2
    run -1 scope-run f.flow
    rm fail-done
    poison-check --restart f/1
    scope-run
    assert_did 'done a1 b1' 'done a1 b1'
    assert_statuses completed waiting
}

@test "a branch goes on as soon as it has its message, and two may take one type" {
    printf '%s\n' 'flow f' parallel branch 'receive a = vote by .id where .by == "ann"' \
        'run note ann' branch 'receive b = vote by .id where .by == "bob"' 'run note bob' end \
        'run note both' >f.flow
    put '{"id": 1, "by": "bob"}' vote
    put '{"id": 1, "by": "bob"}' vote
    scope-run f.flow
    assert_did bob
    put '{"id": 1, "by": "ann"}' vote
    scope-run -j 1
    assert_did bob ann both bob
}

@test "a message with no key is suspended" {
    all_of
    scope-run --declare f.flow
    run -1 put '{}' packed
    assert_equal "$(poison-check --json | jq -r .ref)" 1@f
}

@test "a waiting instance gets its message after a new version, even one that drops the type" {
    all_of 'run note old $a.n $b.n'
    paid 1 a1
    paid 2 a2
    scope-run f.flow
    all_of 'run note new $a.n $b.n'
    scope-run --declare f.flow
    packed 1 b1
    scope-run
    printf '%s\n' 'flow f' 'receive a = paid' >f.flow
    packed 2 b2
    scope-run f.flow
    assert_did 'old a1 b1' 'old a2 b2'
    assert_statuses completed completed
    assert_all_accounted_for
}

@test "a parallel convoy that has one of its messages is migrated, and joins the other" {
    all_of 'run note old $a.n $b.n'
    packed 1 b1
    scope-run f.flow
    all_of 'log 1' 'run note new $a.n $b.n'
    scope-run --declare f.flow
    mbox-ctl migrate f
    paid 1 a1
    scope-run
    assert_did 'new a1 b1'
    assert_statuses completed
    assert_all_accounted_for
}

@test "an instance from before the flow was a parallel convoy still gets its message" {
    printf '%s\n' 'flow f' 'receive a = paid' 'receive b = packed by .id = $a.order' \
        'run note old $a.n $b.n' >f.flow
    paid 1 a1
    packed 2 b2
    scope-run f.flow
    all_of 'run note new $a.n $b.n'
    scope-run --declare f.flow
    packed 1 b1
    paid 2 a2
    scope-run
    assert_equal "$(sort did | xargs)" 'new a2 b2 old a1 b1'
    assert_statuses completed completed
    assert_all_accounted_for
}

@test "a parallel convoy may be called or started with any of its messages" {
    all_of 'run note $a.n $b.n'
    printf '%s\n' 'flow g' 'receive m = packed' 'if $m.id == 1' 'call f $m' else 'start f $m' end >g.flow
    scope-run --declare g.flow
    packed 1 b1
    packed 2 b2
    scope-run f.flow g.flow
    paid 1 a1
    paid 2 a2
    scope-run
    assert_equal "$(sort did | xargs)" 'a1 b1 a2 b2'
    assert_statuses completed completed completed
}

@test "what a parallel convoy returns goes to the senders of all its messages" {
    all_of 'return $a.n ++ $b.n'
    scope-run --declare f.flow
    ask() { mbox-put -t "$1" -k k --ask --timeout 1ms <<<"$2"; }
    run -75 ask paid '{"order": 1, "n": "a"}'
    run -75 ask packed '{"id": 1, "n": "b"}'
    scope-run
    run -0 ask paid '{"order": 1, "n": "a"}'
    assert_output ab
    run -0 ask packed '{"id": 1, "n": "b"}'
    assert_output ab
}

@test "with puts and two runs killed at random, each key of a parallel convoy is joined once" {
    local keys=${KEYS:-200} round pids
    RANDOM=${SEED:-1}
    all_of 'publish joined [$a.order, $b.id]'
    mbox-sub joined -t joined --declare
    scope-run --declare f.flow
    seq "$keys" | sed 's/.*/{"t":"paid","order":&,"k":&}\n{"t":"packed","id":&,"k":&}/' |
        shuf --random-source=<(seq 100000) | split -n r/10 - part.
    put_part() { mbox-put -q --split lines --type-from .t --key-from .k "$1"; }
    for round in part.*; do
        pids=()
        mbox-put -q --split lines --type-from .t --key-from .k "$round" 3>&- &
        pids+=($!)
        for _ in 1 2; do
            scope-run --follow 3>&- 2>/dev/null &
            pids+=($!)
        done
        sleep "0.0$((RANDOM % 5))$((RANDOM % 10))"
        kill -KILL "${pids[@]}" 2>/dev/null || true
        wait "${pids[@]}" 2>/dev/null || true
        put_part "$round"
    done
    scope-run || { poison-check --reason 'poison*' --resume && scope-run; }
    assert_equal "$(bodies joined | sort)" "$(seq "$keys" | sed 's/.*/[&,&]/' | sort)"
    assert_equal "$(instance .state | uniq -c | xargs)" "$keys completed"
    assert_all_accounted_for
}

@test "the checker says what is wrong with an opening" {
    refused 4:1 "no 'on delay'" listen 'on receive a = a' 'on delay 1h' end
    refused 3:1 'needs a type' listen 'on receive a' 'on receive b = b' end
    refused 4:1 'only one of them' listen 'on receive a = a by .k' 'on receive b = b' end
    refused 4:1 'narrower one first' listen 'on receive a = a' 'on receive b = a where .x' end
    refused 4:1 "the same 'by KEY'" listen "on receive a = 'a.*' by .k" 'on receive b = a.b by .j' end
    refused 4:1 'no value to wait for' listen 'on receive a = a by .k' 'on receive b = b by .k = 1' end
    refused 6:1 'each branch' parallel branch 'receive a = a by .k' branch 'delay 1h' end
    refused 5:1 'each branch' parallel branch 'receive a = a by .k' branch end
    refused 6:1 'belong together' parallel branch 'receive a = a by .k' branch 'receive b = b' end
    refused 6:1 "add 'to \$VAR'" parallel branch 'receive a = a by .k' end 'reply 1'
    refused 5:1 'cannot stand in atomic' 'scope s atomic' parallel branch 'receive a = a by .k' end end
    refused 2:9 'give it to a later one' 'receive --fresh a = a'
}

@test "an opening is drawn with what it needs, and is in the grammar" {
    any_of
    assert_equal "$(scope-run --draw f.flow | grep -c 'label=" any of"')" 3
    mv f.flow any.flow
    all_of 'receive --fresh c = c by .id'
    assert_equal "$(scope-run --draw f.flow | grep -c 'label=" all of"')" 2
    node "$ROOT/tests/manual/grammar.mjs" "$ROOT/schemas/flow.ebnf" any.flow f.flow
}

@test "--check refuses a credential in a port's header, and does not show it" {
    flow <<<"port api http://127.0.0.1:1/ --header 'Authorization: Bearer hunter2'"
    run -65 scope-run --check f.flow
    assert_output --partial 'f.flow:3: --header Authorization: a credential here'
    refute_output --partial hunter2
    flow <<<"port api http://127.0.0.1:1/ --header 'Authorization: Bearer {env(\"T\")}'"
    run -0 scope-run --check f.flow
}
