# shellcheck shell=bash
# A file that is written in parts, into a folder that has to be made, of a port that is new.

prepare() {
    seq 700000 >"$WORLD/input"
    mbox-put -q -t order "$WORLD/input"
}

act() {
    drain mbox-send order --to 'file:out/new/{@id}/body' --retry "$RETRY" --retry-delay 0
}

recover() {
    take out/new/1 cksum
    act
}

check() {
    take out/new/1 cksum
    taken "body $(cksum <"$WORLD/input")"
    holds out
}
