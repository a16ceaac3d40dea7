#!/usr/bin/env bats
# Three hosts and a server, each in a network namespace of its own. SAGAS is how many they share.
# shellcheck disable=SC2016

load ../lib/postgres

HOSTS=(a b c)

# The server's namespace also holds the bridge that joins them. Nothing is routed out of it.
setup_file() {
    local host number=1
    export NET=sagabox-$$
    # Only a test can be skipped in bats 1.8, not a whole file.
    export WHY_NOT='make test-postgres runs these'
    [[ ${TEST_POSTGRES:-} ]] || return 0
    WHY_NOT='network namespaces cannot be made here'
    ip netns add "$NET" 2>/dev/null || return 0
    WHY_NOT=
    ip -n "$NET" link add hub up type bridge
    ip -n "$NET" address add 10.77.0.1/24 dev hub
    for host in "${HOSTS[@]}"; do
        ip netns add "$NET-$host"
        ip -n "$NET" link add "to-$host" up master hub type veth peer name wire netns "$NET-$host"
        ip -n "$NET-$host" address add "10.77.0.$((++number))/24" dev wire
        ip -n "$NET-$host" link set wire up
    done
    start_postgres
    stop_postgres
    echo 'host all tester 10.77.0.0/24 trust' >>"$SERVERS/postgres/data/pg_hba.conf"
    start_server
}

teardown_file() {
    local name
    [[ -z $WHY_NOT ]] || return 0
    [[ -z ${SERVERS:-} ]] || stop_servers
    for name in "$NET" "${HOSTS[@]/#/$NET-}"; do
        ip netns delete "$name" 2>/dev/null || true
    done
}

setup() {
    [[ -z $WHY_NOT ]] || skip "$WHY_NOT"
    own_box
}

teardown() {
    local host
    [[ -z $WHY_NOT ]] || return 0
    for host in "${HOSTS[@]}"; do
        kill_host "$host"
        plug "$host"
    done
    stop_background
}

# The test itself goes on using the server's Unix socket.
start_server() {
    local home=$SERVERS/postgres
    ip netns exec "$NET" bash -c "$(declare -f postgres_tool); postgres_tool \"\$@\"" - \
        pg_ctl -s -D "$home/data" -l "$home/log" start \
        -o "-k $home -c listen_addresses=10.77.0.1 -c fsync=off" 3>&-
}

# start_on HOST COMMAND...
start_on() {
    background as_host "$1" ip netns exec "$NET-$1" env SAGABOX_TIMEOUT=6s \
        "SAGABOX=postgres://tester@10.77.0.1/${OWN_BOX##*/}" "${@:2}" 2>>"log-$1"
}

# All that runs in a host's namespace was started there by start_on.
kill_host() {
    ip netns pids "$NET-$1" | xargs -r kill -KILL 2>/dev/null || true
}

# Its packets are then dropped, and neither end is told.
unplug() {
    ip -n "$NET" link set "to-$1" nomaster
}

plug() {
    ip -n "$NET" link set "to-$1" master hub
}

@test "a host that is cut off stops its command before another repeats it, and then comes back" {
    hanging_handler
    script repeat <<<'grep -s "^State:.[^Z]" "/proc/$(cat pids)/status"; echo "$SAGABOX_KEY" >>keys'
    put_lines order 1
    start_on a mbox-sub order -f -- ./handler
    eventually test -s keys
    start_on b mbox-sub order -f --max 1 -- ./repeat >overlap
    unplug a
    assert_exits 0 $!
    assert_file overlap
    has_lines keys 2
    assert_equal "$(uniq keys | wc -l)" 1

    touch go
    plug a
    put_lines order 2
    eventually has_lines seen 2
    grep -q reconnecting log-a
}

write_saga() {
    cat >order.flow <<'END'
flow order
worker steps node steps.mjs
port shipped file:shipped/

receive order = order
scope fulfil long-running
    run steps reserve
    undo steps release
    run steps ship
    send $order to shipped
catch
    compensate
    publish refunded $order
end
END
    cat >steps.mjs <<'END'
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

createInterface({ input: process.stdin }).on("line", (line) => {
  const { key, args: [step], body } = JSON.parse(line);
  const status = step === "ship" && body.id % 10 === 0 ? 1 : 0;
  appendFileSync(`steps-${process.env.SAGABOX_HOST}`, `${body.id} ${step} ${key}\n`);
  setTimeout(() => console.log(JSON.stringify({ key, status })), 10);
});
END
}

boot() {
    start_on "$1" scope-run -q -f order.flow
    start_on "$1" mbox-send -q -f
}

count_steps() {
    touch "steps-$1"
    wc -l <"steps-$1"
}

# Puts orders, a few at a time, until the host is in the midst of some. It may still be
# reconnecting when its share is used up, and then they go on as a trickle.
keep_busy() {
    local before last=$((put + sagas / 5))
    before=$(count_steps "$1")
    has_stepped() {
        (($(count_steps "$1") > before)) && return
        put_orders $((put + (put < last ? sagas / 25 : 10)))
        false
    }
    eventually has_stepped "$1"
    ((put >= last)) || put_orders "$last"
}

put_orders() {
    seq -f '{"id":%.0f}' $((put + 1)) "$1" | mbox-put -q -t order --split lines
    put=$1
}

is_settled() {
    [[ $(sql "SELECT count(*) FROM sagabox.work WHERE status < 11 AND queue <>
              (SELECT id FROM sagabox.queue WHERE name = 'refunded')") == 0 ]]
}

@test "each order comes out once, though hosts are killed and cut off, and the server crashes" {
    local sagas=${SAGAS:-3000} put=0 host
    write_saga
    on a scope-run --declare order.flow
    mbox-sub refunded --declare
    for host in "${HOSTS[@]}"; do boot "$host"; done

    keep_busy a
    kill_host a
    boot a
    keep_busy c
    unplug c
    keep_busy b
    unplug b
    kill_host b
    eventually grep -q reconnecting log-c
    plug b && plug c
    boot b
    keep_busy c
    crash_postgres
    start_server
    keep_busy b
    ((put >= sagas)) || put_orders "$sagas"
    sagas=$put

    local deadline=$((SECONDS + 60 + sagas / 100))
    until is_settled; do
        ((SECONDS < deadline)) || fail "$(mbox-ls; tail log-*)"
        sleep 0.2
    done
    assert_equal "$(find shipped -type f -exec cat {} + | jq .id | sort -n | cksum)" \
        "$(seq "$sagas" | grep -v '0$' | cksum)"
    assert_equal "$(mbox-sub refunded --ack --body | jq .id | sort -n | cksum)" \
        "$(seq 10 10 "$sagas" | cksum)"
    # A step may have been repeated, but never with another key.
    assert_equal "$(sort -u steps-* | wc -l)" $((2 * sagas + sagas / 10))
    run -0 poison-check
    run -0 mbox-ctl verify
}
