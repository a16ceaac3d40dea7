# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A file for each message. Linear is a ratio of 1.
. "$bench/ports.bash"
size=10000 baseline=1000

declare_port() {
    mbox-send "$@" --to file:out/
}

count_delivered() {
    find out -type f | wc -l
}
