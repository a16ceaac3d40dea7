#!/usr/bin/env bats
# Scopes in shell scripts: each row of the table in sagabox-script(7), and the scenarios.
# shellcheck disable=SC2016

load ../lib/flow

# job: writes stdin as ./job, which stops at the first failure.
job() {
    { echo 'set -e'; cat; } | script job
}

two_steps() {
    job <<END
a=\$(scope-run a --undo 'note undo-a "\$(cat)"' -- sh -c 'note a; echo A')
scope-run b --undo 'note undo-b "\$2"' -- note b "\$a"
${1-}
END
}

@test "a command that exits 0 commits, with its stdout and its undo" {
    two_steps 'echo finished'
    run -0 scope-run nightly -- ./job
    assert_output finished
    assert_equal "$(instance '"\(.id) \(.state)"')" 'nightly completed'
    rm job
    run -0 compensate nightly
    assert_did a 'b A' 'undo-b A' 'undo-a A'
    assert_equal "$(instance '"\(.state) \(.undone)"')" 'compensated 2'
    run -0 compensate nightly
    has_lines did 4
    run -0 mbox-ctl verify
}

@test "one that fails has its children compensated, last first, and is suspended" {
    two_steps 'echo broken >&2; exit 3'
    run -3 scope-run nightly -- ./job
    assert_did a 'b A' 'undo-b A' 'undo-a A'
    run -1 poison-check --json
    assert_equal "$(jq -r '"\(.ref) \(.reason) \(.stderr)"' <<<"$output")" 'nightly exit status 3 broken'
}

@test "74, 75, 126 and 127 undo nothing, and poison-check shows how to go on" {
    for code in 74 75 126 127; do
        two_steps "exit $code"
        run -"$code" scope-run nightly -- ./job
        assert_did a 'b A'
        assert_state interrupted
    done
    run -1 poison-check
    assert_output --partial "cd $PWD && scope-run nightly -- ./job"
}

@test "S2: a killed script starts from the top, and its committed scopes do not run again" {
    two_steps $'note outside\nscope-run c -- hang c'
    touch hang-c
    kill_at c scope-run nightly -- ./job
    assert_state interrupted
    background scope-run nightly -- ./job
    eventually has_lines did 6
    rm hang-c
    wait $!
    assert_did a 'b A' outside c outside c
    assert_state completed
    run -0 poison-check
}

@test "S2: so it does when a step kills its own scope-run, and the step keeps its key" {
    two_steps 'scope-run c -- sh -c '\''echo $SAGABOX_KEY >>keys; [ $SAGABOX_ATTEMPT = 2 ] || kill -KILL $PPID'\'
    run -137 scope-run nightly -- ./job
    run -0 scope-run nightly -- ./job
    assert_did a 'b A'
    assert_equal "$(wc -l <keys) $(uniq keys | wc -l)" '2 1'
}

@test "a suspended instance with nothing undone is resumed" {
    job <<<$'scope-run a -- note a\nscope-run b -- note b'
    touch fail-b
    run -1 scope-run nightly -- ./job
    assert_state suspended
    rm fail-b
    run -0 scope-run nightly -- ./job
    assert_did a b b
}

@test "one that had begun to compensate finishes its undos, then starts anew with new keys" {
    job <<'END'
scope-run a --undo 'note undo-a' -- sh -c 'echo $SAGABOX_KEY >>keys'
scope-run b --undo 'hang undo-b' -- true
note last
END
    touch fail-last hang-undo-b
    kill_at undo-b scope-run nightly -- ./job
    rm fail-last hang-undo-b
    run -0 scope-run nightly -- ./job
    assert_did last undo-b undo-b undo-a last
    assert_equal "$(uniq keys | wc -l)" 2
}

@test "a completed instance runs nothing, and prints what it printed" {
    job <<<'note ran; seq 100000'
    scope-run nightly -- ./job >first
    run -0 --separate-stderr scope-run nightly -- ./job
    assert_stderr 'already completed at 20'
    assert_equal "$(md5sum <<<"$output")" "$(md5sum <first)"
    assert_did ran
}

