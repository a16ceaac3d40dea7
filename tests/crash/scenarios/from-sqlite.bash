# shellcheck shell=bash
# Each row is published once, and then marked.

[[ $SERVER != none ]] || DATABASE=sqlite:shop.db

prepare() {
    sql 'CREATE TABLE orders (id int); INSERT INTO orders VALUES (1), (2)'
    mbox-sub order --declare
}

act() {
    mbox-put -t order --from "$DATABASE" --key-from .id \
        --sql 'SELECT id FROM orders' --after 'DELETE FROM orders WHERE id = :id'
}

check() {
    pending_in_any_order order '{"id":1}' '{"id":2}'
    same rows "$(sql 'SELECT count(*) FROM orders')" 0
}
