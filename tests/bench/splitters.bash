# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads that split one file. Each sets `how`, and has `convert` make it from JSON Lines.
. "$bench/lines.bash"
size=500000 baseline=50000

prepare() {
    mbox-sub order --declare
    make_lines "$n" | convert >input
}

work() {
    measured mbox-put -q -t order "${how[@]}" input
}

verify() {
    expect messages "$(mbox-ls subs --json | jq 'select(.name == "order").ready')" "$n"
}
