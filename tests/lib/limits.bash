# shellcheck shell=bash
# For the tests of limits, which run with memory and processor time capped.

load "${BASH_SOURCE[0]%/*}/helper"

# at_edge NAME MOST TRY: `TRY MOST` is accepted, and with one more the limit is named.
at_edge() {
    echo "$3:"
    run -0 within "$3" "$2"
    run within "$3" $(($2 + 1))
    assert_failure
    assert_output --partial "limit '$1'"
}

within() (
    [[ ${SANITIZE:-} ]] || ulimit -v "${MEMORY:-65536}" -t "${TIME:-30}"
    "$@"
)

# letters COUNT
letters() {
    head -c "$1" /dev/zero | tr '\0' x
}
