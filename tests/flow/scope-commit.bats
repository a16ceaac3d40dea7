#!/usr/bin/env bats
# What an atomic or long-running scope commits, and when an instance is saved.
# shellcheck disable=SC2016

load ../lib/flow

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

@test "a catch inside an atomic scope does not give the scope its retries back" {
    flow <<'END'
scope a atomic --retry 2 --retry-delay 0
    scope inner
        throw caught
    catch
        shell 'note try; [ $(wc -l <did) -gt 5 ]'
    end
end
END
    put 1
    run -1 scope-run f.flow
    assert_did try try try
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
