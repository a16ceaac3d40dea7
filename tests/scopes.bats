#!/usr/bin/env bats
# The twelve rules of scopes, and resuming what they suspend.
# shellcheck disable=SC2016

load flow

@test "rule 1: an atomic scope's variables, sends, publishes and starts take effect at its commit" {
    printf 'flow child\nreceive m\nrun note child $m\n' >child.flow
    flow <<'END'
port out
set n = 0
scope a atomic --retry 1 --retry-delay 0
    set n = $n + 1
    send $n to out
    publish news $n
    start child $n
    shell 'note try $SAGABOX_ATTEMPT; echo $SAGABOX_KEY >>keys; [ $SAGABOX_ATTEMPT = 2 ]'
end
run note n $n
END
    put 1
    run -0 scope-run -j 1 f.flow child.flow
    assert_equal "$(sort did | paste -sd ,)" 'child 1,n 1,try 1,try 2'
    assert_equal "$(bodies out; bodies news)" $'1\n1'
    assert_equal "$(uniq keys | wc -l)" 1
}

@test "rule 1: no other branch sees an atomic scope midway" {
    flow <<'END'
set x = 0
parallel
branch
    shell 'until [ -e inside ]; do sleep 0.01; done; touch seen'
    run note $x
branch
    scope a atomic
        set x = 1
        shell 'touch inside; until [ -e seen ]; do sleep 0.01; done; sleep 0.1'
        set x = 2
    end
branch
    run note $x
end
END
    put 1
    run -0 scope-run -j 4 f.flow
    assert_did 2 2
}

@test "rule 1: a retry that is pending inside an atomic scope keeps what the scope holds" {
    flow <<'END'
port out
scope a atomic
    send "held" to out
    run --retry 1 note step
end
END
    touch fail-step
    put 1
    run -0 scope-run f.flow
    assert_equal "$(bodies out)" ''
    rm fail-step
    SAGABOX_CLOCK=+1m scope-run
    assert_equal "$(bodies out)" held
}

@test "rule 1: the keys of an atomic scope that was rolled back are not used by a later pass" {
    flow <<'END'
for pass in [1, 2, 3]
    scope outer long-running
        scope inner atomic
            for item in [1, 2, 3, 4, 5, 6, 7, 8, 9]
                shell 'note $SAGABOX_KEY'
            end
            throw refused
        end
    catch
        log "refused"
    end
end
END
    put 1
    run -0 scope-run f.flow
    assert_equal "$(sort -u did | wc -l)" 27
}

@test "rule 2: a long-running scope rolls nothing back" {
    flow <<'END'
port out
scope s long-running
    set x = "kept"
    send "sent" to out
    throw boom
catch
    run note $x
end
END
    put 1
    run -0 scope-run f.flow
    assert_did kept
    assert_equal "$(bodies out)" sent
}

@test "rule 3: a scope that faulted is not compensated, and one that committed only once" {
    flow <<'END'
scope outer long-running
    scope good long-running
    compensation
        run note undo good
    end
    scope bad long-running
        throw first
    catch
    compensation
        run note undo bad
    end
    throw second
catch
    compensate good
    compensate good
    compensate
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'undo good'
}

@test "rule 4: the first catch that matches runs, and the flow goes on after the scope" {
    flow <<'END'
scope s
    throw declined "no funds"
catch timeout failed
    run note wrong
catch declined
    run note $error.message
catch
    run note wrong
end
scope t
    scope u
        shell 'echo why >&2; exit 7'
    catch
        throw
    end
catch failed
    run note $error.status $error.scope
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'no funds' '7 u'
}

@test "rule 5: with no catch, inner scopes compensate and the fault passes out" {
    flow <<'END'
run note a
undo note undo a
scope outer long-running
    run note b
    undo note undo b
    scope inner long-running
        run note c
        undo note undo c
        throw boom
    end
catch boom
    run note caught
end
run note d
END
    touch fail-d
    put 1
    run -1 scope-run f.flow
    assert_did a b c 'undo c' caught d 'undo a'
    assert_equal "$(poison-check --json | jq -r .stderr)" 'd is broken'
}

