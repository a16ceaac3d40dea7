# shellcheck shell=bash disable=SC2154
# shellcheck source-path=SCRIPTDIR
# For a process for each put, from as many loops at once as `loops` says. With `follower`, one runs
# all along. It is of another subscription, since nothing reads the peers' queues either.
. "$bench/lines.bash"

prepare() {
    make_lines "$n" >lines
    split -n "r/$loops" lines part.
    mbox-sub order --declare
    cat >puts <<'END'
if [[ $1 ]]; then
    mbox-sub other --follow --ack &
    trap "kill $!; wait" EXIT
fi
loops=()
for part in part.*; do
    mapfile -t bodies <"$part"
    for body in "${bodies[@]}"; do mbox-put -t order <<<"$body"; done >/dev/null &
    loops+=($!)
done
wait "${loops[@]}"
END
}

work() {
    measured bash puts "${follower:-}"
}

verify() {
    mbox-sub order --ack --body | sort | cmp - <(sort lines)
}
