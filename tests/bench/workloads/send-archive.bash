# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Zips of all that is due. Linear is a ratio of 1.
. "$bench/ports.bash"
size=100000 baseline=10000

declare_port() {
    mbox-send "$@" --to archive:out/
}

count_delivered() {
    find out -type f -exec bsdtar -tf {} \; | wc -l
}
