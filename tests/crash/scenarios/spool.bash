# shellcheck shell=bash
# Each file is published whole and once, and is removed.

prepare() {
    mbox-sub order --declare
    mkdir in
    printf 'a1\na2\n' >in/a
    printf 'b1\n' >in/b
}

act() {
    mbox-put -t order --spool in --settle 0 --split lines
}

check() {
    same bodies "$(mbox-sub order --peek --body | sort)" a1 a2 b1
    holds in
}
