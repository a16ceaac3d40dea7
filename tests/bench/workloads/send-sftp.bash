# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# An upload and a rename for each message. Linear is a ratio of 1.
. "$bench/ports.bash"
. "$bench/servers.bash"
start_sshd
export HOME=$SSH_HOME
size=1000 baseline=100

declare_port() {
    mkdir out
    mbox-send "$@" --to "$SFTP$PWD/out/"
}

count_delivered() {
    find out -type f | wc -l
}
