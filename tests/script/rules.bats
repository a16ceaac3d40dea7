#!/usr/bin/env bats
# What may be undone, what may be skipped, and what is listed afterwards.
# shellcheck disable=SC2016

load ../lib/flow

# job LINE...: writes job.sh, whose first step has an undo.
job() {
    printf '%s\n' 'scope-run first --undo "note undo" -- true' "$@" >job.sh
}

findings() {
    poison-check --json | jq -r '"\(.ref) \(.kind): \(.reason)"'
}

@test "a refusal undoes nothing and stops the job, whatever the script makes of its status" {
    local n=0
    for call in 'first -- true' 'x --retyr 1 -- true' 'x true' 'x --undo "(" -- note ran'; do
        job "scope-run $call || compensate" 'scope-run last -- note last' 'exit 0'
        run -1 scope-run "dash$((++n))" -- dash job.sh
        job "scope-run part -- bash -c 'scope-run first -- true; scope-run $call; true' || exit 3"
        run -3 scope-run "bash$n" --retry 1 -- bash job.sh
    done
    assert_did
    assert_equal "$(instance .state | uniq)" interrupted
}

@test "an interrupted step undoes nothing, though the script turns its status into 1" {
    local n=0
    for step in 'sh -c "exit 75"' 'sh -c "kill -KILL \$PPID"' 'sh -c "kill -USR1 \$\$"' \
        'echo lost >/dev/full' 'sh -c "scope-run y -- ./absent || exit 2"'; do
        job "scope-run x -- $step || exit 1"
        run -1 scope-run "job$((++n))" -- sh job.sh
    done
    job 'compensate --scope typo'
    run -66 scope-run typo -- sh job.sh
    job 'trap "" PIPE; while echo more; do :; done; exit 1'
    scope-run reader -- sh job.sh | head -1
    assert_did
    assert_equal "$(instance .state | uniq)" interrupted
    job 'scope-run x --may-fail -- sh -c "exit 75"; kill -SEGV $$'
    run -139 scope-run crash -- sh job.sh
    assert_did undo
}

@test "a step with other arguments stops the job, and a person may accept it or have it done again" {
    job 'scope-run dump --undo "note undo \$1" -- note "$(cat name)"' 'test -e up || exit 75'
    for way in skip resume; do
        rm -f up
        echo old >name
        run -75 scope-run $way -- sh -e job.sh
        touch up
        echo new >name
        run -64 scope-run $way -- sh -e job.sh
        assert_output --regexp "poison-check -b .* --resume $way.*-b .* --skip $way"
        run -1 poison-check
        assert_line --regexp "accept what it did: poison-check --skip $way"
        poison-check --$way $way
        scope-run $way -- sh -e job.sh
        compensate $way
    done
    assert_did old 'undo old' undo old new 'undo new' 'undo old' undo
}

@test "a step in another directory is not skipped" {
    mkdir a b
    job 'cd "$(cat where)"' 'scope-run make -- touch made' 'exit 75'
    echo a >where
    run -75 scope-run job -- sh -e job.sh
    echo b >where
    run -64 scope-run job -- sh -e job.sh
    assert_output --partial 'in another directory'
}

@test "a step is skipped only if stdin has the bytes that it read" {
    local n=0
    for call in 'cat in | scope-run up -- dd of=out' 'scope-run up -- dd of=out <in' \
        'scope-run up -- cp /dev/stdin out <in' 'up() { scope-run up --retry 1 -- dd of=out; }; cat in | up'; do
        job "$call" 'exit 75'
        for lines in 0 20000; do
            seq $lines >in
            run -75 scope-run "job$((++n))" -- bash -eo pipefail job.sh
            run -75 scope-run "job$n" -- bash -eo pipefail job.sh
            echo more >>in
            run -64 scope-run "job$n" -- bash -eo pipefail job.sh
            assert_output --partial 'with other input on stdin'
        done
    done
    assert_did
}

@test "a skipped step takes its own part of stdin, and the job's own stdin may change if it is unread" {
    job 'cat list | while read -r x; do scope-run "$x" -- sh -c "read -r y; note \$y"; done' \
        'while read -r x; do scope-run "f$x" -- sh -c "read -r y; note \$y"; done <list' 'test -e go || exit 75'
    printf '%s\n' a 1 b 2 c 3 >list
    run -75 sh -c ': | scope-run job -- sh -e job.sh'
    touch go
    mkfifo silent
    exec 5<>silent
    scope-run job -- sh -e job.sh <&5
    assert_did 1 2 3 1 2 3
}

