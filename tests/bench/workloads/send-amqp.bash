# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Durable messages go to a queue, and each is settled once the broker has accepted it.
. "$bench/ports.bash"
. "$bench/queues.bash"

declare_port() {
    mbox-send "$@" --to "$AMQP/bench"
}

count_delivered() {
    count_queued
}

prepare_yardstick() {
    count_queued >/dev/null
    make_lines "$n" >"$scratch/lines"
}

yardstick() {
    bare_client send bench <"$scratch/lines"
}
