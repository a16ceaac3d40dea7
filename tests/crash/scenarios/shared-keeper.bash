# shellcheck shell=bash
# shellcheck disable=SC2016
# A job starts a committer for the puts that it makes, and is that one's keeper.

prepare() {
    mbox-sub order --declare
    echo 'for n in 1 2 3 4 5; do echo $n | mbox-put -q -t order || exit 75; done' >job
}

act() {
    until_acknowledged scope-run job -- sh job
}

check() {
    pending order 1 2 3 4 5
    states completed
}