@test "the list of a loop may grow, unless its last step read to the end of it" {
    # The pipe has ended before the loop begins.
    job 'exec < <(cat list); wait $!' 'while read -r x; do scope-run "$x" -- $1; done' 'exit 75'
    echo a >list
    run -75 scope-run blind -- bash -e job.sh 'note ran'
    run -75 scope-run reads -- bash -e job.sh 'scope-run inner -- cat'
    echo b >>list
    run -75 scope-run blind -- bash -e job.sh 'note ran'
    run -64 scope-run reads -- bash -e job.sh 'scope-run inner -- cat'
    assert_did ran ran
}

@test "a completed name is refused for other work, with both ways on" {
    echo a | scope-run up -- dd of=out status=none
    echo a | scope-run up -- dd of=out status=none
    run -64 scope-run up -- dd of=out status=none <<<b
    assert_output --regexp 'other input.*--resume up.*--skip up'
    poison-check --skip up
    scope-run up -- dd of=out status=none <<<b
    assert_file out a
    cd "$(mktemp -d -p .)"
    run -64 scope-run up -- dd of=out status=none <<<b
    poison-check --resume up
    scope-run up -- dd of=out status=none <<<b
    assert_file out b
    run -0 poison-check
}

@test "a failed step that the job went past is listed, until a person has seen to it" {
    job 'scope-run part -- sh -c "scope-run upload -- false; true"' 'test -e go || exit 75'
    run -75 scope-run job -- sh job.sh
    touch go
    scope-run job -- sh job.sh
    assert_equal "$(findings)" "job failed-step: step 'upload' failed: exit status 1"
    run -1 poison-check --new
    assert_line --partial 'poison-check --discard --kind failed-step job'
    run -0 poison-check --new
    run -0 poison-check --new
    poison-check --discard --kind failed-step job
    run -0 poison-check
    assert_state completed
    assert_did
}

@test "it is not listed if it later succeeded, was compensated for, or may fail" {
    job 'scope-run a -- false || compensate' 'scope-run b -- false || scope-run b -- true' \
        'scope-run c --may-fail -- false' 'scope-run d -- yes | head -1'
    scope-run job -- sh job.sh
    run -0 poison-check
}

@test "a skipped step's output is appended only where the file lacks it" {
    job 'scope-run a -- echo one >>ledger' 'scope-run b --atomic -- seq 1000 >>ledger' 'exit 75'
    echo before >ledger
    run -75 scope-run job -- sh -e job.sh
    cp ledger whole
    run -75 scope-run job -- bash -e job.sh
    cmp ledger whole
    truncate -s 100 ledger
    run -75 scope-run job -- sh -e job.sh
    cmp ledger whole
    rm ledger
    run -75 scope-run job -- sh -e job.sh
    run -75 scope-run job -- sh -e job.sh
    tail -n +2 whole | cmp - ledger
}

@test "once a job has ended, a large output goes at once and others with the bodies, unless an undo reads them" {
    job 'scope-run large -- head -c 2M /dev/zero >large' 'scope-run small -- seq 1000 >small' \
        'scope-run read --undo "wc -c >undone" -- head -c 2M /dev/zero >kept'
    scope-run job -- sh -e job.sh
    run ! mbox-ls body 2
    mbox-ls body 3 | cmp - small
    mbox-ctl -q purge --older-than 0
    run ! mbox-ls body 3
    compensate job
    assert_file undone 2097152
    run ! mbox-ls body 4
    mbox-ctl verify
}

@test "an undo that cannot be parsed is refused before its step runs" {
    run -64 scope-run make --undo 'rmdir "$1' -- note ran
    assert_output --partial 'cannot parse'
    assert_did
}

@test "a stored undo is corrected by running the script again, or by compensate" {
    job 'scope-run a --undo "note wrong" -- true x' 'exit 75'
    run -75 scope-run job -- sh -e job.sh
    job 'scope-run a --env V --undo "note right \$1 \$V" -- true x' 'exit 75'
    V=v run -75 scope-run job -- sh -e job.sh
    run -64 compensate job --scope first --set-undo 'if'
    run -64 compensate job --set-undo true
    run -66 compensate job --scope typo --set-undo true
    compensate job --scope first --set-undo 'note corrected'
    assert_did
    compensate job
    assert_did 'right x v' corrected
}