@test "an instance that is running is 75, and says who holds it" {
    touch hang-a
    background scope-run nightly -- hang a
    eventually did a
    run -75 --separate-stderr scope-run nightly -- hang a
    assert_stderr "already running, as process $!"
    assert_did a
}

@test "a name that is used twice in one run is 64, with the remedy" {
    job <<<'for item in x x; do scope-run post -- note $item; done'
    run -64 --separate-stderr scope-run nightly -- ./job
    assert_stderr 'name the step after its item'
    assert_did x
}

@test "a committed name that comes back with other arguments is 64" {
    job <<<'scope-run post -- note "$(cat item)"; exit 75'
    echo x >item
    run -75 scope-run nightly -- ./job
    echo y >item
    run -64 --separate-stderr scope-run nightly -- ./job
    assert_stderr 'other arguments'
    assert_did x
    scope-run single -- true
    run -64 scope-run single -- false
}

@test "a name that has failed may be used again" {
    job <<<'scope-run try -- false || scope-run try -- note second'
    run -0 scope-run nightly -- ./job
    assert_did second
}

# after_commit BODY HANDLER: a scope whose script fails after BODY, and catches that.
after_commit() {
    job <<END
$1
false || { note handler; $2; }
END
    run -0 scope-run nightly -- ./job
    assert_state completed
}

atomic() {
    echo "scope-run $1 --atomic --undo 'note undo \"\$2\"' -- note do $2"
}

@test "S7: a catch that does not say compensate undoes nothing" {
    after_commit "$(atomic a a)" :
    assert_did 'do a' handler
}

@test "S8: a catch that says compensate undoes the scope's children" {
    after_commit "$(atomic a a)" compensate
    assert_did 'do a' handler 'undo a'
}

@test "S9: two scopes are compensated second, then first" {
    after_commit "$(atomic a a; atomic b b)" compensate
    assert_did 'do a' 'do b' handler 'undo b' 'undo a'
}

@test "S10: each pass of a loop is compensated, last first, with its own values" {
    after_commit "for i in 1 2 3 4 5; do $(atomic 'pass-$i' '$i'); done" compensate
    assert_did 'do '{1..5} handler 'undo '{5..1}
}

@test "S11: what a failed atomic scope put or printed is never seen, and the trace has it" {
    job <<<'scope-run a --atomic -- sh -c "echo secret | mbox-put -t news; echo secret; echo why >&2; exit 1"'
    run -1 --separate-stderr scope-run nightly -- ./job
    assert_output ''
    assert_equal "$(bodies news)" ''
    run -0 trace nightly '"\(.event) \(.scope) \(.detail)"'
    assert_line 'rollback a exit status 1: why'
}

@test "S12: two puts in an atomic scope are unseen until its commit, and are one point" {
    job <<<'scope-run a --atomic -- sh -ec "echo 1 | mbox-put -t news; echo 2 | mbox-put -t news; hang inside"'
    touch hang-inside
    background scope-run nightly -- ./job
    eventually did inside
    assert_equal "$(mbox-sub news --peek)" ''
    rm hang-inside
    wait $!
    assert_equal "$(bodies news | paste -sd ' ')" '1 2'
    assert_equal "$(trace nightly 'select(.point and .scope == "a") | .point' | uniq | wc -l)" 1
}

@test "compensate --scope undoes one child, and a nested failure undoes only its own" {
    script inner <<<$'set -e\nscope-run x --undo "note undo-x" -- true\nexit 1'
    two_steps $'scope-run inner -- ./inner || compensate --scope a\ncompensate -n >plan'
    run -0 scope-run nightly -- ./job
    assert_did a 'b A' undo-x 'undo-a A'
    assert_file plan $'nightly\tb\tnote undo-b "$2"'
}

@test "a scope inside an atomic one is refused" {
    run -64 --separate-stderr scope-run outer --atomic -- scope-run inner -- note ran
    assert_stderr --atomic
    assert_did
}

