#!/usr/bin/env bats
# share/examples/orders, as `make demo` runs it.

load ../lib/helper

@test "the demo tells its story on one screen, and leaves nothing behind" {
    mkdir scratch
    TMPDIR=$PWD/scratch run -0 --keep-empty-lines "$ROOT/share/examples/orders/demo"
    assert_line '    orders interrupted: 3'
    assert_line '    1002: reserve 4 teacup, charge 13.00, ship to US'
    assert_line '    1003: reserve 1 stove, charge 84.00, REFUND 84.00, RELEASE bin B3'
    assert_line '    out/shipped/1005.json  {"id":"1005","paid":6.60,"tracking":"CH-1005"}'
    assert_line '    out/cancelled/1003.json  {"id":"1003","refunded":84.00}'
    assert_line --partial 'poison-check --resume order/4'
    assert_line --regexp 'order/3 +undone +stock$'
    refute_line --regexp '^.{101}'
    assert [ "${#lines[@]}" -le 50 ]
    assert_equal "$(ls -A scratch)" ''
    assert [ ! -e box ]
}
