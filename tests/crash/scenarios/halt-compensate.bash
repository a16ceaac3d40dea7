# shellcheck shell=bash
# An instance is compensated while a step of it runs. A pause that outlasts this is a finding.

only_modes kill cut

prepare() {
    cat >step <<'END'
: >"$WORLD/started"
until [ -e "$WORLD/released" ] || { [ "$1" = gently ] && mbox-ls show order/1 | grep -q paused; }; do
    sleep 0.05
done
END
    flow order <<'END'
flow order
receive order = order
run true
undo RETRY effect first
receive go = go by .id = $order.id
run RETRY sh step $go.how
undo RETRY effect second
delay 1d
run effect never
END
    orders 1
    scope-run
    echo "{\"id\":1,\"how\":\"${HOW:-gently}\"}" | mbox-put -q -t go
}

halt() {
    compensate --in-doubt order/1
}

act() {
    scope-run &
    while [[ ! -e $WORLD/started && $(jobs -r) ]]; do sleep 0.01; done
    halt
    : >"$WORLD/released"
    wait
}

recover() {
    : >"$WORLD/released"
    if mbox-ls --json show order/1 | grep -q '"paused":true'; then
        same 'the finding' "$(poison-check --json --kind paused | grep -c '"ref":"order/1"')" 1
    fi
    SAGABOX_CLOCK=+1h halt
}

check() {
    # A step that was about to start is in doubt as well, so it too may have been undone.
    if [[ -e $WORLD/started ]] || grep -q second "$WORLD/effects"; then
        effects second first
    else
        effects first
    fi
    states compensated
}
