# shellcheck shell=bash
# The good members make exactly one file, with the first control number, and the bad one is set aside.

prepare() {
    mbox-send order --declare --to file:out/ --gather --require '.id != 2' \
        --map '[sequence("file"), .[].id]' --retry "$RETRY" --retry-delay 0
    orders 1 2 3
}

act() {
    drain mbox-send
}

attention() {
    stuck 2@order
}

recover() {
    take out cat
    act
}

check() {
    take out cat
    same files "$(grep -o '\[.*\]' "$WORLD/taken")" '[1,[1,3]]'
    holds out
}
