#!/usr/bin/env bats
# What compensate and poison-check do to the instance of a script.
# shellcheck disable=SC2016

load ../lib/flow

# job [LINE]...: ./job commits the steps a and b, and then does that.
job() {
    printf '%s\n' 'set -e' 'scope-run a --undo "note undo-a" -- note a' \
        'scope-run b --undo "hang undo-b; test ! -e fail-undo" -- note b' "$@" | script job
}

@test "--scope undoes one of a script's steps, and the script stays completed" {
    job
    scope-run job -- ./job
    run -66 --separate-stderr compensate --scope c job
    assert_stderr "no committed scope 'c'"
    compensate --scope a job
    assert_equal "$(instance .state)" completed
    compensate job
    assert_did a b undo-a undo-b
    assert_equal "$(instance .state)" compensated
}

@test "inside a script, --scope knows a step with nothing to undo from a wrong name" {
    job 'scope-run c -- true' 'compensate --scope c' 'compensate --scope d || note "status $?"'
    scope-run job -- ./job
    assert_did a b 'status 66'
}

@test "an undo that fails suspends the script, until a person says that it is done" {
    job
    scope-run job -- ./job
    touch fail-undo
    run -1 --separate-stderr compensate --fast-forward job
    assert_stderr 'job: the undo of b: exit status 1'
    assert_equal "$(instance .state)" suspended
    : >did
    poison-check -q --skip job
    compensate job
    assert_did undo-a
    run -0 poison-check
}

@test "a signal during an undo leaves the script interrupted, and the next call goes on" {
    job
    scope-run job -- ./job
    touch hang-undo-b
    background compensate job
    eventually did undo-b
    kill $!
    wait $! || true
    assert_equal "$(instance .state)" interrupted
    rm hang-undo-b
    compensate job
    assert_did a b undo-b undo-b undo-a
}

@test "--restart makes a script run its committed steps again, under new keys" {
    script job <<<$'scope-run a -- sh -c \'note $SAGABOX_KEY\'\ntest -e ready'
    run -1 scope-run job -- ./job
    run -1 --separate-stderr poison-check --skip job
    assert_stderr 'nothing to skip'
    run -0 --separate-stderr poison-check --restart job
    assert_stderr 'scope-run job -- ./job'
    touch ready
    scope-run job -- ./job
    assert_equal "$(sort -u did | wc -l)" 2
    run -1 --separate-stderr poison-check --restart job
    assert_stderr 'has completed; compensate undoes it'
}

@test "a script whose runner was killed is a finding at once, and can be given up" {
    job 'hang end'
    touch hang-end
    kill_at end scope-run job -- ./job
    assert_equal "$(poison-check --json | jq -r .reason)" 'the process that ran it is gone'
    run -1 poison-check --replace /dev/null job
    poison-check -q --discard job
    assert_equal "$(instance .state)" terminated
    assert_did a b end
    run -0 poison-check
}

@test "a job that a message has started is continued through that message" {
    script job <<'END'
scope-run save -- sh -c 'test -e ready && echo "$SAGABOX_PROP_customer" >>saved'
END
    mbox-put -q -t order -p customer=7 <<<x
    run -1 mbox-sub order --retry 0 -- scope-run job -- ./job
    touch ready
    command=$(poison-check --json | jq -r '.command // empty')
    assert_equal "$command" 'poison-check --resume 1@order'
    eval "$command"
    mbox-sub order -- scope-run job -- ./job
    assert_file saved 7
    poison-check
}
