# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A file of lines. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split lines)

convert() {
    cat
}
