# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# The proportional set size of a follower that has run one saga, and has nothing to do.
. "$bench/saga.bash"
size=1 unit=MiB peer_figure=.idle_pss_mib
peers=('saga dbos latency 10' 'saga restate latency 10')

prepare() {
    prepare_saga process.flow
    mbox-put -q -t order --split lines orders
}

work() {
    measured sh -c 'echo $$ >pid; exec scope-run -f' &
    sleep 1
    awk '/^Pss:/ { print $2 / 1024 }' "/proc/$(<pid)/smaps_rollup" >figure
    kill -TERM "$(<pid)"
    wait $!
}

verify() {
    verify_instances completed
}