@test "a resumed script does not publish again what it has published" {
    job <<'END'
for body in same same other $(cat extra); do echo "$body" | mbox-put -q -t news; done
[ -s extra ] || exit 75
END
    : >extra
    run -75 scope-run nightly -- ./job
    assert_equal "$(bodies news | paste -sd ' ')" 'same same other'
    echo same new >extra
    run -0 scope-run nightly -- ./job
    assert_equal "$(bodies news | paste -sd ' ')" 'same new'
}

@test "an undo has its directory and what --env names, and nothing else is stored" {
    mkdir there
    (cd there && KEPT=yes SECRET=hunter2 scope-run a --env KEPT \
        --undo 'echo "$0 $1 $KEPT ${SECRET-none} $SAGABOX_STEP_KEY" >undone' -- sh -c 'echo $SAGABOX_KEY >key')
    run -0 compensate a
    assert_file there/undone "sh -c yes none $(cat there/key)"
    run ! grep -rq hunter2 box
}

@test "an undo that keeps failing suspends the instance, with the rest pending" {
    two_steps 'exit 1'
    touch fail-undo-b
    run -1 scope-run nightly --fast-forward -- ./job
    assert_did a 'b A' 'undo-b A' 'undo-b A' 'undo-b A' 'undo-b A'
    assert_regex "$(instance .reason)" '^the undo of b'
    : >did
    run -0 poison-check --skip nightly
    run -0 compensate nightly
    assert_did 'undo-a A'
}

@test "after --hold a failure undoes nothing, and only --force goes back" {
    two_steps $'scope-run upload --hold -- note upload\nnote last'
    touch fail-last
    run -1 scope-run nightly -- ./job
    run -1 compensate nightly
    assert_did a 'b A' upload last
    run -0 compensate --force nightly
    assert_did a 'b A' upload last 'undo-b A' 'undo-a A'
}

@test "a --once step that was killed is not repeated until a person has said which it was" {
    two_steps $'scope-run pay --once -- sh -c \'note pay; [ -e again ] || kill -KILL $PPID\'\nnote after'
    run -137 scope-run nightly -- ./job
    run -76 --separate-stderr scope-run nightly -- ./job
    assert_stderr 'in doubt'
    assert_state suspended
    assert_did a 'b A' pay
    run -0 poison-check --skip nightly
    run -0 scope-run nightly -- ./job
    assert_did a 'b A' pay after
    run -0 poison-check
}

@test "--resume lets a --once step that is in doubt run again" {
    job <<<'scope-run pay --once -- sh -c "note pay; [ -e again ] || exit 76" || true'
    run -1 scope-run nightly -- ./job
    touch again
    run -0 poison-check --resume nightly
    run -0 scope-run nightly -- ./job
    assert_did pay pay
    run -0 poison-check
}

@test "F14: a step that times out is 124 and in doubt, and is undone only if that is safe" {
    job <<'END'
scope-run safe --timeout 100ms --undo-in-doubt --undo 'note undo-safe $SAGABOX_IN_DOUBT' -- sleep 60 || true
scope-run unsafe --timeout 100ms --undo 'note undo-unsafe' -- sleep 60
END
    run -124 scope-run nightly -- ./job
    assert_did 'undo-safe 1'
    run -1 poison-check --json
    assert_output --partial 'in doubt'
    run -0 compensate --in-doubt nightly
    assert_did 'undo-safe 1' undo-unsafe
}

@test "F20: a timed-out scope's grandchild never writes" {
    touch hang-child
    script grandchild <<<'trap "" TERM; echo $$ >pid; hang child; note wrote'
    run -124 scope-run a --timeout 300ms -- sh -c '(./grandchild &); sleep 60'
    has_ended "$(cat pid)"
    assert_did child
}

@test "each message under mbox-sub gets an instance of its own" {
    job <<<$'order=$(cat)\nscope-run a --undo "note undo $order" -- note a "$order"\n[ "$order" != 2 ]'
    seq 3 | mbox-put -q -t order --split lines
    run -1 mbox-sub order --retry 0 -- scope-run fulfil -- ./job
    assert_did 'a 1' 'a 2' 'undo 2' 'a 3'
    assert_state completed suspended completed
}

