# shellcheck shell=bash
# A refused input that is replaced is read again, once.

prepare() {
    mbox-sub order --declare
    mbox-put -t order --split json <<<'[{"id":1},{"id"'
    echo '[{"id":1},{"id":2}]' >mended
}

act() {
    poison-check --all --replace mended
}

check() {
    pending order '{"id":1}' '{"id":2}'
}
