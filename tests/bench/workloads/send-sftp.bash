# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# An upload and a rename for each message. sftp(1) does the same, and syncs each file.
. "$bench/ports.bash"
. "$bench/servers.bash"
start_sshd
export HOME=$SSH_HOME
size=5000 yardstick=sftp

declare_port() {
    mkdir out
    mbox-send "$@" --to "$SFTP$PWD/out/"
}

yardstick() {
    local place=${SFTP#sftp://} folder
    folder=$(mktemp -d -p "$PWD")
    make_lines 1 >line
    seq -f "$folder/%.0f" "$n" | sed 's/.*/put line &.tmp\nrename &.tmp &/' |
        sftp -fq -b - -F none -i "$HOME/.ssh/id_ed25519" -P "${place##*:}" \
            -o "UserKnownHostsFile=$HOME/.ssh/known_hosts" "${place%:*}" >/dev/null
}

count_delivered() {
    find out -type f | wc -l
}
