# shellcheck shell=bash
# A body that goes into a blob.

prepare() {
    mbox-sub order --declare
    seq 200000 >"$WORLD/input"
}

act() {
    until_acknowledged mbox-put -t order -k 1 "$WORLD/input"
}

check() {
    same body "$(mbox-sub order -- cksum)" "$(cksum <"$WORLD/input")"
    same blobs "$(find box/blobs -type f | wc -l)" 1
}
