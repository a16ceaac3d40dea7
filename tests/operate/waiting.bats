#!/usr/bin/env bats
# Nothing waits in silence or for ever: not for the write lock, a hung step or a destination.
# shellcheck disable=SC2016

load ../lib/operate
load ../lib/delivery
load ../lib/flow

# Takes the write lock in a process that then stops, and whose id is $holder.
stop_a_writer() {
    background flock -F box/lock sh -c 'kill -STOP $$'
    holder=$!
    eventually grep -q '^State:\s*T' "/proc/$holder/status"
}

@test "a put says who holds the write lock, and gives up on one that is stopped" {
    skip_if_postgres
    put a
    stop_a_writer
    SAGABOX_TIMEOUT=3500ms run -75 --separate-stderr mbox-put -t f <<<b
    assert_stderr ": waiting for the write lock, held by process $holder (sh), which is stopped"
    assert_stderr 'gave up waiting for the write lock'
    kill -CONT "$holder"
    put c
    assert_equal "$(bodies f | xargs)" 'a c'
}

@test "while a runner waits for the lock, its commands and workers time out and signals end it" {
    skip_if_postgres
    script slow <<<'echo $$ >>pids; exec sleep 60'
    flow <<'END'
worker w ./slow
parallel
branch
    run hang quick
branch
    run --timeout 1500ms ./slow
branch
    run --timeout 1500ms w x
end
END
    touch hang-quick
    put 1
    background scope-run -j 2 f.flow 2>log
    local runner=$! pid
    eventually has_lines pids 2
    stop_a_writer
    rm hang-quick
    for pid in $(<pids); do eventually test ! -e "/proc/$pid"; done
    kill -TERM "$runner"
    kill -HUP "$runner"
    assert_exits 75 "$runner"
    grep -q 'gave up waiting for the write lock' log
}

@test "work that has run for longer than --max-age is listed until it ends" {
    flow <<<'run hang step'
    mbox-sub job --declare
    touch hang-step hang-job
    put 1
    put 2 job
    background scope-run f.flow
    background mbox-sub job -- hang job
    eventually has_lines did 2
    SAGABOX_CLOCK=+23h run -0 poison-check
    assert_equal "$(SAGABOX_CLOCK=+2h findings '.kind + " " + .ref' --max-age 1h | sort | xargs)" 'hung 2@job hung f/1'
    SAGABOX_CLOCK=+2d run -1 poison-check
    assert_line '1 attempt has run too long in f: hung: it has been running for over 1d'
    rm hang-*
    wait
    SAGABOX_CLOCK=+2d run -0 poison-check
}

@test "an outage is listed with its cause, once it has lasted" {
    script call <<<'[ -e up ] || { echo "token expired" >&2; exit 75; }'
    flow <<<'run ./call'
    put 1
    put 2 out
    scope-run -q f.flow
    mbox-send -q out --to exec:./call
    run -0 poison-check
    SAGABOX_CLOCK=+11m run -1 poison-check --new
    assert_line --regexp '^1 outage is holding up f: .*exit status 75: token expired'
    assert_line '1 outage is holding up out: unavailable: exit status 75'
    assert_line --partial 'it printed: token expired'
    SAGABOX_CLOCK=+12m run -0 poison-check --new
    touch up
    SAGABOX_CLOCK=+13m scope-run -q
    SAGABOX_CLOCK=+13m mbox-send -q
    SAGABOX_CLOCK=+13m run -0 poison-check
}
