# shellcheck shell=bash
# shellcheck disable=SC2034
# The same, but the instance is terminated, so its step is stopped and nothing is undone.

like halt-compensate
HOW=firmly

halt() {
    mbox-ctl terminate order/1
}

check() {
    states terminated
    same effects "$(cat "$WORLD/effects" 2>/dev/null)"
    poison-check --discard --kind in-doubt
}
