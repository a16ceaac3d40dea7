# shellcheck shell=bash
# An atomic scope's messages are published together and once.

prepare() {
    mbox-sub note --declare
}

act() {
    until_acknowledged scope-run announce --atomic -- \
        sh -ec 'echo first | mbox-put -t note; echo second | mbox-put -t note'
}

check() {
    pending note first second
    states completed
}
