#!/usr/bin/env bats
# Workers: long-lived commands that answer a flow's steps.
# shellcheck disable=SC2016

load ../lib/flow

# worker: writes a worker whose body, stdin, handles $key and $arg for each request in $line.
worker() {
    script w <<END
echo started >>starts
while read -r line; do
    key=\$(printf %s "\$line" | jq -r .key)
    arg=\$(printf %s "\$line" | jq -r '.args | join(" ")')
    $(cat)
done
END
}

@test "one worker answers every step and undo, with the message as its body" {
    cat >w.jq <<'END'
{key, status: (if .args[0] == "ship" then 3 else 0 end), error: "no van",
 body: {step: .args[0], id: .body.id, undoes: (.step_key != null)}}
END
    flow <<'END'
worker w sh -c 'echo started >>starts; tee requests | jq -c --unbuffered -f w.jq'
scope s long-running
    run r = w reserve $m.id
    undo w release $r.step
    run w ship
catch failed
    compensate
    run note $r.id $error.status $error.message
end
END
    put '{"id": 7}'
    put '{"id": 8}'
    run -0 scope-run f.flow
    assert_equal "$(sort did | paste -sd ,)" '7 3 ship: status 3: no van,8 3 ship: status 3: no van'
    assert_file starts started
    assert_equal "$(jq -c 'select(.body.id == 7) | .args' requests | paste -sd ' ')" \
        '["reserve","7"] ["ship"] ["release","reserve"]'
}

@test "many requests are outstanding, and replies may come in any order" {
    script w <<<'head -n 3 | tac | jq -c "{key, body: .args[0]}"; cat >/dev/null'
    flow <<<$'worker w ./w\nrun r = w $m\nshell '\''[ "$1" = "$2" ] && note "$1"'\'' $m $r'
    seq 3 | mbox-put -q -t f --split lines
    run -0 scope-run -j 1 f.flow
    assert_equal "$(sort did | paste -sd ' ')" '1 2 3'
}

@test "a request that kills the worker is found by retrying apart, and the rest go through" {
    worker <<<'[ "$arg" != 13 ] || exit 1; echo "{\"key\": \"$key\"}"'
    flow <<<$'worker w ./w\nrun w $m'
    seq 20 | mbox-put -q -t f --split lines
    run -1 scope-run f.flow
    assert_equal "$(instance 'select(.state != "completed") | .id')" f/13
    assert_regex "$(instance 'select(.state != "completed") | .reason')" 'ended without answering'
}

@test "a worker that prints something else is started again, and the request repeated" {
    worker <<<'[ -e spoke ] || { touch spoke; echo "debug: hello"; }; echo "$key" >>keys; echo "{\"key\": \"$key\"}"'
    flow <<<$'worker w ./w\nrun w x'
    put 1
    run -0 scope-run f.flow
    assert_state completed
    assert_file starts started started
    assert_equal "$(uniq keys | wc -l)" 1
}

@test "a request that times out stops the worker, and the others are not charged" {
    worker <<<'[ "$arg" = slow ] || [ "$(wc -l <starts)" = 1 ] || echo "{\"key\": \"$key\"}"'
    flow <<'END'
worker w ./w
if $m == "slow"
    run --timeout 300ms w $m
else
    run w $m
end
END
    printf 'slow\nquick\n' | mbox-put -q -t f --split lines
    run -1 scope-run f.flow
    assert_equal "$(instance '"\(.state) \(.reason // "" | .[:7])"' | paste -sd ,)" 'suspended timeout,completed '
}

@test "a worker that cannot start charges nothing" {
    flow <<<$'worker w ./w\nrun w x'
    put 1
    run -1 --separate-stderr scope-run f.flow
    assert_stderr 'cannot start ./w'
    worker <<<'echo "{\"key\": \"$key\"}"'
    run -0 scope-run
    assert_state completed
}

@test "a dead runner's worker is stopped before its request is repeated" {
    worker <<<'echo $$ >>pids; hang request; echo "{\"key\": \"$key\"}"'
    flow <<<$'worker w ./w\nrun w x'
    put 1
    touch hang-request
    kill_at request scope-run f.flow
    background scope-run
    eventually has_lines did 2
    has_ended "$(head -n 1 pids)"
    rm hang-request
    wait $!
    assert_state completed
}

@test "instances that move together each have their whole trail, in order" {
    worker <<<'echo "{\"key\": \"$key\"}"'
    flow <<'END'
worker w ./w
run w one
if $m.id == 2
    log "apart"
end
run w two
run w three
END
    printf '{"id": %d}\n' 1 2 3 4 | mbox-put -q -t f --split lines
    run -0 scope-run -j 4 f.flow
    events() {
        mbox-trace --json "f/$1" | jq -r 'select(.ref == "f/'"$1"'") | "\(.event) \(.detail // "")"' |
            paste -sd ,
    }
    local usual='started version 1,step one,step two,step three,completed '
    assert_equal "$(events 1)" "$usual"
    assert_equal "$(events 2)" "${usual/one,/one,log apart,}"
    assert_equal "$(events 3)" "$usual"
    run -0 mbox-ctl erase --where '.id == 3'
    assert_equal "$(events 4)" "$usual"
}

@test "a fault in the arguments of the first step is handled, and its neighbours go on" {
    worker <<<'echo "$arg" >>did; echo "{\"key\": \"$key\"}"'
    flow <<'END'
worker w ./w
scope s
    run w $m.name
catch
    publish nameless $m
end
END
    printf '%s\n' '{"name": "a"}' '{}' '{"name": "c"}' | mbox-put -q -t f --split lines
    mbox-sub nameless --declare
    run -0 scope-run -j 3 f.flow
    assert_file did a c
    assert_equal "$(mbox-sub nameless --peek --body)" '{}'
}
