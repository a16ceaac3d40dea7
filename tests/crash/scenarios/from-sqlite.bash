# shellcheck shell=bash
# Each row is published once, and then marked.

prepare() {
    sqlite3 shop.db 'CREATE TABLE orders (id); INSERT INTO orders VALUES (1), (2)'
    mbox-sub order --declare
}

act() {
    mbox-put -t order --from sqlite:shop.db --key-from .id \
        --sql 'SELECT id FROM orders' --after 'DELETE FROM orders WHERE id = :id'
}

check() {
    same bodies "$(mbox-sub order --peek --body | sort)" '{"id":1}' '{"id":2}'
    same rows "$(sqlite3 shop.db 'SELECT id FROM orders')"
}
