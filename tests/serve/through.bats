#!/usr/bin/env bats
# mbox-serve: bodies that go through a command.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/serve

# It keeps a body that begins with "slow" until there is a file `go`.
GATE='body=$(cat)
    case $body in slow*) echo >>held; until [ -e go ]; do sleep 0.05; done ;; esac
    printf %s "$body" | tr a-z A-Z'

setup() {
    scratch_box
    mbox-sub order --declare
    : >held
}

# post_aside BODY: adds its status to the file `statuses`.
post_aside() {
    background curl -sS -o /dev/null -w '%{http_code}\n' -d "$1" "$url/order" >>statuses
}

@test "a slow command holds up no other request" {
    serve -t order --anyone --through "$GATE" --timeout 0s
    post_aside slow
    eventually has_lines held 1
    call 200 /health -m 20
    post 202 /order quick
    touch go
    eventually has_lines statuses 1
    assert_file statuses 202
    assert_stored QUICK SLOW
    stop_serving
}

@test "eight commands run at once, and the other bodies wait their turn, even after SIGTERM" {
    serve -t order --anyone --through "$GATE" --timeout 0s
    for n in {10..19}; do
        post_aside "slow$n"
    done
    eventually has_lines held 8
    eventually metric_is connections 11
    assert_equal "$(wc -l <held)" 8
    kill -TERM "$server"
    touch go
    wait "$server"
    eventually has_lines statuses 10
    assert_equal "$(sort -u statuses)" 202
    assert_equal "$(mbox-sub order --peek --body | sort)" "$(printf 'SLOW%s\n' {10..19})"
}

@test "a body whose command is stopped with the server gets a 503" {
    serve -t order --anyone --through "$GATE" --timeout 0s
    post_aside slow
    eventually has_lines held 1
    kill -TERM "$server"
    kill -HUP "$server"
    eventually has_lines statuses 1
    assert_file statuses 503
    assert_stored
}

@test "/health is answered while a command reads what was unpacked" {
    serve -t order --anyone --unpack --through "$GATE" --timeout 0s
    post_aside slow
    eventually has_lines held 1
    call 200 /health -m 20
    post_aside quick
    touch go
    eventually has_lines statuses 2
    assert_file statuses 202 202
    assert_stored SLOW QUICK
    stop_serving
}

@test "a command that runs out of time is a 503, so that the caller tries again" {
    serve -t order --anyone --through "$GATE" --timeout 100ms
    post 503 /order slow
    grep 'timed out' log
    assert_stored
    stop_serving
}

@test "a command knows the caller, and nothing is stored if it fails or prints too much" {
    serve -t order --anyone --limit body=100K --through 'case $(head -c 4) in
        fail) echo half; echo no good >&2; exit 1 ;;
        much) yes ;;
        *) printf %s "$SAGABOX_TYPE $SAGABOX_PROP_caller" ;;
        esac'
    post 400 /order fail
    assert_problem 'exit status 1: no good'
    post 413 /order much
    post 202 /order ''
    assert_stored 'order anyone'
    stop_serving
}
