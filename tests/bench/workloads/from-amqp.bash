# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A durable queue is emptied into the box. The yardstick syncs a file before it accepts.
. "$bench/queues.bash"

prepare() {
    mbox-sub order --declare
    make_lines "$n" | bare_client send bench
}

work() {
    measured mbox-put -q -t order --from "$AMQP/bench"
}

verify() {
    expect_backlog order "$n"
    expect 'messages left' "$(count_queued)" 0
}

prepare_yardstick() {
    { make_lines "$n" && echo end; } | bare_client send bench
}

yardstick() {
    bare_client take bench >"$scratch/taken"
}
