#!/usr/bin/env bats
# mbox-ctl migrate: what carries over to the new version.
# shellcheck disable=SC2016,SC2154

load ../lib/migrate

WAIT='receive p = paid by .id = $m.id'

is_waiting() {
    [[ $(instance .state) == waiting ]]
}

@test "a waiting instance goes on in the new version, which the plan, trail and history show" {
    begin 'run v = echo kept' 'run hang gone' "$WAIT" 'run note old $v'
    deploy '# A comment' 'set unused = 1' 'run v = echo edited' "$WAIT" 'run note new $v' 'run note more'
    assert_equal "$(versions)" '{"1":1}'
    run -0 mbox-ls flows
    assert_output --partial '1 on v1'
    run -0 mbox-ctl migrate f -n
    assert_line --regexp '^f +1 +2 +1 +would be migrated +f/1 +from line 5 to line 6$'
    assert_equal "$(versions)" '{"1":1}'
    run -0 mbox-ctl migrate f --note 'the fix' --json
    assert_output '{"flow":"f","from":1,"to":2,"count":1,"action":"migrated","done":true,"example":"f/1","detail":"from line 5 to line 6"}'
    assert_equal "$(versions)" '{"2":1}'
    run -0 mbox-ctl migrate f
    assert_output ''
    pay
    assert_did gone 'new kept' more
    assert_equal "$(trace f/1 'select(.event == "migrated").detail')" "version 1 to 2, by $(id -un): the fix"
    assert_equal "$(mbox-ctl history f --json | jq -r '.event + " " + .detail')" \
        "migrated to version 2, by $(id -un): the fix"
}

@test "only the named instances move, and a wrong name changes nothing" {
    begin "$WAIT"
    put '{"id":2}'
    scope-run
    deploy "$WAIT" 'run note new'
    mbox-sub plain --declare
    run -66 mbox-ctl migrate f nothing
    run -66 mbox-ctl migrate f/1 f/9
    run -64 mbox-ctl migrate plain
    run -64 mbox-ctl migrate
    assert_equal "$(versions)" '{"1":2}'
    mbox-ctl migrate f/2
    assert_equal "$(versions)" '{"1":1,"2":1}'
}

@test "a step that failed runs its new text with its old key, through two migrations" {
    script pay-by <<<'echo "$SAGABOX_KEY" >>keys; note "$@"'
    touch fail-card
    begin 'run note first' 'run --once pay-by card' 'run note last'
    deploy 'log "new"' 'run note first' 'run --once pay-by cheque' 'run note last'
    migrated
    deploy '' '' 'run note first' 'run --once pay-by cash' 'run note last'
    run -0 --separate-stderr mbox-ctl migrate f
    assert_stderr '1 of those migrated is still suspended'
    poison-check --resume f/1
    scope-run
    assert_did first card cash last
    assert_equal "$(uniq -c keys | awk '{ print $1 }')" 2
}

@test "a step whose runner was killed keeps its key, and one with --once stays in doubt" {
    script keyed <<<'echo "$SAGABOX_KEY" >>keys; hang "$@"'
    touch hang-a
    deploy 'run --once keyed a' 'undo note undone'
    put 1
    kill_at a scope-run
    deploy '' 'run --once keyed b' 'undo note new-undo'
    assert_equal "$(groups -n f)" '1 migrated: from line 3 to line 4'
    migrated
    run -1 scope-run
    assert_output --partial 'in doubt'
    poison-check --resume f/1
    scope-run
    compensate f/1
    assert_did a b new-undo
    assert_equal "$(uniq keys | wc -l)" 1
}

@test "a tried atomic scope repeats its commands with the same keys, or is left" {
    script keyed <<<'echo "$1 $SAGABOX_KEY" >>keys; note "$2"'
    touch fail-b
    begin 'scope s atomic' 'run keyed one a' 'run keyed two b' end
    deploy 'scope s atomic' 'set x = 1' 'run keyed one a' 'run keyed two c' end
    left 'it has tried the atomic scope at line 3, whose commands would be repeated with other keys'
    deploy '' 'scope s atomic' 'run keyed one a' 'run keyed two c' end
    migrated
    poison-check --resume f/1
    scope-run
    assert_did a b a c
    assert_equal "$(sort -u keys | wc -l)" 2
}

