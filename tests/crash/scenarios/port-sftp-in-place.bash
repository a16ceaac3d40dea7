# shellcheck shell=bash
# shellcheck disable=SC2034
# With --in-place no file is uploaded twice, and if one may not be whole, a person is asked.

SERVER=sshd HOME=${SSH_HOME:-}
only_modes kill bystander hangup cut-bytes eio-cut

prepare() {
    mkdir "$WORLD/out"
    : >"$WORLD/taken"
    mbox-send order --declare --to "$SFTP$WORLD/out/{.id}" --in-place --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

recover() {
    take "$WORLD/out"
    act
}

check() {
    take "$WORLD/out"
    same 'taken twice' "$(cut -d ' ' -f 1 "$WORLD/taken" | sort | uniq -d)"
    holds "$WORLD/out"
}

attention() {
    local id stuck
    stuck=$(poison-check --json)
    same 'stuck, but not in doubt' "$(grep -v 'in doubt' <<<"$stuck")"
    for id in 1 2; do
        grep -qxF "$id {\"id\":$id}" "$WORLD/taken" || grep -q "\"ref\":\"[^\"]*$id" <<<"$stuck" ||
            same "order $id" 'neither whole nor in doubt'
    done
}
