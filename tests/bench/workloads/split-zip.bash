# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Lines in a zip. Linear is a ratio of 1.
. "$bench/splitters.bash"
how=(--unpack --split auto)

convert() {
    cat >orders.jsonl && zip -q -1 orders.zip orders.jsonl && cat orders.zip
}

library() {
    bsdtar -xOf input >/dev/null
}