@test "what is inserted after a suspend is run" {
    begin 'suspend "look"' 'run note gone'
    deploy 'suspend "look"' 'shell "note inserted"'
    migrated
    poison-check --resume f/1
    scope-run
    assert_did inserted
}

@test "committed steps and scopes are undone by the new text, with the values that they had" {
    begin 'for i in [1, 2]' 'run note do $i' 'undo note old $i' end \
        'scope s long-running' 'run big = seq 1000' compensation 'run note old s' end "$WAIT"
    deploy 'set z = 0' 'for i in [1, 2]' 'run note do $i' 'undo note new $i' end \
        'scope s long-running' 'run big = true' compensation 'run note new s ${length($big) > 3000}' end "$WAIT" 'throw stop'
    migrated
    run -1 pay
    assert_did 'do 1' 'do 2' 'new s true' 'new 2' 'new 1'
}

@test "an instance that is stuck in an undo runs the mended one, and those after it" {
    touch fail-bad
    begin 'scope s long-running' 'run note a' 'undo note old-a' 'run note b' 'undo --retry 0 note bad' \
        'throw stop' catch compensate 'run note old $error.name' end
    deploy 'scope t' catch 'log $error' end 'scope s long-running' 'run note a' 'undo note new-a' 'run note b' \
        'undo note good' 'throw stop' catch compensate 'run note new $error.name' end
    migrated
    poison-check --resume f/1
    scope-run
    assert_did a b bad good new-a 'new stop'
}

@test "branches, passes and loops go on where they were" {
    begin parallel branch 'for i in [1, 2]' 'receive p = paid by .id = $i' 'run note old $i' end \
        branch 'for -j 2 j in [3, 4, 5]' 'receive q = paid by .id = $j' 'run note old $j' end end
    pay
    deploy 'log "x"' parallel branch 'for i in [7]' 'receive p = paid by .id = $i' 'set n = $i' 'run note new $n' end \
        branch 'for -j 2 j in [3, 4, 5]' 'log "y"' 'receive q = paid by .id = $j' 'run note new $j' end end 'run note end'
    migrated
    for id in 4 2 5 3; do pay "{\"id\":$id}"; done
    assert_did 'old 1' 'new 4' 'new 2' 'new 5' 'new 3' end
}

@test "a new key finds replies that are parked, were unrouted, or come later" {
    deploy "$WAIT" 'run note old'
    printf '{"id":%d,"ref":"%s"}\n' 1 A 2 B 3 C | mbox-put -q -t f --split lines
    scope-run
    put '{"ref":"A"}' payment
    deploy 'receive p = payment by .ref = $m.ref' 'run note new $p.ref'
    put '{"ref":"B"}' payment
    migrated
    assert_equal "$(instance 'select(.id == "f/3").waiting_for')" 'payment by .ref = C'
    scope-run -j 1
    put '{"ref":"C"}' payment
    scope-run
    assert_did 'new A' 'new B' 'new C'
    sound
}

@test "a reply that is in the wrong instance's mail goes to the right one" {
    deploy "$WAIT" 'run note old'
    printf '{"id":%d,"ref":"%s"}\n' 1 A 2 B | mbox-put -q -t f --split lines
    scope-run
    put '{"id":1,"ref":"B"}' paid
    deploy 'receive p = paid by .ref = $m.ref' 'run note new $m.id'
    migrated
    scope-run
    assert_did 'new 2'
    assert_equal "$(instance .state | sort | xargs)" 'completed waiting'
}

@test "a reply that the old where declined is offered to the new one" {
    begin "$WAIT"' where .n > $m.id' 'run note old'
    pay '{"id":1,"n":1}'
    deploy "$WAIT"' where .n >= $m.id' 'run note new'
    migrated
    scope-run
    assert_did new
}

