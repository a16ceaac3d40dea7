# shellcheck shell=bash
# For the tests of migration.

load "${BASH_SOURCE[0]%/*}/upkeep"

# deploy LINE...: these lines follow the activation in a new version of the flow f.
deploy() {
    printf '%s\n' "$@" | flow
    scope-run -q --declare f.flow
}

# begin LINE...: deploys them, and runs one instance as far as it goes.
begin() {
    deploy "$@"
    put '{"id":1,"ref":"A"}'
    scope-run -q 2>/dev/null || true
}

groups() {
    mbox-ctl migrate --json "$@" | jq -r '"\(.count) \(.action): \(.detail)"'
}

# migrated [FLOW]: some instances move, and none is left.
migrated() {
    run -0 --separate-stderr mbox-ctl migrate --json "${1:-f}"
    assert_output --partial '"migrated"'
    sound
}

# left REASON: the one instance stays as it was, and the plan says so too.
left() {
    local before
    before=$(trace f/1 .detail)
    assert_equal "$(groups -n f)" "1 left: $1"
    run -1 mbox-ctl migrate f
    assert_output --partial "$1"
    assert_equal "$(trace f/1 .detail)" "$before"
}

# pay [BODY]: sends the reply that most of these flows wait for, and runs.
pay() {
    put "${1:-{\"id\":1\}}" paid
    scope-run -q
}

versions() {
    mbox-ls flows --json | jq -c 'select(.name == "f").versions'
}