@test "rule 5: with nothing undone it resumes at the statement, with the same key" {
    flow <<'END'
run note a
shell 'echo $SAGABOX_KEY >>keys; note b'
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    rm fail-b
    run -0 poison-check --resume f/1
    run -0 scope-run
    assert_did a b b
    assert_equal "$(uniq keys | wc -l)" 1
}

@test "rule 5: once something is undone it can only be restarted, with new keys and version" {
    flow <<'END'
shell 'echo $SAGABOX_KEY >>keys'
undo note undo
run note b
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    run -1 --separate-stderr poison-check --resume f/1
    assert_stderr --restart
    sed -i 's/note b/note c/' f.flow
    scope-run --declare f.flow
    run -0 poison-check --restart f/1
    run -0 scope-run
    assert_did b undo c
    assert_equal "$(uniq keys | wc -l) $(instance .version)" '2 2'
}

@test "rule 5: --skip counts the step as done, and --replace corrects the message" {
    flow <<'END'
run note a
run note $m.name
END
    touch fail-a
    put '{}'
    run -1 scope-run f.flow
    run -0 poison-check --skip f/1
    run -1 scope-run
    echo '{"name": "mended"}' >fixed.json
    run -0 poison-check --replace fixed.json f/1
    run -0 scope-run
    assert_did a mended
}

@test "rule 5: a catch that compensates and throws again leaves it to be restarted" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo a
    run note b
catch
    compensate
    throw
end
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    run -1 poison-check --resume f/1
    assert_output --partial --restart
    rm fail-b
    run -0 poison-check --restart f/1
    run -0 scope-run
    assert_did a b 'undo a' a b
}

@test "rule 5: --skip of a failed step does not skip the branch that its fault stopped" {
    flow <<'END'
parallel
branch
    run hang slow
branch
    shell 'until grep -q slow did; do sleep 0.02; done; note failed; exit 1'
end
END
    touch hang-slow
    put 1
    run -1 scope-run -j 2 f.flow
    rm hang-slow
    run -0 poison-check --skip f/1
    run -0 scope-run
    assert_did slow failed slow
}

@test "rule 6: after hold a fault undoes nothing, and only --force goes back past it" {
    flow <<'END'
run note a
undo note undo a
hold
run note b
undo note undo b
run note c
END
    touch fail-c
    put 1
    run -1 scope-run f.flow
    run -1 --separate-stderr compensate f/1
    assert_stderr --force
    assert_did a b c
    run -0 compensate --force f/1
    assert_did a b c 'undo b' 'undo a'
}

@test "rule 6: a catch compensates only what committed after hold" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo a
    hold
    run note b
    undo note undo b
    throw boom
catch
    compensate
end
END
    put 1
    run -0 scope-run f.flow
    assert_did a b 'undo b'
    run -0 compensate --force f/1
    assert_did a b 'undo b' 'undo a'
}

@test "rule 6: --force reaches what committed before hold in a scope whose catch has faulted" {
    flow <<'END'
scope outer long-running
    scope inner long-running
        run note a
        undo note undo a
        hold
        throw first
    catch
        throw second
    end
catch
end
END
    put 1
    run -0 scope-run f.flow
    run -0 compensate --force f/1
    assert_did a 'undo a'
}

@test "rule 7: order is the reverse of commit, and a block runs instead of the children" {
    flow <<'END'
scope plain long-running
    run note a
    undo note undo a
    run note b
    undo note undo b
end
scope own long-running
    run note c
    undo note undo c
compensation
    run note undo own
end
scope both long-running
    run note d
    undo note undo d
compensation
    run note before
    compensate
    run note after
end
throw boom
END
    put 1
    run -1 scope-run f.flow
    assert_did a b c d before 'undo d' after 'undo own' 'undo b' 'undo a'
}

@test "rule 8: a compensation sees its commit's variables, and what it sets is forgotten" {
    flow <<'END'
scope s long-running
    set x = "then"
    scope a atomic
    compensation
        run note $x
        set x = "undone"
    end
    set x = "now"
    throw boom
catch
    compensate
    run note $x
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'then' now
}

@test "rule 8: an undo gets three retries, then suspends with the rest pending" {
    flow <<'END'
run note a
undo note undo-a
run note b
undo note undo-b
throw boom
END
    touch fail-undo-b
    put 1
    run -1 --separate-stderr scope-run --wait --fast-forward f.flow
    assert_stderr 'the undo of note'
    assert_did a b undo-b undo-b undo-b undo-b
    rm fail-undo-b
    : >did
    run -0 poison-check --resume f/1
    run -1 scope-run
    assert_did undo-b undo-a
    assert_equal "$(instance '"\(.state) \(.reason) \(.undone)"')" 'suspended boom 2'
}

