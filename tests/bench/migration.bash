# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# For migrating instances that each have an undo, and wait on a key that the new version changes.
size=1000000 runs=1

# order_flow KEY [LINE]
order_flow() {
    printf '%s\n' 'flow order' 'receive order = new-order' "${2:-}" 'scope booking long-running' \
        compensation 'log $order.id' end "receive reply = reply by $1 = \$order.id" >order.flow
    scope-run --declare order.flow
}

prepare() {
    order_flow .to
    seq -f '{"id":%.0f}' "$n" | mbox-put -q -t new-order --split lines
    scope-run
    order_flow .order $'set a = 1\nset b = 2'
    mbox-sub small -t order --declare
}

verify() {
    expect versions "$(mbox-ls flows --json | jq -c .versions)" "{\"2\":$n}"
}