@test "an edited delay counts from when the wait began, and another stays as it was" {
    begin 'delay 30d' 'run note first' listen "on $WAIT" 'on delay until now() + 2d' 'run note late' end
    deploy 'delay 3d' 'run note first' listen "on $WAIT" 'on delay until now() + 2d' 'run note late' end
    SAGABOX_CLOCK=+2d migrated
    SAGABOX_CLOCK=+71h scope-run
    assert_equal "$(<did)" ''
    SAGABOX_CLOCK=+73h scope-run
    deploy 'delay 3d' 'run note first' listen 'on receive p = paid by .ref = $m.ref' \
        'on delay until now() + 2d' 'run note late' end
    SAGABOX_CLOCK=+120h migrated
    SAGABOX_CLOCK=+120h scope-run
    assert_did first
    SAGABOX_CLOCK=+122h scope-run
    assert_did first late
}

@test "a receive can be given a time-out" {
    begin "$WAIT" 'run note ship'
    deploy listen "on $WAIT" 'run note ship' 'on delay 1d' 'run note late' end
    migrated
    SAGABOX_CLOCK=+25h scope-run
    assert_did late
}

@test "a scope's time-out follows the new version, for its wait too" {
    begin 'scope s --timeout 1h' "$WAIT" 'run note paid' 'catch timeout' 'run note late' end
    deploy 'scope s --timeout 1d' "$WAIT" 'run note paid' 'catch timeout' 'run note late' end
    migrated
    SAGABOX_CLOCK=+2h scope-run
    SAGABOX_CLOCK=+3h pay
    assert_did paid
}

@test "an instance takes its place in a new convoy, unless another has that" {
    printf '%s\n' 'flow f' 'receive a = f by .id' 'receive b = f by .id' 'run note $a.id $b.id' >f.flow
    scope-run --declare f.flow
    printf '{"id":%d,"ref":"%s"}\n' 1 A 2 A | mbox-put -q -t f --split lines
    scope-run
    sed -i 's/by .id/by .ref/' f.flow
    scope-run --declare f.flow
    put '{"id":3,"ref":"A"}'
    local plan=$'1 migrated: from line 3 to line 3\n1 left: another instance or an older message has its new convoy key'
    assert_equal "$(groups -n f)" "$plan"
    assert_equal "$(groups f)" "$plan"
    sound
    scope-run
    assert_did '1 3'
    assert_equal "$(instance .id | xargs)" 'f/1 f/2'
}

@test "a called flow is migrated within its callers, apart from them" {
    deploy 'run note do' 'undo note old-undo' "$WAIT" 'run note old-callee'
    flow g <<<$'call f $m\nrun note old-caller'
    scope-run --declare g.flow
    put '{"id":1,"ref":"A"}' g
    scope-run
    deploy 'run note do' 'undo note new-undo' 'receive p = paid by .ref = $m.ref' 'run note new-callee'
    migrated f
    assert_equal "$(instance .version)" 1
    deploy 'log "a third version waits for nothing"'
    flow g <<<$'log "x"\ncall f $m\nrun note new-caller\nthrow stop'
    scope-run --declare g.flow
    migrated g
    run -1 pay '{"ref":"A"}'
    assert_did 'do' new-callee new-caller new-undo
}

@test "a send that is out is awaited, and one that failed is made again by its new text" {
    begin 'port out' 'send "old" to out acked' 'run note old' 'send "bad" to out acked'
    deploy 'port out' '' 'send "new" to out acked' 'run note new' 'send "bad" to out acked' 'run note end'
    migrated
    assert_equal "$(bodies out)" old
    scope-run
    run mbox-sub out --retry 0 -- false
    run -1 scope-run
    deploy 'port out' '' 'send "new" to out acked' 'run note new' 'send "good" to out acked' 'run note end'
    migrated
    poison-check --resume f/1
    scope-run
    assert_equal "$(bodies out)" good
    scope-run
    assert_did new end
}