@test "--fast-forward reaches the scopes and undos inside" {
    job 'scope-run a --undo "note undo-a" --retry-delay 1h -- true' \
        'scope-run b --retry 1 --retry-delay 1h -- false || compensate'
    touch fail-undo-a
    run -1 timeout 20 scope-run job --fast-forward -- sh job.sh
    assert_did undo-a undo-a undo-a undo-a
}

@test "--shell fails if any part does, and its words are the undo's too" {
    run -3 scope-run cut --shell '(echo a; exit 3) | cat'
    run -1 scope-run list --shell 'x=$(false; true); note ran'
    run -64 scope-run broken --shell $'note ran\n('
    scope-run up --undo 'note undo "$0" "$1"' --shell 'echo "$1" | xargs note' -- '$word'
    compensate up
    assert_did '$word' 'undo up $word'
}

@test "--creates runs a step again when its file is gone, and fails if it makes none" {
    job 'scope-run dump --creates dump --undo "rm dump" -- sh -c "note dump; touch dump"' 'exit 75'
    run -75 scope-run job -- sh -e job.sh
    run -75 scope-run job -- sh -e job.sh
    rm dump
    run -75 scope-run job -- sh -e job.sh
    compensate job
    assert_did dump dump undo
    run -1 scope-run none --creates dump -- true
    assert_output --partial 'did not create dump'
    scope-run single --creates made -- touch made
    rm made
    scope-run single --creates made -- touch made
    [ -e made ]
}

shown() {
    mbox-ls instances --json
    poison-check --json
    compensate -n "$1"
    mbox-trace --json "$1"
    mbox-ls messages --json | jq .id | xargs -n 1 mbox-ls body
}

@test "--secret shows a step's arguments and output nowhere, and erases them at the end" {
    job 'token=$(scope-run token --secret -- sh -c "seq 500; echo \$0" hunter2)' \
        'scope-run loud --secret --shell "echo hunter2; echo hunter2 >&2; test -e go" || exit 75' \
        'echo "$token" | tail -1 >token'
    run -75 scope-run job -- sh -e job.sh
    run shown job
    refute_output --partial hunter2
    touch go
    scope-run job -- sh -e job.sh
    assert_file token hunter2
    run shown job
    refute_output --partial hunter2
    run ! grep -rqs hunter2 box
    scope-run whole --secret --undo 'note "$1" "$(cat)" hunter2' -- echo hunter2
    run -66 scope-run whole --secret -- echo hunter2
    run shown whole
    refute_output --partial hunter2
    compensate whole
    assert_did 'hunter2 hunter2 hunter2'
    run ! grep -rqs hunter2 box
}

@test "a secret step that cannot be started does not show its first word" {
    job 'scope-run login --secret -- TOKEN=hunter2 true'
    run -127 scope-run job -- sh -e job.sh
    run shown job
    assert_output --partial 'cannot start its command: No such file'
    refute_output --partial hunter2
}

@test "a secret step's stderr is not kept by the tool that runs its job" {
    job 'set -x' 'scope-run quiet --secret --undo "echo hunter2 >&2" -- true hunter2' \
        'set +x' 'scope-run loud --secret --shell "echo hunter2 >&2; false"'
    printf 'flow f\nreceive m = m\nrun scope-run job -- sh -e job.sh\n' >f.flow
    scope-run --declare f.flow
    mbox-sub m --declare
    echo 1 | mbox-put -q -t m
    run -1 mbox-sub m --retry 0 -- scope-run job -- sh -e job.sh
    assert_output --partial hunter2
    run -1 scope-run
    run -1 mbox-put --through 'scope-run job -- sh -e job.sh' job.sh
    scope-run whole --secret --undo 'echo hunter2 >&2' -- true
    echo 2 | mbox-put -q -t n
    run -1 mbox-sub n --retry 0 -- sh -c 'compensate whole; false'
    assert_output --partial hunter2
    run -1 poison-check --json
    assert_output --partial '@m'
    refute_output --partial hunter2
    run -0 mbox-trace --json -t '*'
    refute_output --partial hunter2
}
