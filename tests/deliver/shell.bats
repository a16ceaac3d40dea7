#!/usr/bin/env bats
# What ordinary shell commands need: whole lines, arguments, and their own exit statuses.
# shellcheck disable=SC2016,SC2154

load ../lib/helper

@test "a line reaches a handler, a port's command and a flow's step with its newline" {
    printf 'flow f\nreceive r = r\nrun tee -a stepped\n' >f.flow
    scope-run --declare f.flow
    mbox-sub r --declare
    mbox-send p -t r --to 'exec:cat >>sent' --declare
    printf 'a\r\nb' | mbox-put -q -t r --split lines
    printf '{"c":1}\n' | mbox-put -q -t r --split json
    mbox-sub r -- cat >handled
    mbox-send -q p -j 1
    scope-run -q -j 1
    for file in handled sent stepped; do printf 'a\nb\n{"c":1}\n' | cmp - "$file"; done
}

@test "a line is still one after a pipe of envelopes, and a whole input gains nothing" {
    echo a | mbox-put -q -t raw --split lines
    printf b | mbox-put -q -t raw
    mbox-sub raw | mbox-put -q --envelopes -t r
    mbox-sub r -- cat >handled
    printf 'a\nb' | cmp - handled
}

@test "a line reaches a filter's --test with its newline" {
    echo a | mbox-put -q -t raw --split lines
    printf b | mbox-put -q -t raw
    mbox-sub raw | poison-check --filter --test 'cat >>tested' | mbox-ack
    printf 'a\nb' | cmp - tested
}

@test "--split nul and --arg pass any file name whole, with nothing on stdin" {
    printf '%s\0' 'a b' $'c\nd\r' $'\xff' $'\xef\xbb\xbfe' '$(f)' >names
    { cat names && printf '\0'; } | mbox-put -q -t f --split nul
    mbox-sub f --arg -- sh -c 'cat; printf "%s\0" "$1"' sh >seen
    cmp names seen
}

@test "--arg suspends a body that no argument can hold" {
    printf 'a\0b' | mbox-put -q -t f
    head -c 3000000 /dev/zero | tr '\0' x | mbox-put -q -t f
    run -1 mbox-sub f --arg -- true
    assert_output --partial 'has a NUL'
    assert_output --partial 'too long'
    run -64 mbox-sub f --arg --batch 2 -- true
}

@test "a handler's listed statuses mean unavailable or unknown, and the lists are stored" {
    run -64 mbox-sub r --unavailable-on 6,x --declare
    run -64 mbox-sub r --unknown-on 0 --declare
    mbox-sub r --retry 0 --once --unavailable-on 6,7 --unknown-on 28 --declare
    printf '28\n7\n' | mbox-put -q -t r --split lines
    run -1 mbox-sub r --arg -- sh -c 'exit "$1"' sh
    assert_output --partial 'exit status 7; unavailable'
    run -1 poison-check --json
    assert_equal "${#lines[@]}" 1
    assert_output --partial 'doubt'
}

@test "a flow's step has its own lists, and a scope has none" {
    printf 'flow f\nreceive r = r\nrun --unavailable-on 7 sh -c "exit 7"\n' >f.flow
    echo a | mbox-put -q -t r
    run -0 scope-run f.flow
    assert_output --partial 'exit status 7; unavailable'
    printf 'flow g\nreceive r = r\nscope s --unknown-on 7\nrun true\nend\n' >g.flow
    run -65 scope-run --check g.flow
    assert_output --partial 'has no exit status'
}

@test "a script's step that is unavailable interrupts the job, and undoes nothing" {
    echo 'scope-run a --undo "touch undone" -- true
        scope-run b --unavailable-on 7 -- sh -c "exit 7"' >job.sh
    run -75 scope-run job -- sh -e job.sh
    [[ ! -e undone ]]
    run -76 scope-run other --unknown-on 255 -- sh -c 'exit 255'
}

@test "a script's undo has the lists of its step" {
    echo 'scope-run a --unavailable-on 7 --retry-delay 1ms \
        --undo "[ \$SAGABOX_ATTEMPT = 6 ] || exit 7; touch undone" -- true; false' >job.sh
    run -1 scope-run job -- sh -e job.sh
    [[ -e undone ]]
}

@test "an input whose --through command is unavailable is left where it was" {
    mkdir in
    echo a >in/a
    run -75 mbox-put --spool in --settle 0s --through 'exit 7' --unavailable-on 7
    [[ -e in/a ]]
    poison-check
}

@test "--worker starts one command for all, and publishes its answers" {
    seq 5 | mbox-put -q -t n --split lines
    mbox-sub n -q -j 2 --worker --publish twice -- sh -c \
        'echo >>starts; exec jq -c --unbuffered "{key, body: (.type + .body + .body)}"'
    assert_equal "$(wc -l <starts)" 1
    assert_equal "$(mbox-sub twice --ack --body | sort | xargs)" 'n11 n22 n33 n44 n55'
}

@test "only the message that kills a worker is suspended, and a worker's status is translated" {
    printf '%s\n' a die b 7 | mbox-put -q -t n --split lines
    cat >worker <<'END'
while read -r line; do
    case $line in *'"die"'*) exit 3 ;; esac
    echo "$line" | jq -c 'if .body == "7" then {key, status: 7} else {key, body} end'
done
END
    run -1 --separate-stderr mbox-sub n -j 3 --retry 0 --unavailable-on 7 --worker -- sh worker
    assert_output $'a\nb'
    assert_regex "$stderr" 'status 7; unavailable'
    run -1 poison-check --json
    assert_equal "${#lines[@]}" 1
    assert_output --partial 'ended without answering'
}

@test "a worker that does not answer in time is stopped" {
    echo a | mbox-put -q -t n
    run -1 mbox-sub n --retry 0 --timeout 100ms --worker -- sleep 100
    assert_output --partial 'timed out'
}
