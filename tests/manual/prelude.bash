# shellcheck shell=bash
# What an example of the manual runs under, so that it ends soon and touches only its own folder.
set -eo pipefail
PATH=$PWD/bin:$PATH

briefly() {
    local hurry=()
    [[ " $* " != *' -f '* && " $* " != *' --follow '* ]] || hurry+=(--for 50ms)
    [[ " $* " != *' --wait '* ]] || hurry+=(--fast-forward)
    [[ " $* " != *' --spool '* ]] || hurry+=(--settle 0)
    command "$1" "${hurry[@]}" "${@:2}"
}

mbox-put() { briefly mbox-put "$@"; }
mbox-sub() { briefly mbox-sub "$@"; }
mbox-send() { briefly mbox-send "$@"; }
scope-run() { briefly scope-run "$@"; }
tail() { command tail "${@/#-[fF]/-q}"; }
sudo() { "$@"; }

# It listens on a free port of loopback, and is stopped once it is ready.
export TOKEN=token STRIPE_SECRET=secret
mbox-serve() {
    local word words=() listening
    for word; do
        [[ $word =~ ^[0-9.]+:[0-9]+$ ]] && words+=(127.0.0.1:0) || words+=("$word")
    done
    exec {listening}< <(exec mbox-serve "${words[@]}")
    read -r _ <&"$listening" && kill -TERM $! && wait $!
}

# Its status is 1 when it has findings to show, which is no failure of an example.
poison-check() {
    local found
    found=$(command poison-check "$@") || [[ $? == 1 && $found ]] || return
    [[ -z $found ]] || printf '%s\n' "$found"
}

# Other tests run the targets and the units. Here they must exist.
make() {
    local word
    for word; do
        [[ $word == *=* || $word == -* ]] ||
            grep -q "^$word:" "$ROOT"/{Makefile,share/install.mk,tests/torture.mk} || return
    done
}

systemctl() {
    local word
    for word; do
        [[ $word != sagabox-* || -f $ROOT/share/systemd/${word/@*/@}.service ]] || return
    done
}
