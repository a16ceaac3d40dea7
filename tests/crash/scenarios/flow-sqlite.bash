# shellcheck shell=bash
# A flow's statements take effect once each: alone, as an undo, and together in an atomic scope.

[[ $SERVER != none ]] || DATABASE=sqlite:shop.db

prepare() {
    sql 'CREATE TABLE ledger (entry int)'
    flow order <<END
flow order
database shop $DATABASE
receive order = order
scope fulfil long-running
    sql RETRY rows = shop 'INSERT INTO ledger VALUES (:id) RETURNING entry' with \$order
    undo RETRY sql shop 'INSERT INTO ledger VALUES (-1)'
    scope book atomic
        sql shop 'INSERT INTO ledger VALUES (2)'
        sql shop 'INSERT INTO ledger VALUES (3)'
        publish booked \$rows
    end
    throw unavailable
catch unavailable
    compensate
end
END
    mbox-sub booked --declare
    orders 1
}

act() {
    drain scope-run
}

check() {
    same rows "$(sql 'SELECT entry FROM ledger ORDER BY entry')" -1 1 2 3
    pending booked '[{"entry":1}]'
    states completed
}
