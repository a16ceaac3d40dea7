# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# An HTTP port at -j 16 to a server that does nothing, beside curl --parallel.
. "$bench/ports.bash"
size=100000 yardstick=curl
export no_proxy='*'

cc -O2 -o "$scratch/idle-server" "$bench/idle-server.c"
read -r port < <(exec "$scratch/idle-server")
server=$!
trap 'kill "$server"' EXIT
url=http://127.0.0.1:$port

declare_port() {
    mbox-send "$@" --to "$url/"
}

work() {
    measured mbox-send -q -j 16
}

count_delivered() {
    curl -sf "$url/count"
}

yardstick() {
    curl -sf --no-progress-meter --parallel --parallel-immediate --parallel-max 16 \
        --json "$(make_lines 1)" "$url/[1-$n]"
    verify
}
