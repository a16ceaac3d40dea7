# shellcheck shell=bash
# shellcheck disable=SC2016
# A runner loses its token while it lives, and another does its work. Only one of them may commit.

prepare() {
    mbox-sub order --declare --retry "$RETRY" --retry-delay 0
    mbox-sub printed --declare
    orders 1
    cat >usurp <<'END'
if mkdir "$WORLD/usurped"; then
    rm -f box/run/*
    mbox-sub order --publish printed -- echo result >&2
fi
echo result
END
}

act() {
    drain mbox-sub order --publish printed -- sh usurp
}

check() {
    pending printed result
}
