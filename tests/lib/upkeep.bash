# shellcheck shell=bash
# For the tests of backups and purges.

load "${BASH_SOURCE[0]%/*}/flow"

# sound: the box passes verify.
sound() {
    run -0 mbox-ctl verify
    assert_output ''
}

# settle NAME: drains a subscription.
settle() {
    mbox-sub "$1" --ack --body >/dev/null
}

# lines COUNT: so many lines of 200 bytes.
lines() {
    seq -f %0199.0f "$1"
}

blob_count() {
    find "$SAGABOX/blobs" -type f | wc -l
}

# stopped_at CALL N COMMAND...: starts it, and waits until it has stopped at its Nth such system
# call. `kill -CONT $stopped` lets it go on, and `wait $!` gives its status.
stopped_at() {
    rm -f trace
    # shellcheck disable=SC2016
    background traced -e "trace=$1" -e "inject=$1:signal=STOP:when=$2" \
        sh -c 'echo $$ >pid; exec "$@"' sh "${@:3}"
    eventually grep -qs 'stopped by SIGSTOP' trace
    # shellcheck disable=SC2034
    stopped=$(<pid)
}

# killed_at CALL N COMMAND...: true if it came as far as its Nth such call, and was killed there.
killed_at() {
    local status=0
    traced -e "trace=$1" -e "inject=$1:signal=KILL:when=$2" "${@:3}" >/dev/null 2>&1 || status=$?
    ((status == 137))
}
