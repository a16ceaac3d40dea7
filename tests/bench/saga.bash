# shellcheck shell=bash disable=SC2154
# For the sagas: three steps on an order of 200 bytes. For one order in ten the third step fails,
# and the first two are compensated.

make_orders() {
    awk -v count="$n" 'BEGIN {
        for (i = 1; i <= count; i++) {
            printf "{\"id\":%d,\"customer\":\"customer-%d\",\"sku\":\"SKU-0000-0042\",", i, i
            printf "\"quantity\":3,\"cents\":12999,\"currency\":\"EUR\","
            printf "\"address\":\"221 Example Street, Springfield\","
            print "\"note\":\"Leave the parcel at the front desk.\"}"
        }
    }' >orders
    failures=$((n / 10))
}

# prepare_saga FLOW
prepare_saga() {
    make_orders
    cp "$bench/$1" order.flow
    scope-run --declare order.flow
}

work() {
    measured mbox-put -q -t order --split lines orders
    measured scope-run -q order 2>log || die "$name: $(tail -n 3 log)"
}

# verify_instances STATE: that of the instances which were compensated.
verify_instances() {
    mbox-ls instances --json | jq -r '"\(.state) \(.undone)"' >ends
    expect 'orders shipped' "$(grep -cx 'completed 0' ends)" $((n - failures))
    expect 'orders compensated' "$(grep -cx "$1 2" ends)" "$failures"
}
