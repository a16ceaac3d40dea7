# shellcheck shell=bash
# Each row is inserted once, into a table that would accept it twice.

[[ $SERVER != none ]] || DATABASE=sqlite:shop.db

prepare() {
    sql 'CREATE TABLE orders (id int)'
    mbox-send order --declare --to "$DATABASE" --sql 'INSERT INTO orders VALUES (:id)' \
        --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

check() {
    same rows "$(sql 'SELECT id FROM orders ORDER BY id')" 1 2
}
