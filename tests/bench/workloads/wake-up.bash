# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A reply's put and the run that finishes its instance, among many instances that wait. The peak
# memory and the syncs are those of making them all wait.
size=1000000 baseline=1 unit=ms runs=1

prepare() {
    cat >wait.flow <<'END'
flow wait
receive order = order
scope answer long-running --timeout 30d
    receive reply = reply by .to = $order.id
end
END
    scope-run --declare wait.flow
    seq -f '{"id":%.0f}' "$n" | mbox-put -q -t order --split lines
    measured scope-run
}

# Each instance that is woken is replaced, so that as many wait each time.
work() {
    local i id start
    for ((i = 0; i < 51; i++)); do
        id=$((i * 7919 % n + 1))
        start=$EPOCHREALTIME
        mbox-put -q -t reply <<<"{\"to\":$id}"
        scope-run
        milliseconds_since "$start"
        mbox-put -q -t order <<<"{\"id\":$id}"
        scope-run
    done | median >figure
}

verify() {
    expect completed "$(mbox-ls instances --state completed --json | wc -l)" 51
}
