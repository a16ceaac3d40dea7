# shellcheck shell=bash
# For tests against an SFTP server. The folder `remote` of each is $url on it.

load "${BASH_SOURCE[0]%/*}/helper"
load "${BASH_SOURCE[0]%/*}/delivery"
load "${BASH_SOURCE[0]%/*}/servers"

setup_file() {
    start_sshd
}

teardown_file() {
    stop_servers
}

setup() {
    scratch_box
    [[ $(id -un) != nobody ]] || skip "sshd refuses nobody, whose account is locked"
    start_sshd
    export HOME=$SSH_HOME
    unset SSH_AUTH_SOCK
    mkdir remote
    # shellcheck disable=SC2034
    url=$SFTP$PWD/remote/
}

# assert_remote NAME...: all that is under it, hidden files included.
assert_remote() {
    assert_equal "$(cd remote && find . ! -type d -printf '%P\n' | LC_ALL=C sort)" \
        "$(printf '%s\n' "$@")"
}