@test "scopes run side by side with &" {
    job <<'END'
for n in 1 2 3; do scope-run "part-$n" --undo 'note undo' -- hang part "$n" & done
wait
exit 1
END
    touch hang-part
    background scope-run nightly -- ./job
    eventually has_lines did 3
    rm hang-part
    wait $! || true
    assert_equal "$(grep -c undo did)" 3
}

@test "what an interrupted scope had committed is undone in its turn, if the script goes on" {
    job <<'END'
scope-run first --undo 'note undo first' -- true
scope-run part -- sh -c 'scope-run inner --undo "note undo inner" -- true; exit 75' || true
scope-run last --undo 'note undo last' -- true
END
    run -0 scope-run nightly -- ./job
    run -0 compensate nightly
    assert_did 'undo last' 'undo inner' 'undo first'
}

@test "compensate in a catch undoes what an interrupted scope had committed" {
    job <<'END'
scope-run part -- sh -c 'scope-run inner --undo "note undo inner" -- true; exit 75' || compensate
END
    run -0 scope-run nightly -- ./job
    assert_did 'undo inner'
}

@test "a scope that was killed is in doubt, even if the script goes on and completes" {
    job <<'END'
scope-run outer -- sh -c './part || true'
END
    script part <<'END'
exec scope-run inner --undo 'note undo inner' -- sh -c 'kill -KILL $PPID'
END
    run -0 scope-run nightly -- ./job
    run -1 poison-check
    assert_output --partial "step 'inner' is in doubt"
    run -0 poison-check --skip nightly
    run -0 compensate nightly
    assert_did 'undo inner'
}

@test "a step that did happen can be undone, though the scope around it never committed" {
    job <<'END'
scope-run part -- scope-run inner --undo 'note undo inner' -- sh -c 'exit 76' || true
END
    run -0 scope-run nightly -- ./job
    run -0 poison-check --skip nightly
    run -0 compensate nightly
    assert_did 'undo inner'
}

@test "a name that the listings could not give back is refused" {
    for name in - $'two\nlines' $'\xff'; do
        run -64 scope-run "$name" -- true
    done
}

@test "an outermost --once scope that a person says did happen completes its instance" {
    run -76 scope-run pay --once -- sh -c 'note pay; exit 76'
    run -0 poison-check --skip pay
    run -0 scope-run pay --once -- sh -c 'note pay; exit 76'
    refute_output --partial 1970
    assert_did pay
    assert_state completed
    run -0 poison-check
}

@test "--scope with the instance's own name compensates it, and it can start anew" {
    two_steps
    run -0 scope-run nightly -- ./job
    run -0 compensate --scope nightly nightly
    assert_state compensated
    run -0 scope-run nightly -- ./job
    assert_did a 'b A' 'undo-b A' 'undo-a A' a 'b A'
}

@test "a name that could be taken for a message or a flow's instance is refused" {
    run -64 scope-run 17 -- true
    run -64 scope-run order/17 -- true
    run -64 scope-run -- true
    run -64 scope-run name --
}

@test "a job that fails names the step that failed last" {
    script job <<'END'
scope-run ignored -- false
scope-run first --undo true -- true
scope-run upload -- scope-run sign -- sh -c 'exit 3'
END
    reason="exit status 3, after step 'upload/sign' failed"
    run -3 --separate-stderr scope-run nightly -- ./job
    assert_stderr "nightly: suspended: $reason"
    run -1 poison-check
    assert_output --partial "$reason"
}

@test "a job names the step that was interrupted, and no step of an earlier run" {
    script job <<'END'
test ! -e broken || exit 4
scope-run fetch -- sh -c 'exit 75'
END
    run -75 --separate-stderr scope-run nightly -- ./job
    assert_stderr "interrupted: exit status 75, after step 'fetch' was interrupted; run it again"
    touch broken
    run -4 scope-run nightly -- ./job
    assert_line 'scope-run: nightly: suspended: exit status 4'
}
