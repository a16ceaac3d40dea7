# shellcheck shell=bash disable=SC2034
# As upgrade, for a box in PostgreSQL.

postgres_box
modes=$MODES
like upgrade
MODES=$modes KIND=postgres

prepare() {
    unpack_fixture "$KIND"
}

act() {
    mbox-ctl upgrade
}

check() {
    finish_fixture "$KIND" look work || exit
}
