# shellcheck shell=bats

bats_load_library sagabox.bash

setup() {
    scratch_box
    cp "$BATS_TEST_DIRNAME"/* .
    export SHOP_TOKEN=shop-token CLIENT_SECRET=client-secret no_proxy=127.0.0.1
    touch backend.log
    ./make-keys
    api=$(./start)
}

teardown() {
    ./stop
}

# call PATH CURL-ARG...
call() {
    curl -sS "$api$1" --oauth2-bearer "$SHOP_TOKEN" "${@:2}"
}

# order ID SKU TOTAL: prints the answer.
order() {
    call /order -H 'Prefer: wait=60' -H "Idempotency-Key: order-$1" \
        --json "{\"id\": $1, \"sku\": \"$2\", \"total\": $3}"
}

is_put_off() {
    mbox-ls subs --json | jq -se 'any(.retrying > 0)' >/dev/null
}

effects() {
    paste -sd , backend.log
}

@test "an order is charged once, a declined one is undone, and a token that expires is renewed" {
    [ "$(order 1 tea 20)" = '{"accepted":true,"receipt":"/charges/1"}' ]
    [ "$(order 1 tea 20)" = '{"accepted":true,"receipt":"/charges/1"}' ]
    rm tokens
    [ "$(order 2 tea 900)" = '{"accepted":false,"reason":"CREDIT_LIMIT"}' ]
    [ "$(order 3 silk 20)" = '{"accepted":false,"reason":"OUT_OF_STOCK"}' ]
    [ "$(effects)" = 'reserved 1,charged 1,reserved 2,released 2' ]
    assert_needs_attention
}

@test "an order waits for a back end that is down, and strangers and bad orders are turned away" {
    [ "$(curl -sS -o /dev/null -w '%{http_code}' "$api/order" --json '{}')" = 401 ]
    [ "$(call /order -o /dev/null -w '%{http_code}' --json '{"id": 9}')" = 400 ]
    order 1 tea 20
    touch backend.down
    later=$(call /order -o /dev/null -w '%{http_code} %header{location}' -H 'Prefer: respond-async' \
        --json '{"id": 2, "sku": "tea", "total": 20}')
    [ "${later% *}" = 202 ]
    eventually is_put_off
    rm backend.down
    [ "$(call "${later#* }" -H 'Prefer: wait=60')" = '{"accepted":true,"receipt":"/charges/2"}' ]
    [ "$(effects)" = 'reserved 1,charged 1,reserved 2,charged 2' ]
    assert_needs_attention
}
