# shellcheck shell=bash
# mbox-ctl pauses, resends, terminates and drops. Each is finished by running it again.

prepare() {
    printf '%s\n' 'flow waiting' 'receive order = order' 'delay 1d' | flow waiting
    mbox-sub order --declare
    mbox-sub old -t order --declare
    orders 1
    mbox-sub order -- true
    scope-run
}

act() {
    mbox-ctl pause order && mbox-ctl resend order --where true
    mbox-ctl terminate waiting/1
    mbox-ctl drop --force old
}

check() {
    same 'taken while paused' "$(mbox-sub order -- cat)"
    mbox-ctl unpause order
    pending order '{"id":1}'
    same dropped "$(mbox-ls subs --json | grep '"name":"old"')"
    states terminated
}
