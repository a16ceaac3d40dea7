# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A shell command for each message. Linear is a ratio of 1.
. "$bench/ports.bash"
size=2000 baseline=200

declare_port() {
    mbox-send "$@" --to 'exec:echo >>out'
}

count_delivered() {
    wc -l <out
}
