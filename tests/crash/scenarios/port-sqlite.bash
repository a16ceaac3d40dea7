# shellcheck shell=bash
# Each row is inserted once, into a table that would accept it twice.

prepare() {
    sqlite3 shop.db 'CREATE TABLE orders (id)'
    mbox-send order --declare --to sqlite:shop.db --sql 'INSERT INTO orders VALUES (:id)' \
        --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

check() {
    same rows "$(sqlite3 shop.db 'SELECT id FROM orders ORDER BY id')" 1 2
}
