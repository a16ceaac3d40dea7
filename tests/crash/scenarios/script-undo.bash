# shellcheck shell=bash
# compensate, for a script.

prepare() {
    scope-run close -- sh -ec "
        scope-run lock --undo 'effect unlock' -- true
        scope-run post --undo 'effect reverse' -- true"
}

act() {
    until_acknowledged compensate close
}

check() {
    effects reverse unlock
    states compensated
}
