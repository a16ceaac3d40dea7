# shellcheck shell=bash
# For the tests of mbox-put: a subscription that sees every message, and ways to look at them.

setup() {
    scratch_box
    mbox-sub all -t '*' --declare
}

# messages FILTER: applies a jq filter to each message that has been published.
messages() {
    mbox-sub all --peek | jq -c -r "$1"
}

# assert_messages FILTER RESULT...
assert_messages() {
    assert_equal "$(messages "$1")" "$(printf '%s\n' "${@:2}")"
}

assert_no_messages() {
    assert_equal "$(messages .id)" ''
}

has_messages() {
    (($(mbox-sub all --peek | wc -l) == $1))
}

# refused FILTER: applies a jq filter to each thing that is suspended.
refused() {
    { poison-check --json || true; } | jq -c -r "$1"
}

assert_none_refused() {
    assert_equal "$(refused .reason)" ''
}

# refused_body: the body of the one thing that is suspended.
refused_body() {
    mbox-ls body "$(refused .ref)"
}

# put STATUS ARG...: runs mbox-put, which must exit with that status.
put() {
    run "-$1" --separate-stderr mbox-put "${@:2}"
}

# assert_damaged FILE TEXT ARG...: nothing is published, and the file's bytes are suspended.
assert_damaged() {
    put 1 "$1" "${@:3}"
    assert_stderr "$2"
    assert_no_messages
    refused_body | cmp - "$1"
    poison-check --all --discard >/dev/null
}

# repeat TEXT COUNT
repeat() {
    yes "$1" | head -n "$2" | tr -d '\n'
}
