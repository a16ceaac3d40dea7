# shellcheck shell=bash
# An erased message and its copy are in no file, and their neighbours are still there.

prepare() {
    { seq -f %0199.0f 6000; echo '{"email":"ann@secret"}'; echo '{"email":"bob"}'; } >"$WORLD/input"
    mbox-sub order --declare
    mbox-sub copy --declare
    mbox-put -q -t order "$WORLD/input" --split lines
    mbox-sub order --ack --body >/dev/null
    echo '{"email":"ann@secret"}' | mbox-put -q -t order
    mbox-sub order -- sh -c 'tr -d "{}" | mbox-put -q -t copy'
    mbox-sub copy -- true
    orders 2
}

act() {
    until_acknowledged mbox-ctl -q erase --where '.email == "ann@secret"'
}

check() {
    same 'files that have it' "$(grep -rla secret box)" ''
    same neighbour "$(mbox-ls body 6002)" '{"email":"bob"}'
    pending order '{"id":2}'
}
