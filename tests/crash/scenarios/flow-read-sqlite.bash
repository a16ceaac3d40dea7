# shellcheck shell=bash
# An atomic scope that reads commits once, and goes on with the rows and the time that it wrote by.

[[ $SERVER != none ]] || DATABASE=sqlite:bank.db

prepare() {
    sql 'CREATE TABLE account (balance int); INSERT INTO account VALUES (10);
        CREATE TABLE ledger (had int, stamp text)'
    flow order <<END
flow order
database bank $DATABASE
receive order = order
scope pay atomic RETRY
    sql found = bank 'SELECT balance FROM account'
    set entry = {had: \$found[0].balance, stamp: now()}
    if \$entry.had >= 7
        sql bank 'UPDATE account SET balance = :had - 7' with \$entry
        sql rest = bank 'SELECT balance FROM account'
        sql bank 'INSERT INTO ledger VALUES (:had, :stamp)' with \$entry
        publish paid [\$entry.had, \$rest[0].balance, \$entry.stamp]
    end
end
END
    mbox-sub paid --declare
    orders 1
}

act() {
    drain scope-run
}

check() {
    same balance "$(sql 'SELECT balance FROM account')" 3
    same ledger "$(sql 'SELECT had FROM ledger')" 10
    pending paid "[10,3,\"$(sql 'SELECT stamp FROM ledger')\"]"
    states completed
}
