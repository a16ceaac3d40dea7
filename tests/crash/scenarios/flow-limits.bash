# shellcheck shell=bash
# No kill loses a place or a turn, lets in one instance too many, or hides an expiry.

prepare() {
    flow order <<'END'
flow order --max-instances 2
receive order = order
run RETRY --rate 1/1m --concurrency 1 effect "order${$order.id}"
publish note $order.id
receive never = shipped by .id = 1
END
    mbox-sub note --declare
    echo '{"id":9}' | mbox-put -q -t order --priority 2 --expires 1ms
    orders 1 2
    echo '{"id":3}' | mbox-put -q -t order --priority 1
}

act() {
    drain scope-run
}

check() {
    effects_in_any_order order1 order3
    pending_in_any_order note 1 3
    states waiting waiting
    [[ $(mbox-trace --json 1 | grep -c '"expired"') == 1 ]]
}
