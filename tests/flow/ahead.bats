#!/usr/bin/env bats
# Working ahead cannot be seen: not after a kill, not after a pause, and not in a time-out.
# shellcheck disable=SC2016

load ../lib/flow

numbers() {
    seq "$1" | mbox-put -q -t f --split lines
}

# serial_worker: a worker w that takes one request at a time, and runs stdin with $n for each.
serial_worker() {
    script w <<END
while IFS='"' read -r _ _ _ key _ _ _ n _; do
    $(cat)
    echo "{\"key\":\"\$key\"}"
done
END
}

count_in_state() {
    mbox-ls instances --json --state "$1" | wc -l
}

@test "a kill after many quick deliveries repeats only the one that was running" {
    numbers 200
    script work <<<'read -r n; echo "$n $SAGABOX_ATTEMPT" >>did; [ "$n $SAGABOX_ATTEMPT" != "170 1" ] || kill -9 "$SAGABOX_RUNNER"'
    run -137 mbox-sub f -- ./work
    run -0 mbox-sub f -- ./work
    assert_equal "$(grep -v ' 1$' did) $(wc -l <did)" '170 2 201'
}

@test "a kill after many quick steps repeats only the one that was running" {
    numbers 200
    script work <<<'echo "$1 $SAGABOX_ATTEMPT" >>did; [ "$1 $SAGABOX_ATTEMPT" != "170 1" ] || kill -9 "$SAGABOX_RUNNER"'
    flow <<<'run ./work $m'
    run -137 scope-run -j 1 f.flow
    run -0 scope-run -j 1
    assert_equal "$(grep -v ' 1$' did) $(wc -l <did)" '170 2 201'
}

@test "no delivery starts after a pause, however quick those before it were" {
    mbox-send f --declare --to 'exec:read -r n; echo "$n" >>did; [ "$n" != 170 ] || mbox-ctl -q pause f'
    numbers 200
    run -0 mbox-send -q
    assert_did {1..170}
}

@test "no step starts after a pause, even of an instance that is under way" {
    flow <<<$'run note first\nrun mbox-ctl -q pause f\nrun note "second" \nshell \'note $SAGABOX_ATTEMPT\''
    put 1
    run -0 scope-run f.flow
    assert_did first
    mbox-ctl unpause f
    run -0 scope-run
    assert_did first second 1
    assert_state completed
}

@test "a pause leaves a slow worker only the few requests that it has been sent" {
    serial_worker <<<'echo "$n" >>did; [ "$n" != 1 ] || mbox-ctl -q pause f'
    flow <<<$'worker w ./w\nrun w $m'
    numbers 100
    run -0 scope-run -j 1 f.flow
    (($(wc -l <did) <= 8))
    mbox-ctl unpause f
    run -0 scope-run
    assert_equal "$(sort -n did)" "$(seq 100)"
}

@test "neither a request's time-out nor its scope's counts the wait in a worker's input" {
    serial_worker <<<'[ "$n" != 1 ] || sleep 1.5'
    flow <<'END'
worker w ./w
if $m == "1"
    run w $m
else
    scope s long-running --timeout 1s
        run --timeout 1s w $m
    end
end
END
    numbers 20
    run -0 scope-run -j 4 f.flow
    assert_equal "$(count_in_state completed)" 20
}

@test "a request that hangs is the only one to time out" {
    serial_worker <<<'[ "$n" != 1 ] || sleep 60'
    flow <<<$'worker w ./w\nrun --timeout 1s w $m'
    numbers 20
    run -1 scope-run -j 4 f.flow
    assert_equal "$(instance 'select(.state != "completed") | .id')" f/1
}

@test "a request that has been overtaken times out, though an older one is outstanding" {
    script w <<<'[ ! -e again ] || exec jq -c --unbuffered "{key}"; touch again; sed -n "3{p;q}" | jq -c "{key}"; sleep 60'
    flow <<<$'worker w ./w\nif $m == "2"\nrun --timeout 300ms w $m\nelse\nrun w $m\nend'
    numbers 3
    run -1 scope-run -j 3 f.flow
    assert_equal "$(instance 'select(.state != "completed") | .id')" f/2
}

@test "a hung step starves no other flow, whose scope does not count its wait for a place" {
    flow <<<'run hang step'
    flow g <<<$'scope s long-running --timeout 1s\nrun note other\nend'
    touch hang-step
    put 1
    background scope-run -f -j 1 f.flow g.flow
    eventually did step
    put 1 g
    eventually did other
}

@test "a delivery that hangs again after a kill is not kept alone for ever" {
    script work <<<'hang "$(cat)"'
    touch hang-1 hang-2
    numbers 2
    background mbox-sub f -j 2 -- ./work
    eventually has_lines did 2
    kill -KILL $!
    wait $! || true
    rm hang-2
    background mbox-sub f -j 2 -- ./work
    eventually has_lines did 3
    put 3
    eventually did 3
    rm hang-1
    wait $!
    assert_equal "$(sort did | xargs)" '1 1 2 2 3'
}
