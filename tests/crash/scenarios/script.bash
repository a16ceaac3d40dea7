# shellcheck shell=bash
# shellcheck disable=SC2016
# A script that is run again skips what has committed. If one of its tools failed, the script
# failed: then what had committed is undone, last first, and it starts anew with new keys.

prepare() {
    cat >close <<'END'
batch=$(scope-run lock --undo 'effect unlock' -- sh -c 'effect lock; echo 7')
scope-run post --undo 'effect reverse' -- effect "post$batch"
END
}

act() {
    until_acknowledged scope-run close -- sh -e close
}

check() {
    local story
    story=$(uniq "$WORLD/effects" | cut -d ' ' -f 1 | paste -sd ' ')
    [[ $story =~ ^(lock\ (post7\ (reverse\ )?)?(unlock\ )?)?lock\ post7$ ]] ||
        same effects "$story" 'lock post7'
    states completed
}
