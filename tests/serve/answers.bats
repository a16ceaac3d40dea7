#!/usr/bin/env bats
# mbox-serve: callers who wait for a flow's answer.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/serve

WAIT=(-H 'Prefer: wait=50')

setup() {
    scratch_box
    cat >quote.flow <<'END'
flow quote
receive request = quote
if $request.n == 1
    reply {price: 5, for: $request@caller}
elif $request.n == 2
    reply "sold out" with {status: 409}
elif $request.n == 3
    shell 'echo private >&2; exit 1'
elif $request.n == 4
    run large = head -c 3000000 /dev/zero
    return $large
elif $request.n > 10
    return $request
end
END
    scope-run --declare quote.flow
}

# ask_aside NAME BODY CURL-OPTION...: the file NAME gets the body, a space and the status.
ask_aside() {
    background curl -sS -w ' %{http_code}\n' -D "$1.head" "${WAIT[@]}" -d "$2" "${@:3}" \
        "$url/quote" >"$1"
}

@test "a caller who waits gets the reply, or learns how the flow has ended" {
    serve -t quote --anyone
    background scope-run -q -f 2>/dev/null
    post 200 /quote '{"n":1}' "${WAIT[@]}"
    assert_output '{"price":5,"for":"anyone"}'
    assert_equal "$(header Content-Type) $(header Cache-Control)" 'application/json no-store'
    call 200 "$(header Content-Location)"
    assert_output '{"price":5,"for":"anyone"}'
    post 409 /quote '{"n":2}' -H 'Prefer: return=minimal; x="a,wait=0", WAIT = "50"'
    assert_output 'sold out'
    post 500 /quote '{"n":3}' "${WAIT[@]}"
    assert_problem 'its flow failed'
    refute_output --partial private
    call 200 /quote -d '{"n":4}' "${WAIT[@]}" 2>/dev/null
    head -c 3000000 /dev/zero | cmp - body
    post 204 /quote '{"n":5}' "${WAIT[@]}"
    stop_serving
}

@test "when the time is up there is a location, which outlasts the server but not a purge" {
    local location
    serve -t quote --anyone --max-wait 50ms
    post 202 /quote '{"n":11}' -H 'Prefer: wait=99999999999999999999'
    assert_equal "$(jq .id body)" 1
    location=$(header Location)
    call 202 "$location"
    assert_equal "$(header Location)" "$location"
    kill -KILL "$server"
    serve -t quote --anyone
    background curl -sS "${WAIT[@]}" "$url$location" >answer
    eventually metric_is waiting 1
    scope-run -q
    wait $!
    assert_file answer '{"n":11}'
    call 200 "$location"
    mbox-ctl purge --older-than 0s
    call 410 "$location"
    stop_serving
}

@test "a caller can read only its own answers" {
    local location path
    A=first B=second serve -t quote --token-env A --token-env B
    post 202 /quote '{"n":1}' -H 'Prefer: respond-async' -H 'Idempotency-Key: k' --oauth2-bearer first
    location=$(header Location)
    post 202 /quote '{"n":1}' -H 'Prefer: respond-async' -H 'Idempotency-Key: k' --oauth2-bearer second
    scope-run -q
    call 200 "$(header Location)" --oauth2-bearer second
    assert_output '{"price":5,"for":"B"}'
    call 404 "$location" --oauth2-bearer second
    call 401 "$location"
    for path in 1 1- 1-0123456789abcdef "2-${location#*-}" "99999999999999-${location#*-}" ''; do
        call 404 "/answers/$path" --oauth2-bearer first
    done
    call 200 "$location" --oauth2-bearer first
    assert_output '{"price":5,"for":"A"}'
}

@test "a repeat is a 409 while the first request waits, and afterwards gets the same answer" {
    local key=(-H 'Idempotency-Key: k') first location
    serve -t quote --anyone
    ask_aside first '{"n":11}' "${key[@]}"
    first=$!
    eventually metric_is waiting 1
    post 409 /quote '{"n":11}' "${WAIT[@]}" "${key[@]}"
    assert_problem 'still waiting'
    location=$(header Location)
    post 422 /quote '{"n":12}' "${WAIT[@]}" "${key[@]}"

    # A caller who has given up does not keep its own next try out, or its connection.
    kill -KILL "$first"
    wait "$first" || true
    post 202 /quote '{"n":11}' -H 'Prefer: wait=0' "${key[@]}"
    assert_equal "$(header Location)" "$location"
    eventually metric_is waiting 0

    scope-run -q
    post 200 /quote '{"n":11}' "${WAIT[@]}" "${key[@]}"
    assert_output '{"n":11}'
    assert_equal "$(mbox-ls instances --json | wc -l)" 1
    poison-check
}

@test "a repeat of a request that asked for no answer gets none" {
    serve -t quote --anyone
    post 202 /quote '{"n":11}' -H 'Idempotency-Key: k'
    post 202 /quote '{"n":11}' -H 'Idempotency-Key: k' "${WAIT[@]}"
    assert_equal "$(jq .duplicate body) $(header Location)" 'true '
}

@test "each of many waiting callers gets its own answer" {
    local n requests=()
    serve -t quote --anyone
    for n in {11..110}; do
        requests+=(--next "${WAIT[@]}" -d "{\"n\":$n}" -o "answer.$n" "$url/quote")
    done
    background curl --no-progress-meter --parallel --parallel-immediate --parallel-max 100 \
        "${requests[@]:1}"
    eventually metric_is waiting 100
    scope-run -q
    wait $!
    for n in {11..110}; do assert_equal "$(<"answer.$n")" "{\"n\":$n}"; done
    stop_serving
}

@test "on SIGTERM a waiting caller gets its location" {
    serve -t quote --anyone
    ask_aside waiting '{"n":11}'
    eventually metric_is waiting 1
    stop_serving
    wait $!
    grep -x ' 202' waiting
    grep '^Location: /answers/1-' waiting.head
}

@test "a reply's status may be digits in a text, and one that cannot be sent is no success" {
    printf '%s\n' 'flow say' 'receive r = say' 'reply "said" with {status: $r.status}' >say.flow
    serve -t say --anyone
    background scope-run -q -f say.flow
    post 404 /say '{"status":"404"}' "${WAIT[@]}"
    assert_output said
    post 200 /say '{"status":"shipped"}' "${WAIT[@]}"
    post 205 /say '{"status":205}' "${WAIT[@]}"
    assert_output ''
    for status in 302 100 4040 -1 404.5; do
        post 500 /say "{\"status\":$status}" "${WAIT[@]}"
        assert_problem 'was stored'
    done
    grep 'status 4040' log
    stop_serving
}
