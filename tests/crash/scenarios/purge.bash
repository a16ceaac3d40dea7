# shellcheck shell=bash
# What is purged is in an archive, its blob is gone, and what is unsettled stays.

prepare() {
    seq 200000 >"$WORLD/input"
    mbox-sub order --declare
    mbox-put -q -t order "$WORLD/input"
    mbox-sub order -- true
    orders 2
    mkdir archives
}

act() {
    until_acknowledged mbox-ctl purge --older-than 0s --archive "archives/$BASHPID.tar"
}

check() {
    [[ $(cat archives/*.tar | tar -ixOf -) == *199999* ]] || same archived '' 'the first body'
    holds box/blobs
    pending order '{"id":2}'
}
