# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads that split one file. Each sets `how`, and has `convert` make it from JSON Lines.
# Stderr gets its speed as a share of that of `library`, which only reads the file, plus a plain put.
. "$bench/lines.bash"
size=500000 baseline=50000

library() {
    :
}

prepare() {
    mbox-sub order --declare
    make_lines "$n" >lines
    convert <lines >input
}

work() {
    measured mbox-put -q -t order "${how[@]}" input
}

verify() {
    expect messages "$(mbox-ls subs --json | jq 'select(.name == "order").ready')" "$n"
    [[ $mode == timed ]] && ((n > $(scaled "$baseline"))) || return 0
    sync -f .
    local start=${EPOCHREALTIME/./}
    library
    mbox-put -q -t order --split lines lines
    echo "$name: $((100 * (${EPOCHREALTIME/./} - start) / elapsed))% of the library plus a put" >&2
}
