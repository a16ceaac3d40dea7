# shellcheck shell=bash disable=SC2154
# shellcheck source-path=SCRIPTDIR
# For a process for each put, from as many loops at once as `loops` says.
. "$bench/lines.bash"

prepare() {
    make_lines "$n" >lines
    split -n "r/$loops" lines part.
    mbox-sub order --declare
    cat >puts <<'END'
for part in part.*; do
    mapfile -t bodies <"$part"
    for body in "${bodies[@]}"; do mbox-put -t order <<<"$body"; done >/dev/null &
done
wait
END
}

work() {
    measured bash puts
}

verify() {
    mbox-sub order --ack --body | sort | cmp - <(sort lines)
}
