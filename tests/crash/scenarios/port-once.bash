# shellcheck shell=bash
# With --once a command never runs twice, and if it may not have run, a person is asked.

prepare() {
    mbox-send payment --declare --once --to 'exec:effect pay'
    mbox-put -q -t payment <<<1
    : >"$WORLD/effects"
}

act() {
    drain mbox-send
}

check() {
    (($(wc -l <"$WORLD/effects") <= 1)) || same payments many one
}

attention() {
    case $(poison-check --json) in
    '') effects pay ;;
    *'in doubt'*) ;;
    *) same 'needing attention' "$(poison-check)" ;;
    esac
}
