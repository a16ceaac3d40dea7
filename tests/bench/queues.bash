# shellcheck shell=bash disable=SC2034,SC2154
# For the workloads that use a broker. The yardstick is a bare client of Qpid Proton.
. "$bench/lines.bash"
. "$bench/servers.bash"
# shellcheck source=../lib/rabbitmq.bash
. "$bench/../lib/rabbitmq.bash"
start_rabbitmq
size=50000 yardstick=bare-proton

# Empties the queue, and prints how many messages it held.
count_queued() {
    echo end | bare_client send bench
    bare_client take bench >"$scratch/taken"
    wc -l <"$scratch/taken"
}
