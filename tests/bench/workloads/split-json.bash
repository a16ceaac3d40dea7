# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One JSON array. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--split json)

convert() {
    sed '1s/^/[/; $!s/$/,/; $s/$/]/'
}
