#!/usr/bin/env bats
# A command that a tool prints for a person works when it is pasted, whichever way named the box.
# shellcheck disable=SC2016,SC2154

load ../lib/helper

setup() {
    skip_if_postgres
    scratch_box
    other="$PWD/another's box"
    mkdir home
    script home/job <<'END'
scope-run step -- true
test -e ready || exit 75
END
}

# paste_continuation POISON-CHECK-ARG...
paste_continuation() {
    run -1 poison-check "$@"
    local line
    line=$(sed -n 's/^ *to continue it: //p' <<<"$output")
    assert_equal "$(poison-check --json "$@" | jq -r .command)" "$line"
    touch home/ready
    sh -c "$line"
}

@test "the command that continues a job names the box that poison-check was given" {
    SAGABOX=$other run -75 env -C home scope-run nightly --undo "ls -b 'x'" -- ./job -b
    paste_continuation -b "another's box"
    poison-check -b "$other"
    assert [ ! -e box ]
}

@test "the command that continues a job names the box only once" {
    run -75 scope-run nightly -b "$other" -- home/job
    run -1 poison-check -b "$other"
    assert_output --partial '&& scope-run nightly -b '
}

@test "the command that continues a job finds a box whose name is relative" {
    SAGABOX=../box run -75 env -C home scope-run nightly -- ./job
    export SAGABOX=box
    paste_continuation
    poison-check
    assert [ ! -e home/box ]
}

@test "the command that resumes a job's message names the box" {
    mbox-put -b "$other" -q -t a <<<1
    run -1 mbox-sub -b "$other" a --retry 0 -- scope-run work -- false
    paste_continuation -b "$other" --in sagabox.scripts
    run -0 mbox-sub -b "$other" a --peek --body
    assert_output 1
}

@test "the remedy for a changed step names the box that the job was given" {
    cd home
    run -75 scope-run -b "$other" nightly -- ./job
    run --separate-stderr scope-run -b "$other" nightly -- sh -c 'scope-run step -- echo other'
    sh -c "$(sed -n 's/.*was done, run `\([^`]*\)`.*/\1/p' <<<"$stderr" | head -n 1)"
    scope-run -b "$other" nightly -- sh -c 'scope-run step -- echo other'
}

@test "the commands after a restore, and for a missing port, name the box" {
    mbox-sub a --declare
    mbox-ctl backup a.tar
    run -0 mbox-ctl -b "$other" restore a.tar
    sh -c "${output##*, then }"
    mbox-put -b "$other" -q -t a <<<1
    mbox-sub -b "$other" a -- touch served
    assert [ -e served ]
    run -66 mbox-put -b "$other" --port out <<<1
    line=${output#*; }
    sh -c "${line%% DESTINATION*} exec:true --declare"
    mbox-put -b "$other" -q --port out <<<1
}
