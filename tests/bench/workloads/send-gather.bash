# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A million members as one file, through a command. Linear is a ratio of 1.
. "$bench/ports.bash"
size=1000000 baseline=100000

declare_port() {
    mbox-send "$@" --gather --through cat --to file:out/
}

count_delivered() {
    expect files "$(find out -type f | wc -l)" 1 && cat out/* | wc -l
}
