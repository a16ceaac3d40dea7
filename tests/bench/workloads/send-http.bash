# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A POST for each message, one at a time. Linear is a ratio of 1.
. "$bench/ports.bash"
. "$bench/servers.bash"
start_http
size=5000 baseline=500

declare_port() {
    : >"$SERVERS/requests"
    mbox-send "$@" --to "$HTTP/"
}

count_delivered() {
    wc -l <"$SERVERS/requests"
}
