# shellcheck shell=bash
# The set-up of tests of HTTP ports: a server that notes each request.

setup_file() {
    start_http
}

teardown_file() {
    stop_servers
}

setup() {
    scratch_box
    start_http
    : >"$SERVERS/requests"
    export HOME=$PWD
    unset SSL_CERT_FILE
}

# assert_requests FILTER RESULT...: applies a jq filter to each request that the server has had.
assert_requests() {
    assert_equal "$(jq -r "$1" "$SERVERS/requests")" "$(printf '%s\n' "${@:2}")"
}
