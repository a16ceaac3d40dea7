# shellcheck shell=bash
# shellcheck disable=SC2016
# Yesterday's run was interrupted. Today's sets it aside with nothing undone, and completes once.

prepare() {
    cat >backup <<'END'
scope-run dump -- sh -c 'echo "$SAGABOX_STARTED"' >dump
test -e up || exit 75
scope-run upload -- effect upload <dump
END
    SAGABOX_CLOCK=-1000d scope-run backup --every 1000d -- sh -e backup || touch up
}

act() {
    scope-run backup --every 1000d -- sh -e backup
}

check() {
    same uploads "$(uniq "$WORLD/effects" | cut -d ' ' -f 1)" upload
    same "the dump's start" "$(date -d "$(cat dump)" +%s)" \
        "$(mbox-ls --metrics | sed -n 's/^sagabox_last_success.* //p')"
    same instances "$(mbox-ls instances --json | grep -c .)" 2
}

attention() {
    stuck backup/1
}
