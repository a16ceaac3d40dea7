#!/usr/bin/env bats
# Short-lived tools share their commits through a committer, which neither end can be harmed by.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper

setup() {
    scratch_box
    skip_if_postgres
    SOCKET=$SAGABOX/run/socket.$(id -u)
    mbox-sub order --declare
}

knock() {
    mbox-put -q -t knock </dev/null && [[ -S $SOCKET ]]
}

# Sets $keeper to a follower, and $committer to the helper that it has started.
start_committer() {
    background mbox-sub idle --follow --ack </dev/null
    keeper=$!
    eventually knock
    committer=$(pgrep -P "$keeper" -x committer)
}

has_ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

is_stopped() {
    grep -q '^State:.[tT]' "/proc/$1/status"
}

# stop_at CALL N COMMAND...: starts it, and sets $stopped to its process once it stands still after
# its Nth such call. $tracer ends with its status.
stop_at() {
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 \
        background strace -qq -o trace -e "trace=${1%%:*}" -e "inject=$1:signal=STOP:when=$2" "${@:3}"
    tracer=$!
    eventually grep -qs 'stopped by SIGSTOP' trace
    stopped=$(pgrep -P "$tracer")
}

# A put's one recvfrom is its check that the transaction which it was given still stands.
stop_in_transaction() {
    stop_at recvfrom:error=EAGAIN 1 "$@"
}

stored() {
    run -0 mbox-sub order --peek --body
    assert_output "$(printf '%s\n' "$@")"
    mbox-ctl verify -q
}

@test "a put beside a follower neither loads SQLite nor syncs" {
    start_committer
    traced -e trace=openat,fdatasync,fsync mbox-put -t order <<<one >news
    assert_equal "$(jq -r .type news)" order
    run -1 grep -e libsqlite -e 'sync(' trace
    stored one
}

@test "keys, routes and large bodies are the same through a committer" {
    mbox-sub big -t order --where '.n > 1' --declare
    start_committer
    mbox-put -q -t order -k a <<<'{"n":1}'
    run -0 mbox-put -t order -k a <<<'{"n":1}'
    assert_output --partial '"duplicate":true'
    mbox-put -q -t order -k b <<<'{"n":2}'
    stored '{"n":1}' '{"n":2}'
    run -0 mbox-sub big --peek --body
    assert_output '{"n":2}'
    mbox-sub blob --declare
    head -c 5000000 /dev/urandom >large
    mbox-put -q -t blob large
    mbox-sub blob -- cmp - large
    assert [ -S "$SOCKET" ]
}

@test "a box whose path is too long for a socket's address has a committer too" {
    SAGABOX=$PWD/$(printf 'd%.0s' {1..120})/box SOCKET=$SAGABOX/run/socket.$(id -u)
    mbox-sub order --declare
    start_committer
    traced -e trace=fdatasync,fsync mbox-put -q -t order <<<one
    assert_file trace
    stored one
}

@test "the committer has gone when its keeper has" {
    start_committer
    kill "$keeper"
    wait "$keeper"
    has_ended "$committer"
    assert_equal "$(leftovers)" ''
}

@test "the committer of a keeper that is killed ends by itself" {
    start_committer
    kill -KILL "$keeper"
    eventually has_ended "$committer"
    assert [ ! -e "$SOCKET" ]
}

@test "a keeper that is stopped holds up no put" {
    start_committer
    kill -STOP "$keeper"
    mbox-put -q -t order <<<one
    stored one
}

@test "a committer that is killed is replaced" {
    start_committer
    kill -KILL "$committer"
    mbox-put -q -t order <<<one
    replaced() { knock && pgrep -P "$keeper" -x committer | grep -vx "$committer"; }
    eventually replaced
    stored one
}

@test "a put goes round a committer that is stopped" {
    start_committer
    kill -STOP "$committer"
    mbox-put -q -t order <<<one
    kill -CONT "$committer"
    mbox-put -q -t order <<<two
    stored one two
}

@test "a put is stored once if the committer is killed before, in or after its sync" {
    local bodies=()
    for fault in {pwrite64,"$(sqlite_sync)"}:{error=EIO,signal=KILL} flock:signal=KILL:when=2; do
        start_committer
        mbox-put -q -t knock </dev/null
        background strace -o trace -p "$committer" -e "inject=$fault" 2>attached
        eventually grep -q attached attached
        mbox-put -q -t order <<<"$fault"
        bodies+=("$fault")
        eventually has_ended "$committer"
        kill "$keeper"
        wait
        rm -f attached "$SOCKET"
    done
    stored "${bodies[@]}"
}

@test "a put whose committer is killed in its transaction makes that again" {
    start_committer
    echo one >input
    stop_in_transaction mbox-put -q -t order input
    kill -KILL "$committer"
    kill -CONT "$stopped"
    wait "$tracer"
    stored one
}

@test "it exits 75, and stores nothing, if the box has changed by then" {
    start_committer
    echo one >input
    stop_in_transaction mbox-put -q -t order input 2>errors
    kill -KILL "$committer"
    mbox-put -q -t order <<<two
    kill -CONT "$stopped"
    wait "$tracer" || status=$?
    assert_equal "$status" 75
    run -0 cat errors
    assert_output --partial 'this commit was not made; try again'
    stored two
}

