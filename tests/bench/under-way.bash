# shellcheck shell=bash disable=SC2034,SC2154
# For the longest that a lone put takes while one of so many MiB is under way. That is lines of 256
# bytes, put with the options in `how`, and makes `per_mib` messages for each MiB, or one.
size=4096 unit=ms runs=1

prepare() {
    mbox-sub order --declare
    mbox-sub large --declare
}

large_work() {
    measured mbox-put -q -t large "${how[@]}" \
        < <(yes "$(printf '{"pad":"%0245d"}' 0)" | head -c "${n}M")
}

work() {
    local start large
    large_work &
    large=$!
    while [[ -d /proc/$large ]]; do
        start=$EPOCHREALTIME
        mbox-put -q -t order <<<1
        milliseconds_since "$start"
        sleep 0.01
    done >waits
    wait "$large"
    sort -g waits | tail -n 1 >figure
}

verify() {
    expect 'small messages' "$(mbox-sub order --peek | wc -l)" "$(wc -l <waits)"
    expect 'large messages' "$(mbox-ls subs --json | jq 'select(.name == "large").ready')" \
        $((per_mib ? per_mib * n : 1))
}
