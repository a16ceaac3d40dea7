#!/usr/bin/env bats
# mbox-ctl migrate: the instances that it must leave, and what it says of them.
# shellcheck disable=SC2016,SC2154

load ../lib/migrate

WAIT='receive p = paid by .id = $m.id'

@test "an instance is left if its place is gone, in doubt, or in another block" {
    begin 'scope s' "$WAIT" end 'run note old'
    deploy 'scope s' end 'run note new'
    left 'it stands at line 4, which has no sure counterpart'
    deploy 'scope s' "$WAIT" "$WAIT" end
    left 'it stands at line 4, which has no sure counterpart'
    deploy 'scope s' 'if $m.id > 0' "$WAIT" end end
    left 'it stands at line 4, which has no sure counterpart'
    deploy 'scope t' "$WAIT" end
    left 'it is inside line 3, which has no sure counterpart'
    pay
    assert_did old
}

@test "no step is repeated or missed for having moved across the instance's place" {
    begin 'run note charge' "$WAIT" 'run hang ship'
    deploy 'run hang ship' "$WAIT" 'run note charge'
    left 'line 5 seems to have moved to line 3, so it might be repeated or missed'
    deploy "$WAIT" 'if true' 'run --retry 2 note charge' end 'run hang ship'
    left 'line 3 seems to have moved to line 5, so it might be repeated or missed'
    deploy 'run note charge' "$WAIT" 'if true' 'run hang ship' end
    migrated
}

@test "an instance is left if it lacks a variable that will be read" {
    begin 'run note a' 'undo note b' 'for i in [1, 2]' "$WAIT" end
    deploy 'set x = 1' 'run note a' 'undo note b' 'for i in [1, 2]' "$WAIT" end 'log $x'
    left 'the new line 9 reads $x, and it is past where that is set'
    deploy 'set x = 1' 'run note a' 'undo note b' 'for i in [1, 2]' 'log $x' "$WAIT" end
    left 'the new line 7 reads $x, and it is past where that is set'
    deploy 'set x = 1' 'run note a' 'undo note $x' 'for i in [1, 2]' "$WAIT" end
    left 'the new line 5 reads $x, and it is past where that is set'
    deploy 'run note a' 'undo note b' 'for i in [1, 2]' 'set x = 1' 'log $x' "$WAIT" end
    migrated
    deploy 'run note a' 'undo note b' 'for i in [1, 2]' 'set x = 1' 'log $x' "$WAIT" 'log $x' end
    left 'the new line 9 reads $x, and it is past where that is set'
}

@test "an instance is left if something that it may have to undo is gone" {
    begin 'scope s long-running' 'run note a' 'undo note b' end "$WAIT"
    deploy 'scope s long-running' 'run note a' end "$WAIT"
    left 'it may have to run the undo at line 5, which has no sure counterpart'
    deploy 'scope s long-running' 'run charge a' 'undo refund b' end "$WAIT"
    left 'it may have to undo line 4, which is now another step'
    deploy "$WAIT"
    left 'it may have to undo line 3, which has no sure counterpart'
}

@test "an instance is left if a branch would never run, or a key cannot be found" {
    begin parallel branch "$WAIT" end
    deploy parallel branch "$WAIT" branch 'run note a' end
    left 'it is in a parallel that has a new branch, at the new line 6'
    deploy parallel branch 'receive p = paid by .id = $m.missing' end
    left 'the key or the time of the new line 5 cannot be found for it'
    pay
    assert_equal "$(instance .state)" completed
}

@test "an instance is left if its send is out to another port, or was not noted" {
    begin 'port out' 'scope s long-running' 'send 1 to out acked' end
    deploy 'port other' 'scope s long-running' 'send 1 to other acked' end
    left 'its send at line 5 is out, and now goes another way'
    deploy 'port out' 'scope s long-running' 'send 1 to out acked' compensation 'log delivered("out")' end
    left 'the new line 7 asks delivered() about sends that it did not note'
}

@test "an instance is left if it can only be restarted" {
    begin 'run note a' 'undo note b' 'throw stop'
    deploy 'run note a' 'undo note b'
    left 'it has undone its work; poison-check --restart begins it anew'
}

@test "after a restore, steps keep their keys, or the instance is left" {
    script keyed <<<'echo "$SAGABOX_KEY" >>keys; note "$1"'
    begin "$WAIT" 'run keyed old'
    mbox-ctl backup box.tar
    pay
    export SAGABOX=$PWD/restored
    mbox-ctl restore box.tar
    mbox-ctl unpause --all
    deploy "$WAIT" 'log "x"' 'run keyed new'
    left 'it was restored from a backup, and steps that may have run since would be repeated with other keys'
    deploy '' "$WAIT" 'run keyed new'
    migrated
    pay
    assert_did old new
    assert_equal "$(uniq keys | wc -l)" 1
}

@test "instances are grouped by what became of them, and why" {
    deploy 'if $m % 2 == 0' 'delay 1h' else 'receive p = paid by .id = $m' end
    seq 5 | mbox-put -q -t f --split lines
    scope-run
    deploy 'if $m % 2 == 0' 'delay 1h' else 'log "no wait"' end
    assert_equal "$(groups f)" \
        $'2 migrated: from line 4 to line 4\n3 left: it stands at line 6, which has no sure counterpart'
    assert_equal "$(versions)" '{"1":3,"2":2}'
}

@test "a migration stops when a newer version is deployed under it" {
    deploy 'delay 1h'
    seq 8400 | mbox-put -q -t f --split lines
    scope-run
    deploy 'delay 2h'
    stopped_at clock_nanosleep 1 mbox-ctl migrate f
    local migration=$! status=0
    deploy 'delay 3h'
    kill -CONT "$stopped"
    wait "$migration" || status=$?
    assert_equal "$status" 75
    migrated
    assert_equal "$(versions)" '{"3":8400}'
}
