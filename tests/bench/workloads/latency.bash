# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# One saga at a time, with a worker: from writing to mbox-put's open pipe to the news of its end.
. "$bench/saga.bash"
size=1000 unit=ms peer_figure=.p50_ms
peers=('saga dbos latency 1000' 'saga restate latency 1000')

prepare() {
    prepare_saga worker.flow
    echo 'publish ended $order.id' >>order.flow
    cp "$bench/worker.mjs" .
    mkfifo news
}

work() {
    measured sh -c 'echo $$ >pid; exec scope-run -f order.flow' >news &
    node "$bench/latency.mjs" <news | mbox-put -q -t order --split lines
    kill -TERM "$(<pid)"
    wait $!
}

verify() {
    verify_instances completed
    mv runner-peak peak.sh
}