@test "rule 9: a step in doubt is listed, not undone, until a person says that it happened" {
    flow <<'END'
shell 'exit 76'
undo note undo
END
    put 1
    run -1 scope-run f.flow
    assert_did
    run -1 poison-check --json
    assert_output --partial 'in doubt'
    run -0 poison-check --skip f/1
    run -0 scope-run
    run -0 poison-check
    run -0 compensate f/1
    assert_did undo
}

@test "rule 9: --skip of a step in doubt does not skip the branch that failed" {
    flow <<'END'
parallel
branch
    run hang slow
    undo note undo slow
branch
    shell 'until grep -q slow did; do sleep 0.02; done; note other'
end
END
    touch hang-slow fail-other
    put 1
    run -1 scope-run -j 2 f.flow
    rm hang-slow fail-other
    run -0 poison-check --skip f/1
    run -0 scope-run
    run -0 compensate f/1
    assert_did slow other other 'undo slow'
}

@test "rule 9: each branch's --once step in doubt needs an answer of its own" {
    flow <<'END'
for -j 2 name in ["a", "b"]
    run --once hang $name
end
END
    touch hang-a hang-b
    put 1
    background scope-run -j 2 f.flow
    eventually has_lines did 2
    kill -KILL $!
    wait $! || true
    run -1 scope-run
    rm hang-a hang-b
    : >did
    run -0 poison-check --resume f/1
    run -1 scope-run
    assert_output --partial 'in doubt'
    run -0 poison-check --skip f/1
    run -0 scope-run
    assert_did a
}

@test "rule 9: a step that did happen can be undone, though its scope has faulted since" {
    flow <<'END'
run note a
undo note undo a
scope s long-running
    shell 'exit 76'
    undo note undo doubtful
end
END
    put 1
    run -1 scope-run f.flow
    run -0 poison-check --skip f/1
    run -0 compensate f/1
    assert_did a 'undo a' 'undo doubtful'
}

@test "rule 9: undo --in-doubt runs like the others, and is told" {
    flow <<'END'
run note a
undo shell 'note undo a "${SAGABOX_IN_DOUBT-}"'
shell 'kill -SEGV $$'
undo --in-doubt shell 'note undo b $SAGABOX_IN_DOUBT'
END
    put 1
    run -1 scope-run f.flow
    assert_did a 'undo b 1' 'undo a '
}

@test "rule 9: a --once step that a kill leaves in doubt is not repeated, and nothing is undone" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo a
    shell --once 'note pay; kill -KILL $PPID'
catch
    compensate
end
run note after
END
    put 1
    run -137 scope-run f.flow
    run -1 --separate-stderr scope-run
    assert_stderr 'in doubt'
    assert_did a pay
    poison-check --skip f/1
    run -0 scope-run
    assert_did a pay after
}

@test "rule 9: an acked send that ends in doubt suspends, and a resume repeats its key" {
    flow <<'END'
port bank 'exec:echo $SAGABOX_KEY >>keys; [ -e up ] || exit 76' --once
run note a
undo note undo a
send $m to bank acked
END
    put 1
    run -1 scope-run f.flow
    assert_did a
    assert_regex "$(instance .reason)" 'in doubt'
    touch up
    poison-check --resume f/1
    run -0 scope-run
    assert_state completed
    assert_equal "$(wc -l <keys) $(uniq keys | wc -l)" '2 1'
}

@test "rule 10: steps, waits and the ends of scopes are points, and an idle end merges" {
    flow <<'END'
scope s long-running
    run note a
end
delay 0s
scope t long-running
    set x = 1
end
END
    put 1
    run -0 scope-run f.flow
    assert_equal "$(trace f/1 'select(.point) | "\(.event) \(.point)"' | paste -sd ,)" \
        'step 1,committed 1,waiting 2,committed 3,completed 3'
}

