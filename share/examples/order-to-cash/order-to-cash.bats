# shellcheck shell=bats

bats_load_library sagabox.bash

setup() {
    scratch_box
    cp "$BATS_TEST_DIRNAME"/* .
    sqlite3 stock.db <stock.sql
}

# sent TAG FIELDS: those fields of each such segment that the customer has got, sorted.
sent() {
    cat out/SHOP/* | tr -d '~' | grep "^$1\*" | cut -d '*' -f "$2" | sort | paste -sd ' '
}

stock() {
    sqlite3 stock.db 'SELECT free FROM stock ORDER BY sku' | paste -sd ' '
}

ship() {
    find out/warehouse -name '*.json' -exec mv {} in/shipped/ \;
    ./run.sh
}

@test "a group gets one 997, each order an 855, and what is shipped an 810" {
    ./customer 1 && ./run.sh
    [ "$(sent AK9 2-)" = 'A*2*2*2' ]
    [ "$(sent BAK 3,4)" = 'AD*PO-1A RD*PO-1B' ]
    [ "$(stock)" = '1 97 90' ]
    [ -z "$(sent BIG 5)" ]
    sed -i 's/"quantity":10/"quantity":4/' out/warehouse/*
    ship
    [ "$(sent BIG 3,5), $(sent TDS 2)" = '1001*PO-1A, 2950' ]
    [ "$(sent GS 7)" = '1 2 3 4' ]
    assert_needs_attention
}

@test "an interchange that is sent again changes nothing, and is reported if it differs" {
    ./customer 1 && ./run.sh
    ./customer 1 && ./run.sh
    assert_needs_attention
    sed 's/ANVIL/NUT/' taken/1.edi >in/orders/changed.edi
    ./run.sh
    [ "$(sent GS 7), $(stock)" = '1 2 3, 1 97 90' ]
    [ "$(poison-check --json | jq -r .reason | grep -c conflict)" = 1 ]
}

@test "a file with a wrong count is left for a person, and gets no answer" {
    ./customer 1
    sed -i 's/SE\*5\*0002/SE*9*0002/' in/orders/1.edi
    ./run.sh
    [ ! -e out/SHOP ]
    [ "$(poison-check --json | jq -r .kind)" = input ]
}

@test "an answer that cannot be written is left for a person, and uses no control number" {
    ./customer 1
    sed -i 's/\*/|/g; s/PO-1A/PO*1A/' in/orders/1.edi
    ./run.sh
    assert_needs_attention order/1
    [ "$(find out/SHOP -type f | cut -c 10-18 | sort | paste -sd ' ')" = '000000001 000000002' ]
}

# An order that was in hand at several kills in a row is taken for their cause.
has_finished() {
    poison-check -q --resume --reason 'poison*'
    ship
    [ "$(mbox-ls instances --json --state completed | wc -l)" = 9 ]
}

@test "the books and the control numbers balance after random kills" {
    ./customer 1 && ./customer 2 && ./customer 3
    kill_at_random ./run.sh
    mv out/warehouse/* in/shipped/
    kill_at_random ./run.sh
    eventually has_finished
    [ "$(sent ISA 14)" = "$(seq -f %09g -s ' ' 12)" ]
    [ "$(sent AK1 3), $(sent AK9 5)" = '1 2 3, 2 2 2' ]
    [ "$(sent BAK 3,4)" = 'AD*PO-1A AD*PO-2A AD*PO-3A RD*PO-1B RD*PO-2B RD*PO-3B' ]
    [ "$(sent BIG 3), $(sent TDS 2)" = '1001 1002 1003, 3100 3100 3100' ]
    [ "$(stock)" = '1 91 70' ]
    mbox-ctl verify
}
