# shellcheck shell=bats

bats_load_library sagabox.bash

setup() {
    scratch_box
    cp "$BATS_TEST_DIRNAME"/* .
}

# books PARTNER ORDER: what the partner has done for it, in order.
books() {
    awk -v order="$2" '$4 == order { print $3 }' "$1.log" | paste -sd ' '
}

order() {
    ./shop "$@" && ./run.sh
}

ship() {
    ./warehouse && ./run.sh
}

@test "the orders of a zip are shipped, and one with a bad address is undone" {
    order orders.csv orders.xml
    assert_state waiting completed waiting waiting
    assert_compensated order/2 stock
    ship
    [ "$(jq -c '[.id, .paid]' out/customer/* | paste -sd ' ')" = \
        '[4471,39.8] [4472,null] [4473,45] [4474,27]' ]
    grep -q 'Zoë Müßig' carrier.log
    grep -q 'Søren Prøve' carrier.log
    assert_needs_attention
}

@test "a zip that is sent again changes nothing" {
    order orders.xml
    ship
    order orders.xml
    assert_state completed completed
    [ "$(books stock 4473)" = reserve ]
    assert_needs_attention
}

@test "amendments apply in sequence, though they come backwards and before their order" {
    order amendments.csv
    order orders.csv
    ship
    [ "$(awk '$3 $4 == "reserve4471" { print $5 }' stock.log | paste -sd ' ')" = '2 3 4' ]
    [ "$(books carrier 4471)" = 'buy void buy void buy' ]
    [ "$(jq -c '[.revision, .paid]' out/customer/4471.json)" = '[3,79.6]' ]
}

@test "orders wait for a carrier that is down" {
    touch carrier.down
    order orders.xml
    assert_needs_attention
    rm carrier.down
    time_travel 1h
    ./run.sh
    ship
    assert_state completed completed
    [ "$(books stock 4473), $(books carrier 4473)" = 'reserve, buy' ]
}

@test "four hours of silence undo an order, and a note that comes later is reported" {
    order orders.csv
    time_travel 4h
    ./run.sh
    assert_compensated order/1 warehouse label stock
    grep -q 'the warehouse did not answer' out/customer/4471.json
    rm out/warehouse/4471-1-cancel.json
    ship
    time_travel 1h
    [ "$(poison-check --json | jq -r .kind)" = reply ]
}

@test "orders that wait finish on their own version of the flow" {
    order orders.csv
    sed -i 's/tracking:/parcel:/' order.flow
    order orders.xml
    ship
    grep -q tracking out/customer/4471.json
    grep -q parcel out/customer/4473.json
}

# An order that was in hand at several kills in a row is taken for their cause.
has_finished() {
    poison-check -q --resume --reason 'poison*'
    ship
    [ "$(mbox-ls instances --json --state completed | wc -l)" = 4 ]
}

@test "the books balance after random kills" {
    ./shop orders.csv orders.xml amendments.csv
    kill_at_random ./run.sh
    eventually has_finished
    [ "$(books stock 4471)" = 'reserve release reserve release reserve' ]
    [ "$(books carrier 4471)" = 'buy void buy void buy' ]
    [ "$(books stock 4472), $(books carrier 4472)" = 'reserve release, ' ]
    [ "$(books stock 4473), $(books carrier 4473)" = 'reserve, buy' ]
    [ "$(books stock 4474), $(books carrier 4474)" = 'reserve, buy' ]
    mbox-ctl verify
}
