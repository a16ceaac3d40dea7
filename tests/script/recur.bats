#!/usr/bin/env bats
# Jobs that are run again and again under one name.
# shellcheck disable=SC2016

load ../lib/flow

# at LOCAL-TIME COMMAND...
at() {
    SAGABOX_CLOCK=$(printf %+ds $(($(date -d "$1" +%s) - $(date +%s)))) "${@:2}"
}

# job OPTIONS [SHELL]: ./job wraps itself, and is interrupted while there is a file `down`.
job() {
    cat >job <<END
#!/usr/bin/env -S scope-run backup $1 -- ${2:-dash} -e
echo "\$SAGABOX_STARTED" >>starts
scope-run check -- test ! -e broken
scope-run dump --undo 'note undo' -- note dump
test ! -e down || exit 75
END
    chmod +x job
}

@test "--again finishes an unfinished run, or else begins a new one" {
    job --again bash
    touch down
    run -75 ./job
    rm down
    ./job
    assert_did dump
    ./job
    assert_did dump dump
    assert_equal "$(uniq -c starts | awk '{print $1}' | xargs)" '2 1'
    date -d "$(head -1 starts)"
    assert_equal "$(instance .id | sort | xargs)" 'backup backup/1'
    compensate backup/1
    assert_equal "$(instance 'select(.id == "backup") | .state')" completed
    mbox-ctl verify
}

@test "--every resumes this period's run, and sets an earlier one aside with nothing undone" {
    job '--every 1d'
    touch down
    run -75 at '2031-05-05 01:00' ./job
    run -75 at '2031-05-05 23:00' ./job
    rm down
    at '2031-05-06 01:00' ./job
    at '2031-05-06 02:00' ./job
    assert_did dump dump
    run -1 poison-check
    assert_output --regexp 'set aside.*compensate backup/1'
    run -1 poison-check --resume backup/1
    poison-check --discard backup/1
    run -0 poison-check
}

@test "a success clears the alerts of failures that left nothing behind" {
    job '--every 1d'
    touch broken
    run -1 at '2031-05-05 01:00' ./job
    run -1 at '2031-05-06 01:00' ./job
    assert_equal "$(poison-check --json | wc -l)" 2
    rm broken
    at '2031-05-07 01:00' ./job
    run -0 poison-check
    touch fail-step
    scope-run sloppy --again -- sh -c 'scope-run step -- note step; true'
    run -1 poison-check
    rm fail-step
    scope-run sloppy --again -- sh -c 'scope-run step -- note step; true'
    run -0 poison-check
}

# ticks PERIOD LOCAL-TIME...: prints 1 for each time at which the job ran, and else 0.
ticks() {
    for time in "${@:2}"; do
        : >did
        at "$time" scope-run "every-$1" --every "$1" -- note ran 2>/dev/null
        wc -l <did
    done | xargs
}

@test "periods go by the local clock, also when it is changed" {
    export TZ=CET-1CEST,M3.5.0,M10.5.0/3
    assert_equal "$(ticks 1d '2031-03-30 00:01' '2031-03-30 23:58' '2031-03-31 00:01' \
        '2031-10-26 00:01' '2031-10-26 23:58' '2031-10-27 00:01')" '1 0 1 1 0 1'
    assert_equal "$(ticks 6h '2031-03-30 00:01' '2031-03-30 05:58' '2031-03-30 06:01')" '1 0 1'
    assert_equal "$(ticks 1h '2031-10-26 02:10 +0200' '2031-10-26 02:10 +0100')" '1 1'
    assert_equal "$(ticks 7d '2031-05-05 00:01' '2031-05-11 23:58' '2031-05-12 00:01')" '1 0 1'
    run -64 scope-run odd --every 36h -- true
}

@test "runs never overlap, and a killed run's command is stopped before the next period's" {
    touch hang-a
    background scope-run job --every 1d -- sh -c 'echo $$ >pid; hang a'
    eventually did a
    SAGABOX_CLOCK=+1d run -75 scope-run job --every 1d -- note second
    run -75 scope-run job --again -- note second
    kill -KILL $!
    wait $! || true
    SAGABOX_CLOCK=+1d scope-run job --every 1d -- note third
    has_ended "$(cat pid)"
    assert_did a third
}

@test "a job keeps its period inside another, may be wrapped twice, and cannot start itself" {
    job '--every 7d'
    at 2031-05-06 scope-run outer --again -- ./job
    at 2031-05-06 scope-run outer --again -- ./job
    at 2031-05-16 scope-run backup --every 7d -- ./job
    assert_did dump dump
    echo '#!/usr/bin/env -S scope-run loop --again --' >job
    run -64 ./job
    assert_output --partial 'starts itself'
}

@test "--expect-run and the metric count from the start of the last run that completed" {
    job --again
    run -1 poison-check --expect-run backup=26h
    assert_output --partial 'no run of this job has completed'
    touch down
    SAGABOX_CLOCK=-20h run -75 ./job
    rm down
    ./job
    mbox-ctl -q purge --older-than 0 --trail 0 --force
    run -0 poison-check --expect-run backup=26h
    run -1 poison-check --expect-run backup=19h --json
    assert_equal "$(jq -r .kind <<<"$output")" overdue
    run mbox-ls --metrics
    assert_line "sagabox_last_success_timestamp_seconds{name=\"backup\"} $(date -d "$(head -1 starts)" +%s)"
    scope-run single -- true
    run -0 poison-check --expect-run single=1h
    run -64 poison-check --expect-run backup
}

@test "--every is refused for a message's handler, so that no message is closed without its work" {
    mbox-sub a --retry 0 --declare
    printf '%s\n' 1 2 | mbox-put -q -t a --split lines
    run -1 --separate-stderr mbox-sub a -- scope-run work --every 1d -- note work
    assert_stderr 'work: --every cannot be given to a job that a message starts'
    assert_needs_attention 1@a 2@a
    assert_state
}

@test "--every is refused within a job that a message started, even if the job ignores that" {
    job '--every 1d'
    mbox-sub a --retry 0 --declare
    mbox-put -q -t a <<<1
    run -1 --separate-stderr mbox-sub a -- scope-run outer -- sh -c './job; true'
    assert_stderr 'backup: --every cannot be given'
    assert [ ! -e starts ]
}

@test "--every is refused for a worker of mbox-sub, unless the worker means to share the job" {
    script worker <<'END'
while read -r request; do
    env -u SAGABOX_WORKER scope-run login --every 1d -- note login </dev/null >&2
    status=0
    scope-run work --every 1d -- note work </dev/null >&2 || status=$?
    printf '%s\n' "$request" | jq -c "{key, status: $status}"
done
END
    mbox-sub a --retry 0 --declare
    printf '%s\n' 1 2 | mbox-put -q -t a --split lines
    run -1 --separate-stderr mbox-sub a --worker -- ./worker
    assert_stderr 'work: --every cannot be given to a job that a worker starts'
    assert_needs_attention 1@a 2@a
    assert_did login
    printf '%s\n' 'flow f' 'worker w ./worker' 'receive m = f' 'run w go' >f.flow
    mbox-put -q -t f <<<1
    run -1 --separate-stderr scope-run f.flow
    assert_stderr 'work: --every cannot be given to a job that a worker starts'
}

@test "handlers can share a job with --every on purpose" {
    printf '%s\n' 1 2 | mbox-put -q -t a --split lines
    script handler <<'END'
env -u SAGABOX_KEY scope-run login --every 1d -- note login </dev/null && note work
END
    mbox-sub a -- ./handler
    assert_did login work work
}