@test "a paused instance is migrated, and stays paused" {
    begin "$WAIT" 'run note old'
    mbox-ctl pause f/1
    put '{"id":2,"ref":"A"}' paid
    deploy 'receive p = paid by .ref = $m.ref' 'run note new'
    migrated
    scope-run
    assert_equal "$(<did)" ''
    mbox-ctl unpause f/1
    scope-run
    assert_did new
}

@test "an instance that stands in line at a step goes on when the limit is removed" {
    deploy 'run --rate 1/h note $m'
    seq 2 | mbox-put -q -t f --split lines
    scope-run
    deploy 'run note $m'
    migrated
    scope-run
    assert_did 1 2
}

@test "the path that an instance has taken moves with it" {
    begin 'run note a' "$WAIT"
    deploy '' '' '' 'run note a' "$WAIT"
    migrated
    put '{"id":2}'
    scope-run
    assert_equal "$(scope-run --draw f/1 | grep -v f/1)" "$(scope-run --draw f/2 | grep -v f/2 | sed 's/id = 2/id = 1/')"
}

@test "a question that was asked of the old version is answered by the new" {
    deploy "$WAIT" 'reply "old"'
    background sh -c 'echo "{\"id\":1}" | mbox-put -t f --ask >answer'
    local asker=$!
    eventually mbox-trace 1
    scope-run
    deploy "$WAIT" 'reply "new"'
    migrated
    pay
    wait "$asker"
    assert_equal "$(<answer)" new
}

@test "a running instance is left, and its runner takes it up on the new version later" {
    touch hang-a
    deploy 'run hang a' "$WAIT" 'run note old'
    put '{"id":1}'
    background scope-run -f
    eventually did a
    deploy 'run hang a' "$WAIT" 'run note new'
    run -75 mbox-ctl migrate f -n
    assert_output --partial 'it is running'
    stopped_at clock_nanosleep 2 mbox-ctl migrate f
    local migration=$!
    rm hang-a
    eventually is_waiting
    kill -CONT "$stopped"
    wait "$migration"
    put '{"id":1}' paid
    eventually did new
    assert_did a new
}

@test "2,000 waiting instances get a fix under kills, and repeat no step" {
    script steps <<'END'
exec jq --unbuffered -c 'debug | {key}' 2>>requests
END
    deploy 'worker steps steps' 'run steps reserve $m.id' 'undo steps release $m.id' "$WAIT" 'run steps old $m.id'
    seq -f '{"id":%g,"ref":1}' 2000 | mbox-put -q -t f --split lines
    scope-run
    run -1 mbox-put -q -t paid --split lines < <(seq -f '{"order":%g}' 1000)
    deploy 'worker steps steps' 'log "fixed"' 'run steps reserve $m.id' 'undo steps free $m.id' \
        'receive p = paid by .order = $m.id' 'run steps new $m.id'
    poison-check --resume --all -q
    background scope-run -f
    local runner=$! n
    # Some are moved by name, so that the kills meet both versions however fast the machine is.
    for n in 1 2 3; do
        # shellcheck disable=SC2046
        killed_at clock_nanosleep $((10 * n)) mbox-ctl migrate $(seq -f f/%g "$n" 7 2000)
    done
    killed_at "$(commit_call "$(sqlite_sync)")" 1 mbox-ctl migrate f
    killed_at clock_nanosleep 1 mbox-ctl migrate f
    mbox-ctl migrate f
    seq -f '{"order":%g}' 1001 2000 | mbox-put -q -t paid --split lines
    all_ended() { [[ $(mbox-ls flows --json | jq .completed) == 2000 ]]; }
    eventually all_ended
    kill "$runner"
    wait "$runner" || true
    assert_equal "$(instance .version | uniq -c | xargs)" '2000 2'
    assert_equal "$(jq -r '.[1].args | join(" ")' requests | sort | cksum)" \
        "$({ seq -f 'new %g' 2000 && seq -f 'reserve %g' 2000; } | sort | cksum)"
    sound
}
