# shellcheck shell=bash
# Puts with no key share a committer. Whichever process meets the fault, one that exits 0 is in the
# box once, one that says it stored nothing is not there, and none is there twice.

prepare() {
    mbox-sub order --declare
    touch "$WORLD"/{stored,refused}
}

put() {
    local errors
    if errors=$(mbox-put -q -t order <<<"$1" 2>&1); then
        echo "$1" >>"$WORLD/stored"
    elif [[ $errors == *'was not made'* ]]; then
        echo "$1" >>"$WORLD/refused"
    fi
    [[ -z $errors ]] || echo "$errors" >&2
}

puts() {
    put "$BASHPID-a" &
    put "$BASHPID-b"
    wait $!
}

act() {
    with_committer puts
}

check() {
    local found
    found=$(mbox-sub order --peek --body | sort)
    same 'there twice' "$(uniq -d <<<"$found")"
    same lost "$(sort "$WORLD/stored" | comm -23 - <(echo "$found"))"
    same 'refused, but there' "$(sort "$WORLD/refused" | comm -12 - <(echo "$found"))"
}
