# shellcheck shell=bash
# An atomic scope publishes all or nothing, what its step has staged included.

prepare() {
    flow order <<'END'
flow order
receive order = order
scope kept atomic
    publish note "first"
    shell RETRY 'effect stage; echo second | mbox-put -t note'
    publish note "third"
end
scope outer long-running
    scope dropped atomic
        publish note "never"
        throw no
    end
catch no
    log "dropped"
end
END
    mbox-sub note --declare
    orders 1
}

act() {
    drain scope-run
}

check() {
    effects stage
    pending note first second third
    states completed
}