@test "a put that is killed in its transaction leaves nothing, and holds up nobody" {
    start_committer
    echo one >input
    stop_in_transaction mbox-put -q -t order input
    kill -KILL "$stopped"
    mbox-put -q -t order <<<two
    stored two
}

@test "a put that stands still in its transaction is dropped after SAGABOX_TIMEOUT" {
    SAGABOX_TIMEOUT=3s start_committer
    echo one >input
    stop_in_transaction mbox-put -q -t order input 2>errors
    mbox-put -q -t order <<<two
    kill -CONT "$stopped"
    wait "$tracer" || status=$?
    assert_equal "$status" 75
    stored two
}

@test "a put says that it waits for a committer which was stopped in its commit" {
    start_committer
    background strace -o trace -p "$committer" -e "inject=$(sqlite_sync):signal=STOP:when=1" \
        2>attached
    eventually grep -q attached attached
    SAGABOX_TIMEOUT=3s run -75 mbox-put -t order <<<one
    assert_output --partial 'cannot tell whether the last commit was made'
    assert_output --partial "process $committer (committer)"
    kill -CONT "$committer"
    mbox-put -q -t order <<<two
    stored one two
}

@test "a process that may not write the box cannot put through the socket" {
    unshare -rm true || skip 'no file system can be mounted here'
    start_committer
    run -74 unshare -cm --keep-caps sh -c \
        'mount --bind -o ro "$SAGABOX" "$SAGABOX" && mbox-put -t order' <<<one
    stored
}

@test "the socket is its user's alone, whatever the umask" {
    umask 0
    start_committer
    assert_equal "$(stat -c %a "$SOCKET")" 700
}

@test "a script's steps share a committer, and are undone and skipped as ever" {
    script job <<'END'
for n in 1 2 3 4 5 6; do
    scope-run "step-$n" --undo 'echo "undo $1" >>story' -- echo "$n" >/dev/null
done
until [ -S "$1" ]; do sleep 0.01; done
scope-run shared --undo 'echo undo shared >>story' -- sh -c 'echo shared >>story'
test -e ready || exit 75
scope-run fails -- false
END
    run -75 scope-run job -- ./job "$SOCKET"
    assert_equal "$(leftovers)" ''
    touch ready
    run -1 scope-run job -- ./job "$SOCKET"
    assert_file story shared 'undo shared' 'undo '{6,5,4,3,2,1}
}

@test "a job with hundreds of steps completes beside a committer" {
    start_committer
    scope-run job -- sh -ec 'for n in $(seq 250); do scope-run "$n." -- echo "$n"; done' >printed
    assert_equal "$(cat printed)" "$(seq 250)"
    assert_equal "$(mbox-ls instances --json | jq -r .state)" completed
}

@test "many loops of puts with nothing else running store each once, and leave nothing" {
    for loop in {1..8}; do
        background bash -ec 'for n in {1..25}; do mbox-put -q -t order <<<"$0.$n"; done' "$loop"
    done
    for pid in "${background_pids[@]}"; do wait "$pid"; done
    assert_equal "$(leftovers)" ''
    run -0 mbox-sub order --peek --body
    assert_equal "$(sort <<<"$output")" "$(printf '%s\n' {1..8}.{1..25} | sort)"
}

@test "a put to many ordered subscriptions goes through a committer" {
    for n in {1..40}; do mbox-sub "copy$n" -t order --order-by .id --declare; done
    start_committer
    traced -e trace=fdatasync,fsync mbox-put -q -t order <<<'{"id":1}'
    assert_file trace
    run -0 mbox-sub copy40 --ack --body
    assert_output '{"id":1}'
}

@test "a put that is stopped while it waits to begin holds up nobody, and then goes on" {
    start_committer
    echo one >input
    traced -s 200 -e trace=sendmsg mbox-put -q -t order </dev/null
    stop_at sendmsg "$(grep -n -m 1 'SELECT floor' trace | cut -d : -f 1 && rm trace)" \
        mbox-put -q -t order input
    run -0 mbox-put -q -t order <<<two
    assert_output ''
    kill -CONT "$stopped"
    wait "$tracer"
    stored '' two one
}

@test "a committer whose journal has been replaced commits nothing more to the old one" {
    start_committer
    rm "$SAGABOX"/journal.db*
    mbox-sub order --declare
    mbox-put -q -t order <<<one
    stored one
}

@test "a put stays with its box if that is moved, and another takes its place" {
    start_committer
    head -c 5000000 /dev/zero >large
    stop_at read 3 mbox-put -q -t order large
    kill "$keeper"
    wait "$keeper"
    mv box old
    mbox-sub order --declare
    kill -CONT "$stopped"
    wait "$tracer"
    stored
    mbox-sub -b old order -- cmp - large
    mbox-ctl -b old verify -q
}

@test "a put does not wait on a committer with a lower priority" {
    (($(nice) < 19)) || skip 'there is no lower priority'
    start_committer
    renice -n 19 -p "$committer"
    traced -e trace=fdatasync,fsync mbox-put -q -t order <<<one
    grep sync trace
    stored one
}