@test "rule 10: after a crash an atomic scope starts again, and sends once" {
    flow <<'END'
port out
run note before
scope a atomic
    send "once" to out
    shell 'note first; echo $SAGABOX_KEY >>keys'
    shell '[ $SAGABOX_ATTEMPT != 1 ] || kill -KILL $PPID'
end
END
    put 1
    run -137 scope-run f.flow
    run -0 scope-run
    assert_did before first first
    assert_equal "$(uniq keys | wc -l) $(bodies out)" '1 once'
}

@test "rule 11: the trail keeps each rolled-back attempt's log and failure" {
    flow <<'END'
scope a atomic --retry 1 --retry-delay 0
    log "trying"
    run note step
end
END
    touch fail-step
    put 1
    run -1 scope-run f.flow
    assert_equal "$(trace f/1 'select(.scope == "a") | .event' | paste -sd ' ')" \
        'log failed fault rollback log failed fault rollback'
}

@test "rule 12: a scope's time-out stops its command" {
    flow <<'END'
scope s long-running --timeout 200ms
    run note a
    undo note undo a
    run hang b
catch timeout
    compensate
    run note $error.name $error.scope
end
END
    touch hang-b
    put 1
    run -0 scope-run f.flow
    assert_did a b 'undo a' 'timeout s'
}

@test "rule 12: a time-out withdraws an acked send that has not left" {
    flow <<'END'
port away 'exec:note sent; exit 75'
scope s long-running --timeout 1h
    send $m to away acked
catch timeout
    run note late
end
END
    put 1
    run -0 scope-run f.flow
    SAGABOX_CLOCK=+2h scope-run --no-send
    SAGABOX_CLOCK=+3h mbox-send
    assert_did sent late
    assert_state completed
}

@test "rule 12: a late runner withdraws the sends that have timed out, and delivers the rest" {
    flow <<'END'
port away 'exec:note sent "$(cat)"'
scope s --timeout 1h
    send $m to away acked
catch timeout
    run true
end
END
    scope-run --declare f.flow
    seq 6 | mbox-put -q -t f --split lines
    run -0 scope-run --no-send
    export SAGABOX_CLOCK=+2h
    put 7
    run -0 scope-run -j 1
    assert_did 'sent 7'
    assert_equal "$(instance .state | sort -u)" completed
}

@test "rule 12: what counts is when a message arrived, not when the runner ran" {
    flow <<'END'
scope s long-running --timeout 1d
    receive r = reply by .id = $m.id
    run note in time $m.id
catch timeout
    run note late $m.id
end
END
    put '{"id": 1}'
    put '{"id": 2}'
    scope-run f.flow
    SAGABOX_CLOCK=+23h put '{"id": 1}' reply
    SAGABOX_CLOCK=+25h put '{"id": 2}' reply
    SAGABOX_CLOCK=+5d scope-run -j 1
    assert_equal "$(sort did | paste -sd ,)" 'in time 1,late 2'
    SAGABOX_CLOCK=+5d run -1 poison-check --json
    assert_equal "$(jq -r .ref <<<"$output")" 4@f
}

@test "rule 12: a flow's own time-out compensates and suspends it" {
    cat >f.flow <<'END'
flow f --timeout 1h
receive m = f
run note a
undo note undo a
delay 1d
run note never
END
    put 1
    run -1 scope-run --wait --fast-forward f.flow
    assert_did a 'undo a'
    assert_regex "$(instance .reason)" '^timeout'
}

@test "resuming after a NACK sends only what was not delivered" {
    flow <<'END'
port a 'exec:note a'
port b 'exec:note b' --retry 0
port c 'exec:note c'
scope all atomic
    send 1 to a acked
    send 2 to b acked
    send 3 to c acked
end
END
    touch fail-b
    put 1
    run -1 scope-run f.flow
    rm fail-b
    run -0 mbox-send
    poison-check --resume f/1
    run -0 scope-run
    assert_did a b b c
    assert_state completed
}

@test "an acked send waits through retries and the backup, and --no-send leaves it to mbox-send" {
    flow <<'END'
port p 'exec:note main' --retry 1 --backup 'exec:note backup'
send $m to p acked
run note after
END
    touch fail-main
    put 1
    run -0 scope-run --no-send f.flow
    assert_did
    assert_equal "$(instance .waiting_for)" 'delivery to p'
    run -0 mbox-send --wait --fast-forward
    run -0 scope-run
    assert_did main main backup after
}
