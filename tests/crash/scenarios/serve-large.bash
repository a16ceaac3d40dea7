# shellcheck shell=bash
# A body that goes through a scratch file into a blob, and then another under its key.

like serve

prepare() {
    mbox-sub order --declare
    seq 170000 >"$WORLD/body"
}

post_both() {
    until_acknowledged request /order -H 'Idempotency-Key: 1' --data-binary "@$WORLD/body" &&
        ! request /order -H 'Idempotency-Key: 1' -d other
}

act() {
    serving post_both
}

check() {
    same messages "$(mbox-ls messages -t order --json | wc -l)" 1
    same body "$(mbox-sub order -- cksum)" "$(cksum <"$WORLD/body")"
}
