# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# The convoy of sagabox-flow(5), which gathers one customer's orders. Linear is a ratio of 1.
size=16000 baseline=1600 runs=1

prepare() {
    cat >batch.flow <<'END'
flow batch
port shipping file:out/{@id}.json
receive first = order by .customer
set orders = [$first]
set open = true
while $open
    listen
    on receive next = order by .customer
        set orders = $orders ++ [$next]
    on delay 1h
        set open = false
    end
end
send $orders to shipping
END
    scope-run --declare batch.flow
    seq "$n" | sed "s/.*/{\"customer\":1,\"id\":&,\"pad\":\"$(printf %070d 0)\"}/" >orders
    mbox-put -q -t order --split lines orders
}

work() {
    measured scope-run
}

verify() {
    SAGABOX_CLOCK=+2h scope-run -q
    SAGABOX_CLOCK=+2h mbox-send -q
    jq -c '.[]' out/*.json | cmp - orders
}
